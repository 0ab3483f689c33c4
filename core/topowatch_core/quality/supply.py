"""Finds the moments at which several meters lose a normal voltage together: the grid's fault, not theirs."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.quick_numpy import count_along
from topowatch_core.stateful import Stateful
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
    SAVED: ClassVar = {
        "run": "_run",
        "run_reached": "_reached",
        "last_struck": "_last_hit",
        "last_event": "_last_event",
        "event_since": "_event_since",
        "runs_seen": "_runs_seen",
        "readings": "_readings",
    }

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self._run = np.empty(0, np.int32)  # [sources], abnormal readings in a row
        self._reached = np.empty((len(RUN_LENGTHS), 0), np.int64)  # [lengths, sources], when it was that long
        self._last_hit = np.empty(0, np.int64)  # [sources], the last interval in which an event explained it
        self._last_event = self._event_since = NEVER
        self._runs_seen = [0] * len(RUN_LENGTHS)
        self._readings = 0

    def widen(self, sources: int) -> None:
        self._run, self._reached = widened(self._run, sources), widened(self._reached, sources, NEVER)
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
        reporting = count_along(normal | abnormal, 1)
        readings = self._readings + reporting.cumsum()
        self._readings, done = int(readings[-1]), 0
        for row in np.flatnonzero(abnormal.any(axis=1)).tolist():
            self._run[normal[done : row + 1].any(axis=0)] = 0
            done, interval, sources = row + 1, start + row, np.flatnonzero(abnormal[row])
            self._run[sources] += 1
            known = self._last_hit[sources] >= interval - SAME_FAULT_INTERVALS
            warm = readings[row] >= WARM_UP_READINGS * channels
            struck = self._unusual(interval, sources[~known], int(reporting[row]) / int(readings[row]), warm)
            if len(struck):
                # On a weak grid, a few meters show a fault only when their own loads add to it.
                spreads = (
                    4 * len(struck) < known.sum() and interval <= self._last_event + SAME_FAULT_INTERVALS
                )
                if interval > self._last_event + SAME_EVENT_INTERVALS and not spreads:
                    # The very first may have had a stray zero just before the event.
                    since = self._event_since = int(np.sort(self._reached[0, struck])[len(struck) // 4])
                    events.append(SupplyEvent(interval, since, struck))
                self._last_event = self._last_hit[struck] = interval
            hit = sources if interval <= self._last_event + SAME_EVENT_INTERVALS else sources[known]
            self._last_hit[hit] = interval
            explained[row, hit] = True
        if self._run.any():
            self._run[normal[done:].any(axis=0)] = 0
        return explained, events

    def explains(self, start: int, abnormal: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which late abnormal readings [intervals, sources] lie within an hour of the last event."""
        intervals = np.arange(start, start + len(abnormal))[:, None]
        since, until = self._event_since, self._last_hit.max(initial=NEVER)
        return (
            abnormal
            & (intervals >= since - SAME_EVENT_INTERVALS)
            & (intervals <= until + SAME_EVENT_INTERVALS)
        )

    def _unusual(
        self, interval: int, sources: NDArray[np.intp], share_of_history: float, warm: bool
    ) -> NDArray[np.intp]:
        """The sources whose runs have reached one length together, in greater number than chance allows.

        Together means in this interval or, for polled meters and lost readings, within the hour.
        """
        struck, runs = sources[:0], self._run[sources]
        for n, length in enumerate(RUN_LENGTHS):
            now = sources[runs == length]
            if not len(now):
                continue
            self._reached[n, now] = interval
            lately = np.flatnonzero(
                (self._reached[n] > interval - SAME_EVENT_INTERVALS) & (self._run >= length)
            )
            seen = self._meters(now)
            before = max(self._runs_seen[n] + seen - self._meters(lately), 0)
            rate = (before + 1) * share_of_history
            for reached, expected in ((now, rate), (lately, rate * SAME_EVENT_INTERVALS)):
                if warm and _is_beyond_chance(self._meters(reached), max(expected, LEAST_EXPECTED)):
                    struck = reached
                    seen = min(
                        seen, math.ceil(2 * rate)
                    )  # an event must not teach the area to expect the next
            self._runs_seen[n] += seen
        return struck

    def _meters(self, sources: NDArray[np.intp]) -> int:
        return len(set(self.roster.meter[sources].tolist()))


def _is_beyond_chance(meters: int, expected: float) -> bool:
    log_poisson = meters * math.log(expected) - expected - math.lgamma(meters + 1)
    return meters >= max(FEWEST_METERS, expected) and log_poisson < math.log(CHANCE)
