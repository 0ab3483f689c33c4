"""The parts of a monitor name the attributes that must survive a restart."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

NEVER = -(2**60)
"""Stands for "not yet" in times and intervals, and leaves room to do arithmetic on it."""


class Stateful:
    SAVED: ClassVar[tuple[str, ...]]
    """Attributes that hold an array, an int, a list of numbers or text, or another Stateful."""

    def export_arrays(self, prefix: str) -> dict[str, NDArray]:
        arrays = {}
        for name in self.SAVED:
            value = getattr(self, name)
            if isinstance(value, Stateful):
                arrays.update(value.export_arrays(f"{prefix}.{name}"))
            else:
                arrays[f"{prefix}.{name}"] = np.asarray(value)
        return arrays

    def restore_arrays(self, prefix: str, arrays: Mapping[str, NDArray]) -> None:
        for name in self.SAVED:
            value = getattr(self, name)
            if isinstance(value, Stateful):
                value.restore_arrays(f"{prefix}.{name}", arrays)
            else:
                saved = arrays[f"{prefix}.{name}"]
                setattr(self, name, saved if isinstance(value, np.ndarray) else saved.tolist())


def widened(array: NDArray, width: int, fill: float = 0) -> NDArray:
    """`array` with its last axis filled up to `width`."""
    if array.shape[-1] >= width:
        return array
    wide = np.full((*array.shape[:-1], width), fill, array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide
