"""Finds the meters that fit nowhere in the area: most likely they belong to another."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.votes import Votes
from topowatch_core.numerics import Floats
from topowatch_core.prediction.history import History

FEWEST_ROWS, FEWEST_SITES = 180, 12


def find_outsiders(estimate: Estimate, history: History, votes: Votes, error: Floats) -> list[Placement]:
    """`error` [sites] is that of each one's prediction."""
    if len(history.intervals) < FEWEST_ROWS or len(history.sites) < FEWEST_SITES:
        return []
    usual = max(float(np.median(error)), 0.05)
    misfit = error / usual
    outsider = np.zeros(len(error), bool)
    for site in np.flatnonzero(misfit > IDENTIFICATION.poor_fit).tolist():
        own = np.diff(history.filled[site])
        # With the nearest sites of any transformer, in case it has only been taken for another's.
        missed = own - np.diff(votes.weights[site] @ history.filled[votes.voters[site]])
        if missed.var() > max(
            (1 - IDENTIFICATION.most_explained) * own.var(), 2 * (IDENTIFICATION.poor_fit * usual) ** 2
        ):
            outsider[site] = misfit[site] > IDENTIFICATION.no_fit or not _may_follow_a_busbar(
                estimate, history, site, own
            )
    blank = dict.fromkeys(("transformer_confidence", "feeder_confidence", "phase_confidence"), 0)
    return [Placement(history.sites, {"outsider": outsider}), Placement(history.sites[outsider], blank)]


def _may_follow_a_busbar(estimate: Estimate, history: History, site: int, own: Floats) -> bool:
    beliefs, channels = estimate.beliefs, history.sites
    for phase in range(3):
        mine = (beliefs.transformer[channels] == beliefs.transformer[channels[site]]) & (
            beliefs.phase[channels] == phase
        )
        others = np.flatnonzero(mine & (np.arange(len(mine)) != site))
        if len(others) < 3:
            return True
        nearest = others[
            np.argsort(beliefs.depth[channels[others]], kind="stable")[: max(3, len(others) // 3)]
        ]
        busbar = np.diff(history.filled[nearest].mean(axis=0))
        power = float(busbar @ busbar) + 1e-9
        if (own @ busbar) / power + 3 * own.std() / np.sqrt(power) > IDENTIFICATION.follows_busbar:
            return True
    return False
