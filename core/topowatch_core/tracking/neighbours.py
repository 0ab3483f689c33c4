"""Predicts each channel's voltage from its electrical neighbours (ordinary kriging).

A *site* is the place in the grid where a channel with enough history sat when the model was fitted.
The prediction for a site says what any meter connected there would read. A *cluster* is a few sites
that follow each other much more closely than anything else, like the meters of one service
transformer; it is predicted from outside, because its members would vouch for each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.tracking.maths import Flags, Floats, Ints, masked_mean, one_hot, smallest
from topowatch_core.tracking.rows import less_block_means

DONORS = 16
"""Neighbours per prediction. With more, the error of their weights outgrows what they add."""
FILL_DONORS = 8
LARGEST_CLUSTER = 12
CLUSTER_GAP = 1.4
"""How much farther than a cluster's last member the first outsider must be, in variance."""
TIGHT = 1.0
BLOCK_ROWS = 48
SKETCH_ROWS = 384
"""Enough rows to rank neighbours for filling gaps, and to measure a prediction's error."""
SMALLEST_ERROR = 0.01
"""Volts. Keeps noise-free data from turning rounding into evidence."""
CHUNK = 1024
"""Sites whose distances to all others are in memory at once."""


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
        return _fill(rows, self.sources, self.fill_donors, self.fill_weights)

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


@dataclass(frozen=True)
class Fit:
    neighbourhood: Neighbourhood
    filled: Floats  # [sites, rows], without gaps
    nearest: Ints  # [sites, DONORS], whatever their transformer
    votes: Floats  # [sites, DONORS], the weights that those would get


def fit_neighbourhood(rows: Floats, columns: Ints, sources: Ints, phase: Ints) -> Fit:
    """From [sites, rows] with gaps.

    Donors share a site's `phase` where it is known (not -1). A household with the same habits on another
    phase would predict well, and hide the very change that we look for. They share its transformer,
    because another one changes tap by itself.
    """
    sites = len(rows)
    seen = ~np.isnan(rows)
    coverage = np.maximum(np.count_nonzero(seen, axis=1) / rows.shape[1], 0.01).astype(np.float32)
    fill_donors, fill_weights = _fit_filling(rows, coverage)
    filled = _fill(rows, sources, fill_donors, fill_weights)
    centred = less_block_means(filled, BLOCK_ROWS, np.mean)
    covariance = centred @ centred.T
    covariance /= centred.shape[1]
    # A filled gap lacks the meter's own noise, which would make a patchy meter look like a good donor.
    nearest_distance = 1 / np.sqrt(fill_weights[:, 0])
    covariance[np.diag_indices(sites)] += 0.5 * (1 - coverage) * nearest_distance

    nearest, distance = _nearest(covariance, min(DONORS + LARGEST_CLUSTER, sites - 1), phase)
    count = min(DONORS, sites - 1)
    members, outsiders = _find_clusters(nearest, distance, count)
    foreign = sources[nearest] != sources[:, None]
    at_home = np.take_along_axis(nearest, foreign.argsort(axis=1, kind="stable")[:, :count], axis=1)
    donors = np.concatenate([at_home, outsiders]).astype(np.int32)
    subjects = np.concatenate(
        [np.pad(np.arange(sites)[:, None], ((0, 0), (0, LARGEST_CLUSTER - 1)), constant_values=-1), members]
    )
    means = means_of(members, sites)
    barred = sources[donors] != sources[subjects[:, :1]]
    weights = np.concatenate(
        [
            _krige(covariance, subjects[part, :width], donors[part], barred[part], filled.shape[1])
            for part, width in ((slice(sites), 1), (slice(sites, None), LARGEST_CLUSTER))
        ]
    )
    nearest, votes = nearest[:, :count], weights[:sites].copy()
    mixed = np.flatnonzero(foreign[:, :count].any(axis=1))
    votes[mixed] = _krige(
        covariance, mixed[:, None], nearest[mixed], np.zeros_like(barred[mixed]), filled.shape[1]
    )

    recent = np.ascontiguousarray(centred[:, -SKETCH_ROWS:])
    recent_seen = seen[:, -recent.shape[1] :]
    missed = np.concatenate([np.where(recent_seen, recent, np.nan), means @ recent])
    missed -= weighted_sums(donors, weights, sites) @ recent
    memory, error = describe_errors(missed)
    error *= np.float32(np.sqrt(1 + count / filled.shape[1]))  # the fit flatters itself
    # A cluster whose members are hardly better predicted with each other's help adds nothing.
    tight = error[sites:] > TIGHT * (means @ error[:sites])
    kept = np.append(np.ones(sites, bool), tight)
    per_subject = (array[kept] for array in (donors, weights, memory, error))
    neighbourhood = Neighbourhood(columns, sources, fill_donors, fill_weights, members[tight], *per_subject)
    return Fit(neighbourhood, filled, nearest, votes)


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


def _fit_filling(rows: Floats, coverage: Floats) -> tuple[Ints, Floats]:
    step = max(1, round(rows.shape[1] * float(np.median(coverage)) ** 3 / SKETCH_ROWS))
    sketch = less_block_means(np.ascontiguousarray(rows[:, ::step]), BLOCK_ROWS // min(step, 3), masked_mean)
    variance = masked_mean(sketch * sketch, axis=1)
    sketch = np.where(np.isnan(sketch), np.float32(0), sketch) / coverage[:, None]
    covariance = sketch @ sketch.T
    covariance /= sketch.shape[1]
    covariance[np.diag_indices(len(rows))] = variance
    donors, distance = _nearest(covariance, min(FILL_DONORS, len(rows) - 1), np.full(len(rows), -1))
    # Sampling error can make a distance look like zero; no donor may take all the weight for that.
    distance = np.maximum(distance, np.maximum(0.5 * np.median(distance[:, 0]), SMALLEST_ERROR**2))
    return donors.astype(np.int32), (1 / distance**2).astype(np.float32)


def _fill(rows: Floats, sources: Ints, donors: Ints, weights: Floats) -> Floats:
    missing = np.isnan(rows)
    filled = np.where(missing, np.float32(0), rows)
    site, row = np.divmod(np.flatnonzero(missing), rows.shape[1])
    # Measured from each transformer's own level, so that a tap change at one does not leak to another.
    members = one_hot(sources, sources.max() + 1).T.astype(np.float32)
    absent = np.bincount(sources[site] * rows.shape[1] + row, minlength=len(members) * rows.shape[1])
    level = (
        members
        @ filled
        / np.maximum(members.sum(axis=1, keepdims=True) - absent.reshape(len(members), -1), 1)
    )
    near = donors[site]
    places = near * rows.shape[1] + row[:, None]
    weight = weights[site] * ~missing.take(places)
    above = filled.take(places) - level.take(sources[near] * rows.shape[1] + row[:, None])
    filled[site, row] = level[sources[site], row] + np.einsum("ij,ij->i", weight, above) / (
        weight.sum(axis=1) + 1e-12
    )
    return filled


def _nearest(covariance: Floats, count: int, phase: Ints) -> tuple[Ints, Floats]:
    """[sites, count]: the nearest other sites, and the variance of the difference to each."""
    variance = np.diag(covariance)
    found = []
    # Rows for the phases A, B and C, and for an unknown one.
    base = variance + 8 * variance.max() * (
        (phase >= 0) & (phase != np.arange(4)[:, None]) & (np.arange(4) < 3)[:, None]
    )
    for first in range(0, len(variance), CHUNK):
        distance = covariance[first : first + CHUNK] * -2
        distance += base[phase[first : first + CHUNK]]
        distance[np.arange(len(distance)), first + np.arange(len(distance))] = np.inf
        found.append(smallest(distance, count))
    nearest = np.concatenate(found)
    return nearest, variance[:, None] + variance[nearest] - 2 * np.take_along_axis(covariance, nearest, 1)


def _find_clusters(nearest: Ints, distance: Floats, count: int) -> tuple[Ints, Ints]:
    """Each site with the neighbours before a jump in distance, if all of them see the same jump."""
    reach = min(LARGEST_CLUSTER - 1, nearest.shape[1] - count)
    site, last = np.nonzero(distance[:, 1 : reach + 1] > CLUSTER_GAP * distance[:, :reach])
    members = np.full((len(site), LARGEST_CLUSTER), -1, np.int32)
    members[:, 0] = site
    members[:, 1 : reach + 1] = np.where(np.arange(reach) <= last[:, None], nearest[site, :reach], -1)
    members, first, votes = np.unique(-np.sort(-members), axis=0, return_index=True, return_counts=True)
    agreed = 2 * votes >= last[first] + 2
    site, last = site[first[agreed]], last[first[agreed]]
    return members[agreed], nearest[site[:, None], last[:, None] + 1 + np.arange(count)]


def _mean_covariance(covariance: Floats, members: Ints, others: Ints) -> Floats:
    present = (members >= 0).astype(np.float32)
    pairs = covariance[members[:, :, None], others[:, None, :]]
    return np.einsum("cm,cmo->co", present / present.sum(axis=1, keepdims=True), pairs)


def _krige(covariance: Floats, members: Ints, donors: Ints, barred: Flags, rows: int) -> Floats:
    """The weights, summing to 1, that leave the least variance in the members' mean. A tap change cancels."""
    shared, present = _mean_covariance(covariance, members, donors), members >= 0
    own = (_mean_covariance(covariance, members, members) * present).sum(axis=1) / present.sum(axis=1)
    gaps = covariance.take(donors[:, :, None] * len(covariance) + donors[:, None, :]).astype(float)
    gaps += own[:, None, None] - shared[:, :, None] - shared[:, None, :]
    diagonal = np.arange(donors.shape[1])
    ridge = gaps[:, diagonal, diagonal].min(axis=1) * (0.02 + 2 * len(diagonal) / rows)
    gaps[:, diagonal, diagonal] += np.maximum(ridge, SMALLEST_ERROR**2)[:, None] + 1e3 * barred
    weights = np.linalg.solve(gaps, np.ones((*donors.shape, 1)))[:, :, 0]
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
