"""An area's watched links, and the switch states that they speak for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Support, Switching
from topowatch_core.network.districts import Arrangements, District, find_districts
from topowatch_core.network.layout import Layout
from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.prediction.recent import Recent
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.measuring import ZoneRows
from topowatch_core.switches.parameters import SWITCHES


class LinkGraph:
    """All links in order, and each district's share. A feeder with one way in needs no watching."""

    def __init__(self, layout: Layout, metered: list[str], live: list[str]) -> None:
        self.layout, self.metered, self.live = layout, metered, live
        self.districts = find_districts(layout, set(metered), set(live))
        self.ends: list[tuple[str, str]] = []
        self.slices = []
        for district in self.districts:
            own = district.links if len(district.switches) > 1 or not district.sources else []
            self.slices.append(slice(len(self.ends), len(self.ends) + len(own)))
            self.ends += own

    @classmethod
    def of(cls, estimate: Estimate, sites: Flags, earlier: "LinkGraph | None") -> "LinkGraph":
        """Between the feeders on which these channels are. It is the `earlier` one if that still holds."""
        beliefs, layout = estimate.beliefs, estimate.layout
        places = set(zip(beliefs.transformer[sites], beliefs.feeder[sites], strict=True))
        metered = sorted({feeder for _, feeder in places} & estimate.arrangement.circuits.keys())
        unnamed = {transformer for transformer, feeder in places if feeder not in layout.feeders}
        live = sorted({*metered, *(node for name in unnamed for node in layout.heads.get(name, ()))})
        if earlier and (earlier.layout.digest, earlier.metered, earlier.live) == (
            layout.digest,
            metered,
            live,
        ):
            return earlier
        return cls(layout, metered, live)

    def joined(self, estimate: Estimate) -> Flags:
        """[links], as now believed."""
        pairs = zip(self.districts, self.slices, strict=True)
        states = (options(estimate, district).joined[0] for district, own in pairs if own.stop > own.start)
        return np.concatenate([np.empty(0, bool), *states])


@dataclass(frozen=True)
class Links:
    graph: LinkGraph
    gaps: Gaps
    since: Ints  # [links], the interval from which its present state holds
    placed: Ints  # [channels], since when each had been in its place when the zones were drawn
    fed_by: list[str] = field(default_factory=list)
    """The transformer whose phase names each metered feeder bears."""

    def usable(self, estimate: Estimate) -> Flags:
        """[channels]: still where the zones were drawn."""
        since = estimate.beliefs.since
        return np.append(
            since[: len(self.placed)] == self.placed, np.zeros(len(since) - len(self.placed), bool)
        )

    def rows(self, estimate: Estimate, recent: Recent, start: int, stop: int) -> ZoneRows:
        """The first few have no steps, and are left out."""
        return ZoneRows.of(self.gaps, recent.voltage(start, stop), self.usable(estimate))

    def support(
        self, switch: int, zone_voltage: Floats, intervals: Ints, scores: Mapping[str, float]
    ) -> Support:
        """The pair of zones across a switch that comes closest to moving as one, in [zones, intervals]."""
        gaps, ends = self.gaps, self.graph.layout.ends[switch]
        touching = np.array([len({*link} & {*ends}) for link in self.graph.ends], int)[gaps.link]
        pairs = np.flatnonzero((touching > 0) & (touching == touching.max(initial=0)))
        if not len(pairs):
            return Support(scores)
        steps = np.abs(np.diff(zone_voltage[gaps.ends[pairs, 0]] - zone_voltage[gaps.ends[pairs, 1]]))
        pair = pairs[(np.nansum(steps, axis=1) / (np.isfinite(steps).mean(axis=1) + 1e-9) ** 2).argmin()]
        zones = gaps.ends[pair, (1, 0) if self.graph.ends[gaps.link[pair]][1] == ends[0] else (0, 1)]
        one, other = (members[members >= 0] for members in gaps.zones[zones])
        return Support(
            scores, one, other, intervals, {"from": zone_voltage[zones[0]], "to": zone_voltage[zones[1]]}
        )

    def switching(
        self,
        estimate: Estimate,
        district: District,
        closed: Flags,
        chance: Floats,
        onset: int,
        shown: tuple[Floats, Ints, dict[str, float]],
    ) -> Switching:
        """That the district's switches are so from the interval `onset` on. `shown` is for `support`."""
        ids = [self.graph.layout.switches[switch].switch_id for switch in district.switches]
        beliefs, support = {}, {}
        for switch, switch_id, is_closed, sure in zip(
            district.switches, ids, closed.tolist(), chance.tolist(), strict=True
        ):
            old = estimate.switches[switch_id]
            if old.closed == is_closed:
                beliefs[switch_id] = replace(old, confidence=min(old.confidence, sure))
                continue
            # It has moved only if it was also right to think it the other way before.
            sure *= old.confidence
            beliefs[switch_id] = SwitchBelief(is_closed, sure, sure >= ANSWERS.least_for_switch, onset)
            if beliefs[switch_id].established:
                support[switch_id] = self.support(switch, *shown)
        earlier = max(estimate.switches[switch_id].changed for switch_id in ids)
        moment = earlier if abs(earlier - onset) <= SWITCHES.one_operation else onset
        return Switching(beliefs, onset, stable_id(estimate.records.area, ids[0], moment), support)

    def without_backfed(self, estimate: Estimate) -> "Links":
        """The first meters of a feeder whose head is open no longer stand for any busbar."""
        zones, busbars = self.gaps.zones.copy(), self.gaps.busbars(np.arange(len(self.gaps.link)))
        backfed = np.isin(estimate.beliefs.feeder[zones[busbars]], estimate.arrangement.backfed())
        zones[busbars] = np.where(backfed, -1, zones[busbars])
        return replace(self, gaps=replace(self.gaps, zones=zones))


def options(estimate: Estimate, district: District) -> Arrangements:
    """The district's arrangements, of which the first is the one believed."""
    return district.around(tuple(estimate.arrangement.closed[switch] for switch in district.switches))
