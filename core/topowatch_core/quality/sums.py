"""Running sums by source. They hold whole numbers, so their rounding cannot depend on the batches."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.quick_numpy import or_zero
from topowatch_core.window import STEP_PER_UNIT

KEPT_EACH_DAY = 0.93
"""So the sums stand for about two weeks."""


def whole_steps(values: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Per-unit values in the window's steps, 0 where they are missing; and where they are not."""
    seen = ~np.isnan(values)
    return or_zero(np.rint(values / np.float32(STEP_PER_UNIT)), seen).astype(float), seen


def faded(sums: NDArray[np.int64]) -> NDArray[np.int64]:
    """A day later. The first row counts the terms; it is rounded, and the others keep their ratio to it."""
    count = np.floor(sums[0] * KEPT_EACH_DAY)
    return np.rint(sums * (count / np.maximum(sums[0], 1))).astype(np.int64)
