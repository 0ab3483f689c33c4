"""From true voltages to what the meters send."""

from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.grids.grid import Home
from topowatch_sim.scenario import MeterSpec

CLASS_IN_DEVIATIONS = 2.58
"""99% of a normal distribution."""


class Measured(NamedTuple):
    table: NDArray[np.float32]  # [steps, channels]; NaN is missing
    taken_at: NDArray[np.int64]  # [readings], the true time, in order; then the columns of Readings
    meter: NDArray[np.int32]
    terminal: NDArray[np.int8]
    time: NDArray[np.int64]
    voltage: NDArray[np.float32]


class Meters:
    """The public arrays are [homes], and events change them."""

    def __init__(self, homes: list[Home], spec: MeterSpec, rng: np.random.Generator) -> None:
        self._spec, self._interval = spec, 60 * spec.interval_minutes
        intervals = [make.interval_minutes for make in spec.makes] or [spec.interval_minutes]
        self.step_seconds = 60 * gcd(*intervals, spec.step_minutes)
        # One generator each, so that an event which splits a day changes no later draw.
        self._noise, self._loss, self._gains = rng.spawn(3)

        every = [(k, terminal) for k, home in enumerate(homes) for terminal in range(len(home.conductors))]
        channels = sorted((homes[k].meter_id, t, k, place) for place, (k, t) in enumerate(every))
        ids, *columns = zip(*(channel for channel in channels if channel[0]), strict=True)
        self.meter_ids = sorted(set(ids))
        self.meter = np.searchsorted(self.meter_ids, ids).astype(np.int32)  # [channels]
        self.terminal, self.home, self._place = (np.array(column) for column in columns)  # [channels]

        self.gain = self.draw_gains(len(homes))
        self.installed = np.ones(len(homes), bool)
        self.silent = np.zeros(len(homes), bool)
        self.scale = np.ones(len(homes))
        self.stuck_at = np.full(len(homes), np.nan)
        self.clock_error = np.zeros(len(homes), np.int64)
        self._offset = 60 * rng.integers(spec.interval_minutes if spec.polled else 1, size=len(homes))

    def draw_gains(self, count: int) -> NDArray[np.float64]:
        return self._gains.normal(1, self._spec.accuracy_class / 100 / CLASS_IN_DEVIATIONS, count)

    def _display(self, volts: NDArray, home: NDArray, resolution: float | NDArray) -> NDArray[np.float64]:
        """Rounded, and spoilt by the meter's fault. `home` goes with the last axis."""
        shown = np.rint(volts / resolution) * (resolution * self.scale[home])
        return np.where(np.isnan(self.stuck_at[home]), shown, self.stuck_at[home])

    def measure(self, times: NDArray[np.int64], volts: NDArray) -> Measured:
        """`volts` is [steps, terminals]."""
        spec, home, offset = self._spec, self.home, self._offset[self.home]
        seconds_in = offset % self.step_seconds
        shape = len(times), len(home)
        error = self._noise.standard_normal(shape) * (spec.noise_percent / 100) + self.gain[home]
        shown = self._display(volts[:, self._place] * error, home, spec.resolution)

        # A meter's channels travel in one message, and are lost together.
        sent = (self._loss.random((len(times), len(self.meter_ids))) >= spec.lost)[:, self.meter]
        sent &= (self.installed & ~self.silent)[home]
        sent &= (times % self._interval)[:, None] == offset - seconds_in
        table = np.where(sent, shown, np.nan).astype(np.float32)

        step, channel = np.nonzero(sent)
        taken_at = times[step] + seconds_in[channel]
        if spec.polled:
            order = np.argsort(taken_at, kind="stable")
            step, channel, taken_at = step[order], channel[order], taken_at[order]
        stamps, terminal = taken_at + self.clock_error[home][channel], self.terminal.astype(np.int8)[channel]
        return Measured(table, taken_at, self.meter[channel], terminal, stamps, table[step, channel])
