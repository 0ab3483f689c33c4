"""Chooses the zones and pairs through which links are watched, and learns how each pair behaves."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from topowatch_core.tracking.gaps import LONGEST_LAG, Gaps, Steps
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Flags, Floats, Ints, distances_of, log_sum, masked_mean
from topowatch_core.tracking.phases import RENAMINGS
from topowatch_core.tracking.picture import Picture

COARSE_VOLTS = 0.2
MOST_ZONES = 7
"""Per feeder and phase."""
LARGEST_ZONE = 5
PER_FEEDER = 2
"""Members of a busbar's zone, so that it does not rest on one feeder."""
ZONING_ROWS = 672
SHALLOW = 0.15
"""Zones with less than this share of their feeder's drop sit by the busbar, where all feeders agree."""
TIE_SHARES, HEAD_SHARES = (0.7, 0.04), (25.0, 1.5)
"""The gap's variance over the swing's, open and closed, until a link's own history is known."""
UNLEARNT_DOUBT, LEARNT_DOUBT = (0.65, 0.85), 0.3
OPEN_HEAD_DOUBT, CLOSED_HEAD_DOUBT = 0.65, 0.55
"""A closed head's share hardly depends on what is switched further out."""
CONTRAST = 6.0
"""The least that moving a switch is taken to change that share by."""
OTHER_NAMES_NATS = -5.0
LEARN_FROM, LOCATE_FROM = 24, 120
"""Rows for judging a link at all, and for telling which of its pairs has the switch between them."""


def lay_out(picture: Picture, history: History, links: list[tuple[str, str]]) -> Gaps:
    zoning = _Zoning(picture, history)
    zones_of, busbar_of = cache(zoning.feeder), cache(zoning.busbar)
    pairs, renaming_prior = [], np.full((len(links), 6), -50.0)
    renaming_prior[:, 0] = 0
    for link, (a, b) in enumerate(links):
        from_busbar = b in picture.layout.transformers
        transformers = (b, b) if from_busbar else (zoning.transformer[a], zoning.transformer[b])
        if transformers[0] != transformers[1]:
            named = all(picture.names(name).basis != "nothing" for name in transformers)
            renaming_prior[link, 1:] = OTHER_NAMES_NATS if named else 0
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
    zones = np.full((len(zoning.zones) + 1, LARGEST_ZONE), -1)
    zones[-1, 0] = 0  # so that the table is never empty
    for members, zone in zoning.zones.items():
        zones[zone, : len(members)] = members
    lag = LONGEST_LAG if zoning.coarse else 1
    step_noise = 1.2 * (1 + 1 / lag) * _zone_noise(history, zones)[ends]
    both_busbars = np.where(ends[:, 4] == ends[:, 5], 4 * step_noise[:, 4], step_noise[:, 4:].sum(axis=1))
    swing_noise = np.where(
        is_head[:, 0], step_noise[:, [2, 4]].sum(axis=1), step_noise[:, 2:4].sum(1) + both_busbars
    )
    return Gaps(
        lag,
        np.where(zones >= 0, history.neighbourhood.columns[zones], -1),
        table[:, 0],
        table[:, 1],
        ends,
        np.stack([step_noise[:, :2].sum(axis=1), swing_noise], axis=1),
        np.where(is_head, HEAD_SHARES, TIE_SHARES),
        np.tile(UNLEARNT_DOUBT, (len(table), 1)),
        -np.log(table[:, 3]),
        renaming_prior - log_sum(renaming_prior, axis=1)[:, None],
    )


def learn(gaps: Gaps, steps: Steps, closed: Flags, links: Flags) -> Gaps:
    """From one span in which the chosen `links` were as `closed` says, both [links]."""
    count, state = np.maximum(steps.count[:, 0], 1), closed[gaps.link].astype(int)
    noise, share, doubt = gaps.noise.copy(), gaps.share.copy(), gaps.doubt.copy()
    learnt = np.flatnonzero(links[gaps.link] & (count >= 2 * LEARN_FROM))
    gap = steps.gap[learnt, 0] / count[learnt]
    noise[learnt, 0] = np.clip(0.9 * gap, 1e-6, noise[learnt, 0])
    swing = gaps.true_swing(steps)[learnt, 0]
    seen = np.maximum(gap - noise[learnt, 0], 1e-7) / swing
    was_closed = state[learnt] == 1
    share[learnt, 0] = np.where(
        was_closed,
        np.maximum(share[learnt, 0], CONTRAST * seen),
        np.minimum(seen, np.maximum(share[learnt, 0], 1.5)),
    )
    share[learnt, 1] = np.where(was_closed, seen, np.minimum(share[learnt, 1], seen / CONTRAST))
    doubt[learnt, state[learnt]] = np.sqrt(LEARNT_DOUBT**2 + 12 / count[learnt])
    # How voltage falls along a feeder that is fed from afar varies with the hour.
    doubt[gaps.is_head, 0] = OPEN_HEAD_DOUBT

    # A closed link shows where it sits, and which phases it joins: only those pairs need watching.
    pairs = np.bincount(gaps.link, None, len(closed))
    located = links & closed & (np.bincount(gaps.link, count, len(closed)) >= LOCATE_FROM * pairs)
    renaming_prior = gaps.renaming_prior.copy()
    best = gaps.renaming_odds(steps).argmax(axis=1)
    renaming_prior[located] = np.where(np.arange(6) == best[located, None], 0, -50)
    key = 9 * gaps.link + gaps.phases
    quietness = steps.gap[:, 0] / count - gaps.noise[:, 0] / 2 + 1e3 * (count < 3)
    order = np.lexsort((quietness / np.sqrt(steps.swing[:, 0] / count + 1e-9), key))
    keep = np.zeros(len(key), bool)
    keep[order[np.flatnonzero(np.diff(key[order], prepend=-1))]] = True
    keep &= RENAMINGS[best[gaps.link], gaps.phases // 3] == gaps.phases % 3
    pinned = located[gaps.link]
    keep |= ~pinned
    prior = np.where(pinned, 0, gaps.prior)
    return replace(
        gaps, noise=noise, share=share, doubt=doubt, prior=prior, renaming_prior=renaming_prior
    ).only(keep)


def unsettle(gaps: Gaps, pairs: Flags) -> None:
    """Current takes new paths, so what was learnt about these pairs is less certain."""
    gaps.doubt[pairs] = np.where(
        gaps.is_head[pairs, None], (OPEN_HEAD_DOUBT, CLOSED_HEAD_DOUBT), UNLEARNT_DOUBT
    )


class _Zoning:
    """Draws zones as links ask for them, and numbers them."""

    def __init__(self, picture: Picture, history: History) -> None:
        self.picture, self.history, self.sites = picture, history, picture.sites
        self.coarse = np.median(history.neighbourhood.error) > COARSE_VOLTS
        self.smallest = 3 if self.coarse else 2
        self.zones: dict[tuple[int, ...], int] = {}
        self._drawn: dict[tuple[str, int], list[tuple[float, list[int]]]] = {}
        self.transformer = dict(zip(self.sites.feeder, self.sites.transformer, strict=True))
        self._by_feeder: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._by_transformer: dict[tuple[str, int], list[int]] = defaultdict(list)
        sites = self.sites
        for site in np.argsort(sites.depth, kind="stable").tolist():
            if sites.phase_confidence[site] > 0.9:
                self._by_transformer[sites.transformer[site], sites.phase[site]].append(site)
                if sites.feeder_confidence[site] > 0.8:
                    self._by_feeder[sites.feeder[site], sites.phase[site]].append(site)

    def feeder(self, feeder: str, phase: int, deep: bool) -> list[int]:
        """Its zones on one phase, from the busbar outwards."""
        if (feeder, phase) not in self._drawn:
            depth = self.sites.depth
            zones = self._split(self._by_feeder[feeder, phase])
            self._drawn[feeder, phase] = sorted((float(depth[zone[len(zone) // 2]]), zone) for zone in zones)
        drawn = self._drawn[feeder, phase]
        least = SHALLOW * max((depth for depth, _ in drawn if depth < np.inf), default=0) if deep else 0
        return [self._number(zone) for depth, zone in drawn if depth >= least]

    def busbar(self, transformer: str, phase: int, *besides: str) -> int:
        """The channels nearest the transformer, other than those of the link itself; -1 if there are none."""
        circuit, feeders, mine = (
            self.picture.circuit,
            self.sites.feeder,
            self._by_transformer[transformer, phase],
        )
        joined = set(map(circuit, besides))
        taken: Counter[str] = Counter()
        nearest = []
        for site in mine:
            taken[circuit(feeders[site])] += 1
            if circuit(feeders[site]) not in joined and taken[circuit(feeders[site])] <= PER_FEEDER:
                nearest.append(site)
            if len(nearest) == LARGEST_ZONE:
                break
        if not nearest and transformer not in besides:
            nearest = mine[:LARGEST_ZONE]
        return self._number(nearest) if nearest else -1

    def _number(self, sites: list[int]) -> int:
        return self.zones.setdefault(tuple(sorted(sites)), len(self.zones))

    def _split(self, sites: list[int]) -> list[list[int]]:
        """Zones grow around sites that lie far apart. Each has two members or more, to check one another."""
        if len(sites) <= 2:
            return [sites] if sites else []
        steps = np.diff(self.history.filled[sites, -ZONING_ROWS:], axis=1)
        distance = distances_of(steps @ steps.T)
        seeds = [0]
        while len(seeds) < min(MOST_ZONES, (len(sites) + 2) // 2):
            seeds.append(int(distance[seeds].min(axis=0).argmax()))
        sizes = np.bincount(distance[seeds].argmin(axis=0), minlength=len(seeds)).clip(
            self.smallest, LARGEST_ZONE
        )
        nearest = distance[seeds].argsort(axis=1, kind="stable").tolist()
        zones = {tuple(sorted(near[:size])) for near, size in zip(nearest, sizes.tolist(), strict=True)}
        return [[sites[member] for member in zone] for zone in sorted(zones)]


def _zone_noise(history: History, zones: Ints) -> Floats:
    """[zones]: the variance that their meters' own errors leave in the mean of these sites."""
    members = zones >= 0
    present = (~np.isnan(history.rows[:, -192:])[zones] & members[:, :, None]).sum(axis=1)
    share = masked_mean(1 / np.where(present > 0, present, np.nan), axis=1)
    error = np.nanmedian(np.where(members, history.neighbourhood.error[zones], np.nan), axis=1)
    return error**2 * np.where(share > 0, share, 1)
