"""From channels' voltages to what each pair of zones did in spans of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.quick_numpy import or_zero, put_nan
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.parameters import SWITCHES

AddUp = Callable[[Floats], Floats]
"""Sums [any, rows] into [any, spans]."""
MOST_CELLS = 2**16
"""Pairs by rows at once, which bounds the memory and stays in the cache."""


class ZoneRows:
    """The zones' `steps` and `levels`, both [zones, rows]; NaN is missing."""

    def __init__(self, gaps: Gaps, voltage: Floats, usable: Flags | None = None) -> None:
        """From [channels, rows]. The first `lag` rows only serve the steps of the next."""
        channels, self._members = gaps.members
        voltage = voltage[channels]
        if usable is not None:
            voltage[~usable[channels]] = np.nan
        steps = voltage[:, gaps.lag :] - _mean_before(voltage, gaps.lag)
        seen = ~np.isnan(steps)
        self._values = or_zero(steps, seen), or_zero(voltage[:, gaps.lag :], seen)
        self._present = self._members @ seen.astype(np.float32)
        put_nan(self._present, self._present == 0)
        self.steps, self.levels = (self._members @ values / self._present for values in self._values)

    @cached_property
    def scatter(self) -> Floats:
        """[2, zones, rows]: the variance of each step and level, judged from the members if two are read."""
        power = np.stack([self._members @ values**2 for values in self._values]) / self._present
        others = np.where(self._present > 1, self._present - 1, np.float32(np.nan))
        return np.maximum(power - np.stack([self.steps, self.levels]) ** 2, 0) / others


@dataclass(frozen=True)
class Sums:
    """Over the rows of each span in which all of a pair's zones have a reading. All are [pairs, spans]."""

    count: Floats
    gap: Floats
    swing: Floats
    """The squares of their steps."""
    level: Floats
    """The gap itself."""

    def combined(self, add_up: AddUp) -> "Sums":
        return Sums(*map(add_up, vars(self).values()))


@dataclass(frozen=True)
class Excess:
    """The variance added by members that disagree more than usual, like one that has moved.

    All are [pairs, spans], or 0.
    """

    gap: Floats | float = 0.0
    swing: Floats | float = 0.0
    level: Floats | float = 0.0


NO_EXCESS = Excess()


def gap_of(ends: Ints, zones: Floats) -> Floats:
    """[pairs, any], from `Gaps.ends` and [zones, any]."""
    return zones.take(ends[:, 0], axis=0) - zones.take(ends[:, 1], axis=0)


def swing_of(ends: Ints, zones: Floats) -> Floats:
    swing = zones.take(ends[:, 2], axis=0)
    swing += zones.take(ends[:, 3], axis=0)
    swing -= zones.take(ends[:, 4], axis=0)
    swing -= zones.take(ends[:, 5], axis=0)
    return swing


def busbar_gap_of(ends: Ints, zones: Floats) -> Floats:
    """Of a tie: 0 if one transformer feeds both sides."""
    return zones[ends[:, 4]] - zones[ends[:, 5]]


def sums_of(gaps: Gaps, rows: ZoneRows, add_up: AddUp) -> Sums:
    step = max(MOST_CELLS // max(rows.steps.shape[1], 1), 1)
    chunks = (gaps.ends[first : first + step] for first in range(0, max(len(gaps.ends), 1), step))
    return Sums(*np.concatenate([_sums(ends, rows, add_up) for ends in chunks], axis=1))


def means_of(zones: Floats, add_up: AddUp) -> Floats:
    """[zones, spans], from [zones, rows] with gaps."""
    seen = ~np.isnan(zones)
    return add_up(or_zero(zones, seen)) / np.maximum(add_up(seen.astype(np.float32)), 1)


def excess_of(gaps: Gaps, rows: ZoneRows, add_up: AddUp) -> Excess:
    size, parts = (gaps.zones >= 0).sum(axis=1, keepdims=True), []
    for scatter, usual in zip(rows.scatter, gaps.scatter.T[:, :, None], strict=True):
        alone = np.isnan(scatter) & ~np.isnan(rows.levels)
        mean = means_of(np.where(alone, usual * size, scatter), add_up)
        parts.append(np.maximum(mean - SWITCHES.usual_scatter * usual, 0)[gaps.ends.T])
    steps, levels = parts  # each [ends, pairs, spans]
    gap, one_busbar = steps[0] + steps[1], gaps.ends[:, [4]] == gaps.ends[:, [5]]
    swing = np.where(
        gaps.is_head[:, None], steps[2] + steps[4], gap + (steps[4] + steps[5]) * (1 + one_busbar)
    )
    return Excess(gap, swing, levels[0] + levels[1])


def in_blocks(values: Floats) -> Floats:
    """Sums of [any, rows] over short blocks, the last of which ends with the rows."""
    length, (count, rest) = SWITCHES.block_rows, divmod(values.shape[1], SWITCHES.block_rows)
    return values[:, rest:].reshape(len(values), count, length) @ np.ones(length, np.float32)


def block_starts(rows: Ints) -> Ints:
    """The first of each of those blocks."""
    return rows[len(rows) % SWITCHES.block_rows :: SWITCHES.block_rows]


def _sums(ends: Ints, rows: ZoneRows, add_up: AddUp) -> list[Floats]:
    gap, swing, level = gap_of(ends, rows.steps), swing_of(ends, rows.steps), gap_of(ends, rows.levels)
    gap *= gap
    swing *= swing
    seen = ~np.isnan(gap + swing)
    return [
        add_up(seen.astype(np.float32)),
        *(add_up(or_zero(values, seen)) for values in (gap, swing, level)),
    ]


def _mean_before(voltage: Floats, lag: int) -> Floats:
    """[channels, rows - lag]: of the readings in so many rows before each."""
    if lag == 1:
        return voltage[:, :-1]
    seen, length = ~np.isnan(voltage), voltage.shape[1] - lag
    parts = or_zero(voltage, seen), seen.astype(np.float32)
    total, count = (sum(part[:, k : k + length] for k in range(lag)) for part in parts)
    return total / np.where(count > 0, count, np.float32(np.nan))
