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
from functools import cached_property, reduce

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints, masked_mean, trailing_mean
from topowatch_core.prediction.moments import NO_HINTS, PollingHints, hidden_moments
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along, median, nan_as_zero, percentile
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.topology import Make

PERIODS = np.array([1, 2, 4])
MEAN = -1
LATEST = 48
"""Intervals that show whether meters have come to be read less often."""


@dataclass(frozen=True)
class Sampling:
    """Every array is [channels]. Channels that came later are taken to be like the first make."""

    stride: int  # intervals in a row
    delay: Ints  # intervals by which its readings are held back, to meet those of the same moment
    period: Ints  # rows from one reading to the next
    width: Ints  # rows of which a reading is the mean, up to its own
    moment: Floats  # when in the row it samples, from 0 to 1; all alike unless the meters are polled
    quarter: int = MEAN
    """Which of its readings in a row stands for a channel that is read more often than most."""

    @cached_property
    def lead(self) -> int:
        """Intervals by which a row is behind its stamps."""
        return int(median(self.delay))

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


def find_sampling(
    deviation: Floats, offsets: list[int], meter: Ints, hints: PollingHints = NO_HINTS
) -> Sampling:
    """From [intervals, channels] that start with a day, and the second of its interval in each
    one's stamps."""
    seen = ~np.isnan(deviation)
    periods, stride = _periods(seen), stride_of(seen)
    if seen[-LATEST:].any() and (latest := stride_of(seen[-LATEST:])) > stride:
        periods, stride = np.maximum(periods, _periods(seen[-LATEST:])), latest
    period = np.maximum(periods // stride, 1)
    usual = periods == stride
    quarter = _usual_quarter(deviation, stride, usual)
    rows = in_rows(deviation, stride, quarter)
    shift, width = _whole_row_shifts(rows, period)
    delay = (shift.max() - shift) * stride
    moment = np.full(len(period), 0.5, np.float32)
    count = seen[: len(seen) // stride * stride].reshape(-1, stride, len(period)).sum(axis=0)
    stamped = (
        np.arange(stride) @ count / np.maximum(count.sum(axis=0), 1) + np.divide(offsets, INTERVAL_SECONDS)
    ) / stride
    if percentile(stamped[usual], 85) - percentile(stamped[usual], 15) > PREDICTION.moment_spread:
        moment = stamped.astype(np.float32)
    else:
        rows = in_rows(delayed(deviation, delay), stride, quarter)
        moment = hidden_moments(rows, meter, usual, stride, hints)
    return Sampling(stride, delay, period, width, moment, quarter)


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


def in_rows(deviation: Floats, stride: int, quarter: int = MEAN) -> Floats:
    """[rows, channels], from [intervals, channels]."""
    if stride == 1:
        return deviation
    grouped = deviation[: len(deviation) // stride * stride].reshape(-1, stride, deviation.shape[1])
    highest = reduce(np.fmax, grouped.swapaxes(0, 1))
    seen = grouped == grouped
    if np.count_nonzero(seen) == np.count_nonzero(highest == highest):  # no row has two readings
        return highest
    count = count_along(seen, 1)
    return np.where(
        count > 1, masked_mean(grouped, axis=1) if quarter == MEAN else grouped[:, quarter], highest
    )


def _usual_quarter(deviation: Floats, stride: int, usual: Flags) -> int:
    """The interval of a row in which the `usual` channels sample, going by those that are read more often.

    Among snapshots, the means of the others would be steadier, and would pass for a phase of their own.
    """
    if stride == 1:
        return MEAN
    deviation = deviation[: len(deviation) // stride * stride][-PREDICTION.error_rows * stride :]
    seen = ~np.isnan(deviation).reshape(-1, stride, len(usual))
    count = count_along(seen, 1)
    once, often = (count == 1) & usual, (count > 1) & ~usual
    if not often.any():  # but all may have been, some days ago
        return int(seen[-LATEST // stride :].sum(axis=(0, 2)).argmax())
    centred = deviation - masked_mean(deviation, axis=0)
    level = masked_mean(in_rows(centred, stride), axis=1, where=once)
    level[2 * count_along(once, 1) < usual.sum()] = np.nan
    ways = np.array(
        [masked_mean(in_rows(centred, stride, way), axis=1, where=often) for way in range(MEAN, stride)]
    )
    ways[:, ~often.any(axis=1)] = np.nan
    # Their stamps may also be a row apart.
    steps = np.diff([np.roll(ways, shift, axis=1) - level for shift in (-1, 0, 1)])
    misfit = masked_mean(steps**2, axis=2).min(axis=0)
    return MEAN + int(misfit.argmin()) if misfit.min() < PREDICTION.snapshot_misfit * misfit[0] else MEAN


def _periods(seen: Flags) -> Ints:
    """[channels]: the intervals between two readings."""
    again = np.stack([count_along(seen[step:] & seen[:-step], 0) for step in PERIODS])
    return PERIODS[(again >= 0.5 * again[-1]).argmax(axis=0)]


def _whole_row_shifts(rows: Floats, period: Ints) -> tuple[Ints, Ints]:
    """[channels] twice: by how many rows its stamps are late, and the rows of which a reading is the mean."""
    rows = rows[-PREDICTION.error_rows * period.max() :]
    shift, width = np.zeros(len(period), int), np.ones(len(period), int)
    dense, reach = np.flatnonzero(period == 1), PREDICTION.longest_shift_rows
    shifts = np.array(sorted(range(-reach, reach + 1), key=abs))
    steps = _Steps(rows[:, dense], 1)
    # The mean of two makes is no level of either, so the first level is a typical and complete channel's.
    level = steps.values[:, (steps.correlations(steps.values.mean(axis=1)[None])[0] * steps.count).argmax()]
    for _ in range(2):
        shift[dense] = shifts[steps.best(_rolled(level, shifts))]
        level = np.sum(
            [np.roll(steps.values @ (shift[dense] == k).astype(np.float32), -k) for k in shifts], axis=0
        )
    # Once it is clear which makes there are, each channel is of the one that it fits best.
    count = (shift[dense, None] == shifts).sum(axis=0)
    if len(makes := shifts[count >= max(3, len(dense) / 20)]) > 1:
        shift[dense] = makes[steps.correlations(_rolled(level, makes)).argmax(axis=0)]
    for every in np.unique(period[period > 1]).tolist():
        ways = [(k, span) for span in (1, every) for k in sorted(range(-every, every + 1), key=abs)]
        aligned = delayed(rows[:, dense] - masked_mean(rows[:, dense], axis=0), reach - shift[dense])
        course = np.roll(masked_mean(aligned, axis=1), -reach)
        levels = np.stack([np.roll(trailing_mean(course, span), k) for k, span in ways])
        columns = np.flatnonzero(period == every)
        sparse, levels = _Steps(rows[:, columns], every), levels[:, every:] - levels[:, :-every]
        # Each is of the way that suits them all, unless another clearly suits it better.
        order = np.argsort(-sparse.correlations(levels).sum(axis=1), kind="stable")
        best = order[sparse.best(levels[order], PREDICTION.shift_sigmas / 2)]
        shift[columns], width[columns] = _by_make(np.array(ways), best).T
    return shift, width


def _rolled(level: Floats, shifts: Ints) -> Floats:
    """[shifts, rows]"""
    return level.take(np.arange(len(level)) - shifts[:, None], mode="wrap")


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
        steps = nan_as_zero(steps)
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
