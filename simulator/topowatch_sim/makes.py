"""Meters of several makes: means or instant values, taken at another time than their stamp says."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.grids.grid import Home
from topowatch_sim.meters import Measured, Meters
from topowatch_sim.scenario import MeterSpec

DARK_VOLTS = 1e-3
"""Above the rounding error of a mean. A window that is partly dark shows a low mean, as in life."""


class Sampling(NamedTuple):
    """A reading stamped `t` is the mean from `t + until - window` to `t + until`. All are seconds."""

    make: int  # its position in the scenario's makes
    interval: int
    window: int
    until: int


class MetersOfMakes(Meters):
    """An instant value is a mean over one step. Every array of this class is [meters]."""

    def __init__(self, homes: list[Home], spec: MeterSpec, rng: np.random.Generator) -> None:
        super().__init__(homes, spec, rng)
        makes, count = spec.makes, len(self.meter_ids)
        shares = np.array([make.share for make in makes])
        self._make = rng.choice(len(makes), count, p=shares / shares.sum())

        def each(values: list) -> NDArray:
            return np.array(values)[self._make]

        value, stamp = each([make.value for make in makes]), each([make.stamp for make in makes])
        self._every = each([60 * make.interval_minutes for make in makes])
        self._window = np.where(value == "mean", self._every, self.step_seconds)
        self._resolution = each([make.resolution or spec.resolution for make in makes])
        self._zero_in_dark = rng.random(count) < each([make.zero_in_dark for make in makes])

        # Seconds into the interval: when the meter means to take its value, and what it stamps.
        own = 60 * rng.integers(self._every // 60)
        edge = np.where(stamp == "start", 0, self._every)
        meant = np.select([value == "polled", value == "mean"], [own, self._every], edge)
        clock = np.rint(rng.standard_normal(count) * each([make.clock_seconds for make in makes])).astype(int)
        self._taken = (meant + clock) % self._every
        self._until = meant + clock - np.where(stamp == "own", meant, edge)

        self._first = np.searchsorted(self.meter, np.arange(count))
        self._terminals = np.bincount(self.meter)
        # The steps before the first, for as far as a window reaches back. NaN is before the start.
        self._past = np.full((self._window.max() // self.step_seconds + 1, len(self.meter)), np.nan)

    def sampling(self) -> dict[str, Sampling]:
        columns = (column.tolist() for column in (self._make, self._every, self._window, self._until))
        return dict(zip(self.meter_ids, map(Sampling, *columns), strict=True))

    def measure(self, times: NDArray[np.int64], volts: NDArray) -> Measured:
        taken_at, meter = self._due(int(times[0]), int(times[-1]) + self.step_seconds)
        # A meter's channels travel in one message, and are lost together.
        sent = self._loss.random(len(meter)) >= self._spec.lost
        message, terminal = np.nonzero(np.arange(3) < self._terminals[meter, None])
        taken_at, meter, sent = taken_at[message], meter[message], sent[message]
        channel = self._first[meter] + terminal
        home = self.home[channel]

        mean, whole = self._means(volts[:, self._place], taken_at - times[0], channel)
        dark = mean < DARK_VOLTS
        error = self._noise.standard_normal(len(mean)) * (self._spec.noise_percent / 100) + self.gain[home]
        shown = self._display(np.where(dark, 0, mean * error), home, self._resolution[meter])
        sent &= whole & (~dark | self._zero_in_dark[meter]) & (self.installed & ~self.silent)[home]

        table = np.full((len(times), len(self.meter)), np.nan, np.float32)
        table[(taken_at[sent] - times[0]) // self.step_seconds, channel[sent]] = shown[sent]
        stamps = taken_at - self._until[meter] + self.clock_error[home]
        columns: list[NDArray] = [taken_at, meter.astype(np.int32), terminal.astype(np.int8), stamps]
        return Measured(table, *(column[sent] for column in [*columns, shown.astype(np.float32)]))

    def _due(self, start: int, end: int) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """[messages], in order of time: when each is taken, and by which meter."""
        first = start + (self._taken - start) % self._every
        moments = first + np.arange((end - start) // self._every.min() + 1)[:, None] * self._every
        turn, meter = np.nonzero(moments < end)
        order = np.lexsort((meter, moments[turn, meter]))
        return moments[turn, meter][order], meter[order]

    def _means(self, volts: NDArray, seconds: NDArray, channel: NDArray) -> tuple[NDArray, NDArray]:
        """[readings]: the mean up to `seconds` into `volts`, and whether its window lies after the start."""
        steps = np.concatenate([self._past, volts])
        last = len(self._past) + seconds / self.step_seconds
        length = self._window[self.meter[channel]] / self.step_seconds
        unknown = np.isnan(self._past[:, 0]).sum()
        self._past = steps[-len(self._past) :].copy()
        steps[:unknown] = 0
        totals = steps.cumsum(axis=0)

        def until(moment: NDArray) -> NDArray:
            step = moment.astype(np.intp)
            return totals[step, channel] - (step + 1 - moment) * steps[step, channel]

        return (until(last) - until(last - length)) / length, last - length >= unknown
