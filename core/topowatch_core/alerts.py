"""What the monitor tells its users, and the evidence for it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from datetime import UTC, datetime
from typing import Any, Literal

Kind = Literal[
    "phase_change", "feeder_change", "switch_change", "record_mismatch", "data_quality", "withdrawal"
]
CHANGE_KINDS = ("phase_change", "feeder_change", "switch_change")


@dataclass(frozen=True, slots=True)
class Trace:
    """The voltages behind an alert, ready to plot: volts on a 230 V base, None where missing.

    A meter's trace has the series "meter", "before" and "after": its own voltage, and what its old
    and its new neighbours predict for it, all less the level that the transformer's meters share.
    A switch's has "from" and "to": the voltage on its two sides, less the level that they share.
    """

    times: list[int]  # epoch seconds
    series: dict[str, list[float | None]]


@dataclass(frozen=True, slots=True)
class Evidence:
    followed: tuple[str, ...] = ()
    """Meters that the subject used to follow, or should by its record; for a switch, its `from` side."""
    follows: tuple[str, ...] = ()
    """Meters that it follows now; for a switch, its `to` side."""
    scores: dict[str, float] = dataclass_field(default_factory=dict)
    trace: Trace | None = dataclass_field(default=None, compare=False)
    """Too large for the alert's JSON, so it travels beside it."""


@dataclass(frozen=True, slots=True)
class Alert:
    kind: Kind
    area: str
    subject: str
    field: str
    before: str
    after: str
    changed_at: int  # epoch seconds
    detected_at: int  # epoch seconds
    confidence: float
    group: str = ""
    """Shared by the alerts of one event, such as a re-phased lateral or a transferred section."""
    evidence: Evidence = dataclass_field(default_factory=Evidence)
    changed_from: int | None = None
    changed_until: int | None = None
    """For a change inside a gap in the readings: the gap's start and end."""
    withdraws: str = ""
    """For a withdrawal: the id of the alert that no longer holds. Its other fields are repeated."""
    recurrence: int = 0
    """How often the same finding has been raised and withdrawn before."""
    expected: bool = False
    """For a change: the records had just been brought to the new value."""

    @property
    def id(self) -> str:
        if self.withdraws:
            return stable_id(self.kind, self.withdraws)
        # These are the same finding whenever a run happens to notice them.
        timeless = self.kind == "record_mismatch" or self.field in ("unknown_meter", "wrong_clock")
        when = None if timeless else self.changed_at
        claim = self.kind, self.area, self.subject, self.field, self.before, self.after, when
        return stable_id(*claim, self.recurrence) if self.recurrence else stable_id(*claim)

    def withdrawn(self, now: int) -> "Alert":
        """Its withdrawal."""
        group, at = self.group or self.id, max(now, self.detected_at)
        return replace(self, kind="withdrawal", detected_at=at, withdraws=self.id, group=group)

    def to_dict(self) -> dict[str, Any]:
        """The alert as it stands in alerts.jsonl and on the alerts topic."""
        optional: dict[str, Any] = {"withdraws": self.withdraws} if self.withdraws else {}
        if self.expected:
            optional["expected"] = True
        if self.changed_from is not None and self.changed_until is not None:
            optional["changed_from"] = iso_time(self.changed_from)
            optional["changed_until"] = iso_time(self.changed_until)
        return {
            "id": self.id,
            "kind": self.kind,
            "area": self.area,
            "subject": self.subject,
            "field": self.field,
            "before": self.before,
            "after": self.after,
            "changed_at": iso_time(self.changed_at),
            "detected_at": iso_time(self.detected_at),
            **optional,
            "confidence": self.confidence,
            "group": self.group or self.id,
            "evidence": {
                "followed": list(self.evidence.followed),
                "follows": list(self.evidence.follows),
                "scores": self.evidence.scores,
            },
        }


def standing(alerts: Iterable[Alert]) -> list[Alert]:
    """Without withdrawals, and the alerts that they withdraw."""
    alerts = list(alerts)
    withdrawn = {alert.withdraws for alert in alerts}
    return [alert for alert in alerts if alert.kind != "withdrawal" and alert.id not in withdrawn]


def stable_id(*parts: str | int | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def iso_time(epoch_seconds: int) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
