"""What people decide about alerts and see in the field. The log only grows: an undo is one more entry."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from topowatch.errors import BadInput
from topowatch.review.formats import FORMAT_VERSION, decode_versioned
from topowatch.review.values import FIXED_VALUES, RecordField
from topowatch_core.alerts import Alert, stable_id

Action = Literal["accept", "reject", "field_check", "confirm", "undo"]

MAX_NAME_CHARACTERS = 100
MAX_NOTE_CHARACTERS = 2_000
MAX_VALUE_CHARACTERS = 256
MAX_ALERTS_PER_REQUEST = 1_000
MAX_SIGHTINGS_PER_REQUEST = 5_000

Name = Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS, description="Who decides")]
Note = Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)]
Seen = Annotated[str, Meta(max_length=MAX_VALUE_CHARACTERS, description="What the crew saw")]
SeenAt = Annotated[datetime, Meta(tz=True, description="When the crew saw it, if that was not just now")]


class Refused(BadInput):
    """A request that cannot be met. `http_status` tells a program why."""

    def __init__(self, problem: str, http_status: int = 400) -> None:
        super().__init__(problem)
        self.http_status = http_status


class DecisionRequest(Struct, forbid_unknown_fields=True):
    """One action on one or more alerts. If any of them cannot take it, none does."""

    alerts: Annotated[list[str], Meta(min_length=1, max_length=MAX_ALERTS_PER_REQUEST)]
    action: Action
    name: Name
    note: Note = ""
    value: Seen = ""
    revision: Annotated[int | None, Meta(description="Short for revisions, for the first alert")] = None
    revisions: Annotated[
        dict[str, int],
        Meta(
            description="Each alert's revision as you saw it, by id. If one has moved on, the answer is 409"
        ),
    ] = {}
    seen_at: SeenAt | None = None


class Sighting(Struct, forbid_unknown_fields=True):
    """What a crew saw at a meter or a switch."""

    subject: str
    field: RecordField
    value: Seen
    seen_at: SeenAt | None = None
    name: Annotated[Name, Meta(description="If not the request's")] = ""
    note: Note = ""
    revision: Annotated[int | None, Meta(description="That of this field of the record, as you saw it")] = (
        None
    )


class SightingsRequest(Struct, forbid_unknown_fields=True):
    """If any of them cannot be taken, none is."""

    sightings: Annotated[list[Sighting], Meta(min_length=1, max_length=MAX_SIGHTINGS_PER_REQUEST)]
    name: Name


class RecordKey(Struct, frozen=True):
    area: str
    subject: str
    field: RecordField


class Decision(Struct, frozen=True, kw_only=True):
    """A line of decisions.jsonl, and a message on the decisions topic."""

    version: int = FORMAT_VERSION
    id: str
    alert_id: Annotated[str, Meta(description="Without an alert: an id for this field of the record")]
    revision: Annotated[int, Meta(description="1 for an alert's first decision")]
    action: Action
    name: str
    note: str
    decided_at: Annotated[datetime, Meta(tz=True)]
    value: Annotated[str, Meta(description="What was accepted, or what the crew saw")]
    recorded: Annotated[str | None, Meta(description="What the record said then, if known")]
    observed: Annotated[str | None, Meta(description="What the voltages said then, if known")] = None
    undoes: Annotated[str, Meta(description="For undo: the id of the decision taken back")]
    as_of: Annotated[int, Meta(description="The area's stream time then, in epoch seconds")]
    seen_at: Annotated[int | None, Meta(description="When the crew saw it, if given; epoch seconds")] = None
    alert: Annotated[Alert | None, Meta(description="Kept so that the decision outlives its alert")]
    record: Annotated[RecordKey | None, Meta(description="What was confirmed without an alert")] = None

    def __post_init__(self) -> None:
        if self.alert is None and (self.record is None or self.action not in ("confirm", "undo")):
            raise ValueError("it names no alert")
        # A confirmed value reaches the monitor, whoever wrote the line.
        allowed = FIXED_VALUES.get(self.field)
        if self.action == "confirm" and allowed and self.value not in allowed:
            raise ValueError(f"{self.value!r} is no {self.field}")

    @property
    def about(self) -> Alert:
        if self.alert:
            return self.alert
        assert self.record is not None
        return stand_in(self.record)

    @property
    def subject(self) -> str:
        return self.about.subject

    @property
    def field(self) -> str:
        return self.about.field

    @property
    def time(self) -> int:
        """Epoch seconds."""
        return int(self.decided_at.timestamp())

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def from_json(cls, text: bytes, source: str) -> "Decision":
        return decode_versioned(msgspec.json.decode, text, cls, source)


def stand_in(record: RecordKey) -> Alert:
    """Takes an alert's place for what is confirmed without one, so that the same rules judge both."""
    return Alert("record_mismatch", record.area, record.subject, record.field, "", "", 0, 0, 1.0)


def visit_id(subject: str, field: str) -> str:
    """The area is no part of it, since areas get renamed."""
    return stable_id("visit", subject, field)


def in_order(decisions: Iterable[Decision]) -> list[Decision]:
    """The same order on every worker, whatever their clocks say and however the messages arrived."""
    return sorted(decisions, key=lambda decision: (decision.revision, decision.decided_at, decision.id))


def not_undone(history: list[Decision]) -> list[Decision]:
    undone = {decision.undoes for decision in history}
    return [d for d in history if d.action != "undo" and d.id not in undone]


def in_force(history: list[Decision]) -> Decision | None:
    """What a crew saw last, or else the last decision."""
    standing = not_undone(history)
    confirmations = [
        decision
        for at, decision in enumerate(standing)
        if decision.action == "confirm"
        # Under version 1, any later decision on an alert took the place of its confirmation.
        and not any(d.version == 1 and d.alert_id == decision.alert_id for d in standing[at + 1 :])
    ]
    if confirmations:
        return max(confirmations, key=sighting_order)
    return standing[-1] if standing else None


def sighting_order(decision: Decision) -> tuple[int, datetime, str]:
    """A sheet that is handed in late does not outrank a visit made since."""
    return decision.seen_at or decision.time, decision.decided_at, decision.id
