"""Decides which transformer supplies each site: that of the neighbours who predict it."""

import numpy as np

from topowatch_core.tracking.beliefs import codes_of
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Flags, one_hot, softmax
from topowatch_core.tracking.neighbours import DONORS
from topowatch_core.tracking.picture import Picture

NATS_FOR_ALL_VOTES = 12.0
RECORD_NATS = 3.0
EXPLAINS = 0.05
"""The share of variance, beyond chance, that similar households elsewhere do not reach."""


def find_transformers(picture: Picture, history: History) -> None:
    beliefs, neighbourhood = picture.beliefs, history.neighbourhood
    columns = neighbourhood.columns
    records = [picture.record(column) for column in columns]
    recorded, held = (
        list(map(picture.recorded_transformer, columns)),
        list(map(picture.presumed_transformer, columns)),
    )
    names = sorted(set(held) - {""})
    if not names:
        beliefs.transformer_confidence[columns] = 0
        return
    index = {name: code for code, name in enumerate(names)}
    label = np.array([index.get(name, -1) for name in held])
    expected = np.where(beliefs.moved[columns], label, [index.get(name, -1) for name in recorded])
    prior = RECORD_NATS * one_hot(expected, len(names))

    donors, votes = history.nearest, np.maximum(history.votes, 0)
    votes /= votes.sum(axis=1, keepdims=True)
    # Across a switch that is closed, or lately was, a close neighbour may have another transformer.
    recent = [b.closed or b.changed >= history.intervals[0] for b in picture.conclusions.switches.values()]
    joined = picture.layout.circuits(recent)
    feeders = [known or record.feeder for known, record in zip(beliefs.feeder[columns], records, strict=True)]
    circuit, feeder = codes_of([joined.get(name, name) for name in feeders])[1], codes_of(feeders)[1]
    across = (circuit[donors] == circuit[:, None]) & (feeder[donors] != feeder[:, None])

    meter = codes_of([record.meter_id for record in records])[1]
    terminals = np.bincount(meter)[meter, None]
    site = np.repeat(np.arange(len(columns)), donors.shape[1])
    for _ in range(6):
        ballot = np.where(across, label[:, None], label[donors]).ravel() + 1
        tally = np.bincount(site * (len(names) + 1) + ballot, votes.ravel(), len(columns) * (len(names) + 1))
        scores = prior + NATS_FOR_ALL_VOTES * tally.reshape(len(columns), -1)[:, 1:]
        # A meter's channels share one transformer.
        scores = np.stack([np.bincount(meter, column) for column in scores.T], axis=1)[meter] / terminals
        label = np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), -1)
    for disputed in np.flatnonzero((expected >= 0) & (label != expected)):
        if _follows_in_part(history, disputed, label == expected[disputed]):
            scores[meter == meter[disputed], expected[disputed]] = scores[disputed].max() + RECORD_NATS
    found = np.array(names, object)[scores.argmax(axis=1)]
    elsewhere = columns[found != beliefs.transformer[columns]]
    beliefs.feeder[elsewhere], beliefs.feeder_confidence[elsewhere] = "", 0
    beliefs.transformer[columns] = found
    beliefs.transformer_confidence[columns] = softmax(scores).max(axis=1)


def _follows_in_part(history: History, site: int, recorded: Flags) -> bool:
    """Whether the `recorded` transformer's sites explain what the site's nearest neighbours leave over.

    A meter alone beside a stiff busbar resembles those beside other busbars more than its own feeders.
    """
    filled, near = history.filled, history.nearest[site][~recorded[history.nearest[site]]]
    own = np.flatnonzero(recorded)
    own = own[np.diff(filled[own, -192:] - filled[site, -192:]).var(axis=1).argsort()[:DONORS]]
    if not len(near) or not len(own) or filled.shape[1] < 10 * DONORS:
        return False
    steps = np.diff(filled[np.concatenate([near, own])] - filled[site]).astype(float)
    gaps = steps @ steps.T + 1e-9 * np.eye(len(steps))
    without, together = (1 / np.linalg.solve(gaps[:k, :k], np.ones(k)).sum() for k in (len(near), len(gaps)))
    return bool(np.log(without / together) > EXPLAINS + 3 * len(own) / filled.shape[1])
