"""A power flow that is cheap enough to solve every minute."""

import numpy as np
from numpy.typing import NDArray
from power_grid_model import LoadGenType

from topowatch_sim.power_flow import PowerFlow
from topowatch_sim.scenario import ScenarioError
from topowatch_sim.wiring import Wiring

PROBE_VA, PROBE_PER_UNIT = 1000.0, 0.01
TOLERANCE = 1e-8
"""Per unit. A probe moves a medium-voltage node by only 1e-5."""
REACTIVE_SHARE = 0.25
MOST_SLOTS = 6000
"""The slopes grow with their square: this is 300 MB."""
PROBES_AT_ONCE = 256


class LinearFlow(PowerFlow):
    """power-grid-model gives the voltages at the mean load, and their slopes by every load and source.

    Loads draw a constant current, which lies between heaters and electronics and leaves the network
    all but linear. The slopes are worked out again when a switch has moved.
    """

    def __init__(self, wiring: Wiring, mean_watts: NDArray[np.float64]) -> None:
        """`mean_watts` is [terminals]."""
        super().__init__(wiring, LoadGenType.const_current)
        watts = self._by_slot(mean_watts[None])[0]
        if len(watts) > MOST_SLOTS:
            raise ScenarioError(
                f"solver: the linear one takes {MOST_SLOTS // 3} nodes with homes, and this area has "
                f"{len(watts) // 3}; use the exact solver, or more areas"
            )
        self._around = np.r_[watts, REACTIVE_SHARE * watts, self.set_points]  # [inputs]
        self._linearised_for: set[str] | None = None

    def _solve_slots(self, watts: NDArray, reactive: NDArray, sources: NDArray) -> NDArray:
        if self._linearised_for != self._closed:
            self._linearise()
        inputs = np.concatenate([watts, reactive, sources], axis=1, dtype=np.float32)
        inputs -= self._around.astype(np.float32)
        return self._base + inputs @ self._slopes

    def _linearise(self) -> None:
        slots = 3 * len(self._loaded)
        sizes = np.r_[np.full(2 * slots, PROBE_VA), np.full(len(self.set_points), PROBE_PER_UNIT)]

        def solved(inputs: NDArray) -> NDArray:
            watts, reactive, sources = map(np.ascontiguousarray, np.split(inputs, [slots, 2 * slots], axis=1))
            return self._iterate(watts, reactive, sources, TOLERANCE)

        self._base = solved(self._around[None])  # [1, slots]
        self._slopes = np.empty((len(sizes), slots), np.float32)  # [inputs, slots]
        for first in range(0, len(sizes), PROBES_AT_ONCE):
            rows = slice(first, first + PROBES_AT_ONCE)
            probes = np.eye(len(sizes[rows]), len(sizes), first) * sizes
            self._slopes[rows] = (solved(self._around + probes) - self._base) / sizes[rows, None]
        self._linearised_for = self._closed
