"""Decides which transformer supplies each site: that of its record, if its nearest neighbours share that.

Any other site is tested by itself, and again while the answers around it change.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.encompassing import Encompassing
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.votes import Votes
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, masked_mean, one_hot, softmax
from topowatch_core.prediction.history import History
from topowatch_core.quick_numpy import nan_as_zero

BLOCK_ROWS = 16


def find_transformers(estimate: Estimate, history: History, votes: Votes) -> Iterator[Placement]:
    beliefs, channels, numbers = estimate.beliefs, history.sites, IDENTIFICATION
    transferred, lately = (
        np.isin(beliefs.feeder[channels], found) for found in _transfers(estimate, history)
    )
    joined, across = _across_switches(estimate, history, votes)
    lately &= joined[:, :2].any(axis=1)  # else only its record is on that section
    has_moved = beliefs.moved[channels] | transferred | lately | across.any(axis=1)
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

    meter, label = estimate.register.meter[channels], _by_neighbours(expected, votes, len(names))
    voters, nats = votes.voters, numbers.agreed_nats * one_hot(label, len(names))
    test = cache(partial(Encompassing, history.filled, meter, history.baseline.sampling.is_polled))
    testable = due = ~lately & ~across.any(axis=1)
    for _ in range(numbers.transformer_rounds):
        near = np.where(across, label[:, None], label[voters])
        agree = near[:, : numbers.agreeing_neighbours] == label[:, None]
        if len(sites := np.flatnonzero(due & ~(agree.all(axis=1) & (label == expected)))):
            rivals = _rivals(expected[sites], label[sites], near[sites], len(names))
            odds = test().nats(sites, rivals, _speakers(label, expected, agree))
            nats[sites] = odds.min(axis=1, keepdims=True) - numbers.transformer_record_nats
            nats[sites[:, None], rivals] = odds
        # A meter's channels share one transformer.
        scores = np.stack([np.bincount(meter, column) for column in (prior + nats).T], axis=1)[meter]
        before, label = label, scores.argmax(axis=1)
        if not (changed := label != before).any():
            break
        touched = np.intersect1d(
            np.flatnonzero(_is_small(before, len(names))), np.r_[before[changed], label[changed]]
        )
        due = testable & (changed | changed[voters].any(axis=1) | np.isin(label, touched))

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


def _across_switches(estimate: Estimate, history: History, votes: Votes) -> tuple[Flags, Flags]:
    """[sites, voters] twice: on its circuit, now or lately; and so, but possibly on another transformer."""
    layout, known = estimate.layout, estimate.beliefs.feeder[history.sites]
    joined = layout.circuits(
        b.closed or b.changed >= history.intervals[0] for b in estimate.switches.values()
    )
    feeders, feeder = codes_of(np.where(known != "", known, estimate.register.feeder[history.sites]))
    circuit = codes_of([joined.get(name, name) for name in feeders])[1][feeder]
    home = codes_of(
        [layout.home.get(name, "") + estimate.arrangement.supply.get(name, "") for name in feeders]
    )[1][feeder]
    together = circuit[votes.voters] == circuit[:, None]
    return together, together & (home[votes.voters] != home[:, None])


def _tap_misses(history: History, expected: Ints, count: int) -> Floats:
    """[sites, transformers]: 1 where one of the two has stepped away from the other as a tap would."""
    rows = history.rows[:, history.rows.shape[1] % (3 * BLOCK_ROWS) :: 4][history.sites]
    if not rows.size:
        return np.zeros((len(rows), count))
    rows = rows.reshape(len(rows), -1, 3 * BLOCK_ROWS // 4)
    levels, seen = masked_mean(rows, axis=2), ~np.isnan(rows).all(axis=2)
    spreads, read = np.zeros((len(rows), count)), np.where(seen, levels, np.nan).T.copy()
    for code in set(expected[expected >= 0].tolist()):
        gap = read - np.median(levels[expected == code], axis=0)[:, None]
        spreads[:, code] = nan_as_zero(np.fmax.reduce(gap) - np.fmin.reduce(gap))
    return (spreads > spreads.min(axis=1, keepdims=True) + IDENTIFICATION.tap_volts).astype(float)


def _by_neighbours(expected: Ints, votes: Votes, count: int) -> Ints:
    """With the sites that have no record given the transformer of those who predict them."""
    label = expected
    for _ in range(6 * (expected < 0).any()):
        shares = _shares(label[votes.voters], votes.weights.clip(0), count)
        label = np.where((expected < 0) & shares.any(axis=1), shares.argmax(axis=1), label)
    return label


def _shares(labels: Ints, weights: Floats, count: int) -> Floats:
    """[sites, transformers]: the weight of each among [sites, voters]. The label -1 is none."""
    cells = np.arange(len(labels))[:, None] * (count + 1) + labels + 1
    return np.bincount(cells.ravel(), weights.ravel(), len(labels) * (count + 1)).reshape(-1, count + 1)[
        :, 1:
    ]


def _rivals(expected: Ints, label: Ints, near: Ints, count: int) -> Ints:
    """[sites, up to 3]: the transformer on record, the present answer, and those of the nearest sites."""
    rank = _shares(near, np.broadcast_to(0.5 ** np.arange(near.shape[1]), near.shape), count)
    rank += 3 * one_hot(expected, count) + 3 * one_hot(label, count)
    return np.argsort(-rank, axis=1, kind="stable")[:, :3]


def _is_small(label: Ints, count: int) -> Flags:
    return np.bincount(label[label >= 0], minlength=count) < IDENTIFICATION.transformer_donors


def _speakers(label: Ints, expected: Ints, agree: Flags) -> Ints:
    """[sites]: the transformer for which each may speak, or -1. One wrong speaker would draw its neighbours.

    So none speaks against its record. Nor against most of its neighbours, where others can speak: two
    with the same wrong record would vouch for each other.
    """
    speaks = np.where((label == expected) | (expected < 0), label, -1)
    upheld = np.where(2 * agree.sum(axis=1) >= agree.shape[1], speaks, -1)
    return np.where(_is_small(upheld, label.max() + 1)[label], speaks, upheld)
