"""How alike channels' voltages are: equations 6 to 9 of the first paper, for series with gaps.

Every function takes [channels, intervals] with NaN for a missing reading, and compares each pair
of channels on the intervals that both have.
"""

import numpy as np
from numpy.typing import NDArray

MIN_SHARED_INTERVALS = 8
"""On fewer, a correlation is mostly chance, and the pair counts as unrelated."""
ALPHA = 0.05
"""The paper gives none. With this one the distance is 0.2 at a correlation of 0.99 and 0.9 at 0.9."""


def correlation(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    """Pearson's coefficient, [first channels, second channels]."""
    a, b = (np.nan_to_num(series - mean_of_present(series, axis=1)) for series in (first, second))
    in_a, in_b = np.isfinite(first).astype(float), np.isfinite(second).astype(float)
    shared = in_a @ in_b.T
    sum_a, sum_b = a @ in_b.T, in_a @ b.T
    covariance = shared * (a @ b.T) - sum_a * sum_b
    variances = (shared * (a**2 @ in_b.T) - sum_a**2) * (shared * (in_a @ b.T**2) - sum_b**2)
    known = (shared >= MIN_SHARED_INTERVALS) & (variances > 0)
    return np.where(known, covariance / np.sqrt(np.where(known, variances, 1)), 0).clip(-1, 1)


def mfp_distance(pearson: NDArray, alpha: float = ALPHA) -> NDArray[np.float64]:
    """The distance of equation 8 on the modified Fisher transform of equation 7.

    The paper gives no offset `a` either. Ours is the largest with which only a perfect correlation
    has distance 0; a larger one makes all close neighbours tie.

    >>> mfp_distance(np.array([1.0, 0.99, 0.9, 0.0])).round(2).tolist()
    [0.0, 0.18, 0.89, 1.0]
    """
    with np.errstate(divide="ignore"):
        fisher = np.log((1 + pearson) / (1 - pearson + alpha))
    offset = np.log(np.expm1(4)) - 4 * np.log(2 / alpha)
    return 1 - np.minimum(np.logaddexp(0, offset + 4 * fisher) / 4, 1)


def mean_of_present(values: NDArray, axis: int) -> NDArray[np.float64]:
    """The mean of what is not missing, keeping the axis; 0 where all is."""
    count = np.isfinite(values).sum(axis, keepdims=True)
    return np.nansum(values, axis, dtype=float, keepdims=True) / np.maximum(count, 1)


def normalise_instants(voltage: NDArray) -> NDArray[np.float64]:
    """Equation 12: at each instant, zero mean and unit deviation over the channels."""
    deviation = voltage - mean_of_present(voltage, axis=0)
    spread = np.sqrt(mean_of_present(deviation**2, axis=0))
    return deviation / np.where(spread > 0, spread, np.nan)
