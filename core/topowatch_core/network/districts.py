"""The parts of the switch graph that can be judged apart, and the arrangements open to each.

    T1 --/-- F1 --/-- F2 --/-- bar --/-- F3 --/-- T2

A *district* is a set of nodes that switches can join without passing a transformer. A *link* is two
metered nodes (or one and a transformer) that closed switches can join with no metered node between:
above, T1-F1, F1-F2, F2-F3 and F3-T2. Voltage shows links; switch states are inferred from them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations, permutations
from math import comb

import numpy as np

from topowatch_core.network.layout import Layout
from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.tracing.network import components

MOST_ARRANGEMENTS = 2048
UNFED_NATS = -40.0
"""A feeder whose meters report voltage has a supply."""
RING_NATS = -2.0
"""Low-voltage grids are mostly run radially."""


@dataclass(frozen=True)
class Arrangements:
    closed: Flags  # [arrangements, switches]; the first is the present one
    joined: Flags  # [arrangements, links]
    prior: Floats  # [arrangements], nats

    def only(self, chosen: Ints) -> "Arrangements":
        return Arrangements(self.closed[chosen], self.joined[chosen], self.prior[chosen])


@dataclass(frozen=True)
class District:
    switches: tuple[int, ...]  # indices into the records
    nodes: tuple[str, ...]
    ends: tuple[tuple[int, int], ...]  # per switch, indices into nodes
    sources: tuple[int, ...]
    metered: tuple[int, ...]
    live: tuple[int, ...]

    @property
    def links(self) -> list[tuple[str, str]]:
        """A transformer is always the second of its link."""
        return [(self.nodes[a], self.nodes[b]) for a, b in _link_ends(self)]

    def around(self, closed: tuple[bool, ...]) -> Arrangements:
        """Every arrangement or, if those are too many, all that differ from this one in a few switches."""
        return _arrangements(self, closed)


def find_districts(layout: Layout, metered: set[str], live: set[str]) -> list[District]:
    circuit = layout.circuits([True] * len(layout.ends))
    switches: dict[str, list[int]] = {}
    for index, (a, b) in enumerate(layout.ends):
        switches.setdefault(circuit.get(a) or circuit.get(b) or f"\0{index}", []).append(index)
    districts = []
    for indices in switches.values():
        nodes = tuple(dict.fromkeys(node for index in indices for node in layout.ends[index]))
        ends = tuple((nodes.index(layout.ends[i][0]), nodes.index(layout.ends[i][1])) for i in indices)
        among = [
            tuple(k for k, node in enumerate(nodes) if node in s)
            for s in (layout.transformers, metered, live)
        ]
        districts.append(District(tuple(indices), nodes, ends, *among))
    return districts


@lru_cache(maxsize=4096)
def _link_ends(district: District) -> list[tuple[int, int]]:
    copies, part = _copies_and_parts(district, np.ones((1, len(district.ends)), bool))
    around = defaultdict(set)
    for node, own in copies.items():
        for copy in own:
            around[part[0, copy]].add(node)
    pairs = {pair for nodes in around.values() for pair in permutations(nodes, 2)}
    metered, sources = set(district.metered), set(district.sources)
    return [
        *sorted((a, b) for a, b in pairs if a < b and {a, b} <= metered),
        *sorted((a, b) for a, b in pairs if a in metered and b in sources),
    ]


@lru_cache(maxsize=4096)
def _arrangements(district: District, present: tuple[bool, ...]) -> Arrangements:
    count, reach = len(present), 1
    while reach < count and sum(comb(count, k) for k in range(reach + 2)) <= MOST_ARRANGEMENTS:
        reach += 1
    if comb(count, 2) > MOST_ARRANGEMENTS:
        flips = [(), *combinations(range(count), 1), *_transfers(district, present)]
    else:
        flips = list(chain.from_iterable(combinations(range(count), k) for k in range(max(reach, 2) + 1)))
    closed = np.tile(present, (len(flips), 1))
    for row, flipped in zip(closed, flips, strict=True):
        row[list(flipped)] ^= True

    prior = np.zeros(len(closed))
    if district.sources:
        # All transformers hang on one medium-voltage grid, so a path between two closes a ring too.
        root = district.sources[0]
        ends = [tuple(root if node in district.sources else node for node in pair) for pair in district.ends]
        part = _parts(len(district.nodes), ends, closed)
        rings = closed.sum(axis=1) - (part != np.arange(len(district.nodes))).sum(axis=1)
        prior = UNFED_NATS * (part[:, district.live] != part[:, [root]]).sum(axis=1) + RING_NATS * rings
    return Arrangements(closed, _directly_joined(district, closed, _link_ends(district)), prior)


def _transfers(district: District, present: tuple[bool, ...]) -> Iterator[tuple[int, ...]]:
    """Each open switch with each closed one on the ring that it would close: all that keep the supply."""
    ends = [[-1 if node in district.sources else node for node in pair] for pair in district.ends]
    beyond = defaultdict(list)
    for switch in np.flatnonzero(present).tolist():
        for near, far in permutations(ends[switch]):
            beyond[near].append((switch, far))
    path: dict[int, frozenset[int]] = {-1: frozenset()}  # the switches up to each node that is fed
    for near in (fed := [-1]):
        for switch, far in beyond[near]:
            if far not in path:
                path[far] = path[near] | {switch}
                fed.append(far)
    for switch, (a, b) in enumerate(ends):
        if not present[switch] and a in path and b in path:
            yield from ((switch, other) for other in sorted(path[a] ^ path[b]))


def _directly_joined(district: District, closed: Flags, pairs: list[tuple[int, int]]) -> Flags:
    """[arrangements, pairs]"""
    copies, part = _copies_and_parts(district, closed)
    joined = [(part[:, copies[a], None] == part[:, None, copies[b]]).any(axis=(1, 2)) for a, b in pairs]
    return np.array(joined, bool).reshape(len(pairs), len(closed)).T


def _copies_and_parts(district: District, closed: Flags) -> tuple[dict[int, list[int]], Ints]:
    """Each switch gets private copies of its metered ends, so that no path leads through them."""
    solid, count = {*district.metered, *district.sources}, len(district.nodes)
    copies: dict[int, list[int]] = {node: [] for node in solid}
    ends = []
    for pair in district.ends:
        private = []
        for node in pair:
            if node in solid:
                copies[node].append(count)
                node, count = count, count + 1
            private.append(node)
        ends.append(tuple(private))
    return copies, _parts(count, ends, closed)


def _parts(nodes: int, ends: list[tuple[int, ...]], closed: Flags) -> Ints:
    """[arrangements, nodes]: the lowest node that each is connected to."""
    arrangement, switch = np.nonzero(closed)
    part = components(len(closed) * nodes, np.array(ends)[switch] + nodes * arrangement[:, None])
    return part.reshape(-1, nodes) % nodes
