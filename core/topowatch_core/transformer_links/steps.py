"""Voltage steps, and the few statistics of them that the tests of a meter's transformer share."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float32]
"""[channels, rows]; NaN is missing."""

FEWEST_ROWS = 60
"""With fewer steps in common, two channels can look alike by chance."""
RIDGE = 1e-4
"""Of a predictor's variance. Neighbours are nearly collinear, and two may be copies."""


def means_over(deviation: Series, intervals: int) -> Series:
    """Each row becomes the mean of so many. The oldest ones that fill no row are dropped.

    >>> means_over(np.array([[9, 1, 3, np.nan, 5]], np.float32), 2).tolist()
    [[2.0, 5.0]]
    """
    if intervals == 1:
        return deviation
    rows = deviation.shape[1] // intervals
    parts = deviation[:, deviation.shape[1] - rows * intervals :].reshape(len(deviation), rows, intervals)
    counts = np.isfinite(parts).sum(axis=2, dtype=np.float32)
    return np.nansum(parts, axis=2) / np.where(counts > 0, counts, np.float32("nan"))


def distances(these: Series, those: Series) -> NDArray[np.float32]:
    """[these, those]: the mean square difference; infinite with too few rows in common."""
    has_these, has_those = np.isfinite(these).astype(np.float32), np.isfinite(those).astype(np.float32)
    these, those = np.nan_to_num(these), np.nan_to_num(those)
    common = has_these @ has_those.T
    squares = these**2 @ has_those.T + has_these @ (those**2).T - 2 * these @ those.T
    return np.where(common >= FEWEST_ROWS, np.maximum(squares, 0) / np.maximum(common, 1), np.float32("inf"))


def filled(steps: Series) -> Series:
    """A missing step becomes the mean of the others in its row, or 0."""
    missing = np.isnan(steps)
    return np.where(
        missing, np.nansum(steps, axis=0) / np.maximum((~missing).sum(axis=0, dtype=np.float32), 1), steps
    )


def median_of(steps: Series) -> NDArray[np.float32]:
    """[rows], of the channels that have a value. Many times faster than NumPy's nanmedian."""
    counts, ordered, rows = np.isfinite(steps).sum(axis=0), np.sort(steps, axis=0), np.arange(steps.shape[1])
    return (ordered[(counts - 1) // 2, rows] + ordered[counts // 2, rows]) / 2


def residuals(targets: Series, predictors: Series) -> Series:
    """What least squares leaves of each target. Nothing may be missing."""
    wide = predictors.astype(float)
    gram = wide @ wide.T
    gram += np.diag(RIDGE * gram.diagonal() + 1e-18)
    return (targets - np.linalg.solve(gram, wide @ targets.T).T @ wide).astype(np.float32)
