"""Two values for one reading, now and then.

A clock that steps back an hour repeats that hour's stamps with new values. That is one fault, and its
cause is the clock. So a brief conflict waits two days, and is reported only if nothing else explains it.
"""

from typing import ClassVar

import numpy as np

from topowatch_core.arrays import NEVER, widened
from topowatch_core.quality.findings import Finding
from topowatch_core.quality.suspicion import Suspicion
from topowatch_core.quality.values import CONFLICT
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster

WAIT_INTERVALS = 2 * INTERVALS_PER_DAY
"""A wrong clock takes this long to show on hourly or 1 V meters."""


class BriefConflicts(Stateful):
    SAVED: ClassVar = {"since": "_since"}

    def __init__(self, roster: Roster, values: Suspicion, series: Suspicion) -> None:
        self.roster, self.values, self.series = roster, values, series
        self._since = np.empty(0, np.int64)  # [sources], the interval of the first conflict that waits

    def widen(self, sources: int) -> None:
        self._since = widened(self._since, sources, NEVER)

    def note(self, grid: Grid) -> None:
        if grid.conflicts.any():
            new = grid.conflicts.any(axis=0) & (self._since == NEVER)
            self._since[new] = grid.start + grid.conflicts[:, new].argmax(axis=0)

    def settle(self, interval: int, final: bool) -> list[Finding]:
        """The conflicts that have waited long enough at `interval`, or all of them if it is the final one."""
        due = (self._since > NEVER) & (final | (self._since <= interval - WAIT_INTERVALS))
        if not due.any():
            return []
        by_clock = (self.series.last_reported >= self._since).any(axis=0) | self.series.suspects()
        faulty = due & ~self.roster.any_of_meter(due & by_clock)
        known = self.roster.any_of_meter(
            self.values.reported[CONFLICT] | (due & (self.values.last_reported[CONFLICT] >= self._since))
        )
        symptom = self.values.symptoms[CONFLICT]
        findings = [
            Finding(interval, int(self._since[source]), symptom.cause, source, symptom.detail)
            for source in np.flatnonzero(faulty & ~known).tolist()
        ]
        # Until this has drained, after a week of good readings, further conflicts are the same fault.
        self.values.score[CONFLICT, faulty], self.values.reported[CONFLICT, faulty] = symptom.ceiling, True
        self._since[due] = NEVER
        return findings
