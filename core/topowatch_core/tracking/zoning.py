"""Chooses the zones and pairs through which links are watched, and learns how each pair behaves."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from topowatch_core.tracking.gaps import LONGEST_LAG, Gaps, Steps
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Flags, Ints, log_sum
from topowatch_core.tracking.picture import Picture

COARSE_VOLTS = 0.2
MOST_ZONES = 7
"""Per feeder and phase."""
LARGEST_ZONE = 5
SHALLOW = 0.15
"""Zones with less than this share of their feeder's drop sit by the busbar, where all feeders agree."""
TIE_SHARES, HEAD_SHARES = (0.7, 0.04), (0.8, 0.15)
"""The gap's variance over the swing's, open and closed, until a link's own history is known."""
UNLEARNT_DOUBT, LEARNT_DOUBT = (0.7, 0.9), 0.45
CONTRAST = 6.0
"""The least that moving a switch is taken to change that share by."""
OTHER_NAMES_NATS = -5.0
LEARN_FROM = 24
"""Rows."""


def lay_out(picture: Picture, history: History, links: list[tuple[str, str]]) -> Gaps:
    zoning = _Zoning(picture, history)
    pairs, renaming_prior = [], np.full((len(links), 6), -50.0)
    renaming_prior[:, 0] = 0
    for link, (a, b) in enumerate(links):
        is_head = b in picture.layout.transformers
        transformers = (b, b) if is_head else (zoning.transformer(a), zoning.transformer(b))
        if transformers[0] != transformers[1]:
            named = all(picture.names(name).basis != "nothing" for name in transformers)
            renaming_prior[link, 1:] = OTHER_NAMES_NATS if named else 0
        for phases in range(9) if transformers[0] != transformers[1] else (0, 4, 8):
            phase_a, phase_b = divmod(phases, 3)
            busbars = (
                zoning.busbar(transformers[0], phase_a, a, b),
                zoning.busbar(transformers[1], phase_b, a, b),
            )
            if min(busbars) < 0:
                continue
            if is_head and (zones := zoning.feeder(a, phase_a, deep=False)):
                found = [(zone, busbars[0], zones[-1], *[busbars[0]] * 3) for zone in zones[:1]]
            else:
                sides = zoning.feeder(a, phase_a, deep=True), zoning.feeder(b, phase_b, deep=True)
                found = [(x, y, x, y, *busbars) for x in sides[0] for y in sides[1]]
            pairs += [(link, phases, is_head, len(found), *ends) for ends in found]

    table = np.array(pairs, int).reshape(-1, 10)
    ends, is_head = table[:, 4:], table[:, [2]] > 0
    zones = np.full((len(zoning.zones) + 1, LARGEST_ZONE), -1)
    zones[-1, 0] = 0  # so that the table is never empty
    for members, zone in zoning.zones.items():
        zones[zone, : len(members)] = history.neighbourhood.columns[list(members)]
    lag = LONGEST_LAG if np.median(history.neighbourhood.error) > COARSE_VOLTS else 1
    step_noise = 1.2 * (1 + 1 / lag) * np.array([zoning.noise(members) for members in zoning.zones])[ends]
    both_busbars = np.where(ends[:, 4] == ends[:, 5], 4 * step_noise[:, 4], step_noise[:, 4:].sum(axis=1))
    swing_noise = np.where(
        is_head[:, 0], step_noise[:, 2:4].sum(axis=1), step_noise[:, 2:4].sum(1) + both_busbars
    )
    return Gaps(
        lag,
        zones,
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
    odds = gaps.closed_odds(steps)
    noise, share, doubt = gaps.noise.copy(), gaps.share.copy(), gaps.doubt.copy()
    learnt = np.flatnonzero(links[gaps.link] & (count >= LEARN_FROM))
    gap = steps.gap[learnt, 0] / count[learnt]
    noise[learnt, 0] = np.clip(0.9 * gap, 1e-6, noise[learnt, 0])
    swing = np.maximum(steps.swing[learnt, 0] / count[learnt] - noise[learnt, 1], 0.2 * noise[learnt, 1])
    seen = np.maximum(gap - noise[learnt, 0], 1e-7) / swing
    was_closed = state[learnt] == 1
    share[learnt, 0] = np.where(
        was_closed, np.maximum(share[learnt, 0], CONTRAST * seen), np.minimum(seen, 1.5)
    )
    share[learnt, 1] = np.where(was_closed, seen, np.minimum(share[learnt, 1], seen / CONTRAST))
    doubt[learnt, state[learnt]] = LEARNT_DOUBT

    # A closed link shows where it sits, and which phases it joins: only those pairs need watching.
    located = links & closed
    renaming_prior = gaps.renaming_prior.copy()
    best = gaps.by_renaming(odds)[:, :, 0].argmax(axis=1)
    renaming_prior[located] = np.where(np.arange(6) == best[located, None], 0, -50)
    key = 9 * gaps.link + gaps.phases
    quietness = steps.gap[:, 0] / count - gaps.noise[:, 0] / 2 + 1e3 * (count < 3)
    order = np.lexsort((quietness / np.sqrt(steps.swing[:, 0] / count + 1e-9), key))
    keep = ~located[gaps.link]
    keep[order[np.flatnonzero(np.diff(key[order], prepend=-1))]] = True
    prior = np.where(located[gaps.link], 0, gaps.prior)
    kept = {"link": gaps.link, "phases": gaps.phases, "ends": gaps.ends}
    kept |= {"noise": noise, "share": share, "doubt": doubt, "prior": prior}
    return replace(gaps, renaming_prior=renaming_prior, **{name: array[keep] for name, array in kept.items()})


class _Zoning:
    def __init__(self, picture: Picture, history: History) -> None:
        self.picture, self.history, self.sites = picture, history, picture.sites
        self.zones: dict[tuple[int, ...], int] = {}
        self._feeders: dict[tuple[str, int], list[Ints]] = {}
        self._sure = (self.sites.phase_confidence > 0.9) & ~self.sites.stray

    def transformer(self, feeder: str) -> str:
        return str(self.sites.transformer[self.sites.feeder == feeder][0])

    def feeder(self, feeder: str, phase: int, deep: bool) -> list[int]:
        """Its zones on one phase, from the busbar outwards."""
        if (feeder, phase) not in self._feeders:
            mine = (self.sites.feeder == feeder) & (self.sites.phase == phase) & self._sure
            self._feeders[feeder, phase] = self._split(
                np.flatnonzero(mine & (self.sites.feeder_confidence > 0.8))
            )
        zones = self._feeders[feeder, phase]
        depths = [np.median(self.sites.depth[zone]) for zone in zones]
        least = SHALLOW * max(filter(np.isfinite, depths), default=0) if deep else 0
        return [self._number(zones[k]) for k in np.argsort(depths, kind="stable") if depths[k] >= least]

    def busbar(self, transformer: str, phase: int, *besides: str) -> int:
        """The channels nearest the transformer, other than those of the link itself; -1 if there are none."""
        sites = self.sites
        mine = np.flatnonzero((sites.transformer == transformer) & (sites.phase == phase) & self._sure)
        joined = {self.picture.circuit(feeder) for feeder in besides}
        others = np.array(
            [site for site in mine if self.picture.circuit(sites.feeder[site]) not in joined], int
        )
        if not len(others) and transformer not in besides:
            others = mine
        nearest = others[np.argsort(sites.depth[others], kind="stable")[:LARGEST_ZONE]]
        return self._number(nearest) if len(nearest) else -1

    def noise(self, members: tuple[int, ...]) -> float:
        """The variance that its meters' own errors leave in a zone's mean."""
        present = (~np.isnan(self.history.rows[list(members), -192:])).sum(axis=0)
        share = float((1 / present[present > 0]).mean()) if present.any() else 1.0
        return float(np.median(self.history.neighbourhood.error[list(members)])) ** 2 * share

    def _number(self, sites: Ints) -> int:
        return self.zones.setdefault(tuple(sorted(sites.tolist())), len(self.zones))

    def _split(self, sites: Ints) -> list[Ints]:
        if len(sites) <= 2:
            return [sites] if len(sites) else []
        steps = np.diff(self.history.filled[sites, -672:], axis=1)
        shared = (steps @ steps.T).astype(float)
        distance = np.sqrt(np.maximum(np.diag(shared) + np.diag(shared)[:, None] - 2 * shared, 0))
        tree = linkage(distance[np.triu_indices(len(sites), 1)], "ward")
        groups = fcluster(tree, min(MOST_ZONES, (len(sites) + 1) // 2), "maxclust")
        zones = []
        for group in np.unique(groups):
            # At least two members, so that a zone can be checked against itself.
            size = int(np.clip((groups == group).sum(), 2, LARGEST_ZONE))
            zones.append(sites[np.argsort(distance[groups == group].mean(axis=0), kind="stable")[:size]])
        return zones
