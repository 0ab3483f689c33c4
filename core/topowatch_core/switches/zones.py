"""Draws the zones: a few neighbouring channels of one feeder and phase, or those that stand for a busbar."""

from collections import Counter, defaultdict

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Flags, Floats, Ints, masked_mean
from topowatch_core.prediction.history import History
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.noise import Noise
from topowatch_core.quick_numpy import median, nan_as_zero
from topowatch_core.switches.parameters import SWITCHES

Zone = tuple[int, ...]


class Zoning:
    def __init__(self, estimate: Estimate, history: History, neighbours: Neighbours) -> None:
        beliefs, sites = estimate.beliefs, np.flatnonzero(neighbours.is_site)
        self.beliefs, self.circuit = beliefs, estimate.arrangement.circuit
        self.rows, self.error = history.rows[:, -SWITCHES.zoning_rows :], neighbours.predictions.error
        self.coarse = Noise(float(median(self.error[sites])), 0).is_coarse
        self.least_size = 3 if self.coarse else 2
        self.transformer = dict(zip(beliefs.feeder[sites], beliefs.transformer[sites], strict=True))
        lately, switchings = history.stop - SWITCHES.regrouping, estimate.arrangement.switchings
        self.rearranged = {
            feeder for feeder in self.transformer if max(switchings(feeder), default=0) > lately
        }
        self._is_guessed = _guessed(estimate, self.rearranged)
        self._by_feeder: dict[tuple[str, int], list[int]] = defaultdict(list)
        self._by_transformer: dict[tuple[str, int], list[int]] = defaultdict(list)
        sites = sites[beliefs.phase_confidence[sites] > SWITCHES.least_confidence]
        sites = sites[np.argsort(beliefs.depth[sites], kind="stable")]
        backfed = estimate.arrangement.backfed_since(int(history.intervals[0]))
        columns = beliefs.transformer, beliefs.feeder, beliefs.phase, beliefs.feeder_confidence
        for site, transformer, feeder, phase, confidence in zip(
            sites.tolist(), *(column[sites].tolist() for column in columns), strict=True
        ):
            if feeder not in backfed:
                self._by_transformer[transformer, phase].append(site)
            if confidence > SWITCHES.least_confidence:
                self._by_feeder[feeder, phase].append(site)

    def sites(self, feeder: str, phase: int, certain: bool) -> Zone:
        """From the busbar outwards. If `certain`, not those that may lie across a closed switch."""
        return tuple(
            site for site in self._by_feeder[feeder, phase] if not (certain and self._is_guessed[site])
        )

    def depth(self, zone: Zone) -> float:
        return float(self.beliefs.depth[zone[len(zone) // 2]])

    def split(self, sites: Zone) -> list[Zone]:
        """Outwards. Zones grow around sites that lie far apart, and have two members to check one another."""
        if len(sites) <= 2:
            return [sites] if sites else []
        distance, seeds = self._distance(sites), [0]
        apart = distance[0]  # from the nearest seed
        while len(seeds) < min(SWITCHES.most_zones, (len(sites) + 2) // 2):
            seeds.append(int(apart.argmax()))
            apart = np.minimum(apart, distance[seeds[-1]])
        sizes = np.bincount(distance[seeds].argmin(axis=0), minlength=len(seeds))
        sizes = sizes.clip(self.least_size, SWITCHES.largest_zone).tolist()
        nearest = distance[seeds].argsort(axis=1, kind="stable").tolist()
        zones = {tuple(sorted(near[:size])) for near, size in zip(nearest, sizes, strict=True)}
        return sorted((tuple(sites[member] for member in zone) for zone in sorted(zones)), key=self.depth)

    def facing(self, one: Zone, other: Zone, busbar: Zone) -> list[tuple[Zone, Zone]]:
        """The sites whose gap to the other side is least beside their drop; of coarse ones, more too."""
        sites, first, second = one + other, np.arange(len(one)), len(one) + np.arange(len(other))
        distance = self._distance(sites + busbar)
        if not self.coarse:  # else rounding decides which is nearest
            first, second = (
                without_intruder(distance, first, second),
                without_intruder(distance, second, first),
            )
        drop = distance[:, len(sites) :].mean(axis=1) + 1e-9
        share = distance[first[:, None], second] / (drop[first, None] + drop[second])
        nearest = [
            side[share.min(axis=axis).argsort(kind="stable")] for side, axis in ((first, 1), (second, 0))
        ]
        sizes = (self.least_size, SWITCHES.largest_zone)[: 1 + self.coarse]
        near, far = ([tuple(sites[k] for k in sorted(side[:size])) for size in sizes] for side in nearest)
        return list(dict.fromkeys(zip(near, far, strict=True)))

    def busbar(self, transformer: str, phase: int, *besides: str) -> Zone:
        """The channels nearest the transformer, other than those of the link itself."""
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
        return tuple(nearest)

    def noise(self, zones: Ints) -> Floats:
        """[zones]: the variance that their meters' own errors leave in the mean of these sites."""
        members = zones >= 0
        present = (~np.isnan(self.rows[:, -192:][zones]) & members[:, :, None]).sum(axis=1)
        share = masked_mean(1 / np.where(present > 0, present, np.nan), axis=1)
        errors, count = np.sort(np.where(members, self.error[zones], np.inf)), members.sum(axis=1)[:, None]
        middle = np.take_along_axis(errors, np.hstack([(count - 1) // 2, count // 2]), axis=1).mean(axis=1)
        return middle**2 * np.where(share > 0, share, 1)

    def _distance(self, sites: Zone) -> Floats:
        """[sites, sites]: the variance of the difference between their steps."""
        rows = self.rows[list(sites)]
        steps = rows[:, 1:] - rows[:, :-1]
        steps, seen = nan_as_zero(steps), (steps == steps).astype(np.float32)
        powers, shared = steps**2 @ seen.T, seen @ seen.T
        distance = (powers + powers.T - 2 * steps @ steps.T) / np.maximum(shared, 1)
        if shared.all():
            return distance
        return np.where((shared > 0) | np.eye(len(sites), dtype=bool), distance, distance.max())


def without_intruder(distance: Floats, own: Ints, others: Ints) -> Ints:
    """`own`, less one that is nearer to the `others` than to its own: its record may name the wrong side.

    >>> place = np.array([0, 1, 5, 3, 4])
    >>> without_intruder(abs(place - place[:, None]), np.array([0, 1, 2]), np.array([3, 4]))
    array([0, 1])
    """
    across = distance[own[:, None], others].min(axis=1)
    is_rest = np.arange(len(own)) != across.argmin()
    if is_rest.any() and distance[own[~is_rest], own[is_rest]].min() > across.min():
        return own[is_rest]
    return own


def _guessed(estimate: Estimate, parted: set[str]) -> Flags:
    """[channels]. Voltage cannot see a closed switch, so only a record says on which side a meter is.

    That holds too for the feeders that a switch has only just `parted`.
    """
    feeders, cable = estimate.beliefs.feeder, estimate.arrangement.cable
    sections = Counter(map(cable, estimate.layout.feeders))
    joined = {feeder: sections[cable(feeder)] > 1 or feeder in parted for feeder in set(feeders)}
    return (feeders != estimate.register.feeder) & np.array([joined[feeder] for feeder in feeders], bool)
