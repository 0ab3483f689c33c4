"""Watches the links for a flip, and works out which switches moved."""

from dataclasses import replace

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Switching
from topowatch_core.numerics import Flags, Floats, log_sum, logistic, softmax
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.prediction.support import first_shown
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.learning import unsettled
from topowatch_core.switches.likelihood import best_pairs, link_odds, pair_odds
from topowatch_core.switches.links import Links, options
from topowatch_core.switches.measuring import ZoneRows
from topowatch_core.switches.parameters import SWITCHES

TESTED_SPANS = np.array([2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256])


def suspect_districts(
    estimate: Estimate, links: Links, recent: Recent, spans: Spans
) -> list[tuple[int, int]]:
    """(end, district) wherever one of the spans says that a link has flipped."""
    gaps = links.gaps
    if not len(gaps.link) or not len(spans.ends):
        return []
    rows = links.rows(estimate, recent, spans.first - gaps.lag, spans.stop)
    joined = links.graph.joined(estimate)
    odds = link_odds(gaps, np.add(*pair_odds(gaps, rows, spans.sums)), joined)
    flipped = np.where(joined[:, None], -odds, odds) > SWITCHES.suspect_nats
    flipped &= (spans.ends - spans.lengths) * recent.model.baseline.stride > links.since[:, None]
    ends = [spans.ends[flipped[own].any(axis=0)] for own in links.graph.slices]
    return sorted({(int(end), district) for district, found in enumerate(ends) for end in found})


class SwitchingTest:
    """One district's evidence up to the row `end`: for each arrangement, since when it might have held."""

    def __init__(self, estimate: Estimate, links: Links, index: int, recent: Recent, end: int) -> None:
        self.estimate, self.links, self.end, self.baseline = estimate, links, end, recent.model.baseline
        self.district, self.own = links.graph.districts[index], links.graph.slices[index]
        self.gaps = links.gaps.only(links.gaps.among(self.own))
        self.options, self.usable = options(estimate, self.district), links.usable(estimate)
        self.voltage = recent.voltage(end - PREDICTION.look_back_rows, end)
        self.flips = self.options.joined != self.options.joined[0]  # [arrangements, links]
        self.pair_odds = _pair_odds(self.gaps, self.voltage, self.usable)
        self.joined = links.graph.joined(estimate)
        self.odds = link_odds(self.gaps, self.pair_odds, self.joined)[self.own]
        self.scores, self.margins = self._weigh(self.odds)

    def in_doubt(self) -> bool:
        return bool(self.margins.max() > -SWITCHES.sure_nats / 2)

    def conclude(self) -> tuple[Switching, Links] | None:
        """If links have surely flipped and some arrangement needs no other to have; with what that
        teaches."""
        links, options, end = self.links, self.options, self.end
        sure, totals = self.margins > SWITCHES.sure_nats, log_sum(self.scores, axis=1)
        fitting = np.flatnonzero(
            (self.flips == sure).all(axis=1) & (totals > totals.max() - SWITCHES.sure_nats)
        )
        if not sure.any() or not len(fitting):
            return None
        best = fitting[totals[fitting].argmax()]
        span = int(self.scores[best].argmax())
        if self._rests_on_one_witness(sure):
            return None
        flipped = np.zeros(len(links.since), bool)
        flipped[self.own] = sure
        closed = self.joined ^ flipped
        zones = ZoneRows.of(self.gaps, self.voltage, self.usable)
        most = end - int(links.since[flipped].max()) // self.baseline.stride
        onset = end - rows_since_flip(self.gaps, zones, flipped, closed, int(TESTED_SPANS[span]), most)
        # Not since the onset: if that were dated too early, the rows before it would argue for a flip back.
        since = np.where(flipped, end * self.baseline.stride, links.since)
        links = replace(links, gaps=unsettled(links.gaps, links.gaps.among(self.own)), since=since)

        rows, margin = (
            np.arange(first_shown(onset, end, zones.levels.shape[1]), end),
            float(self.margins[sure].min()),
        )
        scores = {"log_odds": round(margin, 1), "readings": float(end - onset)}
        shown = zones.levels[:, -len(rows) :], self.baseline.interval_of(rows), scores
        chance = (
            logistic(margin) * softmax(totals[fitting]) @ (options.closed[fitting] == options.closed[best])
        )
        at = int(self.baseline.interval_of(onset))
        own = replace(links, gaps=self.gaps)
        return own.switching(self.estimate, self.district, options.closed[best], chance, at, shown), links

    def _weigh(self, odds: Floats) -> tuple[Floats, Floats]:
        """From `odds` [links, spans]: those of [arrangements, spans], and that each link has flipped."""
        options, flips, since = self.options, self.flips, self.links.since[self.own] / self.baseline.stride
        too_early = since[:, None] >= self.end - TESTED_SPANS
        evidence = np.where(too_early, -50, np.where(options.joined[0, :, None], -odds, odds))
        is_fresh_ring = since.max() > self.end - PREDICTION.look_back_rows and options.prior[0] < 0
        first = SWITCHES.switching_prior + SWITCHES.follow_on_nats * is_fresh_ring
        moved = (options.closed != options.closed[0]).sum(axis=1)
        prior = (
            options.prior
            - options.prior[0]
            + (first + SWITCHES.further_switch_nats * (moved - 1)) * (moved > 0)
        )
        rows = np.gradient(TESTED_SPANS)
        scores = (
            flips @ evidence + prior[:, None] + np.log(np.where(moved[:, None] > 0, rows, rows / rows.sum()))
        )
        totals = log_sum(scores, axis=1)
        flipped, kept = (log_sum(np.where(side, totals, -1e9), axis=1) for side in (flips.T, ~flips.T))
        return scores, flipped - kept

    def _rests_on_one_witness(self, sure: Flags) -> bool:
        """A flip must show without each meter beside the link, which may have moved or gone wrong, and
        without each feeder that stands for a busbar, which may have been switched itself."""
        mine = sure[self.gaps.link - self.own.start]
        gaps, best = self.gaps.only(mine), self.pair_odds[mine].max(axis=1)
        closest = best_pairs(gaps, best, best)
        sides, busbars = gaps.zones[gaps.ends[closest, :2]], gaps.zones[gaps.busbars(closest)]
        for names, members in (
            (self.estimate.register.meter, sides),
            (self.estimate.beliefs.feeder, busbars),
        ):
            for name in np.unique(names[members[members >= 0]]):
                odds = link_odds(
                    gaps, _pair_odds(gaps, self.voltage, self.usable & (names != name)), self.joined
                )[self.own]
                if self._weigh(np.where(sure[:, None], odds, self.odds))[1][sure].min() < 0:
                    return True
        return False


def _pair_odds(gaps: Gaps, voltage: Floats, usable: Flags) -> Floats:
    """[pairs, spans]. Any switching makes all gaps around it jump, so steps across the onset are left out."""
    spans = np.append(TESTED_SPANS - gaps.lag, TESTED_SPANS)
    inside = (np.arange(TESTED_SPANS[-1], 0, -1)[:, None] <= spans).astype(np.float32)
    steps, levels = pair_odds(
        gaps, ZoneRows.of(gaps, voltage, usable), lambda rows: rows[:, -len(inside) :] @ inside
    )
    return steps[:, : len(TESTED_SPANS)] + levels[:, len(TESTED_SPANS) :]
