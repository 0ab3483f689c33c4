"""Finds the stretches of time in which many meters report, between leaps of the stamps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS

LEAP_SECONDS = 36 * HOUR_SECONDS
"""A longer step without a reading may be a wrong date. One lost daily file is shorter."""
ONE_FILE_SECONDS = 26 * HOUR_SECONDS
"""A day that holds a clock change, and the hours that it cuts."""
PROOF_SECONDS = 50 * HOUR_SECONDS
"""Readings that go on for longer are not a file or two under a wrong date."""


class Stretch(NamedTuple):
    start: int
    """The start of its first busy hour."""
    last: int
    """The start of its last busy hour but one, which so has a witness."""
    stop: int

    @property
    def is_one_file(self) -> bool:
        return self.stop - self.start <= ONE_FILE_SECONDS

    @property
    def is_proven(self) -> bool:
        return self.stop - self.start > PROOF_SECONDS


def stretches(meter: NDArray[np.int32], time: NDArray[np.int64], votes: int) -> list[Stretch]:
    """In order. An hour is busy if `votes` meters report in it, as they do again within a day."""
    if np.count_nonzero(np.bincount(meter)) < votes:
        return []
    meters = int(meter.max()) + 1
    reports = np.sort(time // HOUR_SECONDS * meters + meter)
    hours, counts = np.unique(
        reports[np.append(True, reports[1:] != reports[:-1])] // meters, return_counts=True
    )
    busy, found = hours[counts >= votes] * HOUR_SECONDS, []
    for part in np.split(busy, np.flatnonzero(np.diff(busy) > LEAP_SECONDS) + 1):
        if len(witnessed := np.flatnonzero(np.diff(part) <= DAY_SECONDS)):
            first, last = witnessed[[0, -1]]
            found.append(Stretch(int(part[first]), int(part[last]), int(part[last + 1]) + HOUR_SECONDS))
    return found


def reachable(time: NDArray[np.int64], start: int) -> int:
    """The latest stamp that can be reached from `start` by way of these, without a leap."""
    limit = start + LEAP_SECONDS
    while (beyond := time > limit).any():
        reached = int(time.max(where=~beyond, initial=start)) + LEAP_SECONDS
        if reached == limit:
            break
        limit, time, start = reached, time[beyond], reached - LEAP_SECONDS
    return limit
