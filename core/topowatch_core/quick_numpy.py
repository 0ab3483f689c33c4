"""What numpy's own functions give, several times quicker on the arrays that the monitor has.

numpy selects by a mask one value at a time, counts flags in 64 bits, and takes a median in thirty steps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def or_zero(values: NDArray, where: NDArray[np.bool_]) -> NDArray:
    """`np.where(where, values, 0)`. The bits are multiplied, so a NaN becomes 0 too."""
    return (values.view(f"i{values.itemsize}") * where).view(values.dtype)


def nan_as_zero(values: NDArray) -> NDArray:
    return or_zero(values, values == values)


def put_nan(values: NDArray, where: NDArray[np.bool_] | np.bool_) -> None:
    """`values[where] = np.nan`"""
    bits = values.view(f"i{values.itemsize}")
    bits |= where * values.dtype.type(np.nan).view(bits.dtype)


def count_along(flags: NDArray[np.bool_], axis: int) -> NDArray[Any]:
    """`np.count_nonzero(flags, axis)`"""
    return np.add.reduce(flags.view(np.uint8), axis, np.min_scalar_type(flags.shape[axis])).astype(np.intp)


def steps_of(values: NDArray) -> NDArray:
    """`np.diff(values)`"""
    return values[..., 1:] - values[..., :-1]


def means_along(values: NDArray) -> NDArray:
    """`values.mean(axis=-1, keepdims=True)`, but for rounding."""
    return np.einsum("...i->...", values)[..., None] / values.shape[-1]


def along_rows(values: NDArray, columns: NDArray) -> NDArray:
    """`np.take_along_axis(values, columns, axis=1)`, of a table."""
    return values.take(columns + np.arange(0, values.size, values.shape[1] or 1)[:, None])


def median(values: NDArray) -> Any:
    """`np.median(values)`"""
    ordered = np.sort(values, axis=None)
    if not len(ordered) or ordered[-1] != ordered[-1]:  # NaN sorts last
        return np.nan
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def percentile(values: NDArray, percent: float) -> float:
    """`np.percentile(values, percent)`, of one row of finite values."""
    return float(np.interp(percent / 100 * (len(values) - 1), np.arange(len(values)), np.sort(values)))
