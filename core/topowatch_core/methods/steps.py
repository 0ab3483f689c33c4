"""Each channel's change of voltage from one interval to the next."""

import numpy as np
from numpy.typing import NDArray


class Steps:
    """Remembers the last interval, so that the steps do not depend on how intervals are batched."""

    def __init__(self) -> None:
        self.last = np.empty(0, np.float32)  # [channels]

    def __call__(self, voltage: NDArray[np.float32]) -> NDArray[np.float32]:
        """[intervals, channels] in and out. Intervals without any reading are stepped over."""
        read = np.isfinite(voltage).any(1)
        series = np.vstack([widened(self.last, voltage.shape[1]), voltage[read]])
        self.last = series[-1].copy()
        steps = np.full_like(voltage, np.nan)
        steps[read] = np.diff(series, axis=0)
        return steps


def widened(values: NDArray, channels: int) -> NDArray:
    """[..., channels], with NaN for the channels that have joined since."""
    joined = np.full((*values.shape[:-1], channels - values.shape[-1]), np.nan, values.dtype)
    return np.concatenate([values, joined], axis=-1)
