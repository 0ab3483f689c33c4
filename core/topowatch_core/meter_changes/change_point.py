"""The full test of one series: for every moment and every place, how well "it went there then" fits.

The readings before a supposed change are scored forwards in time and those after it backwards, each by how
well the readings already passed predict the next error. So one pass covers every moment.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import log
from typing import NamedTuple

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.shortlist import shortlist
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.numerics import Floats, Ints, log_sum, sum_to_end
from topowatch_core.prediction.likelihood import adapting, log_densities

IMPOSSIBLE = -1e4
HALF = log(0.5)
WITHOUT_MAIN_DONORS = np.array([[0, 1, 1, 1, 0], [0, 0, 1, 1, 1]], np.float32) / 3
"""Means of a series' first five donors: if the first has left, and if the second has too."""


@dataclass(frozen=True, slots=True)
class Likelihoods:
    """Log likelihood ratios against "nothing happened", for a change at the start of each row."""

    stayed: Floats  # [rows]: it is where it was, but it or a neighbour reads differently
    went: Floats  # [rivals, rows]
    sites: Ints  # [rivals], the best site of each rival place
    readings: Ints  # [rows], how many there are from each row on
    leads: Floats  # what the best rival gains in each reading since its onset; the last stands for a few
    poor_fit: float
    """That it has leant part of the way to a rival in all these rows."""


class Explanation(NamedTuple):
    """Some candidates for what the readings after a change follow."""

    errors: Floats  # [candidates, readings]
    variance: Floats | float
    share: Floats | float  # the logarithm of each one's share of the prior


def likelihoods(suspect: Suspect, span: int) -> Likelihoods:
    """Its last `span` rows looked wrong."""
    model, missed, error, count = suspect.model, suspect.missed, suspect.noise.error, len(suspect.seen)
    before, late = _find_break(suspect, span)
    sites, agreement = shortlist(suspect, late)
    best, places = sites[:, 0], model.place[sites[:, 0]]
    is_home, shares = places == suspect.home, agreement - np.log(model.place_sizes[places, None])
    errors, by_donors = (
        suspect.missed_at(sites.ravel()).reshape(*sites.shape, count),
        suspect.missed_by_donors(WITHOUT_MAIN_DONORS.shape[1]),
    )
    # Home starts from its own prediction, and may learn to do without its main donors.
    at_home = np.concatenate([missed[None], by_donors[:2], *errors[is_home], by_donors[2:]])[: sites.shape[1]]
    adapted = adapting(np.concatenate([errors, at_home[None]])[:, :, ::-1])[:, ::-1]
    # Where households differ more than phases do, what counts is the step from one place's mean to
    # another's: it may have taken just that step, or merely resemble a household over there.
    steps = suspect.phase_contrast() * suspect.phase_steps
    phase, rival = (places[:, None] == suspect.other_phases).argmax(axis=0), int(is_home.argmin())
    ways, usual = np.concatenate([steps, missed - adapted[rival, None]]), error**2
    at_site = (usual + np.minimum(model.neighbours.predictions.error[best], 3 * error) ** 2) / 2
    apart = WITHOUT_MAIN_DONORS @ by_donors
    apart_variance = 0.7 * suspect.rough_variance(apart[:, : max(late, CHANGES.fewest_readings)])
    way_shares = np.array([HALF] * len(phase) + [shares[rival, 0]]) + HALF
    moves = [
        Explanation(adapted[:-1], at_site, shares[:, 0]),
        Explanation(errors[:, 1], at_site, np.where(sites[:, 1] == best, IMPOSSIBLE, shares[:, 1])),
        Explanation(missed - steps, usual, HALF),
        Explanation(missed - CHANGES.most_way * ways, usual, way_shares),
    ]
    nuisances = [
        Explanation(missed[None], usual, HALF),  # a new meter, with another gain
        Explanation(missed - CHANGES.part_way * ways, usual, CHANGES.part_way_share),
        Explanation(missed[None], CHANGES.new_load_variance * usual, HALF),  # a charger, or panels
        Explanation(adapted[-1:], usual, HALF),  # its neighbours need other weights
        Explanation(errors[phase, 0] + steps, usual, shares[phase, 0]),  # a like household on another phase
        Explanation(apart, np.maximum(apart_variance, usual), HALF),  # one main donor has left, or both
    ]
    site, second_site, step, most_of_the_way, *stays = _gains(suspect, before, moves + nuisances)

    went = np.logaddexp(site, second_site)
    # A site whose own meter disagrees with it is predicted from someone who has left.
    went[suspect.out_of_line(best, slice(late, None))[1] & ~is_home] -= CHANGES.misled_nats
    went[phase] = np.logaddexp(went[phase], np.logaddexp(step, most_of_the_way[:-1]))
    went[rival] = np.logaddexp(went[rival], most_of_the_way[-1])
    top, onset = divmod(int(np.where(is_home[:, None], -np.inf, went).argmax()), count)
    lead = went[top, onset : 1 - CHANGES.fewest_readings] - stays[0][0, onset : 1 - CHANGES.fewest_readings]
    went -= CHANGES.drift_nats * (1 + suspect.noise.memory) * np.arange(count, 0, -1)
    poor_fit = float(log_sum(stays[1][:, 0])) - CHANGES.part_way_share
    stays[1] = np.minimum(stays[1], stays[0] + CHANGES.most_part_way_nats + CHANGES.part_way_share)
    stayed = log_sum(np.concatenate(stays), axis=0)

    passed, reading = _readings_by_row(suspect)
    leads = np.concatenate([lead[:-1] - lead[1:], lead[-1:]])
    return Likelihoods(stayed[reading], went.take(reading, axis=1), best, count - passed, leads, poor_fit)


def step_ratios(suspect: Suspect) -> Floats:
    """[phases, rows]: the log likelihood ratio that from each row on its error has been the whole step to
    that phase.

    Among many noisy households some site always fits for a while, which the nuisances must allow for. These
    steps are chosen from nothing, and earn nothing by a new offset, so they need no such rivals.
    """
    ratios, missed = np.full((3, len(suspect.seen)), IMPOSSIBLE, np.float32), suspect.missed
    errors = np.vstack([missed, missed - suspect.phase_steps], dtype=np.float32)[:, ::-1]
    densities = log_densities(errors, suspect.noise, np.full(len(errors), suspect.noise.error**2))
    gains = (densities[1:] - densities[0]).cumsum(axis=1)[:, CHANGES.fewest_readings - 1 :]
    ratios[suspect.model.places.phase[suspect.other_phases], : gains.shape[1]] = gains[:, ::-1]
    return ratios[:, _readings_by_row(suspect)[1]]


def _readings_by_row(suspect: Suspect) -> tuple[Ints, Ints]:
    """[rows] twice: how many readings came before each, and the one whose scores stand for it.

    A change just before a gap and one just after it look the same.
    """
    passed, last = suspect.seen.searchsorted(np.arange(suspect.end - suspect.start)), len(suspect.seen) - 1
    reading = np.minimum(passed, last)
    reading[: suspect.seen[0]] = last
    return passed, reading


def _gains(suspect: Suspect, before: Floats, explanations: list[Explanation]) -> list[Floats]:
    """For each, [candidates, readings]: the log likelihood ratio if it began to hold at that reading."""
    errors = np.concatenate([each.errors for each in explanations], dtype=np.float32)
    parts = [
        slice(*ends) for ends in pairwise(accumulate((len(each.errors) for each in explanations), initial=0))
    ]
    variance, share = np.empty((2, len(errors)), np.float32)
    for part, each in zip(parts, explanations, strict=True):
        variance[part], share[part] = each.variance, each.share
    gains = log_densities(errors[:, ::-1], suspect.noise, variance).cumsum(axis=1)[:, ::-1] + before
    gains += share[:, None]
    gains[:, 1 - CHANGES.fewest_readings :] = IMPOSSIBLE
    return [gains[part] for part in parts]


def _find_break(suspect: Suspect, span: int) -> tuple[Floats, int]:
    """[readings]: the log likelihood of all before each, less that of all. And where its error broke."""
    missed, variance = suspect.missed, suspect.noise.error**2 * np.array([1, CHANGES.new_load_variance])
    forwards, backwards = log_densities(np.array([missed, missed[::-1]]), suspect.noise, variance)
    before, late = -sum_to_end(forwards), len(missed) - suspect.readings_in(span)
    earliest = max(0, 2 * late - len(missed))
    breaks = (backwards.cumsum()[::-1] + before)[earliest : 1 - CHANGES.fewest_readings]
    return before, earliest + int(breaks.argmax()) if breaks.max() > 0 else late
