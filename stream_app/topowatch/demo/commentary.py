"""Prints what was planted and what was found, side by side in time. The monitor never sees the former."""

from collections import Counter
from collections.abc import Sequence

from topowatch.review.wording import moment, percent, spoken
from topowatch_core.alerts import CHANGE_KINDS, Alert
from topowatch_core.scoring.alerting import match_changes
from topowatch_core.scoring.truth import Change


def say(text: str) -> None:
    print(text, flush=True)


class Commentary:
    def __init__(self) -> None:
        self._unfound: list[Change] = []
        self._counts: Counter[str] = Counter()

    def tell(self, planted: Sequence[Change], alerts: Sequence[Alert]) -> None:
        self._unfound += planted
        self._counts["planted"] += len(planted)
        rows = [(change.changed_at, "planted", _described(change)) for change in planted]
        rows += [(alert.detected_at, "ALERT", self._verdict(alert)) for alert in alerts]
        for time, source, text in sorted(rows, key=lambda row: row[0]):
            say(f"{moment(time)}  {source:<7}  {text}")

    def close(self) -> None:
        planted, false = self._counts["planted"], self._counts["false"]
        say(f"\nFound {planted - len(self._unfound)} of {planted} planted changes; false changes: {false}.")

    def _verdict(self, alert: Alert) -> str:
        if alert.kind == "data_quality":
            return f"{spoken(alert.kind):<15}  {alert.subject}: {spoken(alert.field)}"
        if alert.kind not in CHANGE_KINDS:
            found = f"{alert.field} recorded {alert.before}, observed {alert.after}"
            return f"{spoken(alert.kind):<15}  {alert.subject}: {found}"
        detections, _ = match_changes(self._unfound, [alert])
        if match := next((detection for detection in detections if detection.alert), None):
            self._unfound.remove(match.change)
            verdict = f"planted {match.delay_hours:.1f} h earlier"
        else:
            self._counts["false"] += 1
            verdict = "NOT planted"
        return f"{_described(alert)}  ({verdict}; confidence {percent(alert.confidence)})"


def _described(change: Change | Alert) -> str:
    return f"{spoken(change.kind):<15}  {change.subject}: {change.before} -> {change.after}"
