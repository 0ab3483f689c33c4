"""Chooses the zones, and the pairs of them, through which links are watched."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Floats, Ints, log_sum, masked_mean
from topowatch_core.prediction.history import History
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.noise import Noise
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.parameters import SWITCHES


def lay_out(
    estimate: Estimate, history: History, neighbours: Neighbours, links: list[tuple[str, str]]
) -> Gaps:
    zoning = _Zoning(estimate, history, neighbours)
    zones_of, busbar_of = cache(zoning.feeder), cache(zoning.busbar)
    pairs, renaming_prior = [], np.full((len(links), 6), -50.0)
    renaming_prior[:, 0] = 0
    for link, (a, b) in enumerate(links):
        from_busbar = b in estimate.layout.transformers
        transformers = (b, b) if from_busbar else (zoning.transformer[a], zoning.transformer[b])
        if transformers[0] != transformers[1]:
            renaming_prior[link, 1:] = (
                SWITCHES.other_names_nats if estimate.names_compare(*transformers) else 0
            )
        for phases in range(9) if transformers[0] != transformers[1] else (0, 4, 8):
            phase_a, phase_b = divmod(phases, 3)
            busbars = (
                busbar_of(transformers[0], phase_a, a, b),
                busbar_of(transformers[1], phase_b, a, b),
            )
            if min(busbars) < 0:
                continue
            if from_busbar:
                # Fed from its far end, a feeder's start is far from the busbar and close to its other end.
                outwards, busbar = zones_of(a, phase_a, deep=False), busbars[0]
                found = [(x, busbar, y, busbar, x, busbar) for x in outwards[:1] for y in outwards[1:][-1:]]
            else:
                sides = zones_of(a, phase_a, deep=True), zones_of(b, phase_b, deep=True)
                found = [(x, y, x, y, *busbars) for x in sides[0] for y in sides[1]]
            pairs += [(link, phases, from_busbar, len(found), *ends) for ends in found]

    table = np.array(pairs, int).reshape(-1, 10)
    ends, is_head = table[:, 4:], table[:, [2]] > 0
    zones = np.full((len(zoning.zones) + 1, SWITCHES.largest_zone), -1)
    zones[-1, 0] = 0  # so that the table is never empty
    for members, zone in zoning.zones.items():
        zones[zone, : len(members)] = members
    lag = SWITCHES.longest_lag_rows if zoning.coarse else 1
    step_noise = 1.2 * (1 + 1 / lag) * _zone_noise(history, neighbours, zones)[ends]
    both_busbars = np.where(ends[:, 4] == ends[:, 5], 4 * step_noise[:, 4], step_noise[:, 4:].sum(axis=1))
    swing_noise = np.where(
        is_head[:, 0], step_noise[:, [2, 4]].sum(axis=1), step_noise[:, 2:4].sum(1) + both_busbars
    )
    return Gaps(
        lag,
        zones,
        table[:, 0],
        table[:, 1],
        ends,
        np.stack([step_noise[:, :2].sum(axis=1), swing_noise], axis=1),
        np.where(is_head, SWITCHES.head_shares, SWITCHES.tie_shares),
        np.tile(SWITCHES.unlearnt_doubt, (len(table), 1)),
        -np.log(table[:, 3]),
        renaming_prior - log_sum(renaming_prior, axis=1)[:, None],
    )


class _Zoning:
    """Draws zones as links ask for them, and numbers them."""

    def __init__(self, estimate: Estimate, history: History, neighbours: Neighbours) -> None:
        self.beliefs, self.circuit = estimate.beliefs, estimate.arrangement.circuit
        self.steps = np.diff(history.rows[:, -SWITCHES.zoning_rows :])
        beliefs, sites = self.beliefs, np.flatnonzero(neighbours.is_site)
        self.coarse = Noise(float(np.median(neighbours.predictions.error[sites])), 0).is_coarse
        self.zones: dict[tuple[int, ...], int] = {}
        self.transformer = dict(zip(beliefs.feeder[sites], beliefs.transformer[sites], strict=True))
        self._drawn: dict[tuple[str, int], list[tuple[float, list[int]]]] = {}
        self._by_feeder: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._by_transformer: dict[tuple[str, int], list[int]] = defaultdict(list)
        sites = sites[beliefs.phase_confidence[sites] > 0.9]
        sites = sites[np.argsort(beliefs.depth[sites], kind="stable")]
        columns = (
            sites,
            beliefs.transformer[sites],
            beliefs.feeder[sites],
            beliefs.phase[sites],
            beliefs.feeder_confidence[sites],
        )
        for site, transformer, feeder, phase, confidence in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            self._by_transformer[transformer, phase].append(site)
            if confidence > 0.8:
                self._by_feeder[feeder, phase].append(site)

    def feeder(self, feeder: str, phase: int, deep: bool) -> list[int]:
        """Its zones on one phase, from the busbar outwards."""
        if (feeder, phase) not in self._drawn:
            depth, zones = self.beliefs.depth, self._split(self._by_feeder[feeder, phase])
            self._drawn[feeder, phase] = sorted((float(depth[zone[len(zone) // 2]]), zone) for zone in zones)
        drawn = self._drawn[feeder, phase]
        least = (
            SWITCHES.shallow * max((depth for depth, _ in drawn if depth < np.inf), default=0) if deep else 0
        )
        return [self._number(zone) for depth, zone in drawn if depth >= least]

    def busbar(self, transformer: str, phase: int, *besides: str) -> int:
        """The channels nearest the transformer, other than those of the link itself; -1 if there are none."""
        mine, joined = self._by_transformer[transformer, phase], set(map(self.circuit, besides))
        taken: Counter[str] = Counter()
        nearest = []
        for site in mine:
            circuit = self.circuit(self.beliefs.feeder[site])
            taken[circuit] += 1
            if circuit not in joined and taken[circuit] <= SWITCHES.busbar_members_per_feeder:
                nearest.append(site)
            if len(nearest) == SWITCHES.largest_zone:
                break
        if not nearest and transformer not in besides:
            nearest = mine[: SWITCHES.largest_zone]
        return self._number(nearest) if nearest else -1

    def _number(self, sites: list[int]) -> int:
        return self.zones.setdefault(tuple(sorted(sites)), len(self.zones))

    def _split(self, sites: list[int]) -> list[list[int]]:
        """Zones grow around sites that lie far apart. Each has two members or more, to check one another."""
        if len(sites) <= 2:
            return [sites] if sites else []
        steps = self.steps[sites]
        seen = (steps == steps).astype(np.float32)
        steps[seen == 0] = 0
        powers = steps**2 @ seen.T
        distance = (powers + powers.T - 2 * steps @ steps.T) / np.maximum(seen @ seen.T, 1)
        seeds = [0]
        while len(seeds) < min(SWITCHES.most_zones, (len(sites) + 2) // 2):
            seeds.append(int(distance[seeds].min(axis=0).argmax()))
        sizes = np.bincount(distance[seeds].argmin(axis=0), minlength=len(seeds))
        sizes = np.minimum(np.maximum(sizes, 3 if self.coarse else 2), SWITCHES.largest_zone)
        nearest = distance[seeds].argsort(axis=1, kind="stable").tolist()
        zones = {tuple(sorted(near[:size])) for near, size in zip(nearest, sizes.tolist(), strict=True)}
        return [[sites[member] for member in zone] for zone in sorted(zones)]


def _zone_noise(history: History, neighbours: Neighbours, zones: Ints) -> Floats:
    """[zones]: the variance that their meters' own errors leave in the mean of these sites."""
    members = zones >= 0
    present = (~np.isnan(history.rows[:, -192:])[zones] & members[:, :, None]).sum(axis=1)
    share = masked_mean(1 / np.where(present > 0, present, np.nan), axis=1)
    errors, count = (
        np.sort(np.where(members, neighbours.predictions.error[zones], np.inf)),
        members.sum(axis=1, keepdims=True),
    )
    median = np.take_along_axis(errors, np.hstack([(count - 1) // 2, count // 2]), axis=1).mean(axis=1)
    return median**2 * np.where(share > 0, share, 1)
