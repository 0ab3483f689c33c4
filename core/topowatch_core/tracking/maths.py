"""Small numerical pieces that the tracker's parts share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Single and double precision, and integers of every width, mix freely here.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[np.bool_]

TAIL = 5.0
"""Degrees of freedom of every Student-t here. Kettles and chargers make tails far heavier than normal."""


def student_log_density(square: Floats, variance: Floats | float) -> Floats:
    """Up to a constant, for a value whose square is given."""
    return student_tail(square / variance) - 0.5 * np.log(variance)


def student_tail(square: Floats) -> Floats:
    """The same at unit scale."""
    return -(TAIL + 1) / 2 * np.log1p(square * (1 / TAIL))


def log_sum(scores: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    top = scores.max(axis=axis, keepdims=True)
    return np.log(np.exp(scores - top).sum(axis=axis)) + top.squeeze(axis)


def softmax(scores: Floats, axis: int | None = -1) -> Floats:
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


def one_hot(labels: Ints, classes: int) -> Floats:
    """[labels, classes]; the label -1 gives a row of zeros."""
    return (labels[:, None] == np.arange(classes)).astype(float)


def sum_to_end(steps: Floats) -> Floats:
    """Along the last axis, the sum from each position to the end."""
    return np.cumsum(steps[..., ::-1], axis=-1)[..., ::-1]


def correlation_of(covariance: Floats) -> Floats:
    scale = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    return covariance / scale / scale[:, None]


def distances_of(covariance: Floats) -> Floats:
    """The variance of the difference between each two."""
    return covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance


def smallest(values: Floats, count: int) -> Ints:
    """For each row, the columns of its `count` smallest values, in ascending order."""
    chosen = np.argpartition(values, count - 1, axis=1)[:, :count]
    return np.take_along_axis(chosen, np.take_along_axis(values, chosen, axis=1).argsort(axis=1), axis=1)


def masked_mean(values: Floats, axis: int) -> Floats:
    """The mean of what is not NaN, or 0 if there is nothing. Much quicker than numpy's nanmean."""
    missing = np.isnan(values)
    count = values.shape[axis] - missing.sum(axis=axis, dtype=np.int32)
    return np.where(missing, 0, values).sum(axis=axis) / np.maximum(count, 1).astype(values.dtype)


def slope_of(values: Floats, against: Floats) -> tuple[float, float]:
    """The slope of a least-squares line, and its standard error."""
    against = against - against.mean()
    power = float(against @ against) + 1e-9
    slope = float(against @ values) / power
    return slope, float(np.sqrt((values - slope * against).var() / power + 1e-9))
