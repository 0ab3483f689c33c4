"""Decides for which meters an interval waits, and for how long."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.clock import Clock
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import HOUR_SECONDS, Log, Rows

UP_TO_DATE_SECONDS = 6 * HOUR_SECONDS
"""A meter that has missed more of what was judged is not expected in the next bulk delivery."""


class Waiting(Stateful):
    """In its methods, `start` is the first interval that has not been judged."""

    SAVED: ClassVar = {"stamps_per_interval": "_usual"}

    def __init__(self, roster: Roster, clock: Clock, pending: Log) -> None:
        self.roster, self.clock, self.pending, self.lateness = roster, clock, pending, clock.lateness
        self.newest = np.empty(0, np.int64)  # [sources], the newest stamp, judged or pending
        self._usual = np.zeros((2, 0), np.int32)  # [today and the day before, sources], stamps an interval

    def widen(self, sources: int) -> None:
        self.newest, self._usual = widened(self.newest, sources, NEVER), widened(self._usual, sources)

    def note_rows(self, rows: Rows) -> None:
        np.maximum.at(self.newest, rows.source, rows.time)

    def note_grid(self, grid: Grid) -> None:
        if grid.start % INTERVALS_PER_DAY == 0:
            self._usual = np.array([0 * self._usual[0], self._usual[0]])
        np.maximum(self._usual[0], grid.stamps.max(axis=0), out=self._usual[0])

    def newest_by_meter(self) -> NDArray[np.int64]:
        return self.roster.newest_by_meter(self.newest)

    def late_meters(self) -> NDArray[np.bool_]:
        """[meters]"""
        newest = self.newest_by_meter()
        return self.clock.late(self.clock.spread(newest)) & (newest > NEVER) & self.roster.is_listed

    def due(self, start: int, watermark: int | None, is_warm: bool) -> int:
        """The interval after those that are complete, or that time has passed by the lateness."""
        clock = self.clock
        limit = clock.now if watermark is None else min(watermark, clock.now)
        spread = clock.spread(self.newest_by_meter())
        if not is_warm:
            return (min(limit, clock.now - spread) - self.lateness) // INTERVAL_SECONDS
        awaited = clock.live(self.newest, start * INTERVAL_SECONDS) & ~clock.late(spread)[self.roster.meter]
        delivered = int(self.newest[awaited & _is_up_to_date(self.newest, start)].min(initial=clock.now))
        passed = (min(limit, max(clock.now - spread, delivered)) - self.lateness) // INTERVAL_SECONDS
        slowest = int(self.newest[awaited].min(initial=clock.now))
        reached = min(slowest, limit + self.lateness) // INTERVAL_SECONDS + 1
        return self._first_incomplete(max(passed, start), reached, awaited)

    def due_when_idle(self, start: int, time: int, is_warm: bool) -> int:
        """The interval after those that end by `time`, unless many meters are yet to make a bulk delivery."""
        newest = self.newest_by_meter()
        if spread := self.clock.spread(newest):
            expected = (
                _is_up_to_date(newest, start) & ~self.clock.late(spread) if is_warm else self.roster.is_listed
            )
            delivered = self.clock.rear(newest[expected]) + INTERVAL_SECONDS
            # A delivery is made some time after the span that it covers, so allow for twice that span.
            time = min(time, max(time - 2 * spread, delivered))
        return min(time, self.clock.now + INTERVAL_SECONDS) // INTERVAL_SECONDS

    def _first_incomplete(self, start: int, stop: int, awaited: NDArray[np.bool_]) -> int:
        stop = min(stop, start + self.lateness // INTERVAL_SECONDS + INTERVALS_PER_DAY)  # bounds the grid
        if stop <= start:
            return start
        rows = self.pending.between(start * INTERVAL_SECONDS, stop * INTERVAL_SECONDS)
        usual = np.maximum(self._usual.max(axis=0), 1)
        if usual.max() > 1 and len(rows) >= usual[awaited].sum():
            rows = rows.distinct()
        cell = (rows.time // INTERVAL_SECONDS - start) * len(awaited) + rows.source
        count = np.bincount(cell, minlength=(stop - start) * len(awaited)).reshape(stop - start, -1)
        incomplete = np.flatnonzero(((count < usual) & awaited).any(axis=1))
        return start + int(incomplete[0]) if len(incomplete) else stop


def _is_up_to_date(newest: NDArray[np.int64], start: int) -> NDArray[np.bool_]:
    return newest >= start * INTERVAL_SECONDS - UP_TO_DATE_SECONDS
