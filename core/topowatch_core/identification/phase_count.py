"""Whether a transformer has one phase, two or three.

On one phase all meters share the transformer's own drop, so against the rest of the area they all move
together. Different phases do not: a load on one lifts the others, through the neutral.
"""

from itertools import combinations

import numpy as np

from topowatch_core.identification.linkage import average_linkage
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.numerics import Floats, Ints, logistic, one_hot


def three_clusters(correlation: Floats) -> Ints:
    """[channels]: plain average linkage, which has no liking for groups of equal size.

    >>> three_clusters(np.array([[1, 0.9, 0, 0], [0.9, 1, 0, 0], [0, 0, 1, 0.2], [0, 0, 0.2, 1]])).tolist()
    [2, 2, 0, 1]
    """
    groups = np.arange(len(correlation))
    for part, (one, other, *_) in enumerate(average_linkage(1 - correlation)[:-2].tolist(), len(groups)):
        groups[(groups == one) | (groups == other)] = part
    return np.unique(groups, return_inverse=True)[1]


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
