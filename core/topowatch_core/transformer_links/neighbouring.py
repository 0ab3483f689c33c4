"""Tests the meters at an area's edge against the transformers on the other side.

Transformers share their medium voltage, but each has its own drop. A meter is on another transformer if
that one's meters predict its steps far better than all else does, and its own transformer's add nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Evidence
from topowatch_core.transformer_links.excerpt import Excerpt
from topowatch_core.transformer_links.relocation import SURE, Relocation
from topowatch_core.transformer_links.steps import (
    FEWEST_ROWS,
    Series,
    distances,
    filled,
    median_of,
    residuals,
)

Transformer = tuple[str, str]
"""Its area and its name."""

REFERENCES = 4
"""The channels of a transformer that stand for it: those that move most like the meter."""
LEVEL = 7
"""The median of so many of its channels is a rival's level, even if three have wrong records themselves."""
FEWEST_CHANNELS = 3
"""On a phase, for its median to be free of any one wrong record."""
LIKELY_RATIOS = np.array([0.8, 0.5])
"""Mean square differences, there over here: to a phase as a whole, and to the third nearest channel."""
SURE_GAIN, DOUBT_GAIN = 2.5, 2.0
"""How many times smaller the variance left by the other transformer is than that left by all else."""
OWN_SHARE = 0.25
"""Of that gain's logarithm, what the meter's own transformer may still add."""


@dataclass(frozen=True, slots=True)
class _Side:
    """One transformer's channels, on the rows of the area under test."""

    excerpt: Excerpt
    columns: NDArray[np.intp]
    steps: Series


def find_relocations(
    own: Excerpt, nearby: Mapping[str, Sequence[Transformer]], excerpt_of: Callable[[str], Excerpt | None]
) -> list[Relocation]:
    """`nearby` has, for each meter at the edge, the other areas' transformers that are close to it."""
    steps, meters = own.steps(own.stop), np.array(own.meter_ids, np.str_)
    sides: dict[Transformer, _Side] = {}
    for area, name in sorted({transformer for near in nearby.values() for transformer in near}):
        if other := excerpt_of(area):
            columns = np.flatnonzero((np.array(other.transformers) == name) & (np.array(other.phases) != ""))
            if len(columns) >= FEWEST_CHANNELS:
                sides[area, name] = _Side(other, columns, other.steps(own.stop, columns))
    suspects = list(_suspects(own, steps, meters, nearby, sides))
    # Neighbours with the same wrong record must not vouch for each other.
    trusted = ~np.isin(meters, [meter for meter, _, is_likely in suspects if is_likely])
    found = (
        _test(own, steps, meters == meter, trusted & (meters != meter), sides, best)
        for meter, best, _ in suspects
    )
    return [relocation for relocation in found if relocation]


def _suspects(
    own: Excerpt,
    steps: Series,
    meters: NDArray[np.str_],
    nearby: Mapping[str, Sequence[Transformer]],
    sides: Mapping[Transformer, _Side],
) -> Iterator[tuple[str, Transformer, bool]]:
    """The meters that are nearer to a phase of another transformer than to any of their own area.

    Each comes with that transformer, and with whether it is likely to be there.
    """
    edge = np.flatnonzero(np.isin(meters, list(nearby)))
    levels = _levels(steps, list(zip(own.transformers, own.phases, strict=True)))
    if not len(edge) or not sides or not len(levels):
        return
    # Both are [2, edge, ...]: to the nearest phase as a whole, and to the third nearest channel.
    to_own = _nearness(steps[edge], levels, steps, meters[edge, None] == meters)
    to_sides = np.full((2, len(edge), len(sides)), np.inf)
    for k, (transformer, side) in enumerate(sides.items()):
        close = [transformer in nearby[meter] for meter in meters[edge]]
        if len(
            levels := _levels(side.steps, [(transformer[1], side.excerpt.phases[c]) for c in side.columns])
        ):
            to_sides[:, close, k] = _nearness(steps[edge[close]], levels, side.steps, False)
    judged = np.isfinite(to_own).all(axis=0) & np.isfinite(to_sides).all(axis=0).any(axis=1)
    for meter in dict.fromkeys(meters[edge[judged]].tolist()):
        mine = judged & (meters[edge] == meter)
        here, there = to_own[:, mine].sum(axis=1), to_sides[:, mine].sum(axis=1)
        ratios = there / np.maximum(here[:, None], 1e-12)
        best = ratios.prod(axis=0).argmin()
        if ratios[:, best].prod() < 1:
            yield meter, list(sides)[best], bool((ratios[:, best] < LIKELY_RATIOS).any())


def _levels(steps: Series, places: Sequence[tuple[str, str]]) -> Series:
    """The median of each transformer's phase that has channels enough."""
    members = defaultdict(list)
    for channel, place in enumerate(places):
        members[place].append(channel)
    groups = [group for place, group in members.items() if all(place) and len(group) >= FEWEST_CHANNELS]
    return np.array([median_of(steps[group]) for group in groups], np.float32)


def _nearness(these: Series, levels: Series, channels: Series, barred: NDArray[np.bool_] | bool) -> NDArray:
    to_channels = np.sort(np.where(barred, np.inf, distances(these, channels)), axis=1)
    return np.stack([distances(these, levels).min(axis=1), to_channels[:, FEWEST_CHANNELS - 1]])


def _test(
    own: Excerpt,
    steps: Series,
    mine: NDArray[np.bool_],
    trusted: NDArray[np.bool_],
    sides: Mapping[Transformer, _Side],
    best: Transformer,
) -> Relocation | None:
    side, home = sides[best], np.flatnonzero(trusted)
    left, phases, followed, follows = np.zeros(3), {}, [], []
    for channel in np.flatnonzero(mine).tolist():
        target = steps[[channel]]
        rows = np.isfinite(target[0])
        here, there = _nearest(target, steps[home]), _references(target, side.steps, steps[home])
        if not len(here) or len(there) < FEWEST_CHANNELS:
            continue
        # The other transformers show the medium voltage, which must not count for any one of them.
        rivals = [steps[home], *(other.steps for name, other in sides.items() if name != best)]
        levels = [
            np.median(filled(each[k]), axis=0) for each in rivals if len(k := _nearest(target, each, LEVEL))
        ]
        stay, move = np.vstack([filled(steps[home[here]]), *levels]), filled(side.steps[there])
        rows &= np.isfinite(steps[home[here]]).any(axis=0) & np.isfinite(side.steps[there]).any(axis=0)
        if rows.sum() < FEWEST_ROWS:
            continue
        for model, predictors in enumerate((stay, move, np.vstack([stay, move]))):
            missed = residuals(target[:, rows], predictors[:, rows])
            left[model] += float((missed**2).sum()) / (rows.sum() - len(predictors))
        phases[own.terminals[channel]] = _phase(side, there)
        followed += [own.meter_ids[k] for k in home[here]]
        follows += [side.excerpt.meter_ids[k] for k in side.columns[there]]
    if not left.all():
        return None
    gain, own_gain = left[0] / left[1], left[1] / left[2]
    if gain < DOUBT_GAIN or own_gain > gain**OWN_SHARE:
        return None
    is_sure = gain >= SURE_GAIN and any(phase for phase, _ in phases.values())
    evidence = Evidence(
        tuple(dict.fromkeys(followed)),
        tuple(dict.fromkeys(follows)),
        {"variance_ratio": round(float(gain), 1)},
    )
    names = side.excerpt.phase_names.get(best[1], "nothing")
    return Relocation(own.meter_ids[mine.argmax()], best[1] if is_sure else "", phases, names, evidence)


def _nearest(target: Series, others: Series, count: int = REFERENCES) -> NDArray[np.intp]:
    distance = distances(target, others)[0]
    order = np.argsort(distance, kind="stable")[:count]
    return order[np.isfinite(distance[order])]


def _references(target: Series, there: Series, here: Series) -> NDArray[np.intp]:
    """The nearest channels there, but for those that belong here: records are wrong in both directions."""
    nearest = _nearest(target, there, 3 * REFERENCES)
    to_there = np.sort(distances(there[nearest], there), axis=1)[:, min(FEWEST_CHANNELS, len(there) - 1)]
    to_here = np.sort(distances(there[nearest], here), axis=1)[:, :FEWEST_CHANNELS].max(axis=1, initial=0)
    return nearest[to_there < to_here][:REFERENCES]


def _phase(side: _Side, nearest: NDArray[np.intp]) -> tuple[str, float]:
    """That of the nearest channels, if they agree."""
    columns = side.columns[nearest[:FEWEST_CHANNELS]].tolist()
    if len({side.excerpt.phases[column] for column in columns}) > 1:
        return "", 0.0
    return side.excerpt.phases[columns[0]], min(SURE, max(side.excerpt.phase_confidence[c] for c in columns))
