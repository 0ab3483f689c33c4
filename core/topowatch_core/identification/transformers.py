"""Decides which transformer supplies each site: in general, that of the neighbours who predict it."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.votes import Votes
from topowatch_core.numerics import (
    Flags,
    Floats,
    Ints,
    centred_in_blocks,
    codes_of,
    masked_mean,
    one_hot,
    softmax,
)
from topowatch_core.prediction.history import History

BLOCK_ROWS = 16
NEAREST = 8
DEEP = 4.0
"""A site that moves this much more than its gap to a neighbour is far from any busbar."""
EXPLAINS = 0.025
"""The share of variance, beyond chance, that similar households elsewhere do not reach."""


def find_transformers(estimate: Estimate, history: History, votes: Votes) -> Iterator[Placement]:
    beliefs, channels, numbers = estimate.beliefs, history.sites, IDENTIFICATION
    transferred, lately = (
        np.isin(beliefs.feeder[channels], found) for found in _transfers(estimate, history)
    )
    has_moved = beliefs.moved[channels] | transferred | lately
    expected_names = np.where(
        has_moved, estimate.presumed_transformers()[channels], estimate.recorded_transformers()[channels]
    )
    names, expected = codes_of(expected_names)
    if names[0] == "":
        names, expected = names[1:], expected - 1
    if len(names) < 2:
        yield Placement(channels, {"transformer": "".join(names), "transformer_confidence": len(names)})
        return
    prior = numbers.transformer_record_nats * one_hot(expected, len(names))
    prior -= numbers.tap_nats * _tap_misses(history, expected, len(names))
    prior[lately] = numbers.switched_nats * one_hot(expected[lately], len(names))

    across, weights, label = _across_switches(estimate, history, votes), votes.weights.clip(0), expected
    weights /= weights.sum(axis=1, keepdims=True)
    for _ in range(2 if (expected >= 0).mean() > 0.9 else 6):
        ballots = np.where(across, label[:, None], label[votes.voters]) + 1
        cells = np.arange(len(label))[:, None] * (len(names) + 1) + ballots
        shares = np.bincount(cells.ravel(), weights.ravel(), len(label) * (len(names) + 1)).reshape(
            len(label), -1
        )[:, 1:]
        scores = prior + numbers.vote_nats * shares
        label = np.where(shares.any(axis=1), scores.argmax(axis=1), expected)

    # Votes go to whichever transformer has more meters beside its busbar, where all look alike.
    unclear = (shares.max(axis=1) < numbers.clear_share) | ((label != expected) & (expected >= 0))
    contest = _Contest(history.filled, np.where(unclear & (label != expected), -1, label), len(names))
    for site in np.flatnonzero(unclear & ~lately & ~across.any(axis=1)).tolist():
        first, second = np.argsort(-scores[site])[:2]
        second = expected[site] if 0 <= expected[site] != first else second
        sigmas = contest.sigmas(site, first, second)
        if first == expected[site]:
            sigmas = max(sigmas, -1)  # it takes both the votes and this test to overrule a record
        elif sigmas > 0 and second == expected[site] and contest.follows_in_part(site, first, second):
            sigmas = 0
        margin = numbers.transformer_nats_per_sigma * sigmas + prior[site, first] - prior[site, second]
        scores[site] = (
            np.minimum(scores[site] - scores[site, first], 0) - abs(margin) - numbers.transformer_record_nats
        )
        scores[site, [first, second]] = margin / 2, -margin / 2

    # A meter's channels share one transformer.
    meter = estimate.register.meter[channels]
    scores = np.stack([np.bincount(meter, column) for column in scores.T], axis=1)[meter]
    found = np.array(names, object)[scores.argmax(axis=1)]
    yield Placement(channels[found != beliefs.transformer[channels]], {"feeder": "", "feeder_confidence": 0})
    confidence = softmax(scores / np.sqrt(np.bincount(meter))[meter, None]).max(axis=1)
    yield Placement(channels, {"transformer": found, "transformer_confidence": confidence})


def _transfers(estimate: Estimate, history: History) -> tuple[list[str], list[str]]:
    """The sections that are fed by another transformer than recorded, and those switched in the history."""
    arrangement = estimate.arrangement
    sections = [
        node
        for node in arrangement.circuits
        if arrangement.supply.get(node) and not arrangement.heads.get(node)
    ]
    return (
        [node for node in sections if arrangement.supply[node] != estimate.layout.home.get(node)],
        [node for node in sections if max(arrangement.switchings(node), default=0) >= history.intervals[0]],
    )


def _across_switches(estimate: Estimate, history: History, votes: Votes) -> Flags:
    """[sites, voters]: beyond a switch that is closed, or lately was, so possibly on another transformer."""
    layout, known = estimate.layout, estimate.beliefs.feeder[history.sites]
    joined = layout.circuits(
        b.closed or b.changed >= history.intervals[0] for b in estimate.switches.values()
    )
    feeders, feeder = codes_of(np.where(known != "", known, estimate.register.feeder[history.sites]))
    circuit = codes_of([joined.get(name, name) for name in feeders])[1][feeder]
    home = codes_of(
        [layout.home.get(name, "") + estimate.arrangement.supply.get(name, "") for name in feeders]
    )[1][feeder]
    return (circuit[votes.voters] == circuit[:, None]) & (home[votes.voters] != home[:, None])


def _tap_misses(history: History, expected: Ints, count: int) -> Floats:
    """[sites, transformers]: 1 where one of the two has stepped away from the other as a tap would."""
    rows = history.rows[:, history.rows.shape[1] % (3 * BLOCK_ROWS) :: 4][history.sites]
    if not rows.size:
        return np.zeros((len(rows), count))
    rows = rows.reshape(len(rows), -1, 3 * BLOCK_ROWS // 4)
    levels, seen = masked_mean(rows, axis=2), ~np.isnan(rows).all(axis=2)
    spreads = np.zeros((len(rows), count))
    for code in np.unique(expected[expected >= 0]):
        gap = np.where(seen, levels - np.median(levels[expected == code], axis=0), np.nan)
        spreads[:, code] = np.nan_to_num(np.fmax.reduce(gap, axis=1) - np.fmin.reduce(gap, axis=1))
    return (spreads > spreads.min(axis=1, keepdims=True) + IDENTIFICATION.tap_volts).astype(float)


class _Contest:
    """Tests between two transformers, without favouring the one that has more meters nearby."""

    def __init__(self, filled: Floats, label: Ints, count: int) -> None:
        self.quick = centred_in_blocks(filled[:, filled.shape[1] % BLOCK_ROWS :], BLOCK_ROWS)
        self.members = [np.flatnonzero(label == transformer) for transformer in range(count)]
        self.series = [self.quick[members] for members in self.members]
        self.power = np.einsum("ij,ij->i", self.quick, self.quick)

    def sigmas(self, site: int, first: int, second: int) -> float:
        """By how many standard errors it sides with the first."""
        halves = []
        for transformer in (first, second):
            nearest = self._nearest(site, transformer, NEAREST)
            if len(nearest) < 2:
                return 0.0
            halves.append([self.quick[nearest[half::2]].mean(axis=0) for half in (0, 1)])
        # Each half's noise is on one side of a product only, so only a true difference counts.
        (a, b), (c, d) = halves
        voltage = self.quick[site]
        products = (voltage - (a + c) / 2) * (b - d) + (voltage - (b + d) / 2) * (a - c)
        by_block = products.reshape(-1, BLOCK_ROWS).sum(axis=1)
        return float(by_block.mean() / (by_block.std() + 1e-9) * np.sqrt(max(len(by_block) - 3, 0)))

    def follows_in_part(self, site: int, first: int, second: int) -> bool:
        """Whether the second's sites explain much of what the first's leave over.

        A meter alone beside a stiff busbar is nearer to other busbars than to its own feeders.
        """
        near, far = self._nearest(site, first, 2 * NEAREST), self._nearest(site, second, 2 * NEAREST)
        if self.power[site] > DEEP * ((self.quick[near[0]] - self.quick[site]) ** 2).sum():
            return False
        steps = np.diff(self.quick[np.append(near, far)] - self.quick[site]).astype(float)
        gaps = steps @ steps.T + 1e-9 * np.eye(len(steps))
        without, together = (np.linalg.solve(gaps[:k, :k], np.ones(k)).sum() for k in (len(near), len(gaps)))
        return bool(np.log(together / without) > EXPLAINS + 3 * len(far) / steps.shape[1])

    def _nearest(self, site: int, transformer: int, count: int) -> Ints:
        members = self.members[transformer]
        nearest = members[(self.power[members] - 2 * (self.series[transformer] @ self.quick[site])).argsort()]
        return nearest[nearest != site][:count]
