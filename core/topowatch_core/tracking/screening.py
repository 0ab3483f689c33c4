"""The cheap test of every interval: whose prediction has gone wrong, and would another place do better?"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topowatch_core.tracking.looks import Looks
from topowatch_core.tracking.maths import Flags, Floats, Ints
from topowatch_core.tracking.recent import Recent

MISFIT_SIGMAS = 2.5
LEAD_NATS, STEP_LEAD_NATS = 8.0, 5.5
"""Lenient: the screen only chooses what gets the full examination."""
SUDDEN_SPAN, NATS_PER_SIGMA = 16, 0.1
"""A span this short is too short for a clear lead, so a gross misfit counts towards it."""
LONG_NATS = 0.06
"""More is asked per row of a longer one, where proof is usually quick."""
WILDEST = 6.0
"""Errors are clipped at this many scales, so that one spike is not a suspect."""
HOME_LEEWAY = 2.5
"""Sites at home lean on the suspect, so one must fit this much better than its prediction to clear it."""


def screen(recent: Recent, looks: Looks) -> list[tuple[int, int, int]]:
    """(end, span, series) for each suspect, in order."""
    if not len(looks.ends):
        return []
    screening = _Screening(recent, looks)
    series, look = np.nonzero(screening.follows_other_phase() | screening.fits_better_elsewhere())
    return sorted(zip(looks.ends[look].tolist(), looks.spans[look].tolist(), series.tolist(), strict=True))


class _Screening:
    def __init__(self, recent: Recent, looks: Looks) -> None:
        self.recent, self.looks = recent, looks
        self.voltage = recent.voltage(looks.first - 1, looks.stop)
        self.predicted = recent.predicted(looks.first - 1, looks.stop)
        missed = self.predicted[recent.subject]
        np.subtract(self.voltage, missed, out=missed)
        for channel in np.flatnonzero(recent.seating.since >= looks.first):
            missed[channel, : recent.seating.since[channel] - looks.first + 1] = np.nan
        self.missed = self._whiten(missed)

        self.scale = recent.error * np.sqrt(
            1 + (recent.memory - recent.usual_memory) ** 2 / (1 - recent.memory**2)
        )
        surprise = self.missed / self.scale[:, None]
        gaps = np.isnan(surprise)
        surprise[gaps] = 0
        self.surprise = surprise.clip(-WILDEST, WILDEST, out=surprise)
        self.count = np.maximum(looks.spans.astype(np.float32) - looks.sums(gaps.astype(np.float32)), 1)
        self.total = looks.sums(surprise)
        self.power = looks.sums(surprise * surprise)
        self.energy = self.power - self.total**2 / self.count

    def follows_other_phase(self) -> Flags:
        """[series, looks]. Where its own load drowns the misfit, an error may still follow that step."""
        recent, looks = self.recent, self.looks
        means = self._whiten(recent.place_means(looks.first - 1, looks.stop))
        homes, site, home = np.unique(recent.seating.site_place[recent.home], True, True)
        spans, found = looks.spans.astype(np.float32), np.zeros(self.count.shape, bool)
        for other in recent.seating.other_phases[recent.home[site]].T:
            step = (means[other] - means[homes]) * (np.float32(recent.step_share) * (other >= 0))[:, None]
            along = looks.sums(step) / spans
            size = (looks.sums(step * step) / spans - along**2)[home] * self.count
            pull = looks.sums(step[home] * self.surprise) - along[home] * self.total
            lead = (pull - size / (2 * self.scale[:, None])) * self.count
            found |= lead > STEP_LEAD_NATS * self.scale[:, None] * (self.energy + 0.3 * self.count)
        return found & (recent.place >= 0)[:, None] & (looks.spans >= SUDDEN_SPAN)

    def fits_better_elsewhere(self) -> Flags:
        """[series, looks]. Only the worst fits of each look are compared with every site."""
        recent, looks, channels = self.recent, self.looks, self.recent.channels
        # With its level: clipped, a large shift would otherwise look like a perfect fit.
        # A Student-t of unit scale has a variance of 5/3, and its sample variance is unsteady.
        misfit = (
            (0.6 * self.power[:channels] - self.count[:channels]) / np.sqrt(3 * self.count[:channels])
        ).T
        misfit[:, recent.place[:channels] < 0] = 0
        sites, found = self._whiten(self.predicted[recent.landmarks]), np.zeros(self.count.shape, bool)
        for span, ends in looks.by_span:
            own = np.flatnonzero(looks.spans == span)
            worst = misfit[own]
            number = min(int((worst > MISFIT_SIGMAS).sum(axis=1).max()), 8 + channels * span // 1024)
            if number:
                series = np.argpartition(-worst, number - 1, axis=1)[:, :number]
                lead = self._lead(sites, series, ends - span - looks.first, span)
                sigmas = np.take_along_axis(worst, series, axis=1)
                credit = NATS_PER_SIGMA * sigmas * (span <= SUDDEN_SPAN)
                credit -= LONG_NATS * max(span - SUDDEN_SPAN, 0) * (not recent.noisy)
                found[series, own[:, None]] = (sigmas > MISFIT_SIGMAS) & (lead + credit > LEAD_NATS)
        return found

    def _whiten(self, rows: Floats) -> Floats:
        memory = self.recent.usual_memory
        return rows[..., 1:] - memory * rows[..., :-1] if memory else rows[..., 1:]

    def _lead(self, sites: Floats, series: Ints, begins: Ints, span: int) -> Floats:
        """[looks, suspects]: by how many nats the best site elsewhere beats the suspect's own prediction."""
        own = sliding_window_view(self.missed, span, axis=1)[series, begins[:, None]]
        mine = self._whiten(sliding_window_view(self.voltage, span + 1, axis=1)[series, begins[:, None]])
        seen = ~np.isnan(own)
        count = np.maximum(seen.sum(axis=2, keepdims=True), 1).astype(np.float32)

        def centred(rows: Floats) -> Floats:
            rows = np.where(seen, rows, np.float32(0))
            return (rows - rows.sum(axis=2, keepdims=True) / count) * seen

        own, mine = centred(own), centred(mine)
        others = sliding_window_view(np.ascontiguousarray(sites[:, begins[0] :].T), span, axis=0)
        others = others[begins - begins[0]].transpose(0, 2, 1)  # [looks, rows, sites]
        others -= others.mean(axis=1, keepdims=True)
        misfit = (-2 * mine) @ others
        misfit += seen.astype(np.float32) @ (others * others)
        recent, total = self.recent, (mine * mine).sum(axis=2)
        at_home = recent.seating.site_place[recent.landmarks] == recent.place[series][:, :, None]
        home = np.minimum(
            (own * own).sum(axis=2), HOME_LEEWAY * (misfit.min(axis=2, where=at_home, initial=np.inf) + total)
        )
        np.putmask(misfit, at_home, np.inf)
        return (
            0.5
            * count[:, :, 0]
            * np.log(np.maximum(home, 1e-6) / np.maximum(misfit.min(axis=2) + total, 1e-6))
        )
