"""The pass for switches: the arrangement that best explains the whole history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Switching, SwitchStates
from topowatch_core.network.districts import District
from topowatch_core.numerics import Flags, Floats, softmax
from topowatch_core.prediction.baseline import BASE_VOLTS
from topowatch_core.prediction.history import History
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import CLOSED, SwitchRecord
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.learning import learn, unsettled
from topowatch_core.switches.likelihood import link_odds, step_odds
from topowatch_core.switches.links import LinkGraph, Links, options
from topowatch_core.switches.measuring import ZoneRows, in_blocks, sums_of
from topowatch_core.switches.pairs import lay_out
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.zones import Zoning


class SwitchSurvey:
    def __init__(
        self,
        estimate: Estimate,
        history: History,
        neighbours: Neighbours,
        earlier: Links | None = None,
        transformers: set[str] | None = None,
    ) -> None:
        """Given `transformers`, the districts that they do not feed keep their `earlier` links."""
        self.estimate, self.history = estimate, history
        graph = LinkGraph.of(estimate, neighbours.is_site, earlier.graph if earlier else None)
        self.earlier = earlier if earlier and transformers and earlier.graph is graph else None
        self.districts = [
            (district, own)
            for district, own in zip(graph.districts, graph.slices, strict=True)
            if not self.earlier or (transformers or set()) & {*district.nodes}
        ]
        self.chosen = np.zeros(len(graph.ends), bool)
        for _, own in self.districts:
            self.chosen[own] = True
        gaps = lay_out(estimate, Zoning(estimate, history, neighbours), graph.ends, self.chosen)
        self.links = Links(graph, gaps, self._since(graph), estimate.beliefs.since)
        self.rows = ZoneRows.of(gaps, history.rows, np.ones(len(history.rows), bool))
        self.blocks = sums_of(gaps, self.rows, in_blocks)
        self.block_starts = history.intervals[-SWITCHES.block_rows :: -SWITCHES.block_rows][
            : self.blocks.count.shape[1]
        ][::-1]
        days = history.intervals[:: INTERVALS_PER_DAY // history.baseline.stride]
        self.starts = np.unique(np.append(self.links.since, days))
        inside = (self.block_starts[:, None] >= self.starts).astype(np.float32)
        self.odds = link_odds(gaps, step_odds(gaps, self.blocks.combined(lambda values: values @ inside)))
        """[links, starts]"""
        self.is_head = np.array([b in estimate.layout.transformers for _, b in graph.ends], bool)
        self.odds[self.is_head] = self.odds[self.is_head].clip(*SWITCHES.head_nats)

    def findings(self) -> Iterator[SwitchStates | Switching]:
        estimate, better = self.estimate, {}
        for district, own in self.districts:
            start = int(np.searchsorted(self.starts, self.links.since[own].max(initial=0)))
            rows = int((self.history.intervals >= self.starts[start]).sum())
            if rows < SWITCHES.learn_from_rows:
                continue
            records = [estimate.records.switches[switch] for switch in district.switches]
            beliefs = [estimate.switches[record.switch_id] for record in records]
            leaning = np.array(
                [_leaning(*pair, self.history.stop) for pair in zip(records, beliefs, strict=True)]
            )
            closed, chance = _likeliest(estimate, district, leaning, self.odds[own, start])
            overturned = np.array(
                [belief.established and belief.closed != c for belief, c in zip(beliefs, closed, strict=True)]
            )
            if chance[overturned].min(initial=1) < SWITCHES.overturning:
                continue
            if overturned.any() and (missed := self._missed(district, own, closed, chance, start)):
                yield missed
                continue
            for record, old, is_closed, sure in zip(
                records, beliefs, closed.tolist(), chance.tolist(), strict=True
            ):
                established = old.established or (
                    sure >= SWITCHES.established and rows >= SWITCHES.establish_from_rows
                )
                better[record.switch_id] = SwitchBelief(
                    is_closed, max(sure, old.confidence * old.established), established, old.changed
                )
        yield SwitchStates(better)

    def learnt_links(self) -> Links:
        """Once the findings have been applied."""
        links, history = self.links, self.history
        since, joined = self._since(links.graph), links.graph.joined(self.estimate)
        # A head switch may be opened soon after a tie is closed, so its closed look is learnt from before.
        young = (
            self.is_head
            & joined
            & (since > history.stop - PREDICTION.look_back_rows * history.baseline.stride)
        )
        link, stride = links.gaps.link, history.baseline.stride
        first = np.maximum(np.where(young, 0, since), history.intervals[0])
        last = np.maximum(
            history.stop - SWITCHES.unproved_rows * stride, first + 2 * SWITCHES.unproved_rows * stride
        )
        chosen = (self.block_starts >= first[link, None]) & (self.block_starts < last[link, None])
        centre = BASE_VOLTS * history.baseline.centre
        gaps = learn(links.gaps, self.rows, self.blocks, chosen, joined, centre)
        gaps = unsettled(gaps, young[gaps.link])
        fed_by = [self.estimate.arrangement.supply.get(feeder, "") for feeder in links.graph.metered]
        if earlier := self.earlier:
            zones = np.where(earlier.usable(self.estimate)[earlier.gaps.zones], earlier.gaps.zones, -1)
            gaps = replace(earlier.gaps, zones=zones).updated(gaps, self.chosen)
            since = np.where(self.chosen, since, earlier.since)
            redone = {node for district, _ in self.districts for node in district.nodes}
            pairs = zip(links.graph.metered, fed_by, earlier.fed_by, strict=True)
            fed_by = [now if feeder in redone else before for feeder, now, before in pairs]
        return replace(links, gaps=gaps, since=np.maximum(since, history.intervals[0]), fed_by=fed_by)

    def _since(self, graph: LinkGraph) -> np.ndarray:
        since = np.zeros(len(graph.ends), int)
        for district, own in zip(graph.districts, graph.slices, strict=True):
            changed = max(self.estimate.arrangement.changed[switch] for switch in district.switches)
            since[own] = changed and changed + SWITCHES.one_operation
        return since

    def _missed(
        self, district: District, own: slice, closed: Flags, chance: Floats, start: int
    ) -> Switching | None:
        """The switching that the watch missed, unless it has been so all along and we were wrong."""
        estimate, intervals, now = (
            self.estimate,
            self.history.intervals,
            self.links.graph.joined(self.estimate),
        )
        joined = now.copy()
        joined[own] = district.around(tuple(closed.tolist())).joined[0]
        support = (joined[own].astype(int) - now[own]) @ self.odds[own]
        day = start + int((support[start:] >= 0.9 * support[start:].max()).argmax())
        if self.starts[day] <= intervals[0] and not any(
            estimate.arrangement.changed[s] for s in district.switches
        ):
            return None
        span = max(int((intervals >= self.starts[day]).sum()), 4)
        onset = intervals[
            -rows_since_flip(self.links.gaps, self.rows, joined != now, joined, span, len(intervals))
        ]
        shown = slice(-min(PREDICTION.look_back_rows, self.rows.levels.shape[1]), None)
        evidence = self.rows.levels[:, shown], intervals[shown], {"log_odds": round(float(support[day]), 1)}
        return self.links.switching(
            estimate, district, closed, chance, int(max(onset, self.starts[start])), evidence
        )


def _likeliest(estimate: Estimate, district: District, leaning: Floats, odds: Floats) -> tuple[Flags, Floats]:
    """Each switch's state in the best arrangement, and the chance of that state."""
    around = options(estimate, district)
    while True:
        scores = around.prior + around.closed @ leaning + (around.joined @ odds if len(odds) else 0)
        if scores.max() <= scores[0] + 1e-9:
            return around.closed[0], softmax(scores) @ (around.closed == around.closed[0])
        around = district.around(tuple(around.closed[scores.argmax()].tolist()))


def _leaning(record: SwitchRecord, belief: SwitchBelief, now: int) -> float:
    """The prior log odds that a switch is closed, in the interval `now`."""
    recorded = (1 if record.state == CLOSED else -1) * bool(record.state)
    if recorded and belief.changed < (record.confirmed_at or 0) / INTERVAL_SECONDS <= now:
        return recorded * SWITCHES.known_nats
    if belief.established:
        return SWITCHES.known_nats if belief.closed else -SWITCHES.known_nats
    holds = (record.valid_from or 0) <= now * INTERVAL_SECONDS and not belief.changed
    return recorded * SWITCHES.record_nats * holds
