"""A rough ranking of all sites, since only the best few of the best few places are worth the exact test."""

from itertools import islice
from math import hypot

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.numerics import Floats, Ints
from topowatch_core.prediction.likelihood import level_agreement
from topowatch_core.quick_numpy import means_along

LEVEL_READINGS = 16
MANY_SITES = 1000
"""From so many on, the landmarks first choose the places."""


def shortlist(suspect: Suspect, onset: int) -> tuple[Ints, Floats]:
    """[places, sites] twice, best first: sites, and the nats that the suspect's level gives each.

    They are ranked on its readings from `onset` on. Its own feeder's places are always among them.
    """
    model, own = suspect.model, [suspect.home, *suspect.other_phases.tolist()]
    sites = model.sites
    if len(sites) > MANY_SITES:
        cost, _ = _costs(suspect, model.landmarks, onset)
        places = dict.fromkeys(model.place[model.landmarks[cost.argsort()]].tolist())
        is_likely = np.zeros(len(model.place_sizes), bool)
        is_likely[[*own, *islice(places, 2 * CHANGES.rival_places)]] = True
        sites = sites[is_likely[model.place[sites]]]
    cost, agreement = _costs(suspect, sites, onset)
    best = best_by_place(cost, model.place[sites], own)
    return sites[best], agreement[best]


def _costs(suspect: Suspect, sites: Ints, onset: int) -> tuple[Floats, Floats]:
    """[sites] twice: how badly each fits, in nats, and what the suspect's level has taken off that."""
    model, missed, error = suspect.model, suspect.missed, suspect.noise.error
    lately = suspect.missed_at(sites, slice(max(onset, len(missed) - CHANGES.ranking_readings), None), 0)
    # A meter takes its gain error along, so its new level says where it went.
    offset = (
        means_along(missed[max(0, onset - 2 * LEVEL_READINGS) : max(onset, 1)]) - model.levels[suspect.series]
    )
    surprise = means_along(lately[:, -LEVEL_READINGS:])[:, 0] - offset - model.levels[sites]
    agreement = level_agreement(surprise, hypot(model.level_error, error))
    cost = np.log(suspect.rough_variance(lately) + 0.3 * error**2) * (lately.shape[1] - 1) / 2 - agreement
    if len(suspect.members) > 1:
        cost[np.isin(sites, suspect.members)] = np.inf
    return cost, agreement


def best_by_place(cost: Floats, place: Ints, wanted: list[int]) -> Ints:
    """[places, sites]: indices into `cost`. A place with few sites repeats its last.

    >>> best_by_place(np.array([3.0, 1.0, 2.0]), np.array([0, 1, 0]), [])
    array([[1, 1, 1, 1, 1],
           [2, 0, 0, 0, 0]])
    """
    order = cost.argsort()
    order = order[place[order].astype(np.int16).argsort(kind="stable")]
    order = order[np.isfinite(cost[order])]
    sizes = np.bincount(place[order])
    lasts = sizes.cumsum()[sizes > 0] - 1
    firsts = lasts + 1 - sizes[sizes > 0]
    ranked = cost[order[firsts]].argsort(kind="stable")
    is_wanted = (place[order[firsts[ranked]], None] == wanted).any(axis=1)
    chosen = ranked[(np.arange(len(ranked)) < CHANGES.rival_places) | is_wanted]
    return order[np.minimum(firsts[chosen, None] + np.arange(CHANGES.sites_per_place), lasts[chosen, None])]
