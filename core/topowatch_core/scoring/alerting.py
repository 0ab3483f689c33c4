"""Which alerts were right, which were false, and which never came."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from topowatch_core.alerts import CHANGE_KINDS, Alert
from topowatch_core.scoring.truth import Change

FIELD_OF = dict(zip(CHANGE_KINDS, ("phase", "feeder", "state"), strict=True))

Values = Mapping[tuple[str, str], str]
"""(meter or switch, field) -> value"""


@dataclass(frozen=True, slots=True)
class Detection:
    change: Change
    alert: Alert | None

    @property
    def delay_hours(self) -> float | None:
        return (self.alert.detected_at - self.change.changed_at) / 3600 if self.alert else None

    @property
    def dating_error_hours(self) -> float | None:
        return abs(self.alert.changed_at - self.change.changed_at) / 3600 if self.alert else None


@dataclass(frozen=True, slots=True)
class WrongRecord:
    subject: str
    field: str
    recorded: str
    true: str
    reported: bool


def match_changes(changes: Sequence[Change], alerts: Sequence[Alert]) -> tuple[list[Detection], list[Alert]]:
    """A change takes the first later alert with its subject and new value. The alerts left over are false."""
    waiting: dict[tuple[str, str, str], list[Alert]] = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: alert.detected_at):
        waiting[alert.kind, alert.subject, alert.after].append(alert)
    detections = []
    for change in changes:
        queue = waiting[change.kind, change.subject, change.after]
        first = next((k for k, alert in enumerate(queue) if alert.detected_at >= change.changed_at), None)
        detections.append(Detection(change, None if first is None else queue.pop(first)))
    return detections, [alert for queue in waiting.values() for alert in queue]


def contradicted(alerts: Sequence[Alert], now: Values) -> list[Alert]:
    """Where nobody knows what changed, only a subject's latest alert can be shown to be false."""
    latest = {(a.subject, FIELD_OF[a.kind]): a for a in sorted(alerts, key=lambda alert: alert.detected_at)}
    return [alert for key, alert in latest.items() if now.get(key) and now[key] != alert.after]


def judge_mismatches(
    recorded: Values, now: Values, changes: Sequence[Change], alerts: Sequence[Alert]
) -> tuple[list[WrongRecord], list[Alert]]:
    """The records that were wrong when the readings began, and the false `record_mismatch` alerts."""
    at_start = dict(now)
    for change in reversed(changes):
        at_start[change.subject, FIELD_OF[change.kind]] = change.before
    reported, false = set(), {}
    for alert in alerts:
        if now.get(key := (alert.subject, alert.field)):
            if alert.after in (at_start[key], now[key]) and alert.after != recorded.get(key):
                reported.add(key)
            else:
                false[key, alert.after] = alert
    wrong = [
        WrongRecord(*key, value, at_start[key], key in reported)
        for key, value in recorded.items()
        if value and at_start.get(key) and at_start[key] != value
    ]
    return wrong, list(false.values())


def repeated(alerts: Sequence[Alert]) -> list[Alert]:
    """Mismatches that say what a change alert, or an earlier mismatch, says too."""
    said = {(alert.subject, alert.after) for alert in alerts if alert.kind in CHANGE_KINDS}
    repeats = []
    for alert in alerts:
        if alert.kind == "record_mismatch":
            if (alert.subject, alert.after) in said:
                repeats.append(alert)
            said.add((alert.subject, alert.after))
    return repeats
