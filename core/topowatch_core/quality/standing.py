"""The faults that have been reported and can end, so that their alerts are withdrawn when they do."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from topowatch_core.alerts import Alert
from topowatch_core.quality.findings import quality_alert
from topowatch_core.stateful import Stateful

PASSING = (
    "overvoltage",
    "wrong_scale",
    "implausible_value",
    "no_voltage",
    "stuck_value",
    "clock_offset",
    "silent",
)
"""The causes whose end the monitor can see."""


class StandingFaults(Stateful):
    SAVED: ClassVar = {"subject": "_subjects", "cause": "_causes", "detail": "_details", "since": "_since"}

    def __init__(self, area: str) -> None:
        self.area = area
        self._subjects: list[str] = []
        self._causes: list[str] = []
        self._details: list[str] = []
        self._since: list[int] = []

    def note(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if alert.kind == "data_quality" and alert.field in PASSING:
                self._subjects.append(alert.subject)
                self._causes.append(alert.field)
                self._details.append(alert.after)
                self._since.append(alert.changed_at)

    def withdrawals(self, lasts: Callable[[str, str], bool], now: int) -> list[Alert]:
        """`lasts` says whether a subject still has a fault. Of several alerts for one, the last stands."""
        faults = zip(self._subjects, self._causes, self._details, self._since, strict=True)
        alerts = [quality_alert(self.area, *fault, max(now, fault[-1])) for fault in faults]
        latest = {(alert.subject, alert.field): alert for alert in alerts}
        standing = [alert for key, alert in latest.items() if lasts(*key)]
        self._subjects, self._causes, self._details, self._since = [], [], [], []
        self.note(standing)
        return [alert.withdrawn(now) for alert in alerts if alert not in standing]
