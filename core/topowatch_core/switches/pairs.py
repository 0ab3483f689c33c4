"""Chooses the pairs of zones through which links are watched."""

from functools import cache

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Flags, Floats, Ints, log_sum
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.graph import LinkGraph
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.zones import Zone, Zoning

SAME_PHASES = 0, 4, 8


def lay_out(estimate: Estimate, zoning: Zoning, graph: LinkGraph, chosen: Flags) -> Gaps:
    """The pairs of the `chosen` links, with nothing learnt about them."""
    candidates, joined = _Candidates(estimate, zoning), graph.joined(estimate)
    pairs, renaming_prior = [], np.full((len(joined), 6), -50.0)
    renaming_prior[:, 0] = 0
    for link in np.flatnonzero(chosen).tolist():
        (a, b), is_head = graph.ends[link], graph.is_head[link]
        transformers = (b, b) if is_head else (zoning.transformer[a], zoning.transformer[b])
        if is_across := transformers[0] != transformers[1]:
            renaming_prior[link, 1:] = SWITCHES.other_names_nats * estimate.names_compare(*transformers)
        for phases in range(9) if is_across else SAME_PHASES:
            found = (
                candidates.at_head(a, b, phases // 3)
                if is_head
                else candidates.between(a, b, phases, joined[link])
            )
            pairs += [(link, phases, len(found), *zones) for zones in found]

    table, members = (
        np.array(pairs, int).reshape(-1, 9),
        np.full((len(candidates.numbers), SWITCHES.largest_zone), -1),
    )
    for zone, number in candidates.numbers.items():
        members[number, : len(zone)] = zone
    ends, heads, lag = (
        table[:, 3:],
        graph.is_head[table[:, 0]],
        SWITCHES.longest_lag_rows if zoning.coarse else 1,
    )
    return Gaps(
        lag=lag,
        zones=members,
        scatter=np.zeros((len(members), 2)),
        link=table[:, 0],
        phases=table[:, 1],
        ends=ends,
        noise=_step_noise(1.2 * (1 + 1 / lag) * zoning.noise(members), ends, heads),
        share=np.where(heads[:, None], SWITCHES.head_shares, SWITCHES.tie_shares),
        doubt=np.tile(SWITCHES.unlearnt_doubt, (len(table), 1)),
        level=np.zeros((len(table), 2)),
        spread=np.ones((len(table), 2)),
        prior=-np.log(table[:, 2]),
        renaming_prior=renaming_prior - log_sum(renaming_prior, axis=1)[:, None],
    ).only(np.arange(len(table)))


class _Candidates:
    """Each is the six zones of `Gaps.ends`, by the numbers that they get here."""

    def __init__(self, estimate: Estimate, zoning: Zoning) -> None:
        self.zoning, self.circuit = zoning, estimate.arrangement.circuit
        self.busbar = cache(zoning.busbar)
        self.numbers: dict[Zone, int] = {}
        self._outwards: dict[Zone, list[tuple[int, bool]]] = {}

    def at_head(self, feeder: str, transformer: str, phase: int) -> list[tuple[int, ...]]:
        """Fed from its far end, a feeder's start is far from the busbar and close to all its other zones."""
        zones = [zone for zone, _ in self.outwards(self.zoning.sites(feeder, phase, False))]
        if not (busbar := self.busbar(transformer, phase, feeder, transformer)):
            return []
        bar = self._number(busbar)
        return [(zones[0], bar, end, bar, zones[0], bar) for end in zones[1:][-SWITCHES.head_ends :]]

    def between(self, a: str, b: str, phases: int, is_joined: bool) -> list[tuple[int, ...]]:
        """A closed link shows where its switch sits. An open one may have it between any two zones."""
        zoning, sides = self.zoning, list(zip((a, b), divmod(phases, 3), strict=True))
        certain = self.circuit(a) == self.circuit(b) or {a, b} <= zoning.rearranged
        # A meter taken for the other side's would move with its true neighbours, and hide an opening.
        one, other = (zoning.sites(feeder, phase, certain) for feeder, phase in sides)
        busbars = [self.busbar(zoning.transformer[feeder], phase, a, b) for feeder, phase in sides]
        if not (one and other and all(busbars)):
            return []
        if is_joined:
            facing = zoning.facing(one, other, busbars[0] + busbars[1])
            found = [(self._number(x), self._number(y)) for x, y in facing]
        else:
            most = SWITCHES.most_zones if phases in SAME_PHASES else SWITCHES.zones_under_other_names
            first, second = self.outwards(one)[-most:], self.outwards(other)[-most:]
            found = [(x, y) for x, x_is_deep in first for y, y_is_deep in second if x_is_deep or y_is_deep]
        bars = tuple(map(self._number, busbars))
        return [(x, y, x, y, *bars) for x, y in found]

    def outwards(self, sites: Zone) -> list[tuple[int, bool]]:
        """Their zones, and whether each is deep. By the busbar all feeders agree, joined or not."""
        if sites not in self._outwards:
            zones = self.zoning.split(sites)
            depths = list(map(self.zoning.depth, zones))
            least = SWITCHES.shallow * max((depth for depth in depths if depth < np.inf), default=0)
            self._outwards[sites] = [
                (self._number(zone), depth >= least) for zone, depth in zip(zones, depths, strict=True)
            ]
        return self._outwards[sites]

    def _number(self, zone: Zone) -> int:
        return self.numbers.setdefault(zone, len(self.numbers))


def _step_noise(of_zones: Floats, ends: Ints, heads: Flags) -> Floats:
    noise = of_zones[ends]
    busbars = np.where(ends[:, 4] == ends[:, 5], 4 * noise[:, 4], noise[:, 4] + noise[:, 5])
    swing = np.where(heads, noise[:, 2] + noise[:, 4], noise[:, 2] + noise[:, 3] + busbars)
    return np.stack([noise[:, 0] + noise[:, 1], swing], axis=1)
