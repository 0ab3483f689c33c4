"""The busbar's voltage, which no meter reads: a mean of the channels that move least against it."""

import numpy as np

from topowatch_core.numerics import Floats, Ints, one_hot
from topowatch_core.quick_numpy import median


def depths_of(quick: Floats, level: Floats) -> Floats:
    """[channels]: the variance of each one's drop, less that of the nearest to the medium voltage.

    `quick` [channels, rows] lacks the shared `level` [rows]. With it, a voltage is the medium voltage and
    its own drop, so the steadiest is nearest. Without it, the steadiest would be amid the largest crowd.

    >>> level, drop = np.array([1.0, -1, 1, -1]), np.array([1.0, 1, -1, -1])
    >>> quick = np.stack([0 * drop, drop, drop]) - 2 / 3 * drop
    >>> depths_of(quick, level + 2 / 3 * drop).argmin()
    np.int64(0)
    """
    power = np.einsum("ij,ij->j", quick, quick)
    weight = 1 / np.maximum(1, power / (2 * median(power) + 1e-12))
    weight /= 1 + (level / (4 * median(np.abs(level)) + 1e-9)) ** 2  # for tap changes
    weight = (weight / weight.sum()).astype(quick.dtype)
    depth = (quick * quick) @ weight + 2 * quick @ (weight * level)
    return (depth - depth.min()).astype(float)


def weights_by_depth(depth: Floats, phase: Ints) -> Floats:
    """[channels, 3]: each phase's weights sum to 1, or to 0 if it has no channel."""
    depth = _beyond_nearest(depth, phase)
    floor = np.sort(depth)[min(len(depth) // 10 + 2, len(depth) - 1)] + 1e-9
    weights = one_hot(phase, 3) / (depth + floor)[:, None] ** 2
    return weights / (weights.sum(axis=0) + 1e-300)


def busbar_weights(covariance: Floats, depth: Floats, phase: Ints, feeder: Ints, sharpness: float) -> Floats:
    """The same, but finer: the mean of the nearest channels of every `feeder`, which counts from 0 up."""
    weights, own = weights_by_depth(depth, phase), covariance.diagonal()
    shared = covariance @ weights
    variance = own + ((weights * shared).sum(axis=0) - 2 * shared)[np.arange(len(own)), phase]
    variance = np.maximum(variance + _beyond_nearest(depth, phase), 1e-6 * own.mean() + 1e-12)
    weights = one_hot(phase, 3) / (variance + 0.3 * np.sort(variance)[len(own) // 20])[:, None] ** sharpness
    # No feeder may count for more than the middle one, or it would be taken for the busbar.
    total = one_hot(feeder, feeder.max() + 1).T @ weights
    middle = np.sort(total, axis=0)[len(total) - 1 - (total > 0).sum(axis=0) // 2, np.arange(3)]
    weights *= (np.minimum(total, middle) / (total + 1e-300))[feeder]
    return weights / (weights.sum(axis=0) + 1e-300)


def _beyond_nearest(depth: Floats, phase: Ints) -> Floats:
    return (
        depth - np.where(phase[:, None] == np.array([0, 1, 2, -1]), depth[:, None], np.inf).min(axis=0)[phase]
    )


def less_busbar(covariance: Floats, weights: Floats, phase: Ints) -> Floats:
    """The covariance of the drops: each channel less the column of `weights` that its `phase` names."""
    shared = covariance @ weights
    half = (shared - (weights.T @ shared)[phase] / 2).take(phase, axis=1)
    return covariance - half - half.T
