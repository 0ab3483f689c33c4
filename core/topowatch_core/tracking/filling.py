"""Stands in for missing readings, so that predictions and correlations need no special case for gaps."""

import numpy as np

from topowatch_core.tracking.maths import Flags, Floats, Ints, distances_of, one_hot

FILL_DONORS = 8
PATCHY = 0.05
"""The share of gaps from which filling them distorts a covariance."""
LEAK = 1.0
"""What filling takes off the distance between two neighbours, as a share of the nearest one's, per gap."""


def fill_gaps(rows: Floats, sources: Ints, donors: Ints, weights: Floats) -> Floats:
    """[sites, rows] with each gap filled from those of the site's `donors` that have a reading.

    Voltages count from the level of each site's transformer (`sources`), so that a tap change at one does
    not leak to another. That level stands in where no donor can.
    """
    missing, length = np.isnan(rows), rows.shape[1]
    filled = np.where(missing, np.float32(0), rows)
    site, row = np.divmod(np.flatnonzero(missing), length)
    members = one_hot(sources, sources.max() + 1).T.astype(np.float32)
    absent = np.bincount(sources[site] * length + row, minlength=len(members) * length).reshape(-1, length)
    level = members @ filled / np.maximum(members.sum(axis=1, keepdims=True) - absent, 1).astype(np.float32)
    above = filled - level[sources]
    places = donors[site] * length + row[:, None].astype(np.int32)
    weight = weights[site] * ~missing.take(places)
    guess = np.einsum("ij,ij->i", weight, above.take(places)) / (weight.sum(axis=1) + 1e-12)
    filled[site, row] = level[sources[site], row] + guess
    return filled


def fill_weights_for(distance: Floats) -> Floats:
    """From the variance of the difference to each donor. No one donor may take all the weight."""
    return (1 / np.maximum(distance, max(0.5 * float(np.median(distance[:, 0])), 1e-4)) ** 2).astype(
        np.float32
    )


def covariance_of(filled: Floats, seen: Flags) -> Floats:
    """Of [sites, rows] that sum to zero in each row.

    A filled gap makes a meter look like its donors, right or wrong. So the distance between two close sites
    is taken from the rows in which both have a reading. For others, having all rows matters more.
    """
    rows, missing = filled.shape[1], 1 - np.count_nonzero(seen) / seen.size
    covariance = (filled @ filled.T).astype(float) / rows
    if missing < PATCHY or len(filled) < 2:
        return covariance
    distance = distances_of(covariance)
    readings, present = filled * seen, seen.astype(np.float32)
    squares, pairs = (readings * readings) @ present.T, np.maximum(present @ present.T, 1)
    measured = (squares + squares.T - 2 * readings @ readings.T) / pairs
    bias = (LEAK * missing * np.median(np.partition(distance, 1)[:, 1])) ** 2
    excess = (measured - distance) * bias / (bias + 2 * distance**2 * (1 / pairs - 1 / rows) + 1e-18)
    middle = excess.mean(axis=0)
    return covariance + (middle + middle[:, None] - middle.mean() - excess) / 2
