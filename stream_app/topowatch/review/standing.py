"""Where an alert stands, and the correction that follows for a record. Page and exports show only these."""

from dataclasses import dataclass, field
from typing import Literal

from topowatch.review.decisions import Decision
from topowatch.review.values import as_groups, is_group
from topowatch_core.alerts import CHANGE_KINDS, Alert

Status = Literal["open", "field_check", "accepted", "confirmed", "rejected", "closed"]
WAITING: tuple[Status, ...] = ("open", "field_check")
CORRECTING: tuple[Status, ...] = ("accepted", "confirmed")
SUPPLY_FAULTS = ("outage", "supply_fault")
BLIND_SPOTS = ("silent", "monitor_failed", "readings_expired", "batches_expired")
"""The causes for which a whole area is not watched."""


@dataclass(slots=True)
class Standing:
    id: str
    alert: Alert
    area: str
    """Where its subject is now. The alert keeps the area's name of the time."""
    history: list[Decision]
    """The decisions on it, and on the other alerts for the same finding."""
    is_visit: bool = False
    """There is no alert: a crew has looked at this field of the record."""
    revision: int = 0
    """The number of decisions about this field of the record, on whichever alert."""
    decision: Decision | None = None
    """The one in force."""
    status: Status = "open"
    reason: str = ""
    """Why the status is not simply that of the alert's own last decision."""
    related: str = ""
    """The id of the alert that the reason speaks of."""
    recorded: str | None = None
    """What the record says now; None if that is not known."""
    proposal: str = ""
    """What the record should say by the voltages."""
    unnamed: bool = False
    """The phase names rest on nothing, so their letters must not be shown."""
    search_text: str = field(default="", repr=False)

    @property
    def before(self) -> str:
        is_observed = self.alert.kind != "record_mismatch"
        return as_groups(self.alert.before) if self.unnamed and is_observed else self.alert.before

    @property
    def after(self) -> str:
        return as_groups(self.alert.after) if self.unnamed else self.alert.after

    @property
    def seen(self) -> str:
        """What a crew saw, if one has."""
        return self.decision.value if self.decision and self.decision.action == "confirm" else ""

    @property
    def value(self) -> str:
        """What the record should say: a crew's word outranks the voltages."""
        return self.seen or self.proposal

    @property
    def crew_differs(self) -> bool:
        if not (self.decision and self.seen):
            return False
        observed = self.after if self.decision.observed is None else self.decision.observed
        return observed not in ("", self.seen) and not is_group(observed)

    @property
    def group(self) -> str:
        return self.alert.group or self.id

    @property
    def is_move(self) -> bool:
        return self.alert.kind in CHANGE_KINDS

    @property
    def urgency(self) -> int:
        """0 comes first: what is happening to the grid, before what has long been wrong in a record."""
        alert = self.alert
        if alert.kind == "data_quality":
            return 1 if alert.field in (*SUPPLY_FAULTS, *BLIND_SPOTS) else 5
        if self.is_move:
            return 0 if alert.field == "state" else 2
        return 3 if alert.field == "state" else 4

    def close(self, reason: str, related: str = "") -> None:
        self.status, self.reason, self.related = "closed", reason, related


@dataclass(slots=True)
class Correction:
    """What one field of one record should say."""

    standing: Standing
    decision: Decision
    value: str
    valid_from: int | None
    """From when it holds, in epoch seconds. None leaves the record's own date."""
    changed_at: int | None = None
    confidence: float | None = None
    """Of the change and the alert, unless the crew saw something else."""
    transformer: str = ""
    """What the meter's record names once all its corrections are made."""
    supplied_by: str = ""
    """The transformer within which an unnamed phase's group holds."""

    @property
    def subject(self) -> str:
        return self.standing.alert.subject

    @property
    def field(self) -> str:
        return self.standing.alert.field

    @property
    def is_confirmed(self) -> bool:
        return self.decision.action == "confirm"

    @property
    def is_outstanding(self) -> bool:
        """It has not reached the records yet."""
        return self.standing.recorded != self.value
