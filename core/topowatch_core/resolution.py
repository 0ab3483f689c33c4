"""The step in which a meter reports its voltage."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.quick_numpy import count_along, or_zero, put_nan

FEWEST_READINGS, FEWEST_VALUES = 16, 3
"""With fewer readings, or fewer different values, two neighbouring values may not have occurred."""


def resolution(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """[channels]: the smallest gap between two of a channel's values, in their unit; 0 if it is not known.

    `values` is [intervals, channels] with NaN for missing. Gaps and the reading interval do not matter.

    >>> resolution(np.float32([[230, 231.5, 229, 230], [233, 230, 229, np.nan], [231, 232, 229, 235]] * 6))
    array([1. , 0.5, 0. , 0. ], dtype=float32)
    """
    ordered = values.T.copy()  # numpy sorts rows much faster than columns
    ordered.sort()
    gaps = np.diff(ordered)  # NaN sorts last
    distinct = gaps > 0
    known = count_along(distinct, 1) >= FEWEST_VALUES - 1
    known &= count_along(~np.isnan(values), 0) >= FEWEST_READINGS
    put_nan(gaps, ~distinct)
    return or_zero(np.fmin.reduce(gaps, axis=1, initial=np.inf), known)
