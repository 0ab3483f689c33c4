"""Decides, from the couplings of pairs of meters, which are on another service transformer than believed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

APART, TOGETHER = 0.25, 0.45
"""Correlations: below the first, mates are parted; from the second, strangers are joined. Meters on one
long lateral also move together, so a meter is never moved while it fits its mates or has none."""
ROUNDS = 3
"""Who keeps a name depends on who keeps the names around it."""


@dataclass(frozen=True, slots=True)
class Regrouping:
    moves: dict[int, int]
    """Meter -> the meter whose service transformer it shares."""
    confirmed: NDArray[np.bool_]  # [meters], moves with a mate
    parted: NDArray[np.bool_]  # [meters], has mates, but moves with none, nor with anyone else


def regroup(
    groups: NDArray[np.intp], pairs: Sequence[tuple[int, int]], correlation: Callable[[int, int], float]
) -> Regrouping:
    """`groups` [meters] is the believed service transformer as a number, or -1.

    Of the `pairs`, only those are tested that can change the result. A correlation is NaN if unknown.

    >>> regroup(np.array([0, 0, 1]), [(0, 1), (1, 2)], lambda a, b: 0.8 if b == 2 else 0.02).moves
    {1: 2}
    """
    members = {meter: {meter} for meter in range(len(groups))}
    held, apart = [], []
    for a, b in pairs:
        if groups[a] == groups[b] >= 0 and b not in members[a]:
            if (value := correlation(a, b)) < APART:
                apart.append((a, b))
                continue
            members |= dict.fromkeys(joined := members[a] | members[b], joined)
            held += [(a, b)] * (value >= APART)
    cluster = [min(own) for own in members.values()]
    sizes, clusters, links = Counter(cluster), defaultdict(set), defaultdict(list)
    for meter, group in enumerate(groups.tolist()):
        clusters[group].add(cluster[meter])
    for a, b in pairs:
        in_doubt = any(group < 0 or len(clusters[group]) > 1 for group in (groups[a], groups[b]))
        if in_doubt and groups[a] != groups[b] and (value := correlation(a, b)) >= TOGETHER:
            links[cluster[a]].append((value, b))
            links[cluster[b]].append((value, a))

    def best_link(own: int, among: set[int]) -> tuple[float, int]:
        return max((link for link in links[own] if cluster[link[1]] in among), default=(0.0, -1))

    # Of a group that falls apart, the largest part that is drawn to no other group keeps the name.
    named = [parts for group, parts in clusters.items() if group >= 0]
    keepers = {min(parts, key=lambda c: (-sizes[c], max(links[c], default=(0.0,)), c)) for parts in named}
    for _ in range(ROUNDS):
        keepers = {min(parts, key=lambda c: (best_link(c, keepers)[0], -sizes[c], c)) for parts in named}
    partners = {own: best_link(own, keepers)[1] for own in set(cluster) - keepers}
    moves = {meter: partners[own] for meter, own in enumerate(cluster) if partners.get(own, -1) >= 0}
    confirmed = np.isin(np.arange(len(groups)), held)
    doubted = [pair for pair in apart if moves.keys().isdisjoint(pair)]
    return Regrouping(moves, confirmed, np.isin(np.arange(len(groups)), doubted) & ~confirmed)
