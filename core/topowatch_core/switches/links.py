"""An area's watched links, and the switch states that they speak for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Support, Switching
from topowatch_core.network.districts import District
from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.prediction.recent import Recent
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.graph import LinkGraph
from topowatch_core.switches.learning import unsettled
from topowatch_core.switches.measuring import ZoneRows
from topowatch_core.switches.parameters import SWITCHES


@dataclass(frozen=True)
class Links:
    graph: LinkGraph
    gaps: Gaps
    since: Ints  # [links], the interval from which its present state holds
    placed: Ints  # [channels], since when each had been in its place when the zones were drawn
    fed_by: list[str] = field(default_factory=list)
    """The transformer whose phase names each metered feeder bears."""

    def usable(self, since: Ints) -> Flags:
        """[channels]: still where the zones were drawn, if each has been in its place `since` then."""
        return np.append(
            since[: len(self.placed)] == self.placed, np.zeros(len(since) - len(self.placed), bool)
        )

    def rows(self, estimate: Estimate, recent: Recent, start: int, stop: int) -> ZoneRows:
        """The first few have no steps, and are left out."""
        return ZoneRows(self.gaps, recent.voltage(start, stop), self.usable(estimate.beliefs.since))

    def support(
        self, switch: int, gaps: Gaps, zone_voltage: Floats, intervals: Ints, scores: Mapping[str, float]
    ) -> Support:
        """The pair of zones across a switch that comes closest to moving as one, in [zones, intervals]."""
        ends = self.graph.layout.ends[switch]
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
        shown: tuple[Gaps, Floats, Ints, dict[str, float]],
    ) -> Switching:
        """That the district's switches are so from the interval `onset` on. `shown` is for `support`."""
        ids = [estimate.records.switches[switch].switch_id for switch in district.switches]
        beliefs, support = {}, {}
        for switch, switch_id, is_closed, sure in zip(
            district.switches, ids, closed.tolist(), chance.tolist(), strict=True
        ):
            old = estimate.switches[switch_id]
            if old.closed == is_closed:
                beliefs[switch_id] = replace(old, confidence=min(old.confidence, sure))
                continue
            # It has moved only if it was also right to think it the other way before.
            sure *= 1 if old.established else old.confidence
            beliefs[switch_id] = SwitchBelief(is_closed, sure, sure >= ANSWERS.least_for_switch, onset)
            if beliefs[switch_id].established:
                support[switch_id] = self.support(switch, *shown)
        earlier = max(estimate.switches[switch_id].changed for switch_id in ids)
        moment = earlier if abs(earlier - onset) <= SWITCHES.one_operation else onset
        return Switching(beliefs, onset, stable_id(estimate.records.area, ids[0], moment), support)

    def after(self, estimate: Estimate, flipped: Ints, now: int) -> "Links":
        """Once a switching that flipped these links has been applied, in the interval `now`."""
        nodes = self.graph.around(estimate, flipped)
        nearby = np.array([a in nodes or b in nodes for a, b in self.graph.ends])
        # The first meters of a feeder whose head is open no longer stand for any busbar.
        zones, busbars = self.gaps.zones.copy(), self.gaps.busbars(np.arange(len(self.gaps.link)))
        backfed = np.isin(estimate.beliefs.feeder[zones[busbars]], estimate.arrangement.backfed())
        zones[busbars] = np.where(backfed, -1, zones[busbars])
        # Not since the onset: if that were dated too early, the rows before it would argue for a flip back.
        since = self.since.copy()
        since[flipped] = now
        return replace(
            self, gaps=unsettled(replace(self.gaps, zones=zones), nearby[self.gaps.link]), since=since
        )
