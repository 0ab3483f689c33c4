"""From channels' voltages to what each pair of zones did in spans of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from topowatch_core.numerics import Flags, Floats
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.parameters import SWITCHES

AddUp = Callable[[Floats], Floats]
"""Sums [any, rows] into [any, spans]."""


@dataclass(frozen=True)
class ZoneRows:
    """Both are [2, zones, rows], of steps and of levels; NaN is missing."""

    mean: Floats
    scatter: Floats
    """The variance of that mean, judged from its members if two have a reading."""

    @classmethod
    def of(cls, gaps: Gaps, voltage: Floats, usable: Flags) -> "ZoneRows":
        """From [channels, rows]. The first `lag` rows only serve the steps of the next."""
        (channels, members), lag = gaps.members, gaps.lag
        voltage, length = voltage[channels], voltage.shape[1] - lag
        seen = (~np.isnan(voltage) & usable[channels, None]).astype(np.float32)
        voltage[seen == 0] = 0
        total, count = (sum(part[:, k : k + length] for k in range(lag)) for part in (voltage, seen))
        seen = seen[:, lag:] * (count > 0)
        level = voltage[:, lag:] * seen
        values = level - seen * total / np.maximum(count, 1), level
        present = members @ seen
        present[present == 0] = np.nan
        mean = np.stack([members @ value for value in values]) / present
        power = np.stack([members @ (value * value) for value in values]) / present
        return cls(mean, (power - mean * mean) / np.where(present > 1, present - 1, np.nan))

    @property
    def steps(self) -> Floats:
        return self.mean[0]

    @property
    def levels(self) -> Floats:
        return self.mean[1]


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
class Context:
    """What the zones did one by one, as means over each span. All are [pairs, spans]."""

    busbar_gap: Floats
    drop: Floats
    """The swing's level."""
    gap_noise: Floats
    swing_noise: Floats
    level_noise: Floats
    """The variance added by members that disagree more than usual, like one that has moved."""


def gap_of(gaps: Gaps, zones: Floats) -> Floats:
    """[pairs, any], from [zones, any]."""
    return zones[gaps.ends[:, 0]] - zones[gaps.ends[:, 1]]


def swing_of(gaps: Gaps, zones: Floats) -> Floats:
    ends = gaps.ends
    return zones[ends[:, 2]] + zones[ends[:, 3]] - zones[ends[:, 4]] - zones[ends[:, 5]]


def sums_of(gaps: Gaps, rows: ZoneRows, add_up: AddUp) -> Sums:
    parts = np.empty((4, len(gaps.link), rows.steps.shape[1]), np.float32)
    parts[1], parts[2], parts[3] = (
        gap_of(gaps, rows.steps),
        swing_of(gaps, rows.steps),
        gap_of(gaps, rows.levels),
    )
    missing = np.isnan(parts[1] + parts[2])
    parts[0] = ~missing
    np.copyto(parts[1:], 0, where=missing)
    parts[1:3] *= parts[1:3]
    return Sums(*map(add_up, parts))


def context_of(gaps: Gaps, rows: ZoneRows, add_up: AddUp) -> Context:
    seen, ends = ~np.isnan(rows.levels), gaps.ends
    count = np.maximum(add_up(seen.astype(np.float32)), 1)
    level = add_up(np.where(seen, rows.levels, np.float32(0))) / count
    excess = []
    for scatter, usual in zip(rows.scatter, gaps.scatter.T[:, :, None].astype(np.float32), strict=True):
        alone = usual * (gaps.zones >= 0).sum(axis=1, keepdims=True, dtype=np.float32)
        mean = add_up(np.where(np.isnan(scatter), alone * seen, scatter)) / count
        excess.append(np.maximum(mean - SWITCHES.usual_scatter * usual, 0))
    gap_noise, level_noise = (part[ends[:, 0]] + part[ends[:, 1]] for part in excess)
    return Context(
        (level[ends[:, 4]] - level[ends[:, 5]]) * ~gaps.is_head[:, None],
        swing_of(gaps, level),
        gap_noise,
        excess[0][ends[:, 2:].T].sum(axis=0),
        level_noise,
    )


def in_blocks(values: Floats) -> Floats:
    """Sums of [any, rows] over short blocks, the last of which ends with the rows."""
    length = SWITCHES.block_rows
    blocks = values[:, values.shape[1] % length :].reshape(len(values), values.shape[1] // length, length)
    return blocks @ np.ones(length, np.float32)
