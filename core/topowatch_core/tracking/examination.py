"""The full test of one suspect: for every moment and every place, how well "it went there then" fits.

The rows before a supposed change are scored forwards in time and those after it backwards, each by how
well the rows already passed predict the next error. So one pass covers every moment, and neither side
needs to know the meter's offset or how restless its household is.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.tracking.maths import Floats, Ints, log_sum, student_log_density
from topowatch_core.tracking.recent import LOOK_BACK, Recent

RIVAL_PLACES = 8
SITES_PER_PLACE = 3
"""Only the best few sites of the best few places are worth the exact calculation."""
SPREAD_READINGS = 6
"""How far back the running variance of an error looks."""
OFFSET_READINGS, USUAL_SPREAD_WEIGHT = (40, 8), (10.0, 4.0)
"""How far back its running offset looks, and what the usual variance weighs beside the running one, in
readings: first for errors that are meter noise, then for those that are the household's own load."""
RESTLESS = 6.0
"""What a new charger or new panels may multiply the variance by."""
OFFSET_VOLTS = 0.7
"""How far apart the gain errors of two meters typically put their readings."""
DRIFT_NATS = 0.02
"""Per reading. No prediction is perfect, so a slight lead that merely goes on for days proves nothing."""
FEWEST_READINGS = 5
IMPOSSIBLE = -1e4


@dataclass(frozen=True, slots=True)
class Examination:
    """Log likelihood ratios against "nothing happened", for a change at the start of each row."""

    stayed: Floats  # [rows]: it is where it was, but it or a neighbour reads differently
    went: Floats  # [rivals, rows]
    sites: Ints  # [rivals], the best site of each rival place
    misfit: Floats  # [rivals], that site's error variance over what a meter there should have
    readings: Ints  # [rows], how many there are from each row on


def examine(recent: Recent, series: int, end: int, span: int, since: int) -> Examination | None:
    """Over the rows before `end`, of which the last `span` looked wrong."""
    start = end - LOOK_BACK
    neighbourhood, site_place = recent.neighbourhood, recent.seating.site_place
    sites, subject = len(neighbourhood.columns), recent.subject[series]
    all_voltage, all_predicted = recent.voltage(start, end), recent.predicted(start, end)
    seen = np.flatnonzero(~np.isnan(all_voltage[series]))
    seen = seen[seen >= since - start]
    late = int(np.searchsorted(seen, LOOK_BACK - span))
    if len(seen) - late < FEWEST_READINGS or len(seen) < 2 * FEWEST_READINGS:
        return None
    voltage = all_voltage[series, seen]
    missed = voltage - all_predicted[subject, seen]
    memory, error = recent.memory[series], recent.error[series]

    # Sites that lean on the suspect would follow it anywhere, so its error is taken out of them.
    is_member = recent.members(series)
    leaning = neighbourhood.leaning_on(is_member)

    def missed_at(chosen: Ints | slice, rows: slice) -> Floats:
        predicted = all_predicted[:sites][chosen].take(seen[rows], axis=1)
        return voltage[rows] - predicted + leaning[chosen, None] * missed[rows]

    before = np.cumsum(_densities(missed[None], memory, error[None] ** 2)[0])
    before = np.append(0, before[:-1]) - before[-1]
    # The places are ranked on what came after the break in its own error, if that shows one.
    breaks = np.cumsum(_densities(missed[None, ::-1], memory, RESTLESS * error[None] ** 2)[0])[::-1] + before
    earliest = max(0, 2 * late - len(seen))
    if breaks[earliest : 1 - FEWEST_READINGS].max() > 0:
        late = earliest + int(breaks[earliest : 1 - FEWEST_READINGS].argmax())
    lately = missed_at(slice(None), slice(late, None))
    offset = np.median(missed[max(0, late - 32) : max(late, 1)])
    levels = offset + recent.levels - recent.levels[subject]
    agreement = _level_agreement(lately[:, -16:].mean(axis=1) - levels[:sites], error, recent.level_error)
    spread = (lately[:, 1:] - memory * lately[:, :-1]).var(axis=1)
    spread = np.log(spread + 0.3 * error**2) * (lately.shape[1] - 1) / 2 - agreement
    if is_member.sum() > 1:
        spread[is_member] = np.inf
    home, siblings = site_place[recent.home[series]], recent.seating.other_phases[recent.home[series]]
    chosen = _shortlist(spread, site_place, np.append(siblings, home))
    errors, places = missed_at(chosen, slice(None)), site_place[chosen]
    variance = (error**2 + np.minimum(neighbourhood.error[chosen], 3 * error) ** 2) / 2

    # Where households differ more than phases do, what counts is the step from one place's mean to
    # another's: it may have taken just that step, or merely resemble a household over there.
    means = recent.place_means(start, end)
    steps = (means[np.append(siblings[siblings >= 0], places[0])] - means[home]).take(seen, axis=1)
    shifted, lookalike = missed - steps[:-1], errors[:1] + steps[-1]
    # A neighbour that moved or went wrong spoils the prediction too: try it without each main one.
    donors, weights = neighbourhood.donors[subject], neighbourhood.weights[subject]
    main = np.argsort(-np.abs(weights))[:3]
    slips = (all_voltage[neighbourhood.columns[donors[main]]] - all_predicted[donors[main]]).take(
        seen, axis=1
    )
    excuses = np.vstack([missed, missed, missed + np.nan_to_num(slips) * weights[main, None], lookalike])

    candidates = np.vstack([errors, shifted, excuses])
    variances = np.append(variance, np.full(len(candidates) - len(errors), error**2, np.float32))
    variances[-len(excuses)] *= RESTLESS
    after = np.cumsum(_densities(candidates[:, ::-1], memory, variances), axis=1)[:, ::-1]
    gains = after + before
    stayed = log_sum(gains[-len(excuses) :], axis=0) - np.log(2)

    # Each place's chance is shared between its sites, and the plain step where there is one.
    share = np.append(np.exp(agreement[chosen]) / np.bincount(site_place)[places], np.full(len(shifted), 0.5))
    places = np.append(places, siblings[siblings >= 0])
    went = gains[: len(places)] + np.log(share)[:, None] - DRIFT_NATS * np.arange(len(seen), 0, -1)
    went[:, -FEWEST_READINGS + 1 :] = stayed[-FEWEST_READINGS + 1 :] = IMPOSSIBLE
    rivals = np.unique(places)
    inside = places == rivals[:, None]
    top = went.max(axis=1)
    by_place = np.log(inside @ np.exp(went - top.max()) + 1e-300) + top.max()
    best = np.where(inside, top, -np.inf)[:, : len(chosen)].argmax(axis=1)
    since_onset = errors[best, min(int(went[top.argmax()].argmax()), len(seen) - FEWEST_READINGS) :]
    misfit = 0.6 * (since_onset[:, 1:] - memory * since_onset[:, :-1]).var(axis=1) / variance[best]

    # A change just before a gap and one just after it look the same.
    following = np.searchsorted(seen, np.arange(LOOK_BACK))
    possible = (following <= len(seen) - FEWEST_READINGS) & (np.arange(LOOK_BACK) >= seen[0])
    reading = np.minimum(following, len(seen) - 1)
    return Examination(
        np.where(possible, stayed[reading], IMPOSSIBLE),
        np.where(possible, by_place[:, reading], IMPOSSIBLE),
        chosen[best],
        misfit,
        len(seen) - following,
    )


def _level_agreement(surprise: Floats, error: float, level_error: float) -> Floats:
    """[sites], nats. A meter takes its gain error along, so its new level says where it went."""
    scale = np.hypot(level_error, error)
    return np.log(0.05 + 0.95 * OFFSET_VOLTS / scale * np.exp(0.5 - 0.5 * (surprise / scale) ** 2))


def _densities(errors: Floats, memory: float, usual: Floats) -> Floats:
    """[candidates, readings]: the log density of each error, given those to its left."""
    passed = np.arange(1, errors.shape[1], dtype=np.float32)
    reach, trust = (
        float(np.interp(memory, (0.1, 0.7), ends)) for ends in (OFFSET_READINGS, USUAL_SPREAD_WEIGHT)
    )
    counted = np.minimum(passed, round(reach))
    offset = _running_sums(errors[:, :-1], round(reach)) / counted
    square = (errors[:, 1:] - memory * errors[:, :-1] - (1 - memory) * offset) ** 2
    # An offset that rests on few readings is itself in error.
    widening = 1 + (1 - memory) / counted
    recent_squares = np.zeros_like(square)
    recent_squares[:, 1:] = _running_sums((square / widening)[:, :-1], SPREAD_READINGS)
    weight = trust + np.minimum(passed - 1, SPREAD_READINGS)
    variance = (trust * usual[:, None] + 0.7 * recent_squares) * (widening / weight)
    densities = np.empty(errors.shape)
    densities[:, 0] = -np.log(OFFSET_VOLTS) - 0.5
    densities[:, 1:] = student_log_density(square, variance)
    return densities


def _running_sums(values: Floats, width: int) -> Floats:
    sums = np.cumsum(values, axis=1, dtype=float)
    sums[:, width:] -= sums[:, :-width].copy()
    return sums.astype(np.float32)


def _shortlist(spread: Floats, site_place: Ints, wanted: Ints) -> Ints:
    """The best sites of the best places, and of the `wanted` ones; the very best comes first."""
    order = np.lexsort((spread, site_place))
    starts = np.flatnonzero(np.diff(site_place[order], prepend=-1))
    ranked = starts[np.argsort(spread[order[starts]], kind="stable")]
    listed = (np.arange(len(ranked)) < RIVAL_PLACES) | np.isin(site_place[order[ranked]], wanted)
    picks = ranked[listed, None] + np.arange(SITES_PER_PLACE)
    chosen = order[np.minimum(picks, len(order) - 1)]
    return chosen[
        (picks < len(order)) & (site_place[chosen] == site_place[chosen[:, :1]]) & np.isfinite(spread[chosen])
    ]
