"""Watches the links for a flip, and works out which switches moved."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Switching
from topowatch_core.numerics import Floats, Ints, log_sum, logistic, softmax
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.prediction.support import first_shown
from topowatch_core.switches.checks import CHECKS, Claim
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.graph import options
from topowatch_core.switches.likelihood import link_odds, pair_odds
from topowatch_core.switches.links import Links
from topowatch_core.switches.measuring import ZoneRows, excess_of, swing_of
from topowatch_core.switches.parameters import SWITCHES

TESTED_SPANS = np.array([2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256])
ONSETS = np.gradient(TESTED_SPANS)
"""The rows that each span stands for."""


@dataclass(frozen=True)
class SuspectLinks:
    end: int  # a row
    district: int
    links: Ints  # among the district's


def suspect_links(estimate: Estimate, links: Links, recent: Recent, spans: Spans) -> Iterator[SuspectLinks]:
    """Wherever one of the spans says that a link has flipped."""
    gaps, graph = links.gaps, links.graph
    if not len(gaps.link) or not len(spans.ends):
        return
    # By the model's places, which stand for all these rows however they were batched.
    usable, joined = links.usable(recent.model.places.since), graph.joined(estimate)
    rows = ZoneRows(gaps, recent.voltage(spans.first - gaps.lag, spans.stop), usable)
    odds = link_odds(gaps, np.add(*pair_odds(gaps, rows, spans.sums)), joined)
    flipped = np.where(joined[:, None], -odds, odds) > SWITCHES.suspect_nats
    flipped &= (spans.ends - spans.lengths) * recent.model.baseline.stride > links.since[:, None]
    for district in np.unique(graph.district_of[flipped.any(axis=1)]).tolist():
        own = flipped[graph.slices[district]]
        for end in np.unique(spans.ends[own.any(axis=0)]).tolist():
            yield SuspectLinks(end, district, np.flatnonzero(own[:, spans.ends == end].any(axis=1)))


class SwitchingTest:
    """For each arrangement that would flip a suspect link, the evidence that it has held for each span."""

    def __init__(self, estimate: Estimate, links: Links, suspicion: SuspectLinks, recent: Recent) -> None:
        self.estimate, self.links, self.end = estimate, links, suspicion.end
        self.baseline, graph = recent.model.baseline, links.graph
        self.district, own = graph.districts[suspicion.district], graph.slices[suspicion.district]
        around, self.joined = options(estimate, self.district), graph.joined(estimate)
        rivals = np.flatnonzero((around.joined != around.joined[0])[:, suspicion.links].any(axis=1))
        self.options = around.only(np.append(0, rivals))
        flips = self.options.joined != self.options.joined[0]
        self.tested = own.start + np.flatnonzero(flips.any(axis=0))
        self.flips = flips[:, self.tested - own.start]  # [arrangements, tested links]

        self.gaps = links.gaps.only(np.isin(links.gaps.link, self.tested))
        self.voltage = recent.voltage(self.end - PREDICTION.look_back_rows, self.end)
        self.rows = ZoneRows(self.gaps, self.voltage, links.usable(estimate.beliefs.since))
        self.scores, self.margins = self._weigh(self.rows)

    def conclude(self) -> tuple[Switching, Ints] | None:
        """If links have surely flipped and some arrangement needs no other to have; with those links."""
        closed, end = self.options.closed, self.end
        sure, totals = self.margins > SWITCHES.sure_nats, log_sum(self.scores, axis=1)
        fitting = np.flatnonzero(
            (self.flips == sure).all(axis=1) & (totals > totals.max() - SWITCHES.sure_nats)
        )
        if not sure.any() or not len(fitting):
            return None
        best, flipped = fitting[totals[fitting].argmax()], self.tested[sure]
        span = int(TESTED_SPANS[self.scores[best].argmax()])
        claim = Claim(float(self._without_spike(flipped, span)[sure].min()))
        if any(objects(claim) for objects in CHECKS):
            return None
        age, margin = self._age(flipped, span), float(self.margins[sure].min())
        chance = logistic(margin) * softmax(totals[fitting]) @ (closed[fitting] == closed[best])
        rows = np.arange(first_shown(end - age, end, self.rows.levels.shape[1]), end)
        scores = {"log_odds": round(margin, 1), "readings": float(age)}
        shown = self.gaps, self.rows.levels[:, -len(rows) :], self.baseline.interval_of(rows), scores
        onset = int(self.baseline.interval_of(end - age))
        return self.links.switching(self.estimate, self.district, closed[best], chance, onset, shown), flipped

    def _age(self, links: Ints, span: int) -> int:
        flipped = np.isin(np.arange(len(self.joined)), links)
        most = self.end - int(self.links.since[links].max()) // self.baseline.stride
        return rows_since_flip(self.gaps, self.rows, flipped, self.joined ^ flipped, span, most)

    def _without_spike(self, links: Ints, span: int) -> Floats:
        """The margins without the two rows between which these links' swing was greatest."""
        ends, voltage = self.gaps.ends[np.isin(self.gaps.link, links)], self.voltage.copy()
        power = np.nansum(swing_of(ends, self.rows.steps[:, -span:]) ** 2, axis=0)
        row = voltage.shape[1] - span + int(power.argmax())
        voltage[:, row - 1 : row + 1] = np.nan
        return self._weigh(ZoneRows(self.gaps, voltage, self.links.usable(self.estimate.beliefs.since)))[1]

    def _weigh(self, rows: ZoneRows) -> tuple[Floats, Floats]:
        """The log odds of [arrangements, spans], and that each tested link has flipped."""
        odds = link_odds(self.gaps, _pair_odds(self.gaps, rows), self.joined)[self.tested]
        options, flips, since = self.options, self.flips, self.links.since[self.tested] / self.baseline.stride
        too_early = since[:, None] >= self.end - TESTED_SPANS
        evidence = np.where(too_early, -50, np.where(self.joined[self.tested, None], -odds, odds))
        moved = (options.closed != options.closed[0]).sum(axis=1)
        prior = options.prior - options.prior[0]
        first = SWITCHES.switching_prior + SWITCHES.follow_on_nats * (prior > 0) * self._is_fresh()
        prior = prior + (first + SWITCHES.further_switch_nats * (moved - 1)) * (moved > 0)
        scores = (
            self._weights() @ evidence
            + prior[:, None]
            + np.log(np.where(moved[:, None] > 0, ONSETS, ONSETS / ONSETS.sum()))
        )
        totals = log_sum(scores, axis=1)
        flipped, kept = (log_sum(np.where(side, totals, -1e9), axis=1) for side in (flips.T, ~flips.T))
        return scores, flipped - kept

    def _weights(self) -> Floats:
        """[arrangements, tested links]. One switch at a bar flips several links, which all tell the same."""
        closed, joined, weights = self.options.closed, self.joined[self.tested], np.zeros(self.flips.shape)
        for switches, links in (
            (closed > closed[0], self.flips & ~joined),
            (closed < closed[0], self.flips & joined),
        ):
            weights += links * np.minimum(1, switches.sum(axis=1) / np.maximum(links.sum(axis=1), 1))[:, None]
        return weights

    def _is_fresh(self) -> bool:
        latest = max(self.estimate.arrangement.changed[switch] for switch in self.district.switches)
        return latest > (self.end - PREDICTION.look_back_rows) * self.baseline.stride


def _pair_odds(gaps: Gaps, rows: ZoneRows) -> Floats:
    """[pairs, spans]. Any switching makes all gaps around it jump, so steps across the onset are left out."""
    inside = _inside(gaps.lag)

    def add_up(values: Floats) -> Floats:
        return values[:, -len(inside) :] @ inside

    steps, levels = pair_odds(gaps, rows, add_up, excess_of(gaps, rows, add_up))
    return steps[:, : len(TESTED_SPANS)] + levels[:, len(TESTED_SPANS) :]


@cache
def _inside(lag: int) -> Floats:
    """[rows, spans]: the tested spans without their first `lag` rows, and then whole."""
    spans = np.append(TESTED_SPANS - lag, TESTED_SPANS)
    return (np.arange(TESTED_SPANS[-1], 0, -1)[:, None] <= spans).astype(np.float32)
