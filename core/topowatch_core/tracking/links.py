"""An area's watched links, and the switch states that they speak for."""

from dataclasses import dataclass, replace

import numpy as np

from topowatch_core.alerts import Alert, Evidence, stable_id
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.districts import Arrangements, District, find_districts
from topowatch_core.tracking.evidence import meter_ids, trace_of
from topowatch_core.tracking.gaps import Gaps
from topowatch_core.tracking.maths import Flags, Floats, Ints
from topowatch_core.tracking.picture import SWITCH_ANSWER_FROM, Picture, state_name, stated

BACKFED_DEPTH = 1.0
"""Square volts: enough to put a feeder behind every other, until a pass measures it."""
ONE_OPERATION = 16
"""Intervals. The second half of a transfer may be dated a little apart from the first."""


@dataclass
class Watched:
    """What the last thorough pass found to watch."""

    graph: str
    """A digest of the switch graph that the links belong to."""
    metered: list[str]
    fed_by: list[str]
    """The transformer whose phase names each metered feeder bears."""
    live: list[str]
    seated: Ints  # [channels], since when each had been in its place
    since: Ints  # [links], the interval from which its present state holds


def watched_links(districts: list[District]) -> tuple[list[tuple[str, str]], list[slice]]:
    """All links in order, and each district's share. A feeder with one way in needs no watching."""
    ends: list[tuple[str, str]] = []
    slices = []
    for district in districts:
        own = district.links if len(district.switches) > 1 or not district.sources else []
        slices.append(slice(len(ends), len(ends) + len(own)))
        ends += own
    return ends, slices


class Links:
    def __init__(self, picture: Picture, gaps: Gaps, watched: Watched) -> None:
        self.picture, self.gaps, self.watched = picture, gaps, watched
        self.districts = find_districts(picture.layout, set(watched.metered), set(watched.live))
        self.ends, self.slices = watched_links(self.districts)
        self.ids, self.beliefs = (
            list(picture.conclusions.switches),
            list(picture.conclusions.switches.values()),
        )

    @classmethod
    def resume(cls, picture: Picture, gaps: Gaps, watched: Watched) -> "Links | None":
        """Under new records the watch goes on, unless they have redrawn the switch graph."""
        return cls(picture, gaps, watched) if watched.graph == picture.layout.digest else None

    def around(self, district: District) -> Arrangements:
        return district.around(tuple(self.beliefs[switch].closed for switch in district.switches))

    def joined(self) -> Flags:
        """[links], as now believed."""
        pairs = zip(self.districts, self.slices, strict=True)
        states = (self.around(district).joined[0] for district, own in pairs if own.stop > own.start)
        return np.concatenate([np.empty(0, bool), *states])

    def usable(self) -> Flags:
        """[channels]: still where the zones were drawn."""
        since, seated = self.picture.beliefs.since, self.watched.seated
        return np.pad(since[: len(seated)] == seated, (0, len(since) - len(seated)))

    def rearrange(
        self,
        district: District,
        closed: Flags,
        chance: Floats,
        onset: int,
        now: int,
        evidence: list[Evidence],
    ) -> list[Alert]:
        """Believe from interval `onset` on that the district's switches are so. All are [switches]."""
        picture, area = self.picture, self.picture.records.area
        earlier = max(self.beliefs[switch].changed for switch in district.switches)
        moment = earlier if abs(earlier - onset) <= ONE_OPERATION else onset
        group, times = (
            stable_id(area, self.ids[district.switches[0]], moment),
            (min(onset * INTERVAL_SECONDS, now), now),
        )
        alerts = []
        for switch, is_closed, sure, shown in zip(
            district.switches, closed.tolist(), chance.tolist(), evidence, strict=True
        ):
            belief = self.beliefs[switch]
            if belief.closed == is_closed:
                belief.confidence = min(belief.confidence, sure)
                continue
            belief.closed, belief.confidence, belief.changed = is_closed, sure, onset
            belief.established = sure >= SWITCH_ANSWER_FROM
            if belief.established:
                change = "state", state_name(not is_closed), state_name(is_closed)
                alerts.append(
                    Alert(
                        "switch_change", area, self.ids[switch], *change, *times, stated(sure), group, shown
                    )
                )
        picture.follow_switches()
        self._forget_backfed(district)
        return alerts

    def evidence(
        self, switch: int, zone_voltage: Floats, intervals: Ints, scores: dict[str, float]
    ) -> Evidence:
        """The pair of zones across a switch that comes closest to moving as one, in [zones, intervals]."""
        gaps, ends = self.gaps, self.picture.layout.ends[switch]
        touching = np.array([len({*link} & {*ends}) for link in self.ends], int)[gaps.link]
        pairs = np.flatnonzero((touching > 0) & (touching == touching.max(initial=0)))
        if not len(pairs):
            return Evidence(scores=scores)
        steps = np.abs(np.diff(zone_voltage[gaps.ends[pairs, 0]] - zone_voltage[gaps.ends[pairs, 1]]))
        pair = pairs[(np.nansum(steps, axis=1) / (np.isfinite(steps).mean(axis=1) + 1e-9) ** 2).argmin()]
        zones = gaps.ends[pair, (1, 0) if self.ends[gaps.link[pair]][1] == ends[0] else (0, 1)]
        sides = [meter_ids(self.picture, members[members >= 0]) for members in gaps.zones[zones]]
        trace = trace_of(intervals, {"from": zone_voltage[zones[0]], "to": zone_voltage[zones[1]]})
        return Evidence(sides[0], sides[1], scores, trace)

    def _forget_backfed(self, district: District) -> None:
        """The first meters of a feeder whose head is open no longer stand for any busbar."""
        picture, gaps = self.picture, self.gaps
        backfed = [node for node in picture.backfed() if node in district.nodes]
        for beliefs in (picture.beliefs, picture.sites):
            mine = np.isin(beliefs.feeder, backfed)
            beliefs.depth[mine] += BACKFED_DEPTH
            beliefs.beside_busbar[mine] = False
        zones, busbars = gaps.zones.copy(), gaps.busbars(np.arange(len(gaps.link)))
        zones[busbars] = np.where(
            np.isin(picture.beliefs.feeder[zones[busbars]], backfed), -1, zones[busbars]
        )
        self.gaps = replace(gaps, zones=zones)
