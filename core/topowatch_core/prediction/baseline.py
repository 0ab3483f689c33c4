"""Turns the window into rows: each channel's voltage, less its own mean and the level that all share."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.arrays import widened
from topowatch_core.numerics import Floats, Ints, masked_mean, one_hot, trailing_mean
from topowatch_core.prediction.made_up import LINE_ROWS, drop_copies, drop_straight_lines
from topowatch_core.prediction.moments import level_within_row, moment_bins, own_variance
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.sampling import Sampling, delayed, in_rows
from topowatch_core.quick_numpy import count_along, median, or_zero
from topowatch_core.resolution import resolution
from topowatch_core.window import Window

BASE_VOLTS = 230.0
RESOLUTION_ROWS = 192
DIP_ROWS = 7
LEVEL_WITNESSES = 24


@dataclass(frozen=True)
class Baseline:
    """Every array is [channels]; channels that came later have no entry."""

    sampling: Sampling
    centre: Floats  # per unit
    weight: Floats  # in the shared level: one over its own variance, or 0 if it has too few readings
    transformer: Ints  # a number for each
    wander: float  # the variance that the level gains in a row
    deepest_dip: Floats  # per unit: what its own load can do
    resolution: Floats  # volts; 0 if it is not known

    @property
    def stride(self) -> int:
        return self.sampling.stride

    def row_of(self, interval: Ints | int) -> Ints:
        """The row that holds what happened in this interval."""
        return np.add(interval, self.sampling.lead) // self.stride

    def interval_of(self, row: Ints | int) -> Ints:
        return np.multiply(row, self.stride) - self.sampling.lead

    def rows(self, window: Window, start: int, stop: int) -> Floats:
        """[channels, stop - start], volts on a 230 V base; NaN is missing."""
        delay, width, known = self.sampling.delay, self.sampling.width, len(self.centre)
        longest, before = int(delay.max()), max(int(width.max()) - 1, DIP_ROWS + LINE_ROWS + 1)
        first = (start - before) * self.stride - longest
        deviation = window.read(first, stop * self.stride)
        step = (np.maximum(self.resolution, PREDICTION.smallest_error_volts) / BASE_VOLTS).astype(np.float32)
        drop_copies(deviation[:, :known], window, first, step)
        delay = widened(delay, deviation.shape[1], self.sampling.lead)
        rows = in_rows(delayed(deviation, delay)[longest:], self.stride, self.sampling.quarter)
        rows[:, :known] -= self.centre
        level = masked_mean(rows[:, :known], axis=1, where=self.weight > 0)
        drop_straight_lines(rows[:, :known], level, step)
        rows -= level[:, None]
        for span in sorted(set(width[width > 1].tolist())):
            rows[:, np.flatnonzero(width == span)] += (level - trailing_mean(level, span))[:, None]
        _drop_dips(rows[:, :known], self.deepest_dip)
        rows = rows[before:]
        if self.sampling.is_polled:
            reference = np.flatnonzero(self.weight)
            # A mean over several rows has no moment.
            rows[:, :known] -= self._course(rows.take(reference, axis=1), reference) * (width == 1)
        return np.multiply(rows.T, np.float32(BASE_VOLTS), order="C")

    def with_level(self, window: Window, start: int, stop: int, channels: Ints) -> Floats:
        """[channels, stop - start]: the same rows before the shared level is taken out."""
        delay = self.sampling.delay[channels]
        deviation = window.read(start * self.stride - delay.max(), stop * self.stride, channels)
        rows = in_rows(delayed(deviation, delay)[delay.max() :], self.stride, self.sampling.quarter)
        return BASE_VOLTS * (rows - self.centre[channels]).T

    def level_of(self, window: Window, index: Ints, channels: Ints, rows: Floats) -> Floats:
        """[index]: what was taken out of `rows` [all channels, index], going by some of the `channels`."""
        sample = channels[:: 1 + len(channels) // LEVEL_WITNESSES]
        whole = self.with_level(window, index[0], index[-1] + 1, sample)
        return masked_mean(whole[:, index - index[0]] - rows[sample], axis=0)

    def _course(self, rows: Floats, reference: Ints) -> Floats:
        """[rows, channels]: how far the shared level has moved by the moment at which each samples."""
        # Transformers change tap one by one, which must not pass for the level's course.
        seen, members = ~np.isnan(rows), one_hot(self.transformer[reference], self.transformer.max() + 1)
        members *= self.weight[reference, None]
        means = or_zero(rows, seen) @ members / (seen @ members + 1e-9)
        bins = moment_bins(self.sampling.moment)
        rows = rows - means[:, self.transformer[reference]]
        return level_within_row(rows, bins[reference], self.weight[reference], self.wander)[:, bins]


def fit_baseline(deviation: Floats, sampling: Sampling, transformer: Ints) -> Baseline:
    """From [intervals, channels]. The level is that of the channels with half the usual readings or more."""
    rows = in_rows(delayed(deviation, sampling.delay), sampling.stride, sampling.quarter)
    count = count_along(~np.isnan(rows), 0) * (sampling.period == 1)
    usual = count >= max(1.0, 0.5 * median(count[count > 0])) if count.any() else count > 0
    variance, wander = own_variance(rows[-RESOLUTION_ROWS:])
    deepest_dip = np.maximum(PREDICTION.dip_volts / BASE_VOLTS, PREDICTION.dip_sigmas * np.sqrt(variance))
    steps = BASE_VOLTS * resolution(deviation[-RESOLUTION_ROWS * sampling.stride :])
    weight = (usual / variance).astype(np.float32)
    return Baseline(sampling, masked_mean(rows, axis=0), weight, transformer, wander, deepest_dip, steps)


def _drop_dips(rows: Floats, deepest: Floats) -> None:
    """A mean over an interval that was partly dark is plausible, and would mislead every neighbour."""
    columns = np.flatnonzero(np.fmax.reduce(rows) - np.fmin.reduce(rows) > deepest)
    if not len(columns):
        return
    values = rows.take(columns, axis=1)
    highest = values.copy()
    for shift in (1, 2, 4):
        highest[shift:] = np.fmax(highest[shift:], highest[:-shift])
    row, column = np.divmod(np.flatnonzero(values < highest - deepest[columns]), len(columns))
    rows[row, columns[column]] = np.nan
