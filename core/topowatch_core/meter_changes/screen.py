"""The cheap test of every series: whose prediction has gone wrong, and would another place do better?"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Floats, Ints, one_hot, trailing_mean
from topowatch_core.prediction.likelihood import log_densities
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.quick_numpy import nan_as_zero, or_zero

MOST_SERIES = 2500
"""Screened at once, which bounds the memory."""


class Suspicion(NamedTuple):
    end: int  # a row
    series: int
    span: int  # rows
    lead: float = np.inf  # nats, by the quick test


def screen(recent: Recent, spans: Spans, series: Ints) -> list[Suspicion]:
    """Of these series, in order of time."""
    model, found = recent.model, []
    series = series if len(spans.ends) else series[:0]
    sampling = model.period[series] + 8 * model.width[series]
    kinds = (series[sampling == kind] for kind in np.unique(sampling))
    for alike in (part for kind in kinds for part in np.array_split(kind, 1 + len(kind) // MOST_SERIES)):
        rivals = _Screen(recent, spans, alike)
        place, (site, home_site) = rivals.other_phase(), rivals.best_sites()
        place = np.where(site >= 0, model.place[site], place)
        suspects = np.divmod(np.flatnonzero(place >= 0), place.shape[1])
        for length, _ in spans.by_length:
            k, span = (index[spans.lengths[suspects[1]] == length] for index in suspects)
            if len(k):
                ends = spans.ends[span]
                lead = quick_leads(
                    recent, alike[k], site[k, span], place[k, span], ends, length, home_site[k, span]
                )
                drift = 0 if model.usual_noise.is_noisy else CHANGES.quick_drift_nats * length
                chosen = np.flatnonzero(lead > CHANGES.quick_lead_nats + drift).tolist()
                found += [Suspicion(int(ends[n]), int(alike[k[n]]), length, float(lead[n])) for n in chosen]
    return sorted(found)


def quick_leads(
    recent: Recent, series: Ints, site: Ints, place: Ints, ends: Ints, span: int, home_site: Ints
) -> Floats:
    """[series]: the nats by which one rival beats staying, from the best moment of the span before `ends`.

    The rival is a `site`, or the step from the series' own place to its `place`. Staying may be helped by a
    `home_site`. A site of -1 is none.
    """
    model, first, stop = recent.model, int(ends.min()) - span, int(ends.max())
    predictions, width = model.neighbours.predictions, int(model.width[series[0]])
    rows = ends[:, None] - first - 1 - np.arange(span)  # newest first, and gaps last
    gaps = np.isnan(recent.voltage(first, stop)[series[:, None], rows])
    rows = np.take_along_axis(rows, gaps.argsort(axis=1, kind="stable"), axis=1)

    def at(table: Floats, chosen: Ints) -> Floats:
        return (
            table[chosen[:, None], rows]
            if width == 1
            else np.take_along_axis(trailing_mean(table[chosen], width), rows, axis=1)
        )

    voltage, predicted = recent.voltage(first, stop)[series[:, None], rows], recent.predicted(first, stop)
    own, means = voltage - predicted[series[:, None], rows], recent.place_means(first, stop)
    stepped = own - np.float32(model.step_share) * (at(means, place) - at(means, model.place[series]))
    leaning = (predictions.weights[home_site] * (predictions.donors[home_site] == series[:, None])).sum(
        axis=1, keepdims=True
    )
    main = predictions.weights[series].argmax(axis=1)
    share, donor = (
        predictions.weights[series, main, None].clip(0, 0.8),
        at(recent.filled(first, stop), predictions.donors[series, main]),
    )
    errors = {
        "stayed": own,
        "new load": own,
        "beside another": np.where(
            home_site[:, None] >= 0, voltage - at(predicted, home_site) + leaning * own, own
        ),
        "main donor is out of line": (own - share * (voltage - donor)) / (1 - share),
        "stepped": stepped,
        "at the site": np.where(site[:, None] >= 0, voltage - at(predicted, site), stepped),
    }
    variance = np.outer([1, CHANGES.new_load_variance, 1.5, 1.5, 1, 1.5], predictions.error[series] ** 2)
    table, memory = nan_as_zero(np.stack([*errors.values()])), predictions.memory[series, None]
    table -= table[:, :, :1]
    table[:, :, 1:] -= memory * table[:, :, :-1]
    densities = log_densities(table.reshape(-1, span), Noise(0, 0), variance.ravel())
    scores = (densities.reshape(len(errors), *own.shape) * ~np.isnan(own)).cumsum(axis=2)
    return (
        scores[4:].max(axis=0) - np.maximum(scores[0], scores[1:4].max(axis=0) - CHANGES.excuse_nats)
    ).max(axis=1)


class _Screen:
    """Some series that sample alike."""

    def __init__(self, recent: Recent, spans: Spans, series: Ints) -> None:
        self.recent, self.model, self.spans, self.series = recent, recent.model, spans, series
        usual, self.width = self.model.usual_noise, int(self.model.width[series[0]])
        # Where errors have little memory, waiting for two readings in a row would only waste readings.
        self.memory = usual.memory * (usual.is_own_load and self.model.period[series[0]] == 1)
        self.rows = spans.first - 1, spans.stop
        self.voltage = recent.voltage(*self.rows)[series]
        since = self.model.baseline.row_of(self.model.places.since)[series[series < self.model.channels]]
        for k in np.flatnonzero(since >= spans.first):
            self.voltage[k, : since[k] - spans.first + 1] = np.nan
        self.missed = self._whiten(self.voltage - recent.predicted(*self.rows)[series])

        noise = self.model.neighbours.predictions
        error, memory = noise.error[series], noise.memory[series]
        self.scale = (error * np.sqrt(1 + (memory - self.memory) ** 2 / (1 - memory**2)))[:, None]
        surprise = self.missed / self.scale
        self._remove_standing_levels(surprise)
        gaps = np.isnan(surprise)
        surprise = or_zero(surprise, ~gaps)
        self.surprise = surprise.clip(-CHANGES.wildest_error, CHANGES.wildest_error)
        surprise -= self.surprise
        surprise *= CHANGES.beyond_wildest
        surprise += self.surprise
        self.count = np.maximum(spans.lengths.astype(np.float32) - spans.sums(gaps.astype(np.float32)), 1)
        self.total, self.power = spans.sums(self.surprise), spans.sums(surprise * surprise)

    def other_phase(self) -> Ints:
        """[series, spans]: a place, or -1. Where own load drowns the misfit, an error may follow
        that step."""
        model, places = self.model, np.full(self.count.shape, -1)
        spans = self.spans.from_length(CHANGES.sudden_rows)
        if not len(spans.ends):
            return places
        found, count, total, power = (
            table[:, -len(spans.ends) :] for table in (places, self.count, self.total, self.power)
        )
        means = self._whiten(trailing_mean(self.recent.place_means(*self.rows), self.width))
        homes, home = np.unique(model.place[self.series], return_inverse=True)
        lengths, energy = spans.lengths.astype(np.float32), power - total**2 / count
        best = CHANGES.step_lead_nats * self.scale * (energy / count + 0.3)
        for other in model.other_phases[homes].T:
            step = (means[other] - means[homes]) * (np.float32(model.step_share) * (other >= 0))[:, None]
            along = spans.sums(step) / lengths
            size = (spans.sums(step * step) / lengths - along**2)[home] * count
            lead = spans.sums(step[home] * self.surprise) - along[home] * total - size / (2 * self.scale)
            np.copyto(found, other[home, None], where=lead > best)
            np.maximum(lead, best, out=best)
        return places

    def best_sites(self) -> Ints:
        """[2, series, spans]: a site elsewhere that fits better, or -1; and the best at home.

        Only the worst fits of each span are compared with sites.
        """
        model, spans, found = self.model, self.spans, np.full((2, *self.count.shape), -1)
        channels = int(np.count_nonzero(self.series < model.channels))
        # With its level: clipped, a large shift would otherwise look like a perfect fit.
        # A Student-t of unit scale has a variance of 5/3, and its sample variance is unsteady.
        misfit = (
            (0.6 * self.power[:channels] - self.count[:channels]) / np.sqrt(3 * self.count[:channels])
        ).T
        sites = self._whiten(
            trailing_mean(self.recent.predicted(*self.rows)[model.landmarks], self.width)
        ).T.copy()
        for length, ends in spans.by_length:
            own = np.flatnonzero(spans.lengths == length)
            worst = misfit[own]
            number = min(
                int((worst > CHANGES.misfit_sigmas).sum(axis=1).max()), 8 + channels * min(length, 32) // 1024
            )
            if number:
                chosen = np.argpartition(-worst, number - 1, axis=1)[:, :number]
                sigmas = np.take_along_axis(worst, chosen, axis=1)
                credit = CHANGES.nats_per_sigma * sigmas * (length <= CHANGES.sudden_rows * self.width)
                needed = np.where(sigmas > CHANGES.misfit_sigmas, CHANGES.site_lead_nats - credit, np.inf)
                span, k, best = self._compare(sites, chosen, ends - length - spans.first, length, needed)
                found[:, chosen[span, k], own[span]] = best
        return found

    def _remove_standing_levels(self, surprise: Floats) -> None:
        block, first = CHANGES.standing_rows, self.spans.first
        start, stop = (first // block - 1) * block, (self.spans.stop - 1) // block * block
        missed = (self.recent.voltage(start, stop) - self.recent.predicted(start, stop))[self.series]
        in_block = one_hot(np.arange(stop - start) // block, (stop - start) // block).astype(np.float32)
        counts = np.maximum(~np.isnan(missed) @ in_block, 1)
        levels = nan_as_zero(missed) @ in_block / counts * (1 - self.memory) / self.scale
        stands = np.abs(levels) > CHANGES.standing_scales
        chosen = np.flatnonzero(stands.any(axis=1))
        by_row = (levels * stands)[chosen].repeat(block, axis=1)
        surprise[chosen] -= by_row[:, first % block :][:, : surprise.shape[1]]

    def _whiten(self, rows: Floats) -> Floats:
        return rows[..., 1:] - self.memory * rows[..., :-1] if self.memory else rows[..., 1:]

    def _compare(
        self, sites: Floats, chosen: Ints, begins: Ints, length: int, needed: Floats
    ) -> tuple[Ints, Ints, Ints]:
        """Where in [spans, chosen] a site elsewhere beats its own prediction by the `needed` nats; and for
        those, [2, any], that site and the best other one at home."""
        own = sliding_window_view(self.missed, length, axis=1)[chosen, begins[:, None]]
        mine = self._whiten(sliding_window_view(self.voltage, length + 1, axis=1)[chosen, begins[:, None]])
        seen = ~np.isnan(own)
        count = np.maximum(seen.sum(axis=2, keepdims=True), 1).astype(np.float32)

        def centred(rows: Floats) -> Floats:
            rows = or_zero(rows, seen)
            return (rows - rows.sum(axis=2, keepdims=True) / count) * seen

        own, mine = centred(own), centred(mine)
        others = sliding_window_view(sites[begins[0] :], length, axis=0)[begins - begins[0]].transpose(
            0, 2, 1
        )
        others -= others.mean(axis=1, keepdims=True)  # [spans, rows, sites]
        misfit = (-2 * mine) @ others
        misfit += seen.astype(np.float32) @ np.square(others, out=others)
        total, stayed = (np.vecdot(rows, rows) for rows in (mine, own))
        # The best site of all must do so much better, so most need no closer look.
        allowed = np.exp(-2 * needed / count[:, :, 0])
        span, k = np.nonzero(misfit.min(axis=2) + total < allowed * stayed)
        model, series = self.model, self.series[chosen[span, k], None]
        misfit, at_home = (
            misfit[span, k] + total[span, k, None],
            model.place[model.landmarks] == model.place[series],
        )
        elsewhere, home = (
            np.where(at_home, np.inf, misfit),
            np.where(at_home & (model.landmarks != series), misfit, np.inf),
        )
        at_best_home = home.min(axis=1)
        better = elsewhere.min(axis=1) < allowed[span, k] * np.minimum(
            stayed[span, k], CHANGES.home_leeway * at_best_home
        )
        best = (
            model.landmarks[elsewhere.argmin(axis=1)],
            np.where(at_best_home < np.inf, model.landmarks[home.argmin(axis=1)], -1),
        )
        return span[better], k[better], np.stack(best)[:, better]
