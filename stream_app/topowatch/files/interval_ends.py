"""Moves stamps from the end of their interval to its start, where only the stamps tell its length."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from topowatch.files.periods import USUAL_SECONDS
from topowatch_core.readings import INTERVAL_SECONDS, Readings

STEPS = 8
"""An interval is the shortest of a meter's last steps. With 30% lost, all 8 are longer once in 15,000."""
_USUAL_MINUTES = [seconds // 60 for seconds in USUAL_SECONDS]
_NO_STEP, _METER_SHIFT = 10**6, 32


def interval_lengths(meter: NDArray[np.integer], time: NDArray[np.int64]) -> NDArray[np.int64]:
    """Seconds, for readings in any order. A meter that shows no step has the usual 15 minutes."""
    stamps, index = np.unique(_keys(meter, time), return_inverse=True)
    steps = np.diff(stamps, prepend=-_NO_STEP)
    steps[~np.isin(steps, _USUAL_MINUTES)] = _NO_STEP
    meters = stamps >> _METER_SHIFT
    first, last = np.searchsorted(meters, meters), np.searchsorted(meters, meters, "right") - 1
    # A meter's first readings have no steps behind them, and take the ones that follow.
    newest = np.minimum(np.maximum(np.arange(len(stamps)), first + STEPS), last)
    shortest = steps.take(newest)
    for back in range(1, STEPS):
        np.minimum(shortest, steps.take(np.maximum(newest - back, first)), out=shortest)
    return np.where(shortest < _NO_STEP, 60 * shortest, INTERVAL_SECONDS).take(index)


class RecentEnds:
    """For a stream, which shows a meter's steps one at a time."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._minutes = np.zeros((0, STEPS), np.int32)  # [meters, steps], the newest stamps; 0 for none

    def starts(self, readings: Readings) -> Readings:
        own = np.array([self._numbers.setdefault(one, len(self._numbers)) for one in readings.meter_ids], int)
        if len(self._numbers) > len(self._minutes):
            self._minutes = np.pad(self._minutes, ((0, len(self._numbers)), (0, 0)))
        meter = np.concatenate([own.take(readings.meter), own.repeat(STEPS)])
        time = np.concatenate([readings.time, 60 * self._minutes[own].ravel().astype(np.int64)])
        lengths = interval_lengths(meter, time)[: len(readings)]
        stamps = np.unique(_keys(meter, time))
        meters = stamps >> _METER_SHIFT
        age = np.searchsorted(meters, meters, "right") - 1 - np.arange(len(stamps))
        self._minutes[meters[age < STEPS], age[age < STEPS]] = stamps[age < STEPS] % 2**_METER_SHIFT
        return replace(readings, time=readings.time - lengths)


def _keys(meter: NDArray[np.integer], time: NDArray[np.int64]) -> NDArray[np.int64]:
    return meter.astype(np.int64) << _METER_SHIFT | (np.maximum(time, 0) + 30) // 60
