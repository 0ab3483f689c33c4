"""Leaves out the instantaneous values of channels that also send averages, as a replay does."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER
from topowatch_core.readings import TERMINALS, Readings

HOUR = 3600
AWAITED_HOURS = 25
"""After a channel's last average. The next may come with the next night's delivery."""


class RecentAverages:
    """It follows only the meters that have sent a snapshot."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._first = np.empty((0, len(TERMINALS)), np.int64)  # [meters, terminals], hours
        self._last = self._first.copy()

    def follow(self, readings: Readings, snapshot: NDArray[np.bool_]) -> None:
        for meter in np.unique(readings.meter[snapshot]).tolist():
            self._numbers.setdefault(readings.meter_ids[meter], len(self._numbers))
        if len(self._numbers) > len(self._first):
            room = (0, len(self._numbers)), (0, 0)
            self._first = np.pad(self._first, room, constant_values=-NEVER)
            self._last = np.pad(self._last, room, constant_values=NEVER)

    def note(self, readings: Readings, snapshot: NDArray[np.bool_]) -> None:
        if self._numbers:
            meter = self._meters(readings)
            rows = ~snapshot & (meter >= 0)
            channels, hour = (meter[rows], readings.terminal[rows]), readings.time[rows] // HOUR
            # Only the latest run of averages counts, or one wrong date would cover years.
            is_new_run = (hour > self._last[channels] + AWAITED_HOURS) | (
                hour < self._first[channels] - AWAITED_HOURS
            )
            restarted = channels[0][is_new_run], channels[1][is_new_run]
            self._first[restarted], self._last[restarted] = -NEVER, NEVER
            np.minimum.at(self._first, channels, hour)
            np.maximum.at(self._last, channels, hour)

    def cover(self, snapshots: Readings) -> NDArray[np.bool_]:
        """Which of these an average stands for, or is about to."""
        channels, hour = (self._meters(snapshots), snapshots.terminal), snapshots.time // HOUR
        return (self._first[channels] <= hour) & (hour <= self._last[channels] + AWAITED_HOURS)

    def _meters(self, readings: Readings) -> NDArray[np.intp]:
        return np.array([self._numbers.get(one, -1) for one in readings.meter_ids], np.intp)[readings.meter]
