"""The cheap test of every series: whose prediction has gone wrong, and would another place do better?"""

from typing import NamedTuple

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Floats, Ints, trailing_mean
from topowatch_core.prediction.likelihood import log_densities
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.quick_numpy import along_rows, count_along, means_along, nan_as_zero, or_zero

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
        places, (sites, home_sites) = rivals.other_phase(), rivals.best_sites()
        suspects = np.divmod(np.flatnonzero(np.maximum(sites, places) >= 0), len(spans.ends))
        lengths = spans.lengths[suspects[1]]
        for length in set(lengths.tolist()):
            k, span = (index[lengths == length] for index in suspects)
            site, ends = sites[k, span], spans.ends[span]
            place = np.where(site >= 0, model.place[site], places[k, span])
            lead = quick_leads(recent, alike[k], site, place, ends, length, home_sites[k, span])
            drift = 0 if model.usual_noise.is_noisy else CHANGES.quick_drift_nats * length
            chosen = lead > CHANGES.quick_lead_nats + drift
            leading = (column[chosen].tolist() for column in (ends, alike[k], lead))
            found += [Suspicion(end, one, length, nats) for end, one, nats in zip(*leading, strict=True)]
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
    rows = (ends - first - 1)[:, None] - np.arange(span)  # newest first, and gaps last
    voltage = recent.voltage(first, stop)[series[:, None], rows]
    order = np.isnan(voltage).argsort(axis=1, kind="stable")
    rows, voltage = along_rows(rows, order), along_rows(voltage, order)

    def at(table: Floats, chosen: Ints) -> Floats:
        return (
            table[chosen[:, None], rows]
            if width == 1
            else along_rows(trailing_mean(table[chosen], width), rows)
        )

    predicted, means = recent.predicted(first, stop), recent.place_means(first, stop)
    own = voltage - predicted[series[:, None], rows]
    stepped = own - np.float32(model.step_share) * (at(means, place) - at(means, model.place[series]))
    leaning = np.vecdot(predictions.weights[home_site], predictions.donors[home_site] == series[:, None])
    weights = predictions.weights[series]
    share = np.minimum(weights.max(axis=1, keepdims=True), 0.8)
    donor = at(recent.filled(first, stop), predictions.donors[series, weights.argmax(axis=1)])
    errors = {
        "stayed": own,
        "new load": own,
        "beside another": np.where(
            home_site[:, None] >= 0, voltage - at(predicted, home_site) + leaning[:, None] * own, own
        ),
        "main donor is out of line": (own - share * (voltage - donor)) / (1 - share),
        "stepped": stepped,
        "at the site": np.where(site[:, None] >= 0, voltage - at(predicted, site), stepped),
    }
    variance = (
        np.array([[1], [CHANGES.new_load_variance], [1.5], [1.5], [1], [1.5]])
        * predictions.error[series] ** 2
    )
    table, memory = nan_as_zero(np.array([*errors.values()])), predictions.memory[series, None]
    table = table - table[:, :, :1]
    table[:, :, 1:] -= memory * table[:, :, :-1]
    densities = log_densities(table.reshape(-1, span), Noise(0, 0), variance.ravel())
    scores = (densities.reshape(table.shape) * (own == own)).cumsum(axis=2)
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
        since = self.model.baseline.row_of(self.model.places.since[series[series < self.model.channels]])
        for k in np.flatnonzero(since >= spans.first):
            self.voltage[k, : since[k] - spans.first + 1] = np.nan
        self.missed = self._whiten(self.voltage - recent.predicted(*self.rows)[series])

        noise = self.model.neighbours.predictions
        error, memory = noise.error[series], noise.memory[series]
        self.scale = (error * np.sqrt(1 + (memory - self.memory) ** 2 / (1 - memory**2)))[:, None]
        surprise = self.missed / self.scale
        self._remove_standing_levels(surprise)
        seen = surprise == surprise
        surprise = or_zero(surprise, seen)
        self.surprise = surprise.clip(-CHANGES.wildest_error, CHANGES.wildest_error)
        surprise -= self.surprise
        surprise *= CHANGES.beyond_wildest
        surprise += self.surprise
        self.count = np.maximum(spans.sums(seen.astype(np.float32)), 1)
        self.power = spans.sums(np.square(surprise, out=surprise))

    def other_phase(self) -> Ints:
        """[series, spans]: a place, or -1. Where own load drowns the misfit, an error may follow
        that step."""
        model, places = self.model, np.full(self.count.shape, -1, np.int32)
        spans = self.spans.from_length(CHANGES.sudden_rows)
        if not len(spans.ends):
            return places
        count, power = (
            np.ascontiguousarray(table[:, -len(spans.ends) :]) for table in (self.count, self.power)
        )
        means = self._whiten(trailing_mean(self.recent.place_means(*self.rows), self.width))
        total, home, lengths = (
            spans.sums(self.surprise),
            model.place[self.series],
            spans.lengths.astype(np.float32),
        )
        best = CHANGES.step_lead_nats * self.scale * ((power - total**2 / count) / count + 0.3)
        count /= 2 * self.scale
        for other in model.other_phases.T:
            step = (means[other] - means) * (np.float32(model.step_share) * (other >= 0))[:, None]
            along = spans.sums(step) / lengths
            size = spans.sums(step * step) / lengths - along**2
            lead = spans.sums(step[home] * self.surprise) - along[home] * total - size[home] * count
            k, span = np.divmod(np.flatnonzero(lead > best), len(lengths))
            places[k, span - len(lengths)], best[k, span] = other[home[k]], lead[k, span]
        return places

    def best_sites(self) -> Ints:
        """[2, series, spans]: a site elsewhere that fits better, or -1; and the best at home.

        Only the worst fits of each span are compared with sites.
        """
        model, spans, found = self.model, self.spans, np.full((2, *self.count.shape), -1, np.int32)
        channels = int(np.count_nonzero(self.series < model.channels))
        # With its level: clipped, a large shift would otherwise look like a perfect fit.
        # A Student-t of unit scale has a variance of 5/3, and its sample variance is unsteady.
        count = self.count[:channels]
        sigmas = ((0.6 * self.power[:channels] - count) / np.sqrt(3 * count)).T.copy()
        misfitting = count_along(sigmas > CHANGES.misfit_sigmas, 1)
        sites = self._whiten(
            trailing_mean(self.recent.predicted(*self.rows)[model.landmarks], self.width)
        ).T.copy()
        own = np.array([self.missed[:channels], self._whiten(self.voltage[:channels])]).reshape(2, -1)
        hopes = []
        for (length, ends), columns in zip(spans.by_length, spans.columns, strict=True):
            if number := min(int(misfitting[columns].max()), 8 + channels * min(length, 32) // 1024):
                chosen = sigmas[columns].argpartition(-number, axis=1)[:, -number:]
                worst = along_rows(sigmas[columns], chosen)
                credit = CHANGES.nats_per_sigma * worst * (length <= CHANGES.sudden_rows * self.width)
                needed = np.where(worst > CHANGES.misfit_sigmas, CHANGES.site_lead_nats - credit, np.inf)
                rows = (ends - spans.first)[:, None] - np.arange(length, 0, -1)
                cells = chosen[:, :, None] * len(sites) + rows[:, None]
                span, k, *fits = _compare(own.take(cells, axis=1), sites[rows], needed)
                hopes.append((chosen[span, k], span + columns.start, *fits))
        if hopes:
            k, span, *fits = map(np.concatenate, zip(*hopes, strict=True))
            found[:, k, span] = self._best_elsewhere(self.series[k], *fits)
        return found

    def _remove_standing_levels(self, surprise: Floats) -> None:
        block, first = CHANGES.standing_rows, self.spans.first
        start, stop = (first // block - 1) * block, (self.spans.stop - 1) // block * block
        missed = self.recent.voltage(start, stop)[self.series]
        missed -= self.recent.predicted(start, stop)[self.series]
        missed = missed.reshape(len(missed), -1, block)
        seen = missed == missed
        levels = means_along(or_zero(missed, seen))[:, :, 0] * (1 - self.memory) / self.scale
        levels *= block / np.maximum(count_along(seen, 2), 1)
        stands = np.abs(levels) > CHANGES.standing_scales
        chosen = np.flatnonzero(stands.any(axis=1))
        by_row = (levels * stands)[chosen].repeat(block, axis=1)
        surprise[chosen] -= by_row[:, first % block :][:, : surprise.shape[1]]

    def _whiten(self, rows: Floats) -> Floats:
        return rows[..., 1:] - self.memory * rows[..., :-1] if self.memory else rows[..., 1:]

    def _best_elsewhere(self, series: Ints, misfit: Floats, stayed: Floats, allowed: Floats) -> Ints:
        """[2, series], from what `_compare` gives: the site elsewhere, if it fits so much better than any
        at home too; and the best other one at home. None is -1."""
        model, each = self.model, np.arange(len(series))
        at_home = model.place[model.landmarks] == model.place[series, None]
        elsewhere = np.where(at_home, np.inf, misfit)
        home = np.where(at_home & (model.landmarks != series[:, None]), misfit, np.inf)
        rival, neighbour = elsewhere.argmin(axis=1), home.argmin(axis=1)
        at_best_home = home[each, neighbour]
        is_better = elsewhere[each, rival] < allowed * np.minimum(stayed, CHANGES.home_leeway * at_best_home)
        return np.where(
            [is_better, is_better & (at_best_home < np.inf)], model.landmarks[[rival, neighbour]], -1
        )


def _compare(own: Floats, sites: Floats, needed: Floats) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Where in [spans, series] some site beats the series' own prediction by the `needed` nats.

    `own` [2, spans, series, rows] are errors and voltages, and `sites` is [spans, rows, sites]. For those it
    also gives the sum of squared errors at each site, that sum as it is, and the share that the nats allow.
    """
    seen = own[0] == own[0]
    present = seen.astype(np.float32)
    count = np.maximum(count_along(seen, 2), 1).astype(np.float32)
    both = or_zero(own, seen)
    both -= means_along(both) * (seen.shape[2] / count[:, :, None]) * present
    stayed, total = np.einsum("...i,...i->...", both, both)
    sites -= np.full((1, seen.shape[2]), 1 / seen.shape[2], np.float32) @ sites
    misfit = (-2 * both[1]) @ sites
    misfit += present @ np.square(sites, out=sites)
    allowed = np.exp(-2 * needed / count)
    span, k = (misfit.min(axis=2) + total < allowed * stayed).nonzero()
    return span, k, misfit[span, k] + total[span, k, None], stayed[span, k], allowed[span, k]
