"""Predicts each channel's voltage from its electrical neighbours.

A *site* is the place in the grid where a channel with enough history sat when the model was fitted.
The prediction for a site says what any meter connected there would read. A *cluster* is a few sites
that follow each other much more closely than anything else, like the meters of one service
transformer; it is predicted from outside, because its members would vouch for each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.tracking.filling import fill_gaps
from topowatch_core.tracking.maths import Flags, Floats, Ints

SMALLEST_ERROR = 0.01
"""Volts. Keeps noise-free data from turning rounding into evidence."""


@dataclass(frozen=True)
class Neighbourhood:
    """Its subjects are the sites, then the clusters."""

    columns: Ints  # [sites], the channel of each
    sources: Ints  # [sites], a number for the transformer of each
    fill_donors: Ints  # [sites, FILL_DONORS]
    fill_weights: Floats  # [sites, FILL_DONORS]
    members: Ints  # [clusters, LARGEST_CLUSTER], sites; padded with -1
    donors: Ints  # [subjects, DONORS], sites, nearest first
    weights: Floats  # [subjects, DONORS], summing to 1
    memory: Floats  # [subjects], correlation of one row's error with the next
    error: Floats  # [subjects], volts: the scale of what memory does not explain

    @cached_property
    def _predictor(self) -> sparse.csr_array:
        return weighted_sums(self.donors, self.weights, len(self.columns))

    @cached_property
    def _cluster_means(self) -> sparse.csr_array:
        return means_of(self.members, len(self.columns))

    def fill(self, rows: Floats) -> Floats:
        """[sites, rows] with each gap filled from the nearest sites that have a reading."""
        return fill_gaps(rows, self.sources, self.fill_donors, self.fill_weights)

    def predict(self, filled: Floats) -> Floats:
        """[subjects, rows]"""
        return self._predictor @ filled

    def leaning_on(self, chosen: Flags) -> Floats:
        """[sites]: how much of each site's prediction comes from the `chosen` sites."""
        return (self._predictor @ chosen.astype(np.float32))[: len(chosen)]

    def cluster_voltage(self, filled: Floats, seen: Flags) -> Floats:
        """[clusters, rows]; NaN unless most members have a reading."""
        share = self._cluster_means @ seen.astype(np.float32)
        return np.where(share > 0.55, self._cluster_means @ filled, np.nan)


def weighted_sums(sources: Ints, weights: Floats, width: int) -> sparse.csr_array:
    starts = np.arange(len(sources) + 1, dtype=np.int32) * sources.shape[1]
    entries = weights.ravel().astype(np.float32), np.maximum(sources, 0).ravel().astype(np.int32), starts
    matrix = sparse.csr_array(entries, shape=(len(sources), width))
    matrix.eliminate_zeros()
    return matrix


def means_of(members: Ints, width: int) -> sparse.csr_array:
    present = members >= 0
    return weighted_sums(members, present / present.sum(axis=1, keepdims=True), width)


def describe_errors(missed: Floats) -> tuple[Floats, Floats]:
    """The memory and the scale of centred prediction errors, [subjects, rows] with gaps."""
    seen = ~np.isnan(missed)
    values = np.where(seen, missed, 0)
    paired = seen[:, 1:] & seen[:, :-1]
    pairs, count = paired.sum(axis=1, dtype=np.int32), seen.sum(axis=1, dtype=np.int32)
    variance = np.einsum("ij,ij->i", values, values) / np.maximum(count, 1)
    lagged = np.einsum("ij,ij->i", values[:, 1:], values[:, :-1]) / (pairs + 8)
    memory = np.clip(lagged / np.maximum(variance, SMALLEST_ERROR**2), 0, 0.9).astype(np.float32)
    surprise = np.abs(values[:, 1:] - memory[:, None] * values[:, :-1])
    # For a Student-t with five degrees of freedom the mean absolute value is 0.95 of the scale.
    scale = (surprise.sum(axis=1, where=seen[:, 1:]) + np.sqrt(variance)) / (count + 1) / 0.95
    return memory, np.maximum(scale, SMALLEST_ERROR).astype(np.float32)
