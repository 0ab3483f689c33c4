"""Looks for the three groups with the most correlation inside them."""

from itertools import combinations

import numpy as np

from topowatch_core.identification.busbar import less_busbar, weights_by_depth
from topowatch_core.identification.linkage import average_linkage
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.numerics import Floats, Ints, correlation_of, one_hot
from topowatch_core.quick_numpy import median, or_zero


def against_busbar(covariance: Floats, depth: Floats, groups: Ints) -> Floats:
    """Measures every voltage against the busbar's mean of three phases, not against the mean of all meters.

    Otherwise the meters near the transformer would look alike, whatever their phase.
    """
    weights = weights_by_depth(depth, groups).sum(axis=1, keepdims=True)
    return less_busbar(covariance, weights / weights.sum(), np.zeros(len(groups), int))


def damped_correlation(covariance: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """The similarity of each two channels, and the strongest patterns.

    The search favours groups of one weight, so the channels of a crowded group count for less.
    """
    root = np.sqrt(_balance(groups), dtype=np.float32)[:, None]
    strength, patterns = np.linalg.eigh(correlation_of(covariance).astype(np.float32) * root * root.T)
    strength, weighted = np.maximum(strength, 0), root * patterns
    knee = max(0.8 * strength[-3], 0.02 * strength[-1], 1e-9)
    centred = weighted - root**2 * weighted.mean(axis=0)
    return (centred * (strength / (strength + knee))) @ centred.T, patterns[:, ::-1][:, :5] / root


def _balance(groups: Ints) -> Floats:
    """[channels], with a mean of 1. The group -1 is none.

    >>> _balance(np.repeat([0, 1, 2], [8, 4, 4]))[[0, -1]]
    array([0.66666667, 1.33333333])
    """
    sizes = np.maximum(np.bincount(groups + 1, minlength=4)[1:], max(3, len(groups) / 10))
    if sizes.max() < IDENTIFICATION.crowded * sizes.min():
        return np.ones(len(groups))
    weight = 1 / np.append(sizes, sizes.mean())[groups]
    return weight / weight.mean()


def _hints(pull: Floats, meter: Ints, recorded: Ints, apart: float) -> Floats:
    """What is known besides: strong opposition means one cable, one meter means three phases, and records."""
    hints = IDENTIFICATION.opposition * or_zero(pull, pull < -2 * median(np.abs(pull)))
    hints -= apart * (meter[:, None] == meter)
    says = one_hot(recorded, 3)
    if listed := says.sum():
        says -= (recorded >= 0)[:, None] * says.sum(axis=0) / listed
        hints += IDENTIFICATION.record_pull * 3 / listed * says @ says.T
    np.fill_diagonal(hints, 0)
    return hints


def search(
    similarity: Floats, meter: Ints, recorded: Ints, guesses: list[Ints], given: list[Ints]
) -> tuple[Ints, Floats, Floats]:
    """The best that the `given` or the most promising `guesses` settle to; the pull; the affinity."""
    pull = similarity.copy()
    np.fill_diagonal(pull, 0)
    affinity = pull + _hints(pull, meter, recorded, 2 * similarity.trace() / len(pull))

    starts = (pull @ one_hot(np.array(given + guesses), 3)).argmax(axis=2)
    promise = _worth(affinity, starts[len(given) :])
    promising = len(given) + (-promise).argsort(kind="stable")[: IDENTIFICATION.phase_starts]
    distinct = {start.tobytes(): start for start in (*starts[: len(given)], *starts[promising])}.values()
    found = np.array([settle(affinity, start) for start in distinct])
    return found[_worth(affinity, found).argmax()], pull, affinity


def _worth(affinity: Floats, groupings: Ints) -> Floats:
    """[groupings]: the affinity inside their groups."""
    inside = one_hot(groupings, 3)
    return (affinity @ inside * inside).sum(axis=(1, 2))


def guesses_from(patterns: Floats) -> list[Ints]:
    """Three phases lie 120 degrees apart in the plane of the two patterns that carry them."""
    across, up = zip(*combinations(patterns.T, 2), strict=True)
    angle = np.arctan2(up, across)  # [planes, channels]
    turn = np.angle(np.exp(3j * angle).sum(axis=1, keepdims=True)) / 3
    return list(np.rint((angle - turn) / (2 * np.pi / 3)).astype(int) % 3)


def settle(affinity: Floats, groups: Ints) -> Ints:
    """Moves channels to the group that pulls hardest; half at a time, or two would swap for ever."""
    pull = affinity @ one_hot(groups, 3)
    groups, channels = groups.copy(), np.arange(len(groups))
    for _ in range(50):
        best = pull.argmax(axis=1)
        regret = pull[channels, best] - pull[channels, groups]
        unhappy = np.count_nonzero(regret > 1e-12)
        if not unhappy:
            break
        moved = (-regret).argsort()[: (unhappy + 1) // 2]
        better = best[moved]
        pull += affinity[:, moved] @ (one_hot(better, 3) - one_hot(groups[moved], 3))
        groups[moved] = better
    return groups


def three_clusters(correlation: Floats) -> Ints:
    """[channels]: plain average linkage, which has no liking for groups of equal size.

    >>> three_clusters(np.array([[1, 0.9, 0, 0], [0.9, 1, 0, 0], [0, 0, 1, 0.2], [0, 0, 0.2, 1]])).tolist()
    [2, 2, 0, 1]
    """
    groups = np.arange(len(correlation))
    for part, (one, other, *_) in enumerate(average_linkage(1 - correlation)[:-2].tolist(), len(groups)):
        groups[(groups == one) | (groups == other)] = part
    return np.unique(groups, return_inverse=True)[1]
