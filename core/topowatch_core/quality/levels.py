"""Each source's usual voltage and its spread, which say what is abnormal for it."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened
from topowatch_core.quality.sums import faded, whole_steps
from topowatch_core.quick_numpy import count_along
from topowatch_core.services import HIGHEST, LOWEST
from topowatch_core.stateful import Stateful
from topowatch_core.window import STEP_PER_UNIT

FEWEST_READINGS = 16
WIDEST = 0.31
"""Per unit, either side of nominal: what the window can hold, and the band of a source not yet known."""
NORMAL_SPREADS = 7
"""Standard deviations. Loads have long tails: one shower can take a weak feeder's end down by five."""
LEAST_SWING, SWING_SPREADS = 0.08, 5
"""A broken neutral moves a voltage against the area's by more than both: per unit, and spreads."""


class Levels(Stateful):
    """The limits change only at midnight. A weak grid's low and restless voltages widen them."""

    SAVED: ClassVar = {"sums": "_sums", "mean": "mean", "spread": "_spread"}

    def __init__(self) -> None:
        self._sums = np.zeros((3, 0), np.int64)  # [readings, steps and their squares, sources]
        self.mean = np.empty(0, np.float32)  # [sources], per unit; NaN until it is known
        self._spread = np.empty(0, np.float32)  # [sources], the standard deviation per unit

    def widen(self, sources: int) -> None:
        self._sums = widened(self._sums, sources)
        self.mean, self._spread = (widened(known, sources, np.nan) for known in (self.mean, self._spread))

    def add(self, deviation: NDArray[np.float32]) -> None:
        """[intervals, sources], the normal readings."""
        steps, seen = whole_steps(deviation)
        sums = [count_along(seen, 0), steps.sum(axis=0), np.einsum("ij,ij->j", steps, steps)]
        self._sums += np.array(sums, np.int64)

    def start_day(self) -> None:
        known = self._sums[0] >= FEWEST_READINGS
        count, total, squares = self._sums[:, known]
        mean = total / count
        self.mean[known] = 1 + STEP_PER_UNIT * mean
        self._spread[known] = STEP_PER_UNIT * np.sqrt(np.maximum(squares / count - mean**2, 0))
        self._sums = faded(self._sums)

    def is_normal(self, per_unit: NDArray[np.float32]) -> NDArray[np.bool_]:
        """For [intervals, sources]: inside the band of a working supply, or the source's own wider one."""
        reach = NORMAL_SPREADS * self._spread
        lowest = np.fmax(np.minimum(self.mean - reach, LOWEST), 1 - WIDEST)
        highest = np.fmin(np.maximum(self.mean + reach, HIGHEST), 1 + WIDEST)
        return (per_unit >= lowest) & (per_unit <= highest)

    def swing(self) -> NDArray[np.float32]:
        """[sources], per unit: a move against the area that the source's own loads do not explain."""
        return np.maximum(SWING_SPREADS * self._spread, LEAST_SWING)
