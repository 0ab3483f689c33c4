"""The busbar's voltage, which no meter reads: a mean of the channels that move least against it."""

import numpy as np

from topowatch_core.numerics import Floats, Ints, one_hot


def busbar_weights(
    covariance: Floats, phase: Ints, feeder: Ints | None = None, sharpness: float = 2
) -> Floats:
    """[channels, 3]: each phase's weights sum to 1, or to 0 if it has no channel.

    With each channel's `feeder` (from 0 up), the busbar is the mean of every feeder's nearest channels.
    """
    members, own = one_hot(phase, 3), covariance.diagonal()
    weights = members / np.maximum(members.sum(axis=0), 1)
    for _ in range(4):
        shared = covariance @ weights
        variance = own + ((weights * shared).sum(axis=0) - 2 * shared)[np.arange(len(own)), phase]
        variance = np.maximum(variance, 1e-6 * own.mean() + 1e-12)
        weights = members / (variance + 0.3 * np.sort(variance)[len(own) // 20])[:, None] ** sharpness
        if feeder is not None:
            # No feeder may count for more than the middle one, or it would be taken for the busbar.
            total = one_hot(feeder, feeder.max() + 1).T @ weights
            middle = np.sort(total, axis=0)[len(total) - 1 - (total > 0).sum(axis=0) // 2, np.arange(3)]
            weights *= (np.minimum(total, middle) / (total + 1e-300))[feeder]
        weights /= weights.sum(axis=0) + 1e-300
    return weights


def less_busbar(covariance: Floats, weights: Floats, phase: Ints) -> Floats:
    """The covariance of the drops: each channel less the column of `weights` that its `phase` names."""
    shared = covariance @ weights
    return covariance - shared[:, phase] - shared[:, phase].T + (weights.T @ shared)[phase][:, phase]
