"""Notices that time has leapt to a wrong date after all: the readings go on from where it was."""

from typing import ClassVar

from topowatch_core.arrays import NEVER
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.clock import quorum
from topowatch_core.timeline.rows import DAY_SECONDS, Log, Rows
from topowatch_core.timeline.strays import Strays

LEAP_DOUBT_SECONDS, START_DOUBT_SECONDS = 14 * DAY_SECONDS, 2 * DAY_SECONDS
"""How long after a leap, and after the start, time can still come back. It loses what came in between."""


class Comeback(Stateful):
    """Holds readings that are too old for the window, for as long as nothing else arrives."""

    SAVED: ClassVar = {"readings": "readings", "earliest": "_earliest", "until": "_until"}

    def __init__(self, strays: Strays) -> None:
        self.strays, self.readings = strays, Log()
        self._earliest = self._until = NEVER  # the stamps that would go on, and the time at which doubt ends

    def doubt(self, left: int, reached: int) -> None:
        """Time has leapt, or with `left` NEVER begun, on the word of the stamps alone."""
        self._earliest = left - DAY_SECONDS
        self._until = reached + (START_DOUBT_SECONDS if left == NEVER else LEAP_DOUBT_SECONDS)

    def trust(self) -> None:
        self._until = NEVER

    def hold(self, old: Rows, now: int) -> Rows:
        """Returns the readings that it does not hold."""
        held, others = old.split((old.time >= self._earliest) & (now < self._until))
        self.readings.add(held)
        return others

    def is_proven(self) -> bool:
        votes = quorum(len(self.strays.roster.listed))
        return self.readings.size > 0 and any(
            one.is_proven for one in self.strays.stretches(self.readings.rows(), votes)
        )
