"""All waiting: what is left alone, why, and until when."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

Reason = Literal["nothing found", "not proved yet", "in doubt", "rearranged"]


@dataclass(frozen=True, slots=True)
class Hold:
    reason: Reason
    scope: str
    """By the reason: a series and a span, a series (twice), or a transformer."""
    until: int  # an interval
    onset: int = 0
    """For a change that is not proved yet: the interval in which it seems to have begun,"""
    rival: int = -1
    """the site that its series seems to follow since,"""
    lead_needed: float = 0.0
    """and the nats by which that site must lead before another test is worth its cost."""
    doubt: float = 0.0
    """For a change whose destination was in doubt: the chance that it was not the rival's place."""


class Holds:
    def __init__(self, holds: tuple[Hold, ...] = ()) -> None:
        self._holds: dict[Reason, dict[str, Hold]] = defaultdict(dict)
        for hold in holds:
            self.add(hold)

    def add(self, hold: Hold) -> None:
        self._holds[hold.reason][hold.scope] = hold

    def in_force(self, reason: Reason, scope: object, now: int) -> Hold | None:
        hold = self._holds[reason].get(str(scope))
        return hold if hold and now < hold.until else None

    def lead_needed(self, reason: Reason, scope: str, now: int) -> float:
        return hold.lead_needed if (hold := self.in_force(reason, scope, now)) else 0.0

    def release(self, reason: Reason, scope: object) -> None:
        self._holds[reason].pop(str(scope), None)

    def any_ended(self, reason: Reason, now: int) -> bool:
        return any(hold.until <= now for hold in self._holds[reason].values())

    def take_ended(self, reason: Reason, now: int) -> list[Hold]:
        holds = self._holds[reason]
        return [holds.pop(scope) for scope in sorted(holds) if holds[scope].until <= now]

    def all(self) -> tuple[Hold, ...]:
        return tuple(holds[scope] for _, holds in sorted(self._holds.items()) for scope in sorted(holds))
