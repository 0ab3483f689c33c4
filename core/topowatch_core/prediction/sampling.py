"""Learns when each channel really samples, which its stamps need not say.

    stamp                           10:00       10:15       10:30
    mean, stamped at its start        [===========)
    mean, stamped at its end  ========)
    hourly mean                       [===========================...
    polled, stamped on the hour                        *

All meters see the level that the area shares, so the way in which each follows it gives its timing away.
A *row* is one interval, or two or four where most meters report half-hourly or hourly.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints, masked_mean, one_hot, trailing_mean
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.topology import Make

PERIODS = np.array([1, 2, 4])
LATEST = 48
"""Intervals that show whether meters have come to be read less often."""
FOLDS, MOST_ROWS = 6, 672
HIDDEN_SPREAD = 0.22, 0.1
"""Rows, for quarter-hourly meters and for slower ones. Regulators that lag reach two thirds of the first."""
HIDDEN_CORRELATION = 0.15
"""Of the usual meter's own steps with the level's lean. Daily habits alone seldom give more."""


@dataclass(frozen=True)
class Sampling:
    """Every array is [channels]. Channels that came later are taken to be like the first make."""

    stride: int  # intervals in a row
    delay: Ints  # intervals by which its readings are held back, to meet those of the same moment
    period: Ints  # rows from one reading to the next
    width: Ints  # rows of which a reading is the mean, up to its own
    moment: Floats  # when in the row it samples, from 0 to 1; all alike unless the meters are polled

    @cached_property
    def lead(self) -> int:
        """Intervals by which a row is behind its stamps."""
        return int(np.median(self.delay))

    @cached_property
    def is_polled(self) -> bool:
        return bool(len(self.moment) and np.ptp(self.moment) > 0)

    def makes(self) -> tuple[Make, ...]:
        minutes = INTERVAL_SECONDS // 60
        # A mean lines up with its last row, and its interval starts so many rows before that.
        late = self.delay.max(initial=0) - self.delay + (self.width - 1) * self.stride
        ways = Counter(zip(self.period.tolist(), (self.width > 1).tolist(), late.tolist(), strict=True))
        earliest = min((way[2] for way in ways), default=0)
        return tuple(
            Make(count, period * self.stride * minutes, is_mean, (late - earliest) * minutes, self.is_polled)
            for (period, is_mean, late), count in ways.most_common()
        )


def find_sampling(deviation: Floats, offsets: list[int], meter: Ints) -> Sampling:
    """From [intervals, channels] that start with a day, and the second of its interval in each
    one's stamps."""
    seen = ~np.isnan(deviation)
    periods, stride = _periods(seen), stride_of(seen)
    if seen[-LATEST:].any() and (latest := stride_of(seen[-LATEST:])) > stride:
        periods, stride = np.maximum(periods, latest), latest
    period = np.maximum(periods // stride, 1)
    rows = in_rows(deviation, stride)
    shift, width = _whole_row_shifts(rows, period)
    delay = (shift.max() - shift) * stride
    moment = np.full(len(period), 0.5, np.float32)
    count = seen[: len(seen) // stride * stride].reshape(-1, stride, len(period)).sum(axis=0)
    stamped = (
        np.arange(stride) @ count / np.maximum(count.sum(axis=0), 1) + np.divide(offsets, INTERVAL_SECONDS)
    ) / stride
    usual = periods == stride
    if np.subtract(*np.percentile(stamped[usual], [85, 15])) > PREDICTION.moment_spread:
        moment = stamped.astype(np.float32)
    else:
        moment = _hidden_moments(
            in_rows(delayed(deviation, delay), stride)[-MOST_ROWS:], meter, usual, stride
        )
    return Sampling(stride, delay, period, width, moment)


def stride_of(seen: Flags) -> int:
    """The intervals in a row, from [intervals, channels] with some reading."""
    periods = _periods(seen)[seen.any(axis=0)]
    return int(np.sort(periods)[len(periods) * 2 // 3])


def delayed(deviation: Floats, delay: Ints) -> Floats:
    """[intervals, channels] with each channel's readings so many intervals later."""
    if not delay.any():
        return deviation
    result = deviation.copy()
    for intervals in np.unique(delay[delay > 0]).tolist():
        columns = np.flatnonzero(delay == intervals)
        result[intervals:, columns], result[:intervals, columns] = deviation[:-intervals, columns], np.nan
    return result


def in_rows(deviation: Floats, stride: int) -> Floats:
    """[rows, channels], from [intervals, channels]."""
    if stride == 1:
        return deviation
    grouped = deviation[: len(deviation) // stride * stride].reshape(-1, stride, deviation.shape[1])
    return np.where(np.isnan(grouped).all(axis=1), np.float32(np.nan), masked_mean(grouped, axis=1))


def moment_bins(moment: Floats) -> Ints:
    return np.minimum(moment * PREDICTION.moment_bins, PREDICTION.moment_bins - 1).astype(int)


def level_within_row(rows: Floats, bins: Ints, weight: Floats, wander: float) -> Floats:
    """[rows, bins]: the level's course through each of [rows, channels], less its mean.

    The level is a random walk that gains the variance `wander` in a row, and each channel sees it with
    the variance 1 / `weight`. So a few noisy meters in one bin do not pass for the level.
    """
    count, seen = PREDICTION.moment_bins, ~np.isnan(rows)
    members = one_hot(bins, count) * weight[:, None]
    steps = np.diff(np.eye(count), axis=0)
    precision = steps.T @ steps * count / wander + (seen @ members + 1e-6)[:, :, None] * np.eye(count)
    course = np.linalg.solve(precision, (np.where(seen, rows, 0) @ members)[:, :, None])[:, :, 0]
    return course.astype(np.float32)


def own_variance(rows: Floats) -> tuple[Floats, float]:
    """From [rows, channels]: each one's quick variance beside the level, and the level's wander in a row."""
    steps = np.diff(rows, axis=0)
    level = masked_mean(steps, axis=1)
    # From the mean absolute step, which a spike does not carry away.
    variance = masked_mean(np.abs(steps - level[:, None]), axis=0) ** 2
    floor = np.median(variance[variance > 0]) / 4 if variance.any() else np.float32(1)
    return variance + floor, 1.5 * float(level.var()) + 1e-12


def _periods(seen: Flags) -> Ints:
    """[channels]: the intervals between two readings."""
    again = np.stack([np.count_nonzero(seen[step:] & seen[:-step], axis=0) for step in PERIODS])
    return PERIODS[(again >= 0.5 * again[-1]).argmax(axis=0)]


def _whole_row_shifts(rows: Floats, period: Ints) -> tuple[Ints, Ints]:
    """[channels] twice: by how many rows its stamps are late, and the rows of which a reading is the mean."""
    rows, shift, width = rows[-PREDICTION.error_rows :], np.zeros(len(period), int), np.ones(len(period), int)
    dense, reach = np.flatnonzero(period == 1), PREDICTION.longest_shift_rows
    shifts = np.array(sorted(range(-reach, reach + 1), key=abs))
    steps = _Steps(rows[:, dense], 1)
    # The mean of two makes is no level of either, so the first level is that of the most typical channel.
    level = steps.values[:, steps.correlations(steps.values.mean(axis=1)[None])[0].argmax()]
    for _ in range(2):
        shift[dense] = shifts[steps.best(np.stack([np.roll(level, k) for k in shifts]))]
        level = np.sum(
            [np.roll(steps.values @ (shift[dense] == k).astype(np.float32), -k) for k in shifts], axis=0
        )
    # Once it is clear which makes there are, each channel is of the one that it fits best.
    count = (shift[dense, None] == shifts).sum(axis=0)
    if len(makes := shifts[count >= max(3, len(dense) / 20)]) > 1:
        shift[dense] = makes[steps.best(np.stack([np.roll(level, k) for k in makes]), sigmas=0)]
    for every in np.unique(period[period > 1]).tolist():
        ways = [(k, span) for span in (1, every) for k in sorted(range(-every, every + 1), key=abs)]
        course = np.append(0, np.cumsum(level))
        levels = np.stack([np.roll(trailing_mean(course, span), k) for k, span in ways])
        columns = np.flatnonzero(period == every)
        best = _Steps(rows[:, columns], every).best(levels[:, every:] - levels[:, :-every], sigmas=0)
        shift[columns], width[columns] = _by_make(np.array(ways), best).T
    return shift, width


def _by_make(ways: Ints, best: Ints) -> Ints:
    """Few readings hardly tell similar ways apart, so a rare way yields to the nearest common one."""
    common = ways[np.bincount(best, minlength=len(ways)) >= np.bincount(best).max() / 3]
    middle, middles = (way[:, 0] + (way[:, 1] - 1) / 2 for way in (ways[best], common))
    return common[np.abs(middle[:, None] - middles).argmin(axis=1)]


class _Steps:
    """Each channel's steps over so many rows, scaled, with a tap change counting like any large step."""

    def __init__(self, rows: Floats, every: int) -> None:
        steps = rows[every:] - rows[:-every]
        self.seen = (~np.isnan(steps)).astype(np.float32)
        self.count = self.seen.sum(axis=0)
        steps[np.isnan(steps)] = 0
        steps /= np.abs(steps).sum(axis=0) / np.maximum(self.count, 1) + np.float32(1e-9)
        self.values = steps.clip(-3, 3, out=steps)  # [rows, channels]

    def correlations(self, levels: Floats) -> Floats:
        """[levels, channels]"""
        levels = levels.astype(np.float32)
        powers = (levels * levels) @ self.seen * np.einsum("ij,ij->j", self.values, self.values)
        return levels @ self.values / np.sqrt(powers + 1e-12)

    def best(self, levels: Floats, sigmas: float = PREDICTION.shift_sigmas) -> Ints:
        """[channels]: the level that it follows; the first, unless another clearly does better."""
        fit = self.correlations(levels).clip(-0.999, 0.999)
        gain = (np.arctanh(fit.max(axis=0)) - np.arctanh(fit[0])) * np.sqrt(self.count / 2)
        return fit.argmax(axis=0) * ((gain >= sigmas) & (fit.max(axis=0) > PREDICTION.shift_correlation))


def _hidden_moments(rows: Floats, meter: Ints, usual: Flags, stride: int) -> Floats:
    """[channels] from [rows, channels]. One that samples late in the row has a share of the level's
    next step."""
    variance, wander = own_variance(rows)
    steps = np.diff(rows, axis=0)
    seen, steps = ~np.isnan(steps), np.nan_to_num(steps)
    level = steps @ (1 / variance) / (seen @ (1 / variance) + 1e-9)
    largest = 4 * np.abs(level).mean()  # for tap changes
    lean = np.gradient(level.clip(-largest, largest))
    lean -= level * (lean @ level) / (level @ level + 1e-18)

    # Each fold's chance errors are its own, so what the folds agree on is real.
    folds = one_hot(np.arange(len(level)) // 4 % FOLDS, FOLDS).T.astype(np.float32)
    limit = 4 * np.sqrt(variance)
    own = ((steps - level[:, None]) * seen).clip(-limit, limit)
    along, power = (
        np.stack([np.bincount(meter, fold / variance)[meter] for fold in terms])
        for terms in (folds * lean @ own, folds * lean**2 @ seen)
    )
    by_habit = HIDDEN_CORRELATION * np.median(own.std(axis=0)[usual]) / (lean.std() + 1e-12)
    least = max(HIDDEN_SPREAD[stride > 1], by_habit)
    if usual.sum() < 3 or not _spread_exceeds((along / (power + 1e-9))[:, usual].clip(-2, 2), least):
        return np.full(len(meter), 0.5, np.float32)
    late = along.sum(axis=0) / (power.sum(axis=0) + 1e-9)
    first, last = np.percentile(late[usual], [3, 97])
    bins = moment_bins(np.clip(0.5 + (late - (first + last) / 2) / max(last - first, 1), 0, 1))
    # The level's course through each row then shows far more closely which part of it a channel saw.
    centred = rows - masked_mean(rows, axis=0)
    for _ in range(3):
        course = np.diff(level_within_row(centred, bins, 1 / variance, wander), axis=0)
        misfit = (seen.T @ course**2 - 2 * steps.T @ course) / variance[:, None]
        bins = (one_hot(meter, meter.max() + 1).T @ misfit).argmin(axis=1)[meter]
    if np.ptp(bins[usual]) == 0 or np.corrcoef(bins[usual], late[usual].clip(first, last))[0, 1] < 0.5:
        return np.full(len(meter), 0.5, np.float32)  # the bins have gathered places, not moments
    # The bins show the order alone, and would spread over the whole row.
    moment = (bins + 0.5) / PREDICTION.moment_bins
    shrink = min(1, late[usual].clip(first, last).std() / moment[usual].std())
    return (0.5 + (moment - 0.5) * shrink).astype(np.float32)


def _spread_exceeds(lateness: Floats, least: float) -> bool:
    """From [folds, channels]: whether the meters differ by so many rows, and by more than chance."""
    covariance = np.cov(lateness)
    agreed = (covariance.sum() - covariance.trace()) / (FOLDS * (FOLDS - 1))
    chance = (covariance.trace() / FOLDS - agreed) / FOLDS
    return bool(agreed > max(least**2, chance))
