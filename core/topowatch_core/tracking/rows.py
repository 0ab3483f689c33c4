"""Turns the window into rows: each channel's voltage, less its own mean and the level that all share.

A row is one interval, or two or four where most meters report half-hourly or hourly. Row r holds
the intervals from r * stride up to (r + 1) * stride.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.maths import Floats, Ints, masked_mean
from topowatch_core.window import Window

BASE_VOLTS = 230.0
RESOLUTION_ROWS, FEWEST_STEPS = 192, 8
"""A channel's resolution is read off so many rows, if its voltage has moved so often in them."""


@dataclass(frozen=True, slots=True)
class Baseline:
    stride: int
    centre: Floats  # [channels], per unit; channels that came later have none
    reference: Ints  # the channels whose mean is the shared level
    offsets: Floats  # [channels], when in the interval each is read, from 0 to 1
    resolution: Floats  # [channels], volts; 0 if it is not known

    def rows(self, window: Window, start: int, stop: int) -> Floats:
        """[channels, stop - start], volts on a 230 V base; NaN is missing."""
        return self.level(window.read(start * self.stride, stop * self.stride))

    def level(self, deviation: Floats) -> Floats:
        """The same from [intervals, channels] of the window, which it overwrites."""
        known = len(self.centre)
        deviation[:, :known] -= self.centre
        deviation -= masked_mean(deviation.take(self.reference, axis=1), axis=1)[:, None]
        if self.stride > 1:
            deviation[:, :known] -= self._drift(deviation)
            grouped = deviation.reshape(-1, self.stride, deviation.shape[1])
            deviation = np.where(np.isnan(grouped).all(axis=1), np.nan, masked_mean(grouped, axis=1))
        return np.multiply(deviation.T, np.float32(BASE_VOLTS), order="C")

    def _drift(self, deviation: Floats) -> Floats:
        """How far the shared level has moved by each meter's own polling minute."""
        seen = deviation[:, self.reference]
        moment = np.where(np.isnan(seen), np.nan, self.offsets[self.reference])
        middle = masked_mean(moment, axis=1)[:, None]
        moment -= middle
        # The 1 keeps a handful of meters from inventing a slope.
        slope = np.nansum(moment * seen, axis=1) / (np.nansum(moment**2, axis=1) + 1)
        return slope[:, None] * (self.offsets - middle)


def find_stride(seen: np.ndarray) -> int:
    """The intervals between two readings of the typical channel, from [intervals, channels]."""
    again = {step: int((seen[step:] & seen[:-step]).sum()) for step in (1, 2, 4)}
    return next(step for step in (1, 2, 4) if again[step] >= 0.5 * again[4])


def fit_baseline(deviation: Floats, offsets: list[int]) -> Baseline:
    """Its reference holds the channels that have at least half the usual number of readings."""
    seen = ~np.isnan(deviation)
    count = seen.sum(axis=0, dtype=np.int32)
    reference = np.flatnonzero(count >= max(1.0, 0.5 * np.median(count[count > 0])))
    moments = np.array(offsets[: len(count)], np.float32) / INTERVAL_SECONDS
    stride = find_stride(seen)
    resolution = _resolution(deviation[-RESOLUTION_ROWS * stride :], stride)
    return Baseline(stride, masked_mean(deviation, axis=0), reference, moments, resolution)


def _resolution(deviation: Floats, stride: int) -> Floats:
    """[channels]: the smallest step between two readings, if there are enough steps to show it."""
    steps = np.abs(deviation[stride:] - deviation[:-stride])
    moved = steps > 0
    smallest = steps.min(axis=0, where=moved, initial=np.inf)
    return np.where(np.count_nonzero(moved, axis=0) >= FEWEST_STEPS, BASE_VOLTS * smallest, 0)


def less_trend(rows: Floats, reach: int) -> Floats:
    """Each row less the mean of those within `reach` on either side. The ends are dropped."""
    length = rows.shape[1] - 2 * reach
    trend = rows[:, :length].copy()
    for shift in range(1, 2 * reach + 1):
        trend += rows[:, shift : shift + length]
    trend *= -1 / (2 * reach + 1)
    trend += rows[:, reach : reach + length]
    return trend
