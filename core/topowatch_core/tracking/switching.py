"""Watches the links for a flip, and works out which switches moved and when."""

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.tracking.evidence import first_shown
from topowatch_core.tracking.gaps import LONGEST_LAG, Gaps
from topowatch_core.tracking.links import Links
from topowatch_core.tracking.looks import Looks
from topowatch_core.tracking.maths import Flags, Floats, log_sum, softmax, student_log_density, sum_to_end
from topowatch_core.tracking.phases import RENAMINGS
from topowatch_core.tracking.recent import LOOK_BACK, Recent
from topowatch_core.tracking.zoning import learn, unsettle

SUSPECT_NATS = 4.0
SWITCHING_PRIOR = -10.5
"""Log chance per row that a district is rearranged: once a year. Each further switch costs FLIP_NATS."""
FOLLOW_ON_NATS = 2.0
FLIP_NATS = -1.0
MOVER_FOUND_WITHIN = 128
"""Rows. After so long a meter that moved or failed has been found, and is left out of its zone."""
SURE_NATS = 6.0
EXAMINED_SPANS = np.array([4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256])
INSIDE = (np.arange(EXAMINED_SPANS[-1], 0, -1)[:, None] <= EXAMINED_SPANS).astype(np.float32)
"""[rows, spans]"""


def suspect_districts(links: Links, recent: Recent, looks: Looks) -> list[tuple[int, int]]:
    """(end, district) wherever one of the looks says that a link has flipped."""
    gaps = links.gaps
    if not len(gaps.link) or not len(looks.ends):
        return []
    zone_voltage = gaps.zone_voltage(recent.voltage(looks.first - LONGEST_LAG, looks.stop), links.usable())
    odds = gaps.link_odds(gaps.closed_odds(gaps.steps(zone_voltage, looks.sums)))
    flipped = np.where(links.joined()[:, None], -odds, odds) > SUSPECT_NATS
    flipped &= (looks.ends - looks.spans) * recent.baseline.stride > links.watched.since[:, None]
    ends = [looks.ends[flipped[own].any(axis=0)] for own in links.slices]
    return sorted({(int(end), district) for district, found in enumerate(ends) for end in found})


def _last_sums(values: Floats) -> Floats:
    return values[:, -len(INSIDE) :] @ INSIDE


def _pair_odds(gaps: Gaps, voltage: Floats, usable: Flags) -> Floats:
    return gaps.closed_odds(gaps.steps(gaps.zone_voltage(voltage, usable), _last_sums))


class Hearing:
    """One district's evidence up to the row `end`: for each arrangement, since when it might have held."""

    def __init__(self, links: Links, index: int, recent: Recent, end: int) -> None:
        self.links, self.end, self.stride = links, end, recent.baseline.stride
        self.district, self.own = links.districts[index], links.slices[index]
        self.gaps = links.gaps.only(links.gaps.among(self.own))
        self.options, self.voltage = links.around(self.district), recent.voltage(end - LOOK_BACK, end)
        self.flips = self.options.joined != self.options.joined[0]  # [arrangements, links]
        self.usable = links.usable()
        self.pair_odds = _pair_odds(self.gaps, self.voltage, self.usable)
        self.odds = self.gaps.link_odds(self.pair_odds)[self.own]
        self.scores, self.margins = self._weigh(self.odds)

    def in_doubt(self) -> bool:
        return bool(self.margins.max() > -SURE_NATS / 2)

    def conclude(self, now: int) -> list[Alert]:
        """Acts on the links that have surely flipped, if some arrangement needs no other to have."""
        links, options = self.links, self.options
        sure, totals = self.margins > SURE_NATS, log_sum(self.scores, axis=1)
        fitting = np.flatnonzero((self.flips == sure).all(axis=1) & (totals > totals.max() - SURE_NATS))
        if not sure.any() or not len(fitting):
            return []
        best = fitting[totals[fitting].argmax()]
        span = int(self.scores[best].argmax())
        if EXAMINED_SPANS[span] < MOVER_FOUND_WITHIN and self._rests_on_one_witness(sure):
            return []
        flipped = np.zeros(len(links.ends), bool)
        flipped[self.own] = sure
        closed, gaps = links.joined() ^ flipped, links.gaps
        zone_voltage = gaps.zone_voltage(self.voltage, self.usable)
        steps = gaps.steps(zone_voltage, lambda values: _last_sums(values)[:, [span]])
        links.gaps = learn(gaps, steps, closed, flipped & closed)
        unsettle(links.gaps, links.gaps.among(self.own))
        zone_voltage = links.gaps.zone_voltage(self.voltage, self.usable)
        onset = self.end - _age(links.gaps, zone_voltage, flipped, closed, int(EXAMINED_SPANS[span]))
        # Not the onset: if that were dated too early, the rows before it would argue for a flip back.
        links.watched.since[flipped] = self.end * self.stride

        rows = np.arange(first_shown(onset, self.end, LOOK_BACK), self.end)
        scores = {"log_odds": round(float(self.margins[sure].min()), 1), "readings": float(self.end - onset)}
        shown = zone_voltage[:, -len(rows) :], rows * self.stride, scores
        evidence = [links.evidence(switch, *shown) for switch in self.district.switches]
        chance = softmax(totals[fitting]) @ (options.closed[fitting] == options.closed[best])
        return links.rearrange(
            self.district, options.closed[best], chance, onset * self.stride, now, evidence
        )

    def _weigh(self, odds: Floats) -> tuple[Floats, Floats]:
        """From `odds` [links, spans]: those of [arrangements, spans], and that each link has flipped."""
        options, flips = self.options, self.flips
        too_early = (self.end - EXAMINED_SPANS) * self.stride <= self.links.watched.since[self.own, None]
        evidence = np.where(too_early, -50, np.where(options.joined[0, :, None], -odds, odds))
        # A ring that has just been closed is usually opened elsewhere at once.
        latest = self.links.watched.since[self.own].max() // self.stride
        first = SWITCHING_PRIOR + FOLLOW_ON_NATS * (latest > self.end - LOOK_BACK and options.prior[0] < 0)
        moved = (options.closed != options.closed[0]).sum(axis=1)
        prior = options.prior - options.prior[0] + (first + FLIP_NATS * (moved - 1)) * (moved > 0)
        rows = np.gradient(EXAMINED_SPANS)
        scores = (
            flips @ evidence + prior[:, None] + np.log(np.where(moved[:, None] > 0, rows, rows / rows.sum()))
        )
        totals = log_sum(scores, axis=1)
        flipped, kept = (log_sum(np.where(side, totals, -1e9), axis=1) for side in (flips.T, ~flips.T))
        return scores, flipped - kept

    def _rests_on_one_witness(self, sure: Flags) -> bool:
        """A flip must show without each meter beside the link, which may have moved or gone wrong, and
        without each feeder that stands for a busbar, which may have been switched itself."""
        picture, mine = self.links.picture, sure[self.gaps.link - self.own.start]
        gaps, best = self.gaps.only(mine), self.pair_odds[mine].max(axis=1)
        order = np.lexsort((-best, gaps.phases // 3, gaps.link))
        closest = order[np.flatnonzero(np.diff((3 * gaps.link + gaps.phases // 3)[order], prepend=-1))]
        sides, busbars = gaps.zones[gaps.ends[closest, :2]], gaps.zones[gaps.busbars(closest)]
        meters = np.array(picture.channels.meter_ids)
        for names, members in ((meters, sides), (picture.beliefs.feeder, busbars)):
            for name in np.unique(names[members[members >= 0]]):
                odds = gaps.link_odds(_pair_odds(gaps, self.voltage, self.usable & (names != name)))[self.own]
                if self._weigh(np.where(sure[:, None], odds, self.odds))[1][sure].min() < 0:
                    return True
        return False


def _age(gaps: Gaps, zone_voltage: Floats, flipped: Flags, closed: Flags, span: int) -> int:
    """Rows since the gaps of the flipped links began, or ceased, to hold still."""
    steps = gaps.steps(zone_voltage, lambda values: values[:, -span:].sum(axis=1, keepdims=True))
    odds = np.where(closed[:, None], gaps.renaming_odds(steps), gaps.renaming_prior)
    renaming = RENAMINGS[odds.argmax(axis=1)][gaps.link]
    matching = renaming[np.arange(len(renaming)), gaps.phases // 3] == gaps.phases % 3
    pairs = np.flatnonzero(flipped[gaps.link] & matching)
    reach = min(LOOK_BACK, 2 * span + 24)
    evidence = np.zeros(reach)
    for pair in pairs:
        gap = zone_voltage[gaps.ends[pair, 0], -reach:] - zone_voltage[gaps.ends[pair, 1], -reach:]
        late, early = gap[-max(3, span // 2) :], gap[: max(8, reach - span * 3 // 2)]
        still, loose = (late, early) if closed[gaps.link[pair]] else (early, late)
        if np.isnan(still).all() or np.isnan(loose).all():
            continue
        # A closed switch holds the gap at a constant, which the two meters' gain errors set.
        level, noise = np.nanmedian(still), gaps.noise[pair, 0] / 2
        tight = max(noise, 0.6 * np.nanmean((still - level) ** 2))
        wide = max(4 * tight, 0.6 * np.nanmean((loose - level) ** 2))
        square = (gap - level) ** 2
        odds = np.nan_to_num(student_log_density(square, tight) - student_log_density(square, wide))
        evidence += odds if closed[gaps.link[pair]] else -odds
    return reach - int(sum_to_end(evidence)[:-2].argmax())
