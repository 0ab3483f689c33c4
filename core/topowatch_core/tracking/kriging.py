"""Fits a neighbourhood: chooses each subject's donors, and their weights by ordinary kriging."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.tracking.filling import FILL_DONORS, fill_weights_for
from topowatch_core.tracking.maths import Flags, Floats, Ints, smallest
from topowatch_core.tracking.neighbours import (
    SMALLEST_ERROR,
    Neighbourhood,
    describe_errors,
    means_of,
    weighted_sums,
)

DONORS = 16
"""Neighbours per prediction. With more, the error of their weights outgrows what they add."""
CANDIDATES = 64
"""The nearest sites, among which donors of the right phase and transformer are sought."""
LARGEST_CLUSTER = 12
CLUSTER_GAP = 1.4
"""How much farther than a cluster's last member the first outsider must be, in variance."""
BLOCK_ROWS = 48
"""Each block of so many rows is centred by itself, so that a replaced meter's new gain does not count."""
ERROR_ROWS = 480
"""The latest rows, on which each prediction's usual error is measured."""
CHUNK = 256
"""Sites whose distances to all others are in memory at once."""


@dataclass(frozen=True)
class Fit:
    neighbourhood: Neighbourhood
    nearest: Ints  # [sites, DONORS], whatever their transformer
    votes: Floats  # [sites, DONORS], the weights that those would get


def fit_neighbourhood(filled: Floats, seen: Flags, columns: Ints, sources: Ints, phase: Ints) -> Fit:
    """From [sites, rows], of which only the `seen` are readings.

    Donors share a site's `phase` where it is known (not -1): a household with the same habits on another
    phase would predict well, and hide the very change that we look for. They share its transformer
    (`sources`), because another one changes tap by itself.
    """
    sites, count = len(filled), min(DONORS, len(filled) - 1)
    blocks = max(1, filled.shape[1] // BLOCK_ROWS)
    centred = filled[:, filled.shape[1] % blocks :].reshape(sites, blocks, -1)
    centred = (centred - centred.mean(axis=2, keepdims=True)).reshape(sites, -1)
    rows = centred.shape[1]
    covariance = centred @ centred.T
    covariance *= 1 / rows
    nearest, distance = _nearest(covariance, min(CANDIDATES, sites - 1))
    # A filled gap lacks the meter's own noise, which would make a patchy meter look like a good donor.
    lacking = (1 - np.count_nonzero(seen, axis=1) / seen.shape[1]) * 0.6 * distance[:, 0]
    covariance[np.diag_indices(sites)] += lacking
    distance += lacking[:, None] + lacking[nearest]
    filling = nearest[:, :FILL_DONORS].copy(), fill_weights_for(distance[:, :FILL_DONORS])

    order = ((phase[nearest] != phase[:, None]) & (phase[nearest] >= 0) & (phase >= 0)[:, None]).argsort(
        1, "stable"
    )
    nearest, distance = (
        np.take_along_axis(a, order[:, : count + LARGEST_CLUSTER], 1) for a in (nearest, distance)
    )
    members, outsiders = _find_clusters(nearest, distance, count)
    foreign = sources[nearest] != sources[:, None]
    donors = np.take_along_axis(nearest, foreign.argsort(axis=1, kind="stable")[:, :count], axis=1)

    def krige(members: Ints, donors: Ints, at_home: bool) -> Floats:
        barred = at_home & (sources[donors] != sources[members[:, :1]])
        barred |= (
            (phase[donors] != phase[members[:, :1]]) & (phase[donors] >= 0) & (phase[members[:, :1]] >= 0)
        )
        return _krige(covariance, members, donors, barred, rows)

    weights, mixed = (
        krige(np.arange(sites)[:, None], donors, True),
        np.flatnonzero(foreign[:, :count].any(axis=1)),
    )
    votes = weights.copy()
    votes[mixed] = krige(mixed[:, None], nearest[mixed, :count], False)
    donors, weights = np.vstack([donors, outsiders]), np.vstack([weights, krige(members, outsiders, True)])

    lately, means = np.ascontiguousarray(centred[:, -ERROR_ROWS:]), means_of(members, sites)
    missed = np.vstack([np.where(seen[:, -lately.shape[1] :], lately, np.float32(np.nan)), means @ lately])
    memory, error = describe_errors(missed - weighted_sums(donors, weights, sites) @ lately)
    error *= np.float32(np.sqrt(1 + count / rows))  # the fit flatters itself
    # A cluster whose members are no better predicted with each other's help adds nothing.
    tight = error[sites:] > means @ error[:sites]
    per_subject = (
        array[np.append(np.ones(sites, bool), tight)] for array in (donors, weights, memory, error)
    )
    return Fit(
        Neighbourhood(columns, sources, *filling, members[tight], *per_subject), nearest[:, :count], votes
    )


def _nearest(covariance: Floats, count: int) -> tuple[Ints, Floats]:
    """[sites, count]: the nearest other sites, and the variance of the difference to each."""
    variance, found = covariance.diagonal().copy(), []
    for first in range(0, len(variance), CHUNK):
        distance = variance / 2 - covariance[first : first + CHUNK]
        np.fill_diagonal(distance[:, first:], np.inf)
        found.append(smallest(distance, count))
    nearest = np.concatenate(found).astype(np.int32)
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
