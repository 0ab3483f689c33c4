"""Infers switch states from the links' evidence and from the rule that every live feeder is fed."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.alerts import Alert, Evidence, stable_id
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.records import CLOSED, SwitchRecord
from topowatch_core.tracking.districts import Arrangements, District, find_districts
from topowatch_core.tracking.evidence import first_shown, meter_ids, trace_of
from topowatch_core.tracking.gaps import Gaps
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import (
    Flags,
    Floats,
    Ints,
    log_sum,
    softmax,
    student_log_density,
    sum_to_end,
)
from topowatch_core.tracking.phases import RENAMINGS
from topowatch_core.tracking.picture import SWITCH_ANSWER_FROM, Picture, SwitchBelief, state_name, stated
from topowatch_core.tracking.recent import LOOK_BACK, Recent
from topowatch_core.tracking.screening import SPANS, due, look_back
from topowatch_core.tracking.zoning import LEARN_FROM, lay_out, learn

RECORD_NATS, CONFIRMED_NATS = 1.2, 8.0
HEAD_NATS = -0.5, 3.0
"""The most that a head link says by itself: a long unmetered cable looks like an open switch."""
SWITCHING_PRIOR = -9.0
"""Log chance, per span, that a district is rearranged; each further switch that moves costs FLIP_NATS."""
FLIP_NATS = -2.0
ESTABLISHED, ESTABLISH_FROM = 0.99, 256
"""A state this sure after this many rows is no longer a matter of opinion: if it flips, the grid changed."""
SURE_NATS = 7.0
SUSPECT_NATS = 5.0
EXAMINED_SPANS = np.array([4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256])


@dataclass
class Watched:
    """What the last thorough pass left for the watch on the links."""

    graph: str
    """A digest of the switch graph that the links belong to."""
    metered: list[str]
    live: list[str]
    seated: Ints  # [channels], since when each had been in its place
    since: Ints  # [links], the interval from which its present state holds


class Switching:
    def __init__(self, picture: Picture, gaps: Gaps, watched: Watched) -> None:
        self.picture, self.gaps, self.watched = picture, gaps, watched
        self.districts = find_districts(picture.layout, set(watched.metered), set(watched.live))
        self.links, self.slices = _watched_links(self.districts)
        self.beliefs = list(picture.conclusions.switches.values())
        self.ids = list(picture.conclusions.switches)

    @classmethod
    def survey(cls, picture: Picture, history: History, leave: set[str]) -> "Switching":
        """Judges every switch but those to `leave` on the whole history, and learns the gaps."""
        metered = sorted(set(picture.sites.feeder) & set(picture.circuits))
        unnamed = set(
            picture.sites.transformer[[f not in picture.layout.feeders for f in picture.sites.feeder]]
        )
        live = sorted({*metered, *(node for name in unnamed for node in picture.layout.heads[name])})
        links, _ = _watched_links(find_districts(picture.layout, set(metered), set(live)))
        gaps = lay_out(picture, history, links)
        self = cls(
            picture,
            gaps,
            Watched(
                picture.layout.digest, metered, live, picture.beliefs.since.copy(), np.zeros(len(links), int)
            ),
        )
        for district, own in zip(self.districts, self.slices, strict=True):
            self.watched.since[own] = max(self.beliefs[switch].changed for switch in district.switches)

        voltage = np.full((len(picture.beliefs.phase), history.rows.shape[1]), np.nan, np.float32)
        voltage[history.neighbourhood.columns] = history.rows
        zone_voltage = gaps.zone_voltage(voltage, np.ones(len(voltage), bool))
        starts, which = np.unique(self.watched.since, return_inverse=True)
        sums = gaps.steps(zone_voltage, (history.intervals[:-1, None] >= starts).astype(np.float32))
        steps = type(sums)(*(a[np.arange(len(a)), which[gaps.link]][:, None] for a in vars(sums).values()))
        odds = gaps.link_odds(steps)[:, 0]
        is_head = np.array([b in picture.layout.transformers for _, b in links], bool)
        odds = np.where(is_head, odds.clip(*HEAD_NATS), odds)
        for district, own in zip(self.districts, self.slices, strict=True):
            rows = int((history.intervals >= self.watched.since[own].max(initial=0)).sum())
            if rows >= LEARN_FROM and not leave & {self.ids[switch] for switch in district.switches}:
                self._judge_history(district, odds[own], rows)
        self.gaps = learn(gaps, steps, self._joined(), np.ones(len(links), bool))
        return self

    @classmethod
    def resume(cls, picture: Picture, gaps: Gaps, watched: Watched) -> "Switching | None":
        """Under new records the watch goes on, unless they have redrawn the switch graph."""
        return cls(picture, gaps, watched) if watched.graph == picture.layout.digest else None

    def suspects(self, recent: Recent, start: int, stop: int) -> list[tuple[int, int]]:
        """(end, district) wherever a span that ends in these rows says that a link has flipped."""
        first, gaps = look_back(start, stop), self.gaps
        if first == stop or not len(gaps.link):
            return []
        ends = np.concatenate([due(start, stop, every) for _, every in SPANS])
        begins = ends - np.concatenate([np.full(len(due(start, stop, every)), span) for span, every in SPANS])
        rows = np.arange(first + 1, stop)[:, None]
        zone_voltage = gaps.zone_voltage(recent.voltage(first, stop), self._usable())
        odds = gaps.link_odds(gaps.steps(zone_voltage, ((rows >= begins) & (rows < ends)).astype(np.float32)))
        flipped = np.where(self._joined()[:, None], -odds, odds) > SUSPECT_NATS
        flipped &= begins * recent.baseline.stride > self.watched.since[:, None]
        return sorted(
            {(int(end), k) for k, own in enumerate(self.slices) for end in ends[flipped[own].any(axis=0)]}
        )

    def consider(self, index: int, recent: Recent, end: int, now: int) -> list[Alert]:
        district, own, gaps = self.districts[index], self.slices[index], self.gaps
        pairs = np.flatnonzero((gaps.link >= own.start) & (gaps.link < own.stop))
        options, stride = self._around(district), recent.baseline.stride
        voltage = recent.voltage(end - LOOK_BACK, end)
        inside = (np.arange(1 - LOOK_BACK, 0)[:, None] >= -EXAMINED_SPANS).astype(np.float32)
        flips = options.joined != options.joined[0]  # [arrangements, links]
        changes = (options.closed != options.closed[0]).sum(axis=1)
        prior = (
            options.prior - options.prior[0] + (SWITCHING_PRIOR + FLIP_NATS * (changes - 1)) * (changes > 0)
        )
        too_early = (end - EXAMINED_SPANS) * stride <= self.watched.since[own, None]

        def weigh(usable: Flags) -> tuple[Floats, Floats]:
            odds = gaps.link_odds(gaps.steps(gaps.zone_voltage(voltage, usable), inside, pairs), pairs)[own]
            evidence = np.where(too_early, -50, np.where(options.joined[0, :, None], -odds, odds))
            by_span = flips @ evidence
            scores = prior + np.where(
                flips.any(axis=1), log_sum(by_span, axis=1) - np.log(inside.shape[1]), 0
            )
            margins = [
                log_sum(scores[flip]) - log_sum(scores[~flip]) if flip.any() else -50 for flip in flips.T
            ]
            return by_span + scores[:, None] - log_sum(by_span, axis=1)[:, None], np.array(margins)

        usable = self._usable()
        scores, margins = weigh(usable)
        sure = margins > SURE_NATS
        totals = log_sum(scores, axis=1)
        fitting = np.flatnonzero((flips == sure).all(axis=1) & (totals > totals.max() - SURE_NATS))
        if not sure.any() or not len(fitting):
            return []
        # One meter that moved or went wrong opens a gap too, so an opening must show without each.
        opened = pairs[(sure & options.joined[0])[gaps.link[pairs] - own.start]]
        members = gaps.zones[gaps.ends[opened, :2]]
        meters = self.picture.meters()
        for meter_id in {self.picture.channels.meter_ids[channel] for channel in members[members >= 0]}:
            without = usable.copy()
            without[meters[meter_id]] = False
            if weigh(without)[1][sure].min() < 0:
                return []

        best = fitting[totals[fitting].argmax()]
        span = int(EXAMINED_SPANS[scores[best].argmax()])
        links = np.zeros(len(self.links), bool)
        links[own] = sure
        closed = self._joined() ^ links
        zone_voltage = gaps.zone_voltage(voltage, usable)
        steps = gaps.steps(zone_voltage, inside[:, [scores[best].argmax()]])
        gaps = self.gaps = learn(gaps, steps, closed, links & closed)
        onset = end - self._age(zone_voltage, links, closed, span)
        self.watched.since[links] = onset * stride
        chance = softmax(totals[fitting]) @ (options.closed[fitting] == options.closed[best])
        scored = {"log_odds": round(float(margins[sure].min()), 1), "readings": float(end - onset)}
        evidence = {
            switch: self._evidence(
                switch, links, zone_voltage[:, first_shown(onset, end) - end :], recent, end, scored
            )
            for switch in district.switches
        }
        return self._rearrange(district, options.closed[best], chance, onset * stride, now, evidence)

    def evidence(self, switch_id: str, recent: Recent, end: int) -> Evidence:
        """The two sides of a switch over the last two days."""
        zone_voltage = self.gaps.zone_voltage(recent.voltage(end - 192, end), self._usable())
        return self._evidence(
            self.ids.index(switch_id), np.ones(len(self.links), bool), zone_voltage, recent, end, {}
        )

    def _judge_history(self, district: District, odds: Floats, rows: int) -> None:
        switches = [self.picture.records.switches[switch] for switch in district.switches]
        beliefs = [self.beliefs[switch] for switch in district.switches]
        leaning = np.array([_leaning(*pair) for pair in zip(switches, beliefs, strict=True)])
        for _ in range(len(beliefs)):
            options = self._around(district)
            scores = options.prior + options.closed @ leaning
            if len(odds):
                scores = scores + options.joined @ odds
            best = int(scores.argmax())
            for belief, closed, chance in zip(
                beliefs,
                options.closed[best],
                softmax(scores) @ (options.closed == options.closed[best]),
                strict=True,
            ):
                belief.closed, belief.confidence = bool(closed), float(chance)
            if best == 0:
                break
        for belief in beliefs:
            belief.established = belief.confidence >= ESTABLISHED and (
                belief.established or rows >= ESTABLISH_FROM
            )

    def _rearrange(
        self,
        district: District,
        closed: Flags,
        chance: Floats,
        onset: int,
        now: int,
        evidence: dict[int, Evidence],
    ) -> list[Alert]:
        picture, area = self.picture, self.picture.records.area
        # The second half of a transfer may become certain later than the first.
        earlier = max(self.beliefs[switch].changed for switch in district.switches)
        group = stable_id(
            area, self.ids[district.switches[0]], earlier if abs(earlier - onset) <= 16 else onset
        )
        alerts = []
        for switch, is_closed, confidence in zip(district.switches, closed.tolist(), chance, strict=True):
            belief = self.beliefs[switch]
            if belief.closed == is_closed:
                belief.confidence = min(belief.confidence, float(confidence))
                continue
            belief.closed, belief.confidence, belief.changed = is_closed, float(confidence), onset
            belief.established = confidence >= SWITCH_ANSWER_FROM
            if confidence >= SWITCH_ANSWER_FROM:
                states = state_name(not is_closed), state_name(is_closed)
                times = min(onset * INTERVAL_SECONDS, now), now
                facts = ("switch_change", area, self.ids[switch], "state", *states, *times)
                alerts.append(Alert(*facts, stated(confidence), group, evidence[switch]))
        before = dict(picture.conclusions.supply)
        picture.follow_switches()
        self._rename_transferred(before)
        return alerts

    def _rename_transferred(self, before: dict[str, str]) -> None:
        """A section takes the phase names of its new transformer."""
        picture, supply = self.picture, self.picture.conclusions.supply
        transferred = {feeder for feeder in before if supply[feeder] != before[feeder]}
        for link in np.flatnonzero(self._joined()):
            a, b = self.links[link]
            renaming = RENAMINGS[self.gaps.renaming_prior[link].argmax()]
            if (a in transferred) == (b in transferred) or (renaming == np.arange(3)).all():
                continue
            renaming = renaming if a in transferred else np.argsort(renaming)
            section = {feeder for feeder in transferred if picture.circuit(feeder) == picture.circuit(a)}
            for beliefs in (picture.beliefs, picture.sites):
                mine = np.array([feeder in section for feeder in beliefs.feeder]) & (beliefs.phase >= 0)
                beliefs.phase[mine], beliefs.rephased[mine] = renaming[beliefs.phase[mine]], True

    def _age(self, zone_voltage: Floats, links: Flags, closed: Flags, span: int) -> int:
        """Rows since the gaps of these links began, or ceased, to hold still."""
        gaps = self.gaps
        renaming = RENAMINGS[gaps.renaming_prior.argmax(axis=1)][gaps.link]
        matching = renaming[np.arange(len(renaming)), gaps.phases // 3] == gaps.phases % 3
        pairs = np.flatnonzero(links[gaps.link] & matching)
        reach = min(LOOK_BACK - 1, 2 * span + 16)
        gap = (zone_voltage[gaps.ends[pairs, 0]] - zone_voltage[gaps.ends[pairs, 1]])[:, -reach - 1 :]
        evidence = np.zeros(reach)
        for series, now_closed, noise in zip(
            gap, closed[gaps.link[pairs]], gaps.noise[pairs, 0], strict=True
        ):
            steps = np.diff(series) ** 2
            late, early = steps[-max(3, span * 3 // 4) :], steps[: max(8, reach - span * 3 // 2)]
            variances = [max(noise / 2, 0.6 * np.nanmean([*part, noise])) for part in (late, early)]
            # The step into the first closed row is still a large one.
            odds = np.nan_to_num(
                student_log_density(steps, variances[0]) - student_log_density(steps, variances[1])
            )
            evidence += np.append(odds[1:], 0) if now_closed else odds
        return reach - int(sum_to_end(evidence)[:-2].argmax())

    def _evidence(
        self,
        switch: int,
        links: Flags,
        zone_voltage: Floats,
        recent: Recent,
        end: int,
        scores: dict[str, float],
    ) -> Evidence:
        gaps, ends = self.gaps, self.picture.layout.ends[switch]
        touching = np.array([len({*link} & {*ends}) for link in self.links], int)[gaps.link]
        pairs = np.flatnonzero(links[gaps.link] & (touching > 0) & (touching == touching.max(initial=0)))
        if not len(pairs):
            return Evidence(scores=scores)
        sides = zone_voltage[gaps.ends[pairs, :2]]
        steps = np.abs(np.diff(sides[:, 0] - sides[:, 1]))
        nearest = int((np.nansum(steps, axis=1) / (np.isfinite(steps).mean(axis=1) + 1e-9) ** 2).argmin())
        order = (1, 0) if self.links[gaps.link[pairs[nearest]]][1] == ends[0] else (0, 1)
        zones = gaps.zones[gaps.ends[pairs[nearest], order]]
        trace = trace_of(
            end - sides.shape[2],
            recent.baseline.stride,
            dict(zip(("from", "to"), sides[nearest, order], strict=True)),
        )
        return Evidence(*(meter_ids(self.picture, zone[zone >= 0]) for zone in zones), scores, trace)

    def _around(self, district: District) -> Arrangements:
        return district.around(tuple(self.beliefs[switch].closed for switch in district.switches))

    def _joined(self) -> Flags:
        """[links], as now believed."""
        watched = [d for d, own in zip(self.districts, self.slices, strict=True) if own.stop > own.start]
        return np.concatenate(
            [np.empty(0, bool), *(self._around(district).joined[0] for district in watched)]
        )

    def _usable(self) -> Flags:
        """[channels]: still where the zones were drawn."""
        since = self.picture.beliefs.since
        return np.append(
            since[: len(self.watched.seated)] == self.watched.seated, since[len(self.watched.seated) :] < 0
        )


def _leaning(record: SwitchRecord, belief: SwitchBelief) -> float:
    """The prior log odds that a switch is closed."""
    if record.state and (record.confirmed_at or 0) // INTERVAL_SECONDS > belief.changed:
        return CONFIRMED_NATS if record.state == CLOSED else -CONFIRMED_NATS
    if belief.established:
        return CONFIRMED_NATS if belief.closed else -CONFIRMED_NATS
    if not record.state or belief.changed:
        return 0.0
    return RECORD_NATS if record.state == CLOSED else -RECORD_NATS


def _watched_links(districts: list[District]) -> tuple[list[tuple[str, str]], list[slice]]:
    """All links in order, and each district's share. A feeder with one way in needs no watching."""
    links: list[tuple[str, str]] = []
    slices = []
    for district in districts:
        own = district.links if len(district.switches) > 1 or not district.sources else []
        slices.append(slice(len(links), len(links) + len(own)))
        links += own
    return links, slices
