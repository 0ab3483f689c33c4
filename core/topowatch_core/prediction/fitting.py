"""Chooses each series' donors, and fits their weights."""

from dataclasses import replace

import numpy as np

from topowatch_core.arrays import widened
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, smallest, trailing_mean
from topowatch_core.prediction.filling import MOST_CELLS, fill_weights_for
from topowatch_core.prediction.history import History
from topowatch_core.prediction.kriging import kriging_weights
from topowatch_core.prediction.likelihood import misfits
from topowatch_core.prediction.neighbours import Neighbours, Predictions, means_of, weighted_sums
from topowatch_core.prediction.noise import describe_errors
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import along_rows, count_along, means_along


class Eligibility:
    """Who may predict whom.

    Donors share a channel's phase where that is known: a household with the same habits on another phase
    would predict well, and hide the very change that we look for. They share its transformer, because
    another changes tap by itself. And none is across a switch that has opened `since` that interval, so a
    prediction holds both before and after.
    """

    def __init__(self, estimate: Estimate, since: int) -> None:
        beliefs, arrangement = estimate.beliefs, estimate.arrangement
        self.phase = np.where(beliefs.phase_confidence > PREDICTION.same_phase_from, beliefs.phase, -1)
        self.transformer = codes_of(estimate.presumed_transformers())[1]
        cables, self.cable = estimate.cables()
        self.parted = np.zeros((len(cables), len(cables)), bool)
        switches = zip(arrangement.layout.ends, arrangement.closed, arrangement.changed, strict=True)
        for ends, closed, at in switches:
            if at and at >= since and not closed:
                # What lies behind a transformer or a bar is all that it joins.
                one, other = (
                    np.equal(cables, arrangement.cable(node)) | (node not in arrangement.layout.feeders)
                    for node in ends
                )
                self.parted |= (
                    np.outer(one, other) | np.outer(other, one) if not (one & other).all() else False
                )
        np.fill_diagonal(self.parted, False)

    def ranks(self, channels: Ints, donors: Ints) -> Ints:
        """[channels, donors]: 0 for an eligible donor, and more the worse it is."""
        mine, theirs = self.phase[channels, None], self.phase[donors]
        return (
            self.parted[self.cable[channels, None], self.cable[donors]]
            + 2 * (self.transformer[donors] != self.transformer[channels, None])
            + 4 * ((mine != theirs) & (mine >= 0) & (theirs >= 0))
        )

    def choose(self, channels: Ints, candidates: Ints) -> tuple[Ints, Flags]:
        """The columns of the best of [channels, candidates], and which of those are barred all the same."""
        ranks = self.ranks(channels, candidates)
        order = ranks.argsort(axis=1, kind="stable")[:, : PREDICTION.donors]
        ranks = along_rows(ranks, order)
        return order, ranks > ranks[:, :1]


def fit_sites(history: History, eligibility: Eligibility, earlier: Neighbours, chosen: Flags) -> Neighbours:
    """The `earlier` neighbours, with the `chosen` channels' fitted afresh. Of those, only sites get any."""
    near, sites = history.proximity, history.sites
    order, barred = eligibility.choose(sites, sites[near.nearest])
    donors = along_rows(near.nearest, order)
    weights = near.krige(np.arange(len(sites))[:, None], donors, barred)
    members, outside = _find_clusters(history, eligibility)
    ranks = eligibility.ranks(sites[members[:, 0]], sites[outside])
    donors = np.vstack([donors, outside])
    weights = np.vstack([weights, near.krige(members, outside, ranks > ranks.min(axis=1, keepdims=True))])

    lately = np.ascontiguousarray(near.centred()[:, -PREDICTION.error_rows :])
    means = means_of(members, len(sites))
    missed = np.vstack([lately, means @ lately])
    missed -= weighted_sums(donors, weights, len(sites)) @ lately
    missed[: len(sites)][~near.seen[:, -lately.shape[1] :]] = np.nan
    fitted = _predictions(sites[donors], weights, missed, near.rows)
    # A cluster whose members are no better predicted with each other's help adds nothing.
    tight = np.flatnonzero(fitted.error[len(sites) :] > means @ fitted.error[: len(sites)])

    kept = earlier.without(np.flatnonzero(chosen & earlier.is_site))
    others = np.flatnonzero(~chosen[kept.members[:, 0]])
    is_site, fill_donors, fill_weights = (
        kept.is_site.copy(),
        kept.fill_donors.copy(),
        kept.fill_weights.copy(),
    )
    count = min(PREDICTION.fill_donors, near.nearest.shape[1])
    is_site[sites], fill_weights[sites] = True, 0
    fill_donors[sites, :count] = sites[near.nearest[:, :count]]
    fill_weights[sites, :count] = fill_weights_for(near.distance[:, :count])
    return Neighbours(
        is_site,
        np.where(is_site | (kept.transformer >= 0) & ~chosen, eligibility.transformer, -1),
        fill_donors,
        fill_weights,
        np.vstack([kept.members[others], np.where(members >= 0, sites[members], -1)[tight]]).astype(np.int32),
        kept.predictions[: kept.channels].with_rows(sites, fitted[: len(sites)])
        + kept.predictions[kept.channels + others]
        + fitted[len(sites) + tight],
    )


def fit_others(
    neighbours: Neighbours,
    eligibility: Eligibility,
    channels: Ints,
    voltage: Floats,
    width: int,
    sites: Ints,
    filled: Floats,
) -> Neighbours:
    """With predictions for channels that are no sites, from their `voltage` and the sites' in the same rows.

    Each of their readings is the mean of `width` rows.
    """
    filled = trailing_mean(filled, width)
    nearest = smallest(misfits(voltage, filled), min(4 * PREDICTION.candidates, len(sites)))
    order, barred = eligibility.choose(channels, sites[nearest])
    donors, readings = (
        along_rows(nearest, order),
        count_along(~np.isnan(voltage), 1),
    )
    weights, missed = np.empty(donors.shape, np.float32), np.full(voltage.shape, np.nan, np.float32)
    for k, own in enumerate(voltage):
        seen = np.flatnonzero(~np.isnan(own))
        gaps = own[seen] - filled[donors[k]][:, seen]
        gaps -= means_along(gaps)
        weights[k] = kriging_weights((gaps @ gaps.T / len(seen))[None], barred[[k]], len(seen))[0]
        missed[k, seen] = weights[k] @ gaps
    fitted = _predictions(sites[donors], weights, missed, readings)
    return replace(neighbours, predictions=neighbours.predictions.with_rows(channels, fitted))


def _predictions(donors: Ints, weights: Floats, missed: Floats, rows: Ints | int) -> Predictions:
    parts = np.array_split(missed, 1 + missed.size // MOST_CELLS)
    memory, error = map(np.concatenate, zip(*map(describe_errors, parts), strict=True))
    error *= np.sqrt(1 + donors.shape[1] / rows)  # the fit flatters itself
    padded = donors.take(np.arange(PREDICTION.donors), axis=1, mode="clip").astype(np.int32)
    return Predictions(padded, widened(weights, PREDICTION.donors), memory, error)


def _find_clusters(history: History, eligibility: Eligibility) -> tuple[Ints, Ints]:
    """Each site with the neighbours before a jump in distance, if most see the same jump; and the
    next sites."""
    near, largest, count = (
        history.proximity,
        PREDICTION.largest_cluster,
        min(PREDICTION.donors, len(history.sites) - 1),
    )
    order = (eligibility.ranks(history.sites, history.sites[near.nearest]) >= 4).argsort(
        axis=1, kind="stable"
    )
    nearest, distance = (along_rows(a, order[:, : count + largest]) for a in (near.nearest, near.distance))
    reach = min(largest - 1, nearest.shape[1] - count)
    site, last = np.nonzero(distance[:, 1 : reach + 1] > PREDICTION.cluster_gap * distance[:, :reach])
    members = np.full((len(site), largest), -1, np.int32)
    members[:, 0] = site
    members[:, 1 : reach + 1] = np.where(np.arange(reach) <= last[:, None], nearest[site, :reach], -1)
    members = -np.sort(-members)
    order = np.lexsort(members.T[::-1])  # np.unique is ten times slower on rows
    starts = np.flatnonzero(np.diff(members[order], axis=0, prepend=-2).any(axis=1))
    first, votes = order[starts], np.diff(starts, append=len(order))
    agreed = 2 * votes >= last[first] + 2
    site, last = site[first[agreed]], last[first[agreed]]
    return members[first[agreed]], nearest[site[:, None], last[:, None] + 1 + np.arange(count)]
