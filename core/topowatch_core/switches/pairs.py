"""Chooses the pairs of zones through which links are watched."""

from functools import cache

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Flags, Floats, Ints, log_sum
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.zones import Zone, Zoning

SAME_PHASES = 0, 4, 8


def lay_out(estimate: Estimate, zoning: Zoning, links: list[tuple[str, str]], chosen: Flags) -> Gaps:
    """The pairs of the `chosen` links, with nothing learnt about them."""
    candidates, numbers = _Candidates(estimate, zoning), dict[Zone, int]()
    pairs, renaming_prior = [], np.full((len(links), 6), -50.0)
    renaming_prior[:, 0] = 0
    for link in np.flatnonzero(chosen).tolist():
        a, b = links[link]
        is_head = b in estimate.layout.transformers
        transformers = (b, b) if is_head else (zoning.transformer[a], zoning.transformer[b])
        if is_across := transformers[0] != transformers[1]:
            renaming_prior[link, 1:] = SWITCHES.other_names_nats * estimate.names_compare(*transformers)
        for phases in range(9) if is_across else SAME_PHASES:
            found = candidates.at_head(a, b, phases // 3) if is_head else candidates.between(a, b, phases)
            for candidate in found:
                zones = (numbers.setdefault(zone, len(numbers)) for zone in candidate)
                pairs.append((link, phases, is_head, len(found), *zones))

    table, members = np.array(pairs, int).reshape(-1, 10), np.full((len(numbers), SWITCHES.largest_zone), -1)
    for zone, number in numbers.items():
        members[number, : len(zone)] = zone
    ends, heads, lag = table[:, 4:], table[:, 2] > 0, SWITCHES.longest_lag_rows if zoning.coarse else 1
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
        prior=-np.log(table[:, 3]),
        renaming_prior=renaming_prior - log_sum(renaming_prior, axis=1)[:, None],
    )


class _Candidates:
    """Each is the six zones of `Gaps.ends`."""

    def __init__(self, estimate: Estimate, zoning: Zoning) -> None:
        self.zoning, self.split, self.busbar = zoning, cache(zoning.split), cache(zoning.busbar)
        self.circuit = estimate.arrangement.circuit

    def at_head(self, feeder: str, transformer: str, phase: int) -> list[tuple[Zone, ...]]:
        """Fed from its far end, a feeder's start is far from the busbar and close to its other end."""
        zones = self.split(self.zoning.sites(feeder, phase, certain=False))
        busbar = self.busbar(transformer, phase, feeder, transformer)
        return [(zones[0], busbar, zones[-1], busbar, zones[0], busbar)] if busbar and len(zones) > 1 else []

    def between(self, a: str, b: str, phases: int) -> list[tuple[Zone, ...]]:
        zoning, sides = self.zoning, list(zip((a, b), divmod(phases, 3), strict=True))
        is_joined = self.circuit(a) == self.circuit(b)
        # A meter taken for the other side's would move with its true neighbours, and hide an opening.
        one, other = (zoning.sites(feeder, phase, certain=is_joined) for feeder, phase in sides)
        busbars = [self.busbar(zoning.transformer[feeder], phase, a, b) for feeder, phase in sides]
        if not (one and other and all(busbars)):
            return []
        first, second = (self._with_depths(self.split(sites)) for sites in (one, other))
        found = [(x, y) for x, x_is_deep in first for y, y_is_deep in second if x_is_deep or y_is_deep]
        if is_joined and (facing := zoning.facing(one, other)) not in found:
            found.append(facing)
        return [(x, y, x, y, *busbars) for x, y in found]

    def _with_depths(self, zones: list[Zone]) -> list[tuple[Zone, bool]]:
        """By the busbar all feeders agree, joined or not."""
        depths = list(map(self.zoning.depth, zones))
        least = SWITCHES.shallow * max((depth for depth in depths if depth < np.inf), default=0)
        return [(zone, depth >= least) for zone, depth in zip(zones, depths, strict=True)]


def _step_noise(of_zones: Floats, ends: Ints, heads: Flags) -> Floats:
    noise = of_zones[ends]
    busbars = np.where(ends[:, 4] == ends[:, 5], 4 * noise[:, 4], noise[:, 4] + noise[:, 5])
    swing = np.where(heads, noise[:, 2] + noise[:, 4], noise[:, 2] + noise[:, 3] + busbars)
    return np.stack([noise[:, 0] + noise[:, 1], swing], axis=1)
