"""The stretch of the window that a pass works on."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Flags, Floats, Ints, Names, codes_of, masked_mean, one_hot
from topowatch_core.prediction.baseline import BASE_VOLTS, Baseline, fit_baseline
from topowatch_core.prediction.filling import MOST_CELLS, fill_gaps, fill_weights_for
from topowatch_core.prediction.kriging import Proximity
from topowatch_core.prediction.moments import PollingHints
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.sampling import Sampling, find_sampling, in_rows
from topowatch_core.prediction.slips import drop_slips
from topowatch_core.quick_numpy import count_along, median
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.window import MISSING, Window

MOST_OUTSIDE = 100
T = TypeVar("T", Baseline, Sampling)


@dataclass(frozen=True)
class History:
    window: Window
    baseline: Baseline
    stop: int  # an interval
    intervals: Ints  # [rows], the first interval of each
    rows: Floats  # [channels, rows], with gaps; nothing from before a channel came to its place
    sites: Ints  # the channels that the pass is about, and that have enough readings
    filled: Floats  # [sites, rows], without gaps

    @cached_property
    def seen(self) -> Flags:
        """[sites, rows]"""
        return ~np.isnan(self.rows)[self.sites]

    @cached_property
    def proximity(self) -> Proximity:
        return Proximity(self.filled, self.seen)

    def outside(self, channels: Ints) -> Ints:
        """A sample of the channels that make up the shared level, other than these."""
        is_outside = self.baseline.weight > 0
        is_outside[channels] = False
        others = np.flatnonzero(is_outside)
        return others[:: 1 + len(others) // MOST_OUTSIDE]

    def outside_level(self, channels: Ints) -> Floats:
        """[rows]: the level of those others. With too few, what brings the shared level back instead."""
        if len(others := self.outside(channels)) >= 3:
            return masked_mean(self.rows[others], axis=0)
        stride, first = self.baseline.stride, int(self.baseline.row_of(self.intervals[0]))
        read = self.window.read(first * stride, self.stop, channels[:MOST_OUTSIDE])
        level = masked_mean(
            in_rows(read - masked_mean(read, axis=0), stride, self.baseline.sampling.quarter), axis=1
        )
        return -BASE_VOLTS * level[self.baseline.row_of(self.intervals) - first]


def survey_history(
    estimate: Estimate,
    window: Window,
    offsets: list[int],
    earlier: Neighbours | None,
    was_polled: bool,
    stop: int,
) -> History | None:
    """Of the whole area, with a fresh baseline. None if there is too little before `stop` to work on."""
    affordable = max(PREDICTION.survey_cells // max(window.cells.shape[1], 1), PREDICTION.refit_readings)
    start = _start(window, stop, min(PREDICTION.survey_readings, affordable))
    deviation = window.read(start, stop)
    for column in np.flatnonzero(estimate.beliefs.since > start):
        deviation[: estimate.beliefs.since[column] - start, column] = np.nan
    if np.count_nonzero(count_along(~np.isnan(deviation), 0) >= PREDICTION.fewest_readings) < 2:
        return None
    hints = PollingHints(was_polled, bool((estimate.register.phase >= 0).mean() > 1 / 3))
    sampling = find_sampling(deviation, offsets[: deviation.shape[1]], estimate.register.meter, hints)
    baseline = fit_baseline(deviation, sampling, codes_of(estimate.presumed_transformers())[1])
    del deviation
    return _history(estimate, window, baseline, earlier, start, stop, np.ones(len(baseline.centre), bool))


def refit_history(
    estimate: Estimate, window: Window, baseline: Baseline, earlier: Neighbours, stop: int, chosen: Flags
) -> History | None:
    """Of the `chosen` channels, and shorter."""
    return _history(
        estimate, window, baseline, earlier, _start(window, stop, PREDICTION.refit_readings), stop, chosen
    )


def _start(window: Window, stop: int, readings: int) -> int:
    """The midnight from which the typical channel has so many readings, or the first with any."""
    midnight, had, start = (stop - 1) // INTERVALS_PER_DAY * INTERVALS_PER_DAY, 0.0, stop
    sample = np.arange(window.cells.shape[1])[:: 1 + window.cells.shape[1] // 200]
    earliest = midnight - PREDICTION.longest_history_days * INTERVALS_PER_DAY
    for day in range(midnight, max(earliest, window.first - INTERVALS_PER_DAY), -INTERVALS_PER_DAY):
        count = count_along(window.steps(day, min(day + INTERVALS_PER_DAY, stop), sample) != MISSING, 0)
        if count.any():
            had, start = had + float(median(count[count > 0])), day
        if had >= 0.95 * readings:
            break
    return start


def _history(
    estimate: Estimate,
    window: Window,
    baseline: Baseline,
    earlier: Neighbours | None,
    start: int,
    stop: int,
    chosen: Flags,
) -> History | None:
    index = np.arange(start // baseline.stride, stop // baseline.stride)
    if len(index) < PREDICTION.fewest_rows:
        return None
    rows = _rows_since(window, baseline, index, estimate.beliefs.since)
    seen = ~np.isnan(rows)
    count = count_along(seen, 1)
    count[np.flatnonzero(baseline.sampling.period > 1)], count[len(baseline.centre) :] = 0, 0
    if not count.any():
        return None
    sites = np.flatnonzero(chosen & (count >= 0.5 * median(count[count > 0])))
    if len(sites) < 2:
        return None
    lively = _lively_rows(seen[sites], (estimate.presumed_transformers() + estimate.beliefs.feeder)[sites])
    if len(lively) < PREDICTION.fewest_rows:
        return None
    if len(lively) < len(index):
        rows = rows.take(lively, axis=1)
    own, transformer = (
        rows if len(sites) == len(rows) else rows[sites],
        codes_of(estimate.presumed_transformers()[sites])[1],
    )
    filled = fill_gaps(own, transformer, *_earlier_donors(earlier, sites, len(rows)))
    if not earlier:
        rough, donors = Proximity(filled, ~np.isnan(own)), PREDICTION.fill_donors
        filled = fill_gaps(
            own, transformer, rough.nearest[:, :donors], fill_weights_for(rough.distance[:, :donors])
        )
    return History(window, baseline, stop, baseline.interval_of(index[lively]), rows, sites, filled)


def _lively_rows(seen: Flags, feeder: Names) -> Ints:
    """Of [sites, rows]: those with enough readings and, if that leaves half, with some from every feeder.

    A silent feeder's gaps are filled from other feeders, whose meters would then seem to be on it.
    """
    lively = 4 * count_along(seen, 0) >= len(seen)
    names, code = codes_of(feeder)
    members, lost = (
        one_hot(code, len(names)).T.astype(np.float32),
        1 - median(count_along(seen, 0)) / len(seen),
    )
    telling = max(lost, 0.1) ** members.sum(axis=1) < PREDICTION.dropout_chance
    whole = lively & (members[telling] @ seen.astype(np.float32)).all(axis=0)
    return np.flatnonzero(whole if 2 * whole.sum() >= lively.sum() else lively)


def _earlier_donors(earlier: Neighbours | None, sites: Ints, channels: int) -> tuple[Ints, Floats]:
    """Who fills the gaps of these sites by the last fit, as indices among them; and their weights."""
    earlier = earlier.widened(channels) if earlier else Neighbours.blank(channels)
    position = np.full(channels, -1, np.int32)
    position[sites] = np.arange(len(sites))
    position[~earlier.is_site] = -1
    # One that was no site is filled by those who predicted it.
    predictions, was_site, count = (
        earlier.predictions[sites],
        earlier.is_site[sites, None],
        PREDICTION.fill_donors,
    )
    donors = position[np.where(was_site, earlier.fill_donors[sites], predictions.donors[:, :count])]
    weights = np.where(was_site, earlier.fill_weights[sites], predictions.weights[:, :count].clip(0))
    return np.maximum(donors, 0), weights * (donors >= 0)


@dataclass(frozen=True)
class Past:
    """All of the window before the interval `stop`, but for what came before each channel's `since`."""

    window: Window
    baseline: Baseline
    stop: int
    since: Ints

    def rows(self, channels: Ints) -> tuple[Ints, Floats]:
        """The first interval of each row, and [channels, rows] against the level of these channels alone."""
        window, known = self.window.of_channels(channels), channels[channels < len(self.baseline.centre)]
        baseline = _of_channels(
            replace(self.baseline, sampling=_of_channels(self.baseline.sampling, known)), known
        )
        index = (
            np.arange(self.stop - window.length + INTERVALS_PER_DAY, self.stop)[:: baseline.stride]
            // baseline.stride
        )
        return baseline.interval_of(index), _rows_since(window, baseline, index, self.since[channels])


def _of_channels(part: T, channels: Ints) -> T:
    arrays = {column.name: getattr(part, column.name) for column in fields(part)}
    return replace(part, **{name: array[channels] for name, array in arrays.items() if np.ndim(array) == 1})


def _rows_since(window: Window, baseline: Baseline, index: Ints, since: Ints) -> Floats:
    rows, first = np.empty((window.cells.shape[1], len(index)), np.float32), baseline.row_of(since) - index[0]
    for at in range(0, len(index), step := max(MOST_CELLS // len(rows), INTERVALS_PER_DAY)):
        rows[:, at : at + step] = baseline.rows(window, index[at], index[at : at + step][-1] + 1)
    for channel in np.flatnonzero(first > 0):
        rows[channel, : first[channel]] = np.nan
    if len(witnesses := np.flatnonzero(baseline.weight)):
        drop_slips(rows, baseline.level_of(window, index, witnesses, rows))
    return rows
