"""Finds the moments at which several meters lose a normal voltage together: the grid's fault, not theirs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.state.stateful import NEVER, Stateful, widened
from topowatch_core.timeline.roster import Roster

RUN_LENGTHS = (1, 2, 4, 8)
"""Readings. Where failed polls come as zeros, only longer runs of them stand out."""
FEWEST_METERS = 3
CHANCE = 2e-6
"""An event is one that the area's everyday zeros would produce less often than this, per interval."""
LEAST_EXPECTED = 0.02
"""Meters an interval. In an area without stray zeros, it makes three meters an event."""
WARM_UP_READINGS = 16
"""Per source, to learn how common stray zeros are."""
SAME_EVENT_INTERVALS = 4
"""Hourly meters show one event up to an hour apart."""
SAME_FAULT_INTERVALS = 24
"""A channel that fails again within six hours still has the same fault, as with a loose neutral."""


@dataclass(frozen=True, slots=True)
class SupplyEvent:
    interval: int
    since: int
    sources: NDArray[np.intp]


class Supply(Stateful):
    SAVED = ("_run", "_began", "_last_hit", "_last_event", "_runs_seen", "_readings")

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._run = np.empty(0, np.int32)  # [sources], abnormal readings in a row
        self._began = np.empty(0, np.int64)  # [sources], the interval in which that run began
        self._last_hit = np.empty(0, np.int64)  # [sources], the last interval in which an event explained it
        self._last_event = NEVER
        self._runs_seen = [0] * len(RUN_LENGTHS)
        self._readings = 0

    def widen(self, sources: int) -> None:
        self._run, self._began = widened(self._run, sources), widened(self._began, sources)
        self._last_hit = widened(self._last_hit, sources, NEVER)

    def start_day(self) -> None:
        """Forget slowly, so that the everyday rate can change."""
        self._runs_seen = [seen * 3 // 4 for seen in self._runs_seen]
        self._readings = self._readings * 3 // 4

    def screen(
        self, start: int, abnormal: NDArray[np.bool_], normal: NDArray[np.bool_], channels: int
    ) -> tuple[NDArray[np.bool_], list[SupplyEvent]]:
        """Which of the abnormal readings [intervals, sources] an event explains, and the new events."""
        explained, events = np.zeros_like(abnormal), []
        reporting = np.count_nonzero(normal | abnormal, axis=1)
        readings = self._readings + reporting.cumsum()
        self._readings, done = int(readings[-1]), 0
        for row in np.flatnonzero(abnormal.any(axis=1)).tolist():
            self._run[normal[done : row + 1].any(axis=0)] = 0
            done, interval, sources = row + 1, start + row, np.flatnonzero(abnormal[row])
            self._run[sources] += 1
            self._began[sources[self._run[sources] == 1]] = interval
            known = self._last_hit[sources] >= interval - SAME_FAULT_INTERVALS
            warm = readings[row] >= WARM_UP_READINGS * channels
            struck = self._unusual(sources[~known], int(reporting[row]) / int(readings[row]), warm)
            if len(struck):
                if interval > self._last_event + SAME_EVENT_INTERVALS:
                    events.append(SupplyEvent(interval, int(np.median(self._began[struck])), struck))
                self._last_event = interval
            hit = sources if interval <= self._last_event + SAME_EVENT_INTERVALS else sources[known]
            self._last_hit[hit] = interval
            explained[row, hit] = True
        if self._run.any():
            self._run[normal[done:].any(axis=0)] = 0
        return explained, events

    def _unusual(self, sources: NDArray[np.intp], share_of_history: float, warm: bool) -> NDArray[np.intp]:
        """Those of the sources whose runs have reached one length in greater number than chance allows."""
        struck, runs = sources[:0], self._run[sources]
        for n, length in enumerate(RUN_LENGTHS):
            reached = sources[runs == length]
            meters = len(set(self.roster.meter[reached].tolist()))
            expected = max((self._runs_seen[n] + 1) * share_of_history, LEAST_EXPECTED)
            if warm and meters >= max(FEWEST_METERS, expected) and _poisson(meters, expected) < CHANCE:
                struck = reached
                # An event must not teach the area to expect the next one.
                meters = math.ceil(2 * expected)
            self._runs_seen[n] += meters
        return struck


def _poisson(count: int, expected: float) -> float:
    return math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
