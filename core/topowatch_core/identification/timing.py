"""Tests a grouping against its rival: that it has only gathered the meters that sample alike."""

import numpy as np

from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.numerics import Floats, Ints, one_hot
from topowatch_core.prediction.moments import lean_of


def beyond_timing(groups: Ints, moment: Floats, delay: Ints) -> float:
    """The chance that the groups are places, from each meter's group, `moment` in its row and make.

    >>> moment, delay = np.linspace(0, 1, 30), np.zeros(30, int)
    >>> beyond_timing(np.arange(30) // 10, moment, delay), beyond_timing(np.arange(30) % 3, moment, delay)
    (0.0, 1.0)
    """
    one, other = np.triu_indices(len(groups), 1)
    together, gap = groups[one] == groups[other], np.abs(moment[one] - moment[other])
    if not together.any():
        return 1.0
    gap = np.minimum(gap, 1 - gap)
    excess = 0.0
    for alike in (gap <= np.quantile(gap, 0.25), delay[one] == delay[other]):
        if (usual := alike.mean()) < 1:
            by_chance = np.sqrt(usual * (1 - usual) / together.sum())
            excess = max(excess, (alike[together].mean() - usual - 2 * by_chance) / (1 - usual))
    return float(max(0, 1 - excess / IDENTIFICATION.timing_excess))


def beyond_lag(groups: Ints, signal: Floats, level: Floats) -> float:
    """The same where no moments are known, from [channels, rows] and the shared `level` [rows]."""
    lean = lean_of(level)
    members = one_hot(groups, groups.max() + 1)[:, np.unique(groups)]
    means = (members / members.sum(axis=0)).T @ signal
    gaps = means - np.roll(means, 1, axis=0)
    correlation = np.abs(gaps @ lean) / (np.linalg.norm(gaps, axis=1) * np.linalg.norm(lean) + 1e-18)
    return float(
        np.interp(correlation.max() - 1.5 / np.sqrt(len(level)), IDENTIFICATION.lag_correlation, (1, 0))
    )
