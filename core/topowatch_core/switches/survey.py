"""The pass for switches: the arrangement that best explains the whole history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Switching, SwitchStates
from topowatch_core.network.districts import District
from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.prediction.baseline import BASE_VOLTS
from topowatch_core.prediction.history import History
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.graph import LinkGraph
from topowatch_core.switches.learning import learn, unsettled, with_usual_scatter
from topowatch_core.switches.likelihood import link_odds, step_odds
from topowatch_core.switches.links import Links
from topowatch_core.switches.measuring import ZoneRows, block_starts, in_blocks, sums_of
from topowatch_core.switches.pairs import lay_out
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.states import judge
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
        gaps = lay_out(estimate, Zoning(estimate, history, neighbours), graph, self.chosen)
        self.links = Links(graph, gaps, self._since(graph), estimate.beliefs.since)
        self.rows = ZoneRows(gaps, history.rows)
        self.blocks = sums_of(gaps, self.rows, in_blocks)
        self.block_starts = block_starts(history.intervals[gaps.lag :])
        days = history.intervals[:: INTERVALS_PER_DAY // history.baseline.stride]
        self.starts = np.unique(np.append(self.links.since, days))
        inside = (self.block_starts[:, None] >= self.starts).astype(np.float32)
        self.odds = link_odds(gaps, step_odds(gaps, self.blocks.combined(lambda values: values @ inside)))
        """[links, starts]"""
        self.odds[graph.is_head] = self.odds[graph.is_head].clip(*SWITCHES.head_nats)
        on_loop = graph.on_loop(estimate)
        self.odds[on_loop] = self.odds[on_loop].clip(max=SWITCHES.loop_nats)

    def findings(self) -> Iterator[SwitchStates | Switching]:
        if len(self.history.intervals) < SWITCHES.learn_from_rows:
            return
        estimate, better = self.estimate, {}
        first = np.searchsorted(self.starts, self.links.since)
        odds = self.odds[np.arange(len(first)), first]
        is_long = len(self.history.intervals) >= SWITCHES.establish_from_rows
        for district, own in self.districts:
            records = [estimate.records.switches[switch] for switch in district.switches]
            beliefs = [estimate.switches[record.switch_id] for record in records]
            verdict = judge(district, records, beliefs, odds[own], self.history.stop)
            if verdict.overturns and (missed := self._missed(district, own, verdict.closed, verdict.chance)):
                yield missed
                continue
            for record, old, closed, sure in zip(
                records, beliefs, verdict.closed.tolist(), verdict.chance.tolist(), strict=True
            ):
                established = old.established or (sure >= SWITCHES.established and is_long)
                better[record.switch_id] = SwitchBelief(closed, sure, established, old.changed)
        yield SwitchStates(better)

    def learnt_links(self) -> Links:
        """Once the findings have been applied."""
        links, history = self.links, self.history
        since, joined = self._since(links.graph), links.graph.joined(self.estimate)
        # A head switch may be opened soon after a tie is closed, so its closed look is learnt from before.
        young = (
            links.graph.is_head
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
        if len((gaps := links.gaps).link):
            gaps = learn(gaps, self.rows, self.blocks, chosen, joined, centre)
            gaps = with_usual_scatter(
                unsettled(gaps, young[gaps.link]), history.rows[:, -PREDICTION.look_back_rows :]
            )
        fed_by = [self.estimate.arrangement.supply.get(feeder, "") for feeder in links.graph.metered]
        if earlier := self.earlier:
            zones = np.where(
                earlier.usable(self.estimate.beliefs.since)[earlier.gaps.zones], earlier.gaps.zones, -1
            )
            gaps = replace(earlier.gaps, zones=zones).updated(gaps, self.chosen)
            since = np.where(self.chosen, since, earlier.since)
            redone = {node for district, _ in self.districts for node in district.nodes}
            pairs = zip(links.graph.metered, fed_by, earlier.fed_by, strict=True)
            fed_by = [now if feeder in redone else before for feeder, now, before in pairs]
        return replace(links, gaps=gaps, since=np.maximum(since, history.intervals[0]), fed_by=fed_by)

    def _since(self, graph: LinkGraph) -> Ints:
        changed = graph.rearranged(self.estimate.arrangement)
        return changed + SWITCHES.one_operation * (changed > 0)

    def _missed(self, district: District, own: slice, closed: Flags, chance: Floats) -> Switching | None:
        """The switching that the watch missed, unless it has been so all along and we were wrong."""
        links, intervals, rows = self.links, self.history.intervals, self.rows
        before = links.graph.joined(self.estimate)
        joined = before.copy()
        joined[own] = district.around(tuple(closed.tolist())).joined[0]
        flipped, support = joined != before, (joined.astype(int) - before) @ self.odds
        since = int(links.since[flipped].max(initial=0))
        start = int(np.searchsorted(self.starts, since))
        day = start + int(
            (support[start:] >= min(0.9 * support[start:].max(), support[start:].max())).argmax()
        )
        if self.starts[day] <= intervals[0] and not since:
            return None
        span = max(int((intervals >= self.starts[day]).sum()), 4)
        onset = intervals[-rows_since_flip(links.gaps, rows, flipped, joined, span, len(intervals))]
        shown = slice(-min(PREDICTION.look_back_rows, rows.levels.shape[1]), None)
        evidence = (
            links.gaps,
            rows.levels[:, shown],
            intervals[shown],
            {"log_odds": round(float(support[day]), 1)},
        )
        return links.switching(self.estimate, district, closed, chance, int(max(onset, since)), evidence)
