"""Stands in for missing readings, so that predictions and correlations need no special case for gaps."""

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints, distances_of, one_hot
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along, median, or_zero

MOST_CELLS = 2**19
"""Channels times rows that are worked on at once, which bounds the memory."""


def fill_gaps(rows: Floats, transformer: Ints, donors: Ints, weights: Floats) -> Floats:
    """[channels, rows] with each gap filled from those of the channel's `donors` that have a reading.

    Voltages count from the level of each channel's `transformer`, so that a tap change at one does not leak
    to another. That level stands in where no donor can. The gaps of transformer -1 become 0.
    """
    length = rows.shape[1]
    if rows.size > MOST_CELLS and length > 1:
        filled = np.empty_like(rows)
        for half in (slice(length // 2), slice(length // 2, None)):
            filled[:, half] = fill_gaps(rows[:, half], transformer, donors, weights)
        return filled
    missing = np.isnan(rows)
    filled = np.ascontiguousarray(or_zero(rows, ~missing))
    missing[transformer < 0] = False
    missing &= count_along(missing, 0) < np.count_nonzero(transformer >= 0)  # else nothing can fill them
    channel, row = np.divmod(np.flatnonzero(missing), length)
    members = one_hot(transformer, transformer.max() + 1).T.astype(np.float32)
    absent = np.bincount(transformer[channel] * length + row, minlength=len(members) * length)
    count = members.sum(axis=1, keepdims=True) - absent.reshape(-1, length)
    level = members @ filled / np.maximum(count, 1).astype(np.float32)
    # Away from its transformer's level, and NaN where it cannot serve as a donor.
    cells = donors.take(channel, axis=0) * np.int32(length) + row[:, None].astype(np.int32)
    above = (rows - level.take(transformer, axis=0)).take(cells)
    is_read = above == above
    weight, above = or_zero(weights.take(channel, axis=0), is_read), or_zero(above, is_read)
    guess = np.einsum("ij,ij->i", weight, above) / (np.einsum("ij->i", weight) + 1e-12)
    filled[channel, row] = level[transformer[channel], row] + guess
    return filled


def fill_weights_for(distance: Floats) -> Floats:
    """From the variance of the difference to each donor. No one donor may take all the weight."""
    least = max(0.5 * float(median(distance[:, 0])), 1e-4)
    return (1 / np.maximum(distance, least) ** 2).astype(np.float32)


def covariance_of(filled: Floats, seen: Flags) -> Floats:
    """Of [sites, rows] that sum to zero in each row.

    A filled gap makes a meter look like its donors, right or wrong. So the distance between two close sites
    is taken from the rows in which both have a reading. For others, having all rows matters more.
    """
    rows, missing = filled.shape[1], 1 - np.count_nonzero(seen) / seen.size
    covariance = (filled @ filled.T).astype(float) / rows
    if missing < PREDICTION.patchy or len(filled) < 2:
        return covariance
    distance = distances_of(covariance)
    readings, present = filled * seen, seen.astype(np.float32)
    squares, pairs = (readings * readings) @ present.T, np.maximum(present @ present.T, 1)
    measured = (squares + squares.T - 2 * readings @ readings.T) / pairs
    bias = (missing * median(np.partition(distance, 1)[:, 1])) ** 2
    excess = (measured - distance) * bias / (bias + 2 * distance**2 * (1 / pairs - 1 / rows) + 1e-18)
    middle = excess.mean(axis=0)
    return covariance + (middle + middle[:, None] - middle.mean() - excess) / 2
