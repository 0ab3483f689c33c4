"""The ways in which terminals, or groups of channels, can lie on three phases."""

from collections.abc import Iterable
from functools import cache
from itertools import permutations, product

import numpy as np

from topowatch_core.numerics import Floats, Ints, one_hot, softmax
from topowatch_core.records import PHASES

RENAMINGS = np.array(list(permutations(range(3))))
"""[6, 3]; the first changes nothing."""
SAME_PHASE_TWICE = -12.0
"""Log prior of a meter having two terminals on one phase."""


def letters(phases: Iterable[int]) -> str:
    return "".join(PHASES[phase] for phase in phases)


@cache
def wirings_of(terminals: int) -> tuple[Ints, Floats]:
    """Every way to put a meter's terminals on phases, [wirings, terminals], and its log prior."""
    wirings = list(product(range(3), repeat=terminals))
    return np.array(wirings), np.array([SAME_PHASE_TWICE * (len(set(w)) < terminals) for w in wirings])


def per_meter_posterior(scores: Floats, meter: Ints) -> Floats:
    """[channels, 3] from log odds, given that a meter's terminals are hardly ever on the same phase.

    >>> per_meter_posterior(np.array([[9.0, 0, 0], [0, 9, 0], [0, 1, 0]]), np.zeros(3, int)).argmax(axis=1)
    array([0, 1, 2])
    """
    posterior = softmax(scores)
    order = np.argsort(meter, kind="stable")
    terminals = np.bincount(meter)[meter[order]]
    for size in (2, 3):
        channels = order[terminals == size].reshape(-1, size)
        wirings, prior = wirings_of(size)
        joint = softmax(prior + sum(scores[channels[:, k]][:, wirings[:, k]] for k in range(size)))
        for k in range(size):
            posterior[channels[:, k]] = joint @ one_hot(wirings[:, k], 3)
    return posterior
