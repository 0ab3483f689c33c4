"""Mends a grouping that has taken one crowded phase for two, and the other two for one.

Such a grouping has even more correlation inside its groups than the true one. But it parts close
neighbours, and joins channels that move against each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from topowatch_core.identification.naming import renaming_between
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.phase_search import (
    against_busbar,
    damped_correlation,
    search,
    three_clusters,
)
from topowatch_core.numerics import Floats, Ints, correlation_of

ROUNDS, FEW_GIVEN = 2, 3
SMALL_SHARE, SMALL_CHANNELS = 0.24, 40


class Candidate(NamedTuple):
    groups: Ints
    correlation: Floats
    discord: float


def mend_crowding(
    covariance: Floats, depth: Floats, meter: Ints, recorded: Ints, groups: Ints, known: Ints
) -> tuple[Ints, float]:
    """These `groups`, or others with clearly less discord; and that. It is 0 where it is not needed."""

    def settled(start: Ints, rounds: int) -> Candidate:
        for left in range(rounds, -1, -1):
            similarity, _ = damped_correlation(against_busbar(covariance, depth, start), start)
            if not left or np.array_equal(
                better := search(similarity, meter, recorded, [], [start])[0], start
            ):
                break
            start = better
        return Candidate(start, correlation := correlation_of(similarity), discord_of(correlation, start))

    by_records, by_clustering = IDENTIFICATION.borne_out
    if (agreement := _agreement(groups, recorded)) >= by_records:
        return groups, 0.0
    if (np.bincount(recorded + 1, minlength=4)[1:] > FEW_GIVEN).all():
        as_recorded = settled(np.where(recorded < 0, groups, recorded), ROUNDS)
        if _agreement(as_recorded.groups, recorded) >= by_records:
            return as_recorded.groups, as_recorded.discord
    # Plain clustering can merge two small phases too, so its word counts only if none comes out small.
    plain = three_clusters(correlation_of(against_busbar(covariance, depth, groups)))
    is_witness = np.bincount(plain, minlength=3).min() >= min(SMALL_SHARE * len(plain), SMALL_CHANNELS)
    if is_witness and _agreement(groups, plain) >= by_clustering:
        return groups, 0.0

    best, starts = settled(groups, 0), [plain, np.where(known < 0, groups, known)]
    for _ in range(ROUNDS):
        if best.discord < IDENTIFICATION.discord[0]:
            break
        others = (settled(start, ROUNDS) for start in (*starts, *_splits(best)))
        credible = (
            other
            for other in others
            if np.bincount(other.groups, minlength=3).min() > 1
            and _agreement(other.groups, recorded) >= 0.9 * agreement
        )
        rival = min(credible, key=lambda other: other.discord, default=best)
        if rival.discord >= IDENTIFICATION.less_discord * best.discord:
            break
        best, starts = rival, []
    return best.groups, best.discord


def discord_of(correlation: Floats, groups: Ints) -> float:
    """The share of each channel's strongest correlations, for and against, that the groups contradict.

    >>> correlation = np.array([[1, 0.9, -0.5], [0.9, 1, -0.5], [-0.5, -0.5, 1]])
    >>> discord_of(correlation, np.array([0, 0, 1])), round(discord_of(correlation, np.array([0, 1, 1])), 2)
    (0.0, 0.58)
    """
    size, together = np.abs(correlation) ** 5, groups[:, None] == groups
    np.fill_diagonal(size, 0)
    is_wrong = (correlation > 0) != together
    sides = size * (correlation > 0), size * (correlation < 0)
    return float(np.mean([(side * is_wrong).sum(axis=1) / (side.sum(axis=1) + 1e-30) for side in sides]))


def _agreement(groups: Ints, given: Ints) -> float:
    """The share of the phases given that the groups can be named to agree with. A few count for little."""
    agreeing = np.count_nonzero(renaming_between(groups, given)[groups] == given)
    return agreeing / (np.count_nonzero(given >= 0) + FEW_GIVEN)


def _splits(candidate: Candidate) -> Iterator[Ints]:
    """Each group cut in two along its strongest patterns, with the other two groups as one."""
    for group in range(3):
        if len(own := np.flatnonzero(candidate.groups == group)) >= 4:
            within = candidate.correlation[np.ix_(own, own)]
            within = within - within.mean(axis=0) - within.mean(axis=1, keepdims=True) + within.mean()
            for pattern in np.linalg.eigh(within)[1][:, -2:].T:
                groups = np.zeros_like(candidate.groups)
                groups[own] = 1 + (pattern > 0)
                yield groups
