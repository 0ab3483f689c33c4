"""Whether a transformer has one phase, two or three.

On one phase all meters share the transformer's own drop, so against the rest of the area they all move
together. Different phases do not: a load on one lifts the others, through the neutral.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from topowatch_core.identification.naming import renaming_between
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.phase_search import against_busbar, three_clusters
from topowatch_core.identification.phases import Grouping
from topowatch_core.identification.signals import Signals
from topowatch_core.numerics import Floats, Ints, correlation_of, log_sum, logistic, one_hot

NO_SUCH_PHASE = -30.0


def count_phases(signals: Signals, grouping: Grouping) -> tuple[Grouping, Floats]:
    """The grouping with one group for each phase that there is, and [3] the chance that each is one phase."""
    register, landmarks = signals.estimate.register, signals.landmarks
    groups: Ints = grouping.scores.argmax(axis=1)
    meter = np.unique(signals.meter[landmarks], return_inverse=True)[1]
    if (one_hot(meter, meter.max() + 1).T @ one_hot(groups, 3)).all(axis=1).any():
        # A meter has a terminal in each group.
        share = 1 if signals.has_reference else min(1, (meter.max() + 1) / IDENTIFICATION.enough_meters)
        return replace(grouping, scores=share * grouping.scores, doubts=share * grouping.doubts), np.ones(3)
    counts = [register.records[channel].transformer_phases or 0 for channel in signals.channels]
    count = int(np.bincount(counts, minlength=4)[1:].argmax()) + 1 if any(counts) else None
    correlation = signals.correlation_from_outside()
    into, certainty = merge_groups(correlation, groups, meter, signals.has_reference, count)
    if len(np.unique(into[groups])) == 2 < len(np.unique(groups)):
        # A crowded phase may have been taken for two, and the other two for one.
        other = three_clusters(correlation)
        kept, sure = merge_groups(correlation, other, meter, signals.has_reference, count)
        if len(np.unique(kept)) == 3:
            scores = IDENTIFICATION.cluster_nats * one_hot(other, 3)
            return Grouping(scores, grouping.branches[:0], grouping.doubts[:0]), sure
    if len(np.unique(into[groups])) == 3 and len(groups) <= IDENTIFICATION.few_channels[1]:
        if not signals.has_reference:
            correlation = correlation_of(against_busbar(signals.covariance, signals.depth, groups))
        return second_opinion(grouping, three_clusters(correlation), signals.has_reference), certainty
    if len(np.unique(into[groups])) == len(np.unique(groups)) > 1:
        return grouping, certainty
    merged = np.where(into[:, None] == np.arange(3), grouping.scores[:, :, None], -1e9)
    scores = log_sum(merged, axis=1)
    scores = np.maximum(scores - scores.max(axis=1, keepdims=True), NO_SUCH_PHASE)
    scores[:, np.setdiff1d(np.arange(3), into[groups])] = NO_SUCH_PHASE
    return Grouping(scores, grouping.branches[:0], grouping.doubts[:0]), certainty


def second_opinion(grouping: Grouping, clusters: Ints, has_reference: bool) -> Grouping:
    """Few channels show their busbar poorly, so their grouping is sure only if plain clustering agrees.

    Against other transformers' level, that is even the better of the two for very few.
    """
    groups = grouping.scores.argmax(axis=1)
    clusters = renaming_between(clusters, groups)[clusters]
    if (agree := clusters == groups).all():
        return grouping
    very_few = len(groups) <= IDENTIFICATION.few_channels[0]
    most = np.where(agree, IDENTIFICATION.agreed_phase_nats[very_few], IDENTIFICATION.disputed_phase_nats)[
        :, None
    ]
    if very_few and has_reference:
        return Grouping(most * one_hot(clusters, 3), grouping.branches[:0], grouping.doubts[:0])
    scores = grouping.scores - grouping.scores.max(axis=1, keepdims=True)
    return replace(grouping, scores=np.maximum(scores, -most))


def merge_groups(
    correlation: Floats, groups: Ints, meter: Ints, has_reference: bool, recorded_count: int | None
) -> tuple[Ints, Floats]:
    """[3] twice: the group that each is merged into, and the chance that this is right.

    `correlation` [channels, channels] is against other transformers' level if it `has_reference`, else plain.
    """
    into, certainty, kind = np.arange(3), np.ones(3), 0 if has_reference else 1
    by_size = max(-8, min(0, (IDENTIFICATION.small_transformer - (meter.max() + 1)) / 5))
    while len(present := np.unique(into[groups])) > 1:
        members = one_hot(into[groups], 3)
        shared = members.T @ (meter[:, None] == meter) @ members > 0
        members /= np.maximum(members.sum(axis=0), 1)
        between = np.arctanh((members.T @ correlation @ members).clip(-0.999, 0.999))
        nats = IDENTIFICATION.one_phase_nats[kind] * (
            between - np.arctanh(IDENTIFICATION.one_phase_correlation[kind])
        )
        nats = np.where(shared, -50, nats + by_size)
        if recorded_count:
            nats += 12 if len(present) > recorded_count else -3
        pairs = list(combinations(present.tolist(), 2))
        a, b = max(pairs, key=lambda pair: nats[pair])
        if nats[a, b] <= 0:
            for pair in pairs:
                certainty[np.isin(into, pair)] *= logistic(-nats[pair])
            break
        into[into == b] = a
        certainty[into == a] *= logistic(nats[a, b])
    return into, certainty
