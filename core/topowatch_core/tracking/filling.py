"""Stands in for missing readings, so that predictions and correlations need no special case for gaps."""

import numpy as np

from topowatch_core.tracking.maths import Floats, Ints, one_hot

FILL_DONORS = 8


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
