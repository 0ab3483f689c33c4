"""Sorts one transformer's channels into three phase groups, from the voltages alone.

Channels on one phase move together. Those on different phases of one cable move against each other,
because they share the neutral. The grouping sought is the one with the most correlation inside its
groups, after damping the few strong patterns (sunshine, mostly) that would otherwise decide it.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.identification.crowding import mend_crowding
from topowatch_core.identification.linkage import average_linkage
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.phase_search import (
    against_busbar,
    damped_correlation,
    guesses_from,
    search,
    settle,
)
from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags, Floats, Ints, correlation_of, one_hot

_MOVES = np.eye(3)[RENAMINGS] - np.eye(3)  # [renamings, from, to]
_MOVE_PAIRS = np.einsum("rac,rbd->abcdr", _MOVES, _MOVES).reshape(81, -1)
"""[two groups within a branch and two outside, renamings]: their part in the variance of its gain."""


@dataclass(frozen=True, slots=True)
class Grouping:
    scores: Floats  # [channels, 3], log likelihoods
    branches: Floats  # [branches, channels], 1 for a member
    doubts: Floats  # [branches, renamings], log odds that the branch's groups should be renamed so
    discord: float = 0.0
    """See `crowding`; 0 where that was not tested."""

    def certainty(self, prior: Floats, most: float) -> Floats:
        """[channels]. A channel can be surely with its neighbours while all of them are in the wrong group.

        `prior` [channels, 3] is what the records say for each group, and voltage alone says at `most` so
        much for a branch. Both are nats.
        """
        groups = self.scores.argmax(axis=1)
        odds = np.exp(np.minimum(np.maximum(self.doubts, -most) + _witness(self.branches, groups, prior), 0))
        # Two renamings that differ only on a phase that the branch lacks would count twice.
        wrong = np.stack([odds[:, RENAMINGS[:, a] != a].max(axis=1) for a in range(3)], axis=1)
        return 1 / (1 + (wrong[:, groups] * self.branches).max(axis=0, initial=0))


def group_phases(
    covariance: Floats, depth: Floats, meter: Ints, rows: int, recorded: Ints, known: Ints, settled: bool
) -> Grouping:
    """`recorded` and `known` [channels] are phases from the records and from earlier passes; -1 is none.

    Unless the known ones are `settled`, the search also starts afresh.
    """
    count = len(meter)
    if count < 3:
        return Grouping(
            IDENTIFICATION.changed_nats * np.eye(count, 3), np.zeros((0, count)), np.zeros((0, 6))
        )

    def searched(
        rough: Ints, starts: list[Ints], afresh: bool
    ) -> tuple[Floats, Floats, Ints, Floats, Floats]:
        measured = against_busbar(covariance, depth, rough)
        # Weights would hold a wrong grouping in place, so a fresh search has none.
        similarity, patterns = damped_correlation(measured, np.full(count, -1) if afresh else rough)
        guesses = guesses_from(patterns) if afresh else []
        return measured, similarity, *search(similarity, meter, recorded, guesses, starts)

    rough, discord = known if (known < 0).mean() <= 0.5 else recorded, 0.0
    if (rough < 0).mean() > 0.5:
        known = rough = searched(np.zeros(count, int), [recorded], True)[2]
    measured, similarity, groups, pull, affinity = searched(rough, [known, recorded], not settled)
    is_tied = (np.bincount(meter)[meter] > 1).mean() >= IDENTIFICATION.untied_share
    if not (settled or is_tied) and count > IDENTIFICATION.few_channels[0]:
        mended, discord = mend_crowding(covariance, depth, meter, recorded, groups, known)
        if discord:
            measured, similarity, groups, pull, affinity = searched(mended, [mended], False)

    branches = _branches(similarity)
    for _ in range(10):
        gains = _renaming_gains(_ties(affinity, branches, groups)[0])
        branch, renaming = np.unravel_index(gains.argmax(), gains.shape)
        if gains[branch, renaming] <= 1e-4:
            break
        groups = settle(affinity, np.where(branches[branch] > 0, RENAMINGS[renaming][groups], groups))

    plain, share = correlation_of(measured), IDENTIFICATION.damped_share
    for turns_left in range(4, -1, -1):
        sigmas = share * _branch_sigmas(similarity, branches, groups, rows)
        sigmas += (1 - share) * _branch_sigmas(plain, branches, groups, rows)
        doubts = np.where(
            _regroups(branches, one_hot(groups, 3)), -IDENTIFICATION.branch_nats_per_sigma * sigmas, -np.inf
        )
        doubts[_doubles(branches, groups, meter)] = -np.inf
        odds = doubts + _witness(branches, groups, _record_nats(recorded, groups))
        if odds.max() <= 0 or not turns_left:
            break
        branch, renaming = np.unravel_index(odds.argmax(), odds.shape)
        groups = np.where(branches[branch] > 0, RENAMINGS[renaming][groups], groups)

    inside = one_hot(groups, 3)
    spread = max(float(np.einsum("ia,ia->", inside, similarity @ inside)) * 2 / 3, 1e-9)
    nats = IDENTIFICATION.phase_nats_per_sigma * np.sqrt(rows / spread)
    scores = nats * (pull @ inside) / np.sqrt(np.maximum(np.diag(similarity), 1e-9))[:, None]
    return Grouping(scores, branches, doubts, discord)


def _record_nats(recorded: Ints, groups: Ints) -> Floats:
    """[channels, 3]: the log chance of its record in each group, going by all of the group's records."""
    says = one_hot(recorded, 3)
    table = says.T @ one_hot(groups, 3) + 2
    return says @ np.log(table / table.sum(axis=0))


def _witness(branches: Floats, groups: Ints, prior: Floats) -> Floats:
    """[branches, renamings]: what the channels' `prior` nats for each group say for it."""
    nats = np.take_along_axis(prior, RENAMINGS[:, groups].T, axis=1)
    return branches @ (nats - nats[:, :1])


def _doubles(branches: Floats, groups: Ints, meter: Ints) -> Flags:
    """[branches, renamings]: whether it would put more terminals of one meter on the same phase."""
    one, other = np.nonzero((meter[:, None] == meter) & ~np.eye(len(meter), dtype=bool))
    meets = (RENAMINGS[:, groups[one]] == groups[other]).T.astype(np.float32)
    return (branches[:, one] > branches[:, other]) @ (meets - meets[:, :1]) > 0


def _branches(similarity: Floats) -> Floats:
    """[branches, channels]: nested sets that hang together, whichever the sign. Roughly the cables."""
    count = len(similarity)
    distance = np.maximum(1 - np.abs(correlation_of(similarity)), 0)
    members = np.eye(2 * count - 1, count, dtype=np.float32)
    merges = average_linkage(distance)[:, :2].astype(int).tolist()
    for node, (left, right) in enumerate(merges, count):
        members[node] = members[left] + members[right]
    members = members[count:]
    return members[members.sum(axis=1) <= max(2, count // 2)]


def _ties(affinity: Floats, branches: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """[branches, 3, 3] twice: between a branch's groups and the groups outside it, and inside it."""
    inside, affinity = one_hot(groups, 3).astype(np.float32), affinity.astype(np.float32)
    reach = [branches[:, groups == a] @ affinity[groups == a] for a in range(3)]
    within = np.stack([(part * branches) @ inside for part in reach], axis=1)
    return np.stack([part @ inside for part in reach], axis=1) - within, within


def _renaming_gains(ties: Floats) -> Floats:
    """[branches, renamings]: what the grouping gains if a whole branch's phases are renamed."""
    totals = ties[:, np.arange(3), RENAMINGS].sum(axis=2)
    return totals - totals[:, :1]


def _regroups(branches: Floats, inside: Floats) -> Flags:
    """[branches, renamings]: whether it changes who is grouped with whom, and not only a group's name."""
    within = branches @ inside
    shared = inside.sum(axis=0) > within
    changes = (np.arange(3) != RENAMINGS) & (within > 0)[:, None]
    return (changes & (shared[:, None] | shared[:, RENAMINGS])).any(axis=2)


def _branch_sigmas(correlation: Floats, branches: Floats, groups: Ints, rows: int) -> Floats:
    """[branches, renamings]: by how many standard errors the phases outside a branch reject each renaming."""
    inside = one_hot(groups, 3)
    ties, within = _ties(correlation, branches, groups)
    outside = inside.T @ correlation @ inside - ties - ties.transpose(0, 2, 1) - within
    sizes = np.maximum(inside.sum(axis=0) - branches @ inside, 1)
    ties, outside = ties / sizes[:, None, :], outside / sizes[:, None, :] / sizes[:, :, None]
    variance = (within.reshape(-1, 9, 1) * outside.reshape(-1, 1, 9)).reshape(-1, 81) @ _MOVE_PAIRS
    return -_renaming_gains(ties) / np.sqrt(np.maximum(variance, 1e-9) / rows)
