"""Decides which transformer supplies each site: in general, that of the neighbours who predict it."""

import numpy as np

from topowatch_core.tracking.beliefs import codes_of
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Flags, Floats, Ints, masked_mean, one_hot, softmax
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.upheavals import TAP_VOLTS

NATS_FOR_ALL_VOTES = 12.0
RECORD_NATS = 3.0
SWITCHED_NATS = 20.0
"""For the switches' word, where a section's history is partly that of another transformer."""
CLEAR_SHARE = 0.85
"""With fewer of the votes than this, or against its record, a site is tested by itself."""
NATS_PER_SIGMA = 1.5
DEEP = 4.0
"""A site that moves this much more than its gap to a neighbour is far from any busbar."""
EXPLAINS = 0.025
"""The share of variance, beyond chance, that similar households elsewhere do not reach."""
TAP_NATS = 12.0
BLOCK_ROWS = 16
NEAREST = 8


def find_transformers(picture: Picture, history: History) -> None:
    beliefs, columns = picture.beliefs, history.neighbourhood.columns
    transferred, lately = (np.isin(beliefs.feeder[columns], found) for found in _transfers(picture, history))
    expected_names = [
        picture.presumed_transformer(column) if has_moved else picture.recorded_transformer(column)
        for column, has_moved in zip(columns, beliefs.moved[columns] | transferred | lately, strict=True)
    ]
    names = sorted(set(expected_names) - {""})
    if len(names) < 2:
        beliefs.transformer[columns], beliefs.transformer_confidence[columns] = "".join(names), len(names)
        return
    expected = np.array([names.index(name) if name else -1 for name in expected_names])
    meter = codes_of([picture.channels.meter_ids[column] for column in columns])[1]
    blocks = history.filled[:, history.filled.shape[1] % BLOCK_ROWS :].reshape(len(columns), -1, BLOCK_ROWS)
    across = _across_switches(picture, history)
    prior = RECORD_NATS * one_hot(expected, len(names)) - TAP_NATS * _tap_misses(
        history, expected, len(names)
    )
    prior[lately] = SWITCHED_NATS * one_hot(expected[lately], len(names))

    votes, label = history.votes.clip(0), expected
    votes /= votes.sum(axis=1, keepdims=True)
    for _ in range(2 if (expected >= 0).mean() > 0.9 else 6):
        ballots = np.where(across, label[:, None], label[history.nearest])
        shares = np.stack([(votes * (ballots == code)).sum(axis=1) for code in range(len(names))], axis=1)
        scores = prior + NATS_FOR_ALL_VOTES * shares
        label = np.where(shares.any(axis=1), scores.argmax(axis=1), expected)

    # Votes go to whichever transformer has more meters beside its busbar, where all look alike.
    unclear = (shares.max(axis=1) < CLEAR_SHARE) | ((label != expected) & (expected >= 0))
    contest = _Contest(blocks, np.where(unclear & (label != expected), -1, label), len(names))
    for site in np.flatnonzero(unclear & ~lately & ~across.any(axis=1)).tolist():
        first, second = np.argsort(-scores[site])[:2]
        second = expected[site] if 0 <= expected[site] != first else second
        sigmas = contest.sigmas(site, first, second)
        if first == expected[site]:
            sigmas = max(sigmas, -1)  # it takes both the votes and this test to overrule a record
        elif sigmas > 0 and second == expected[site] and contest.follows_in_part(site, first, second):
            sigmas = 0
        margin = NATS_PER_SIGMA * sigmas + prior[site, first] - prior[site, second]
        scores[site] = np.minimum(scores[site] - scores[site, first], 0) - abs(margin) - RECORD_NATS
        scores[site, [first, second]] = margin / 2, -margin / 2

    # A meter's channels share one transformer.
    scores = np.stack([np.bincount(meter, column) for column in scores.T], axis=1)[meter]
    found = np.array(names, object)[scores.argmax(axis=1)]
    elsewhere = columns[found != beliefs.transformer[columns]]
    beliefs.feeder[elsewhere], beliefs.feeder_confidence[elsewhere] = "", 0
    beliefs.transformer[columns] = found
    beliefs.transformer_confidence[columns] = softmax(scores / np.sqrt(np.bincount(meter))[meter, None]).max(
        axis=1
    )


def _transfers(picture: Picture, history: History) -> tuple[list[str], list[str]]:
    """The sections that are fed by another transformer than recorded, and those switched in the history."""
    heads, supply, home = picture.heads(), picture.conclusions.supply, picture.layout.home
    sections = [node for node in picture.circuits if supply.get(node) and not heads.get(node)]
    return (
        [node for node in sections if supply[node] != home.get(node)],
        [node for node in sections if max(picture.switchings(node), default=0) >= history.intervals[0]],
    )


def _across_switches(picture: Picture, history: History) -> Flags:
    """[sites, nearest]: beyond a switch that is closed, or lately was, so possibly on another transformer."""
    switches, columns = picture.conclusions.switches.values(), history.neighbourhood.columns
    joined = picture.layout.circuits(b.closed or b.changed >= history.intervals[0] for b in switches)
    feeders = [picture.beliefs.feeder[column] or picture.record(column).feeder for column in columns]
    circuit = codes_of([joined.get(name, name) for name in feeders])[1]
    home = codes_of(
        [picture.layout.home.get(name, "") + picture.conclusions.supply.get(name, "") for name in feeders]
    )[1]
    return (circuit[history.nearest] == circuit[:, None]) & (home[history.nearest] != home[:, None])


def _tap_misses(history: History, expected: Ints, count: int) -> Floats:
    """[sites, transformers]: 1 where one of the two has stepped away from the other as a tap would."""
    rows = history.rows[:, history.rows.shape[1] % (3 * BLOCK_ROWS) :]
    if not rows.size:
        return np.zeros((len(rows), count))
    rows = rows.reshape(len(rows), -1, 3 * BLOCK_ROWS)[:, :, ::4]
    levels, seen = masked_mean(rows, axis=2), ~np.isnan(rows).all(axis=2)
    spreads = np.zeros((len(rows), count))
    for code in np.unique(expected[expected >= 0]):
        gap = np.where(seen, levels - np.median(levels[expected == code], axis=0), np.nan)
        spreads[:, code] = np.nan_to_num(np.fmax.reduce(gap, axis=1) - np.fmin.reduce(gap, axis=1))
    return (spreads > spreads.min(axis=1, keepdims=True) + TAP_VOLTS).astype(float)


class _Contest:
    """Tests between two transformers, without favouring the one that has more meters nearby."""

    def __init__(self, blocks: Floats, label: Ints, count: int) -> None:
        self.quick = (blocks - blocks.mean(axis=2, keepdims=True)).reshape(len(blocks), -1)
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
