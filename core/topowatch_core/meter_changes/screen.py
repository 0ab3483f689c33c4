"""The cheap test of every series: whose prediction has gone wrong, and would another place do better?"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Floats, Ints, trailing_mean
from topowatch_core.prediction.likelihood import log_densities
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans


class Suspicion(NamedTuple):
    end: int  # a row
    series: int
    span: int  # rows


def screen(recent: Recent, spans: Spans, series: Ints) -> list[Suspicion]:
    """Of these series, in order of time."""
    model, found = recent.model, []
    sampling = model.period[series] + 8 * model.width[series]
    for alike in (series[sampling == kind] for kind in np.unique(sampling)):
        rivals = _Screen(recent, spans, alike)
        place, site = rivals.other_phase(), rivals.site_elsewhere()
        place = np.where(site >= 0, model.place[site], place)
        for length, _ in spans.by_length:
            k, span = np.nonzero((place >= 0) & (spans.lengths == length))
            if len(k):
                ends = spans.ends[span]
                lead = quick_leads(recent, alike[k], site[k, span], place[k, span], ends, length)
                chosen = np.flatnonzero(lead > CHANGES.quick_lead_nats).tolist()
                found += [Suspicion(int(ends[n]), int(alike[k[n]]), length) for n in chosen]
    return sorted(found)


def quick_leads(recent: Recent, series: Ints, site: Ints, place: Ints, ends: Ints, span: int) -> Floats:
    """[series]: the nats by which one rival beats staying, from the best moment in the `span` rows
    before `ends`.

    The rival is a `site` (-1: none), or the step from the series' own place to its `place`.
    """
    model, first, stop = recent.model, int(ends.min()) - span, int(ends.max())
    rows, width = ends[:, None] - first - 1 - np.arange(span), int(model.width[series[0]])  # newest first
    voltage = recent.voltage(first, stop)[series[:, None], rows]
    rows = np.take_along_axis(rows, np.isnan(voltage).argsort(axis=1, kind="stable"), axis=1)
    voltage, predicted = recent.voltage(first, stop)[series[:, None], rows], recent.predicted(first, stop)
    means = trailing_mean(recent.place_means(first, stop), width)
    step = means[place[:, None], rows] - means[model.place[series, None], rows]
    own = voltage - predicted[series[:, None], rows]
    there = np.take_along_axis(trailing_mean(predicted[site], width), rows, axis=1)
    stepped = own - np.float32(model.step_share) * step
    errors = np.nan_to_num(
        np.concatenate([own, own, stepped, np.where(site[:, None] >= 0, voltage - there, stepped)])
    )
    variance = np.outer(
        [1, CHANGES.new_load_variance, 1, 1.5], model.neighbours.predictions.error[series] ** 2
    )
    densities = log_densities(errors, Noise(0, _memory(recent, series[0])), variance.ravel())
    stayed, new_load, *went = (densities.reshape(4, *own.shape) * ~np.isnan(own)).cumsum(axis=2)
    return (np.maximum(*went) - np.maximum(stayed, new_load + CHANGES.nuisance / 2)).max(axis=1)


def _memory(recent: Recent, series: int) -> float:
    """Where errors have little memory, waiting for two readings in a row would only waste readings."""
    usual = recent.model.usual_noise
    return usual.memory * (usual.is_own_load and recent.model.period[series] == 1)


class _Screen:
    """Some series that sample alike."""

    def __init__(self, recent: Recent, spans: Spans, series: Ints) -> None:
        self.recent, self.model, self.spans, self.series = recent, recent.model, spans, series
        self.memory, self.width = _memory(recent, series[0]), int(self.model.width[series[0]])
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
        gaps = np.isnan(surprise)
        surprise[gaps] = 0
        self.surprise = surprise.clip(-CHANGES.wildest_error, CHANGES.wildest_error, out=surprise)
        self.count = np.maximum(spans.lengths.astype(np.float32) - spans.sums(gaps.astype(np.float32)), 1)
        self.total, self.power = spans.sums(surprise), spans.sums(surprise * surprise)

    def other_phase(self) -> Ints:
        """[series, spans]: a place, or -1. Where own load drowns the misfit, an error may follow
        that step."""
        model, spans, found = self.model, self.spans, np.full(self.count.shape, -1)
        means = self._whiten(trailing_mean(self.recent.place_means(*self.rows), self.width))
        homes, home = np.unique(model.place[self.series], return_inverse=True)
        lengths, energy = spans.lengths.astype(np.float32), self.power - self.total**2 / self.count
        best = CHANGES.step_lead_nats * self.scale * (energy / self.count + 0.3)
        best[:, spans.lengths < CHANGES.sudden_rows] = np.inf
        for other in model.other_phases[homes].T:
            step = (means[other] - means[homes]) * (np.float32(model.step_share) * (other >= 0))[:, None]
            along = spans.sums(step) / lengths
            size = (spans.sums(step * step) / lengths - along**2)[home] * self.count
            lead = spans.sums(step[home] * self.surprise) - along[home] * self.total - size / (2 * self.scale)
            found, best = np.where(lead > best, other[home, None], found), np.maximum(lead, best)
        return found

    def site_elsewhere(self) -> Ints:
        """[series, spans]: a site, or -1. Only the worst fits of each span are compared with sites."""
        model, spans, found = self.model, self.spans, np.full(self.count.shape, -1)
        channels = int(np.count_nonzero(self.series < model.channels))
        # With its level: clipped, a large shift would otherwise look like a perfect fit.
        # A Student-t of unit scale has a variance of 5/3, and its sample variance is unsteady.
        misfit = (
            (0.6 * self.power[:channels] - self.count[:channels]) / np.sqrt(3 * self.count[:channels])
        ).T
        sites = self._whiten(trailing_mean(self.recent.predicted(*self.rows)[model.landmarks], self.width))
        for length, ends in spans.by_length:
            own = np.flatnonzero(spans.lengths == length)
            worst = misfit[own]
            number = min(
                int((worst > CHANGES.misfit_sigmas).sum(axis=1).max()), 8 + channels * length // 1024
            )
            if number:
                chosen = np.argpartition(-worst, number - 1, axis=1)[:, :number]
                lead, site = self._best_sites(sites, chosen, ends - length - spans.first, length)
                sigmas = np.take_along_axis(worst, chosen, axis=1)
                lead += CHANGES.nats_per_sigma * sigmas * (length <= CHANGES.sudden_rows * self.width)
                better = (sigmas > CHANGES.misfit_sigmas) & (lead > CHANGES.site_lead_nats)
                found[chosen, own[:, None]] = np.where(better, site, -1)
        return found

    def _whiten(self, rows: Floats) -> Floats:
        return rows[..., 1:] - self.memory * rows[..., :-1] if self.memory else rows[..., 1:]

    def _best_sites(self, sites: Floats, chosen: Ints, begins: Ints, length: int) -> tuple[Floats, Ints]:
        """[spans, chosen] twice: the nats by which the best site elsewhere beats its own
        prediction, and it."""
        own = sliding_window_view(self.missed, length, axis=1)[chosen, begins[:, None]]
        mine = self._whiten(sliding_window_view(self.voltage, length + 1, axis=1)[chosen, begins[:, None]])
        seen = ~np.isnan(own)
        count = np.maximum(seen.sum(axis=2, keepdims=True), 1).astype(np.float32)

        def centred(rows: Floats) -> Floats:
            rows = np.where(seen, rows, np.float32(0))
            return (rows - rows.sum(axis=2, keepdims=True) / count) * seen

        own, mine = centred(own), centred(mine)
        others = sliding_window_view(np.ascontiguousarray(sites[:, begins[0] :].T), length, axis=0)
        others = others[begins - begins[0]].transpose(0, 2, 1)  # [spans, rows, sites]
        others -= others.mean(axis=1, keepdims=True)
        misfit = (-2 * mine) @ others
        misfit += seen.astype(np.float32) @ (others * others)
        model, total = self.model, (mine * mine).sum(axis=2)
        at_home = model.place[model.landmarks] == model.place[self.series[chosen]][:, :, None]
        home = np.minimum(
            (own * own).sum(axis=2),
            CHANGES.home_leeway * (misfit.min(axis=2, where=at_home, initial=np.inf) + total),
        )
        np.putmask(misfit, at_home, np.inf)
        best = misfit.argmin(axis=2)
        elsewhere = np.take_along_axis(misfit, best[:, :, None], axis=2)[:, :, 0] + total
        return 0.5 * count[:, :, 0] * np.log(
            np.maximum(home, 1e-6) / elsewhere.clip(1e-6, 1e6)
        ), model.landmarks[best]
