"""Tells a wrong clock from the start of the stream, and from the end of a long gap.

Both bring stamps far from the area's time. The real ones come from many meters, hour after hour.
"""

from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.clock import HORIZON_SECONDS, STEP_SHARE, quorum
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS, Log, Rows

LEAP_SHARE = 1 / 3
"""The share of live meters that can move time beyond the horizon."""
DECADE_SECONDS, DECADE_HOURS = 3650 * DAY_SECONDS, 24
"""A leap of this size is almost surely a fault of the head-end, and takes this many busy hours."""


class Strays(Stateful):
    SAVED: ClassVar = {"distant": "distant", "wrong_stamp": "_stamps"}

    def __init__(self, roster: Roster, unused: Counter[str]) -> None:
        self.roster, self.unused = roster, unused
        self.distant = Log()  # beyond the horizon, or from before the area has a time
        self._stamps = np.empty(0, np.int64)  # [meters], a wrong stamp that has not been reported yet

    def widen(self) -> None:
        self._stamps = widened(self._stamps, len(self.roster.meter_ids), NEVER)

    def leap(self, rows: Rows, now: int, voters: int) -> int:
        """The time that these distant readings prove, or NEVER."""
        hours = self._busy_hours(rows, quorum(voters, STEP_SHARE if now == NEVER else LEAP_SHARE))
        if now > NEVER and np.count_nonzero(hours > now + DECADE_SECONDS) < DECADE_HOURS:
            hours = hours[hours <= now + DECADE_SECONDS]
        return int(hours[-1]) if len(hours) else NEVER

    def beginning(self, rows: Rows) -> int:
        """Where these readings begin in earnest. If few meters report, those that do decide."""
        for voters in (len(self.roster.listed), self.meters_in(rows)):
            if len(hours := self._busy_hours(rows, quorum(voters, STEP_SHARE))):
                return int(hours[0])
        return int(np.partition(rows.time, len(rows) // 2)[len(rows) // 2])

    def meters_in(self, rows: Rows) -> int:
        return int(np.count_nonzero(np.bincount(self.roster.meter[rows.source])))

    def reject(self, rows: Rows, now: int) -> None:
        """Count readings that have no place in the window."""
        wrong = (rows.time < now - HORIZON_SECONDS) | (rows.time >= now)
        self.unused.update(wrong_clock=int(wrong.sum()), too_late=int((~wrong).sum()))
        np.maximum.at(self._stamps, self.roster.meter[rows.source[wrong]], rows.time[wrong])

    def take_wrong_clocks(self) -> dict[str, int]:
        """Meter id -> one of its wrong stamps since the last call."""
        stamps = {
            self.roster.meter_ids[n]: int(self._stamps[n]) for n in np.flatnonzero(self._stamps > NEVER)
        }
        self._stamps[:] = NEVER
        # When much of the area sends such stamps, history is being sent again and no one clock is wrong.
        return stamps if len(stamps) < quorum(len(self.roster.listed), LEAP_SHARE) else {}

    def _busy_hours(self, rows: Rows, votes: int) -> NDArray[np.int64]:
        """The starts of the hours in which `votes` meters report, as they do again within a day."""
        if self.meters_in(rows) < votes:
            return np.empty(0, np.int64)
        meters = len(self.roster.meter_ids)
        reports = np.sort(rows.time // HOUR_SECONDS * meters + self.roster.meter[rows.source])
        distinct = reports[np.append(True, reports[1:] != reports[:-1])]
        hours, counts = np.unique(distinct // meters, return_counts=True)
        busy = hours[counts >= votes] * HOUR_SECONDS
        return busy[:-1][np.diff(busy) <= DAY_SECONDS]
