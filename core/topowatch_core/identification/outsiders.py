"""Finds the meters that fit nowhere in the area: most likely they belong to another.

A meter that its neighbours predict badly may only have a long cable. But then it still follows one phase
of its busbar, where that parts from the other two. A stranger shares only the medium voltage's unbalance.
"""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.busbar import weights_by_depth
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.votes import Votes
from topowatch_core.numerics import Flags, Floats, Ints, codes_of
from topowatch_core.prediction.history import History
from topowatch_core.quick_numpy import median

FEWEST_ROWS, FEWEST_SITES, FEWEST_ON_PHASE = 180, 12, 4
MOST_COMPARED = 1000
CONTRASTS = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])


def find_outsiders(estimate: Estimate, history: History, votes: Votes, error: Floats) -> list[Placement]:
    """`error` [sites] is that of each one's prediction."""
    if len(history.intervals) < FEWEST_ROWS or len(history.sites) < FEWEST_SITES:
        return []
    beliefs, channels = estimate.beliefs, history.sites
    misfit = error / max(float(median(error)), 0.05)
    # A few strangers from one street predict each other.
    apart = np.sqrt(history.proximity.distance[:, IDENTIFICATION.agreeing_neighbours - 1])
    lonely = np.maximum(misfit, apart / max(float(median(apart)), 0.05))
    poor, (names, transformer) = lonely > IDENTIFICATION.poor_fit, codes_of(beliefs.transformer[channels])
    nats = np.interp(lonely, *IDENTIFICATION.outsider_prior)
    doubtful, tested = lonely > IDENTIFICATION.outsider_prior[0][0], np.zeros(len(channels), bool)
    for code in np.unique(transformer[doubtful]):
        sites = np.flatnonzero((transformer == code) & (beliefs.phase[channels] >= 0))
        phase, depth = beliefs.phase[channels[sites]], beliefs.depth[channels[sites]]
        known = ~poor[sites] & np.isfinite(depth)
        first = np.searchsorted(history.intervals, estimate.last_rearranged(names[code]))
        is_enough = len(history.intervals) - first >= FEWEST_ROWS
        if is_enough and np.bincount(phase[known], minlength=3).min() >= FEWEST_ON_PHASE:
            slope, doubt = busbar_slopes(np.diff(history.filled[sites, first:]), phase, depth, known)
            nats[sites[doubtful[sites]]] += _stranger_nats(slope, doubt, doubtful[sites], ~poor[sites])
            tested[sites] = True
    chance = np.where(doubtful & tested, 0.5 + 0.5 * np.tanh(nats / 2), 0)
    for site in np.flatnonzero((misfit > IDENTIFICATION.no_fit) & (nats > -2)).tolist():
        # With the nearest sites of any transformer, in case it has only been taken for another's.
        own = np.diff(history.filled[site])
        missed = own - np.diff(votes.weights[site] @ history.filled[votes.voters[site]])
        if missed.var() > (1 - IDENTIFICATION.most_explained) * own.var():
            chance[site] = max(chance[site], IDENTIFICATION.outsider_from)

    # A meter's channels belong or not together.
    meter = estimate.register.meter[channels]
    chance = np.bincount(meter, chance)[meter] / np.bincount(meter)[meter]
    values = {
        name: getattr(beliefs, name)[channels] * (1 - chance)
        for name in ("transformer_confidence", "feeder_confidence", "phase_confidence")
    }
    return [Placement(channels, values | {"outsider": chance >= IDENTIFICATION.outsider_from})]


def busbar_slopes(steps: Floats, phase: Ints, depth: Floats, known: Flags) -> tuple[Floats, Floats]:
    """[sites] twice: how far each moves with the busbar's phase that it follows most; its standard error.

    The busbar is measured twice from the `known` of [sites, rows], so that their noise shrinks no slope.
    """
    power = np.einsum("ij,ij->j", steps, steps)
    steps = steps / np.sqrt(np.maximum(1, power / (median(power) + 1e-12)))
    order = np.flatnonzero(known)[np.lexsort((depth[known], phase[known]))]
    one, other = (
        weights_by_depth(depth[half], phase[half]).T.astype(np.float32) @ steps[half]
        for half in (order[::2], order[1::2])
    )
    busbar = (one + other) / 2
    unbalance, shared = CONTRASTS @ busbar, CONTRASTS @ one @ (CONTRASTS @ other).T
    reading = 1.5 * CONTRASTS.T @ np.linalg.pinv((shared + shared.T) / 2) @ unbalance  # [phases, rows]
    own = steps - busbar.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->i", own, own) * (reading**2).mean())
    return (own @ reading.T.astype(np.float32)).max(axis=1), spread


def _stranger_nats(slope: Floats, doubt: Floats, doubtful: Flags, belongs: Flags) -> Floats:
    """[doubtful sites]: against the slopes of the others that belong. Behind a regulator those can be
    anything."""
    mean, spread = IDENTIFICATION.stranger_slope
    variance = doubt[doubtful, None] ** 2 + spread**2

    def density(around: Floats | float) -> Floats:
        return np.exp(-((slope[doubtful, None] - around) ** 2) / variance / 2) / np.sqrt(variance)

    others = np.flatnonzero(belongs)[:: 1 + len(slope) // MOST_COMPARED]
    as_member = (density(slope[others]) * (np.flatnonzero(doubtful)[:, None] != others)).mean(axis=1)
    return np.log((density(mean)[:, 0] + 1e-9) / (as_member + 1e-3))
