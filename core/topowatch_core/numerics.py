"""Small numerical pieces that the tracker's parts share."""

from math import sqrt, tanh
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatch_core.quick_numpy import along_rows, count_along, means_along, or_zero

# Single and double precision, and integers of every width, mix freely here.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]
Names = NDArray[np.object_]

TAIL = 5.0
"""Degrees of freedom of every Student-t here. Kettles and chargers make tails far heavier than normal."""
_THREE_HOT = np.eye(4, 3)


def student_log_density(square: Floats, variance: Floats | float) -> Floats:
    """Up to a constant, for a value whose square is given."""
    return student_tail(square / variance) - 0.5 * np.log(variance)


def student_tail(square: Floats) -> Floats:
    """The same at unit scale."""
    return -(TAIL + 1) / 2 * np.log1p(square * (1 / TAIL))


def log_sum(scores: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    top = scores.max(axis=axis, keepdims=True)
    # The floor keeps exp off its slow path for numbers that underflow.
    return np.log(np.exp(np.maximum(scores - top, -60)).sum(axis=axis)) + top.squeeze(axis)


def softmax(scores: Floats, axis: int | None = -1) -> Floats:
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


def one_hot(labels: Ints, classes: int) -> Floats:
    """[labels, classes]; the label -1 gives a row of zeros."""
    return _THREE_HOT.take(labels, axis=0) if classes == 3 else (labels[:, None] == np.arange(classes)) * 1.0


def sum_to_end(steps: Floats) -> Floats:
    """Along the last axis, the sum from each position to the end."""
    return steps[..., ::-1].cumsum(axis=-1)[..., ::-1]


def correlation_of(covariance: Floats) -> Floats:
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    return covariance * (1 / scale) * (1 / scale[:, None])


def distances_of(covariance: Floats) -> Floats:
    """The variance of the difference between each two."""
    return covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance


def smallest(values: Floats, count: int) -> Ints:
    """For each row, the columns of its `count` smallest values, in ascending order."""
    chosen = np.argpartition(values, count - 1, axis=1)[:, :count]
    return along_rows(chosen, along_rows(values, chosen).argsort(axis=1))


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins."""
    begins = np.ones(len(values), bool)
    begins[1:] = values[1:] != values[:-1]
    return begins.nonzero()[0]


def masked_mean(values: Floats, axis: int, where: Flags | None = None) -> Floats:
    """The mean of what is not NaN, or 0 if there is nothing. Much quicker than numpy's nanmean."""
    seen = values == values
    if where is not None:
        seen &= where
    return or_zero(values, seen).sum(axis=axis) / np.maximum(count_along(seen, axis), 1).astype(values.dtype)


def slope_of(values: Floats, against: Floats) -> tuple[float, float]:
    """The slope of a least-squares line, and its standard error."""
    count = len(values)
    values, against = values - values.sum() / count, against - against.sum() / count
    power = float(against @ against) + 1e-9
    slope = float(against @ values) / power
    left = values - slope * against
    return slope, sqrt(float(left @ left) / count / power + 1e-9)


def logistic(nats: float) -> float:
    return 0.5 + 0.5 * tanh(nats / 2)


def codes_of(names: NDArray[np.object_] | list[str]) -> tuple[list[str], Ints]:
    """The distinct names in order, and each entry's index among them."""
    names = names.tolist() if isinstance(names, np.ndarray) else names
    distinct = sorted(set(names))
    index = {name: code for code, name in enumerate(distinct)}
    return distinct, np.fromiter(map(index.__getitem__, names), int, len(names))


def centred_in_blocks(rows: Floats, length: int) -> Floats:
    """[any, rows], each block of about `length` rows less its mean. The first few rows may be dropped."""
    count = max(1, rows.shape[1] // length)
    blocks = rows[:, rows.shape[1] % count :].reshape(len(rows), count, -1)
    return (blocks - means_along(blocks)).reshape(len(rows), -1)


def less_trend(rows: Floats, reach: int) -> Floats:
    """Each row less the mean of those within `reach` on either side. The ends are dropped."""
    length = rows.shape[1] - 2 * reach
    trend = rows[:, :length].copy()
    for shift in range(1, 2 * reach + 1):
        trend += rows[:, shift : shift + length]
    trend *= -1 / (2 * reach + 1)
    trend += rows[:, reach : reach + length]
    return trend


def trailing_mean(rows: Floats, width: int) -> Floats:
    """Along the last axis, the mean of each value and the `width - 1` before it, as far as there are any."""
    if width == 1:
        return rows
    total = rows.copy()
    for shift in range(1, width):
        total[..., shift:] += rows[..., :-shift]
    return total / np.minimum(np.arange(1, rows.shape[-1] + 1, dtype=rows.dtype), width)


def change_point(scores: Floats) -> int:
    """The posterior median of when a change began, from the log likelihood of its beginning in each row.

    >>> change_point(sum_to_end(np.array([-3.0, -3.0, -3.0, 3.0, 3.0])))
    3
    """
    return int(softmax(scores).cumsum().searchsorted(0.5))
