"""The cheap test of every interval: whose prediction has gone wrong, and would another site do better?"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from topowatch_core.tracking.maths import Floats, Ints
from topowatch_core.tracking.recent import Recent

SPANS = ((8, 2), (16, 4), (32, 8), (64, 16), (128, 32), (256, 96))
"""Each span of rows is looked at every so many rows. Short ones are early, long ones are sensitive."""
MISFIT_SIGMAS = 2.0
LEAD_NATS = 7.0
"""Lenient: the screen only chooses what gets the full examination."""
STEP_LEAD_NATS = 7.0
WILDEST = 6.0
"""Errors are clipped at this many scales, so that one spike is not a suspect."""


def due(start: int, stop: int, every: int) -> Ints:
    """The multiples of `every` that the rows from `start` to `stop` complete."""
    return np.arange(start // every + 1, stop // every + 1) * every


def look_back(start: int, stop: int) -> int:
    """The first row that the spans ending in these rows need."""
    return min(
        (int(ends[0]) - span - 1 for span, every in SPANS if len(ends := due(start, stop, every))),
        default=stop,
    )


def screen(recent: Recent, start: int, stop: int) -> list[tuple[int, int, int]]:
    """(end, series, span) for each suspect in the spans that end in these rows."""
    seating, neighbourhood = recent.seating, recent.neighbourhood
    first, sites = look_back(start, stop), len(neighbourhood.columns)
    if first == stop:
        return []
    voltage, predicted = recent.voltage(first, stop), recent.predicted(first, stop)
    memory, error, place = recent.memory, recent.error, recent.place

    missed = voltage - predicted[recent.subject]
    for channel in np.flatnonzero(seating.since > first):
        missed[channel, : seating.since[channel] - first] = np.nan
    # Where errors have little memory, waiting for two readings in a row would only waste readings.
    common = float(np.median(neighbourhood.memory[:sites]))
    common *= common > 0.3
    scale = (error if common else error / np.sqrt(1 - memory**2))[:, None]

    def surprises(rows: Floats) -> Floats:
        return (rows[:, 1:] - memory[:, None] * rows[:, :-1] if common else rows[:, 1:]) / scale

    surprise = surprises(missed)
    seen = ~np.isnan(surprise)
    surprise = np.where(seen, surprise, np.float32(0)).clip(-WILDEST, WILDEST)

    looks = [(span, due(start, stop, every)) for span, every in SPANS]
    ends = np.concatenate([ends for _, ends in looks])
    spans = np.concatenate([np.full(len(ends), span) for span, ends in looks])
    rows = np.arange(first + 1, stop)
    inside = ((rows < ends[:, None]) & (rows >= (ends - spans)[:, None])).astype(np.float32)
    count = np.maximum(inside @ seen.T.astype(np.float32), 1)
    total = inside @ surprise.T
    energy = inside @ (surprise * surprise).T - total**2 / count
    # A Student-t of unit scale has a variance of 5/3, and its sample variance is unsteady.
    misfit = (0.6 * energy - count) / np.sqrt(3 * count)
    misfit[:, place < 0] = misfit[:, recent.channels :] = 0

    # Where its own load drowns the misfit, its error may still follow the step to another phase.
    means, suspects = recent.place_means(first, stop), []
    for other in seating.other_phases[recent.home].T:
        step = surprises(means[other] - means[seating.site_place[recent.home]]) * seen
        along = inside @ step.T
        pull = inside @ (step * surprise).T - along * total / count
        size = inside @ (step * step).T - along**2 / count
        lead = (pull - size / 2) * count / (energy + 0.3 * count)
        suspects += [
            (int(ends[look]), int(series), int(spans[look]))
            for look, series in np.argwhere((lead > STEP_LEAD_NATS) & (other >= 0) & (place >= 0))
        ]
    for span, span_ends in looks:
        worst = misfit[spans == span]
        number = min(int((worst > MISFIT_SIGMAS).sum(axis=1).max(initial=0)), 8 + len(place) * span // 512)
        if not number:
            continue
        series = np.argpartition(-worst, number - 1, axis=1)[:, :number]
        begins = span_ends - span - 1 - first
        lead = _lead(
            voltage, missed, predicted[:sites], series, begins, span, common, seating.site_place, place
        )
        flagged = (np.take_along_axis(worst, series, axis=1) > MISFIT_SIGMAS) & (lead > LEAD_NATS)
        suspects += [(int(span_ends[look]), int(series[look, k]), span) for look, k in np.argwhere(flagged)]
    return suspects


def _lead(
    voltage: Floats,
    missed: Floats,
    sites: Floats,
    series: Ints,
    begins: Ints,
    span: int,
    memory: float,
    site_place: Ints,
    place: Ints,
) -> Floats:
    """[looks, suspects]: by how many nats the best site elsewhere beats the suspect's own prediction."""

    def spans_of(rows: Floats) -> Floats:
        return sliding_window_view(rows, span + 1, axis=1)

    def whiten(rows: Floats) -> Floats:
        return rows[..., 1:] - memory * rows[..., :-1] if memory else rows[..., 1:]

    own = whiten(spans_of(missed)[series, begins[:, None]])
    seen = ~np.isnan(own)
    count = np.maximum(seen.sum(axis=2, keepdims=True), 1).astype(np.float32)

    def centred(rows: Floats) -> Floats:
        rows = np.where(seen, rows, np.float32(0))
        return (rows - rows.sum(axis=2, keepdims=True) / count) * seen

    own, mine = centred(own), centred(whiten(spans_of(voltage)[series, begins[:, None]]))
    others = whiten(spans_of(sites)[:, begins]).transpose(1, 2, 0)  # [looks, rows, sites]
    others = others - others.mean(axis=1, keepdims=True)
    misfit = (-2 * mine) @ others + seen.astype(np.float32) @ (others * others)
    at_home, total = site_place == place[series][:, :, None], (mine * mine).sum(axis=2)
    home = np.minimum(
        (own * own).sum(axis=2), 2.5 * (misfit.min(axis=2, where=at_home, initial=np.inf) + total)
    )
    np.putmask(misfit, at_home, np.inf)
    best = misfit.min(axis=2) + total
    return 0.5 * count[:, :, 0] * np.log(np.maximum(home, 1e-6) / np.maximum(best, 1e-6))
