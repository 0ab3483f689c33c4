"""The pass for switches: the arrangement that best explains the whole history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Switching, SwitchStates
from topowatch_core.network.districts import District
from topowatch_core.numerics import Flags, Floats, softmax
from topowatch_core.prediction.history import History
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import CLOSED, SwitchRecord
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.gaps import Steps
from topowatch_core.switches.learning import learn, unsettled
from topowatch_core.switches.links import LinkGraph, Links, options
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.zones import lay_out


class SwitchSurvey:
    def __init__(self, estimate: Estimate, history: History, neighbours: Neighbours) -> None:
        self.estimate, self.history = estimate, history
        beliefs, layout = estimate.beliefs, estimate.layout
        places = set(
            zip(beliefs.transformer[neighbours.is_site], beliefs.feeder[neighbours.is_site], strict=True)
        )
        metered = sorted({feeder for _, feeder in places} & estimate.arrangement.circuits.keys())
        unnamed = {transformer for transformer, feeder in places if feeder not in layout.feeders}
        graph = LinkGraph(
            layout, metered, sorted({*metered, *(node for t in unnamed for node in layout.heads[t])})
        )
        gaps, since = lay_out(estimate, history, neighbours, graph.ends), self._since(graph)
        self.links = Links(graph, gaps, since, beliefs.since)
        self.zone_voltage = gaps.zone_voltage(history.rows, np.ones(len(history.rows), bool))
        self.starts = np.unique(
            np.append(since, history.intervals[:: INTERVALS_PER_DAY // history.baseline.stride])
        )
        inside = (history.intervals[: -gaps.lag, None] >= self.starts).astype(np.float32)
        self.sums = gaps.steps(self.zone_voltage, lambda values: values @ inside)
        self.odds = gaps.link_odds(gaps.closed_odds(self.sums))  # [links, starts]
        self.is_head = np.array([b in layout.transformers for _, b in graph.ends], bool)
        self.odds[self.is_head] = self.odds[self.is_head].clip(*SWITCHES.head_nats)

    def findings(self) -> Iterator[SwitchStates | Switching]:
        estimate, graph, better = self.estimate, self.links.graph, {}
        for district, own in zip(graph.districts, graph.slices, strict=True):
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
        start = np.where(young, 0, np.searchsorted(self.starts, since).clip(max=len(self.starts) - 1))[
            links.gaps.link
        ]
        steps = Steps(*(part[np.arange(len(start)), start][:, None] for part in vars(self.sums).values()))
        gaps = learn(links.gaps, steps, joined, np.ones(len(joined), bool))
        fed_by = [self.estimate.arrangement.supply.get(feeder, "") for feeder in links.graph.metered]
        return replace(links, gaps=unsettled(gaps, young[gaps.link]), since=since, fed_by=fed_by)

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
        onset = intervals[-rows_since_flip(self.links.gaps, self.zone_voltage, joined != now, joined, span)]
        shown = slice(-PREDICTION.look_back_rows, None)
        evidence = self.zone_voltage[:, shown], intervals[shown], {"log_odds": round(float(support[day]), 1)}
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
