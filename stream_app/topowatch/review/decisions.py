"""What people decide about alerts. The log is only ever appended to: an undo is one more entry."""

from collections.abc import Iterable
from datetime import datetime
from itertools import permutations
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from topowatch.errors import BadInput
from topowatch.review.formats import FORMAT_VERSION, decode_versioned
from topowatch_core.alerts import Alert
from topowatch_core.records import CLOSED, OPEN, PHASES

Action = Literal["accept", "reject", "field_check", "confirm", "undo"]

MAX_NAME_CHARACTERS = 100
MAX_NOTE_CHARACTERS = 2_000
MAX_VALUE_CHARACTERS = 256
MAX_ALERTS_PER_REQUEST = 1_000
PHASE_VALUES = tuple("".join(order) for count in (1, 2, 3) for order in permutations(PHASES, count))
FIXED_VALUES = {"phase": PHASE_VALUES, "state": (OPEN, CLOSED)}


class Refused(BadInput):
    """A request that cannot be met. `http_status` tells a program why."""

    def __init__(self, problem: str, http_status: int = 400) -> None:
        super().__init__(problem)
        self.http_status = http_status


class DecisionRequest(Struct, forbid_unknown_fields=True):
    """One action on one or more alerts. If any of them cannot take it, none does."""

    alerts: Annotated[list[str], Meta(min_length=1, max_length=MAX_ALERTS_PER_REQUEST)]
    action: Action
    name: Annotated[str, Meta(max_length=MAX_NAME_CHARACTERS, description="Who decides")]
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)] = ""
    value: Annotated[
        str, Meta(max_length=MAX_VALUE_CHARACTERS, description="For confirm: what the crew saw")
    ] = ""
    revision: Annotated[
        int | None,
        Meta(description="The first alert's revision as you saw it. If it has moved on, the answer is 409"),
    ] = None


class Decision(Struct, frozen=True, kw_only=True):
    """A line of decisions.jsonl, and a message on the decisions topic."""

    version: int = FORMAT_VERSION
    id: str
    alert_id: str
    revision: Annotated[int, Meta(description="1 for an alert's first decision")]
    action: Action
    name: str
    note: str
    decided_at: Annotated[datetime, Meta(tz=True)]
    value: Annotated[str, Meta(description="What was accepted, or what the crew saw")]
    recorded: Annotated[str | None, Meta(description="What the record said then, if known")]
    undoes: Annotated[str, Meta(description="For undo: the id of the decision taken back")]
    as_of: Annotated[int, Meta(description="The area's stream time then, in epoch seconds")]
    alert: Annotated[Alert, Meta(description="Kept so that the decision outlives its alert")]

    def __post_init__(self) -> None:
        # A confirmed value reaches the monitor, whoever wrote the line.
        allowed = FIXED_VALUES.get(self.alert.field)
        if self.action == "confirm" and allowed and self.value not in allowed:
            raise ValueError(f"{self.value!r} is no {self.alert.field}")

    @property
    def time(self) -> int:
        """Epoch seconds."""
        return int(self.decided_at.timestamp())

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def from_json(cls, text: bytes, source: str) -> "Decision":
        return decode_versioned(msgspec.json.decode, text, cls, source)


def in_order(decisions: Iterable[Decision]) -> list[Decision]:
    """The same order on every worker, whatever their clocks say and however the messages arrived."""
    return sorted(decisions, key=lambda decision: (decision.revision, decision.decided_at, decision.id))


def in_force(history: list[Decision]) -> Decision | None:
    undone = {decision.undoes for decision in history}
    return next((d for d in reversed(history) if d.action != "undo" and d.id not in undone), None)


def possible_values(alert: Alert) -> list[str]:
    """What a crew can have seen of a phase or a switch. A meter has a letter for each terminal."""
    values = FIXED_VALUES.get(alert.field, ())
    return [value for value in values if alert.field == "state" or len(value) == max(len(alert.after), 1)]


def seen_value(alert: Alert, value: str) -> str:
    """What the crew saw, as a record would hold it."""
    if alert.kind == "data_quality":
        return ""
    value, possible = value.strip(), possible_values(alert)
    if possible:
        value = next((one for one in possible if one.lower() == value.lower()), "")
    if not value:
        choices = f": one of {', '.join(possible)}" if possible else ""
        raise Refused(f"Give the {alert.field} that the crew saw{choices}.")
    return value
