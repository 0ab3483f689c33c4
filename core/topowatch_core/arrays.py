"""What every part that keeps arrays by meter, source or channel needs."""

import numpy as np
from numpy.typing import NDArray

NEVER = -(2**60)
"""Stands for "not yet" in times and intervals, and leaves room to do arithmetic on it."""


def widened(array: NDArray, width: int, fill: float = 0) -> NDArray:
    """`array` with its last axis filled up to `width`."""
    if array.shape[-1] >= width:
        return array
    wide = np.full((*array.shape[:-1], width), fill, array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide
