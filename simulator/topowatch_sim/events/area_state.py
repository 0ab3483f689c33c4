"""What events act on."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

import numpy as np

from topowatch_sim.loads import Households
from topowatch_sim.medium_voltage import Substations
from topowatch_sim.meters import Meters
from topowatch_sim.power_flow import PowerFlow
from topowatch_sim.scenario import Event
from topowatch_sim.wiring import Wiring

T = TypeVar("T")


class Impossible(Exception):
    """The grid, as it is now, has no place for an event."""


@dataclass(frozen=True, slots=True)
class Effect:
    subject: str
    undo: Callable[[], object]
    sections: Sequence[str] = ()
    """Those that go dark if the work needs an outage."""
    hours: float | None = None
    """How long it lasts unless the event says. None is for good."""
    homes: Sequence[int] = ()
    """Those that it reconnects."""


@dataclass(slots=True)
class AreaState:
    wiring: Wiring
    flow: PowerFlow
    households: Households
    meters: Meters
    substations: Substations
    rng: np.random.Generator
    now: int
    tick_seconds: int
    """Things happen on its multiples."""
    agenda: list[tuple[int, int, Callable[[], object]]] = field(default_factory=list)
    _order: "count[int]" = field(default_factory=count)
    last_used: dict[str, int] = field(default_factory=dict)

    def after(self, hours: float, action: Callable[[], object]) -> None:
        time = self.now + round(hours * 3600 / self.tick_seconds) * self.tick_seconds
        heapq.heappush(self.agenda, (time, next(self._order), action))

    def draw(self, options: Sequence[T], wanted: str) -> T:
        if not options:
            raise Impossible(f"it needs {wanted}")
        return options[int(self.rng.integers(len(options)))]

    def pick(self, names: Iterable[str], event: Event, wanted: str) -> str:
        """The event's subject, or else one of those left alone the longest, so that events seldom pile up."""
        options = [name for name in names if event.subject in ("", name)]
        oldest = min((self.last_used.get(name, 0) for name in options), default=0)
        options = [name for name in options if self.last_used.get(name, 0) == oldest]
        name = self.draw(options, f"{wanted}, and {event.subject} is not one" if event.subject else wanted)
        self.last_used[name] = self.now
        return name

    def pick_home(self, event: Event, wanted: str, fits: Callable[[int], object] = lambda _: True) -> int:
        """A home of this area whose meter is at work."""
        wiring, working = self.wiring, self.meters.installed
        homes = {
            home.meter_id: k
            for k, home in enumerate(wiring.homes)
            if home.meter_id and working[k] and wiring.section(k) not in wiring.grid.outside and fits(k)
        }
        return homes[self.pick(homes, event, wanted)]


Action = Callable[[AreaState, Event], Effect]
