"""Which channels speak for a switch bar, and the features that they give for each interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bars import Bar, rows_by_state
from topowatch_core.methods.similarity import mean_of_present
from topowatch_core.methods.steps import widened

Features = Literal["gaps", "voltages"]
Channel = tuple[str, int]  # meter id, terminal

METERS_PER_FEEDER = 8
"""Enough to find all three phases on both sides; farther meters mostly add their own loads."""
PAIRS = 5
"""Pairs of channels between two sides. The widest gap is left out, in case a meter has moved."""
MIN_SHARED = 12
"""Intervals that a pair needs in each state for its gap to be compared."""
FLOOR = 0.03 / 230
"""Per unit. About the rounding error of a 0.1 V meter, below which a difference means nothing."""


@dataclass(frozen=True, slots=True)
class BarLayout:
    """`voltages` are the paper's features: the chosen channels' voltages as they are.

    `gaps` are ours: for every two sides, how far the steps of their nearest channels differ, and then
    how restless the whole area is. Unlike voltages, they ignore seasons, taps and meters' gain errors.
    """

    features: Features
    channels: tuple[Channel, ...]
    sides: NDArray[np.intp]  # [channels]
    pairs: NDArray[np.intp]  # [two sides, PAIRS, 2], index into channels; -1 pads

    def read(self, signal: NDArray, channels: Sequence[Channel]) -> NDArray[np.float32]:
        """[intervals, features] from an area's steps (for gaps) or voltages, [intervals, channels].

        An interval in which a side is silent is all NaN: it may be dark, and says nothing of a switch.
        """
        column = {channel: index for index, channel in enumerate(channels)}
        padded = widened(signal.astype(np.float32), len(channels) + 1)
        own = padded[:, [*(column.get(channel, -1) for channel in self.channels), -1]]
        if self.features == "voltages":
            features = own[:, :-1]
            heard = [np.isfinite(features[:, self.sides == side]).any(1) for side in np.unique(self.sides)]
            for side in np.unique(self.sides):
                # A missing reading is its side's mean at that instant, which follows the shared level.
                present = features[:, self.sides == side]
                features[:, self.sides == side] = np.where(
                    np.isnan(present), mean_of_present(present, 1), present
                )
        else:
            gaps = _trimmed_mean(np.abs(own[:, self.pairs[..., 0]] - own[:, self.pairs[..., 1]])) + FLOOR
            restless = _median(np.abs(padded - _median(padded)[:, None]))[:, None] + FLOOR
            features = np.log(np.hstack([gaps / restless, restless]))
            ends = self.sides[self.pairs[:, 0]]
            heard = [np.isfinite(gaps[:, (ends == side).any(1)]).any(1) for side in np.unique(ends)]
        features[~np.all(heard, axis=0)] = np.nan
        return features


def choose_layout(
    bar: Bar,
    signal: NDArray,
    channels: Sequence[Channel],
    states: NDArray[np.int8],
    features: Features = "gaps",
    meters_per_feeder: int = METERS_PER_FEEDER,
) -> BarLayout | None:
    """The M meters nearest the bar on each side (equation 2); None if the sides have none to compare.

    Records hold no distances, so nearness comes from `signal` [intervals, channels] in the known
    `states` [intervals, switches]: a meter is near if its gap to one across the bar almost vanishes
    in one state and not in another. That also passes over meters recorded on the wrong feeder.
    """
    meter_ids = np.array([meter_id for meter_id, _ in channels])
    sides = [np.flatnonzero(np.isin(meter_ids, list(side))) for side in bar.sides]
    by_state = [signal[rows] for rows in rows_by_state(states)]
    distance = np.full(len(channels), np.inf)
    ratios = []
    for first, second in combinations(sides, 2):
        gaps = np.array([_gap_variance(rows[:, first], rows[:, second]) for rows in by_state])
        ratio = np.nan_to_num(gaps.min(0) / gaps.max(0), nan=np.inf)
        distance[first] = np.minimum(distance[first], ratio.min(1, initial=np.inf))
        distance[second] = np.minimum(distance[second], ratio.min(0, initial=np.inf))
        ratios.append((first, second, ratio))

    ranked = [side[np.argsort(distance[side], kind="stable")] for side in sides]
    nearest = [list(dict.fromkeys(meter_ids[side[np.isfinite(distance[side])]])) for side in ranked]
    count = min([meters_per_feeder, *map(len, filter(None, nearest))])
    side_of = {meter_id: side for side, meters in enumerate(nearest) for meter_id in meters[:count]}
    chosen = np.flatnonzero(np.isin(meter_ids, list(side_of)) & np.isfinite(distance))
    place = np.full(len(channels), -1)
    place[chosen] = range(len(chosen))
    pairs = [_closest_pairs(place[first], place[second], ratio) for first, second, ratio in ratios]
    pairs = [between for between in pairs if between[0, 0] >= 0]
    if not pairs:
        return None
    return BarLayout(
        features,
        tuple(channels[column] for column in chosen.tolist()),
        np.array([side_of[meter_id] for meter_id in meter_ids[chosen]]),
        np.array(pairs),
    )


def _gap_variance(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    """[first's channels, second's channels]; NaN for a pair with too few intervals in common."""
    a, b = (np.nan_to_num(side - mean_of_present(side, axis=0)) for side in (first, second))
    in_a, in_b = np.isfinite(first).astype(float), np.isfinite(second).astype(float)
    shared = in_a.T @ in_b
    shared[shared < MIN_SHARED] = np.nan
    squares = (a**2).T @ in_b + in_a.T @ b**2 - 2 * a.T @ b
    return squares / shared - ((a.T @ in_b - in_a.T @ b) / shared) ** 2 + FLOOR**2


def _closest_pairs(first: NDArray[np.intp], second: NDArray[np.intp], ratio: NDArray) -> NDArray[np.intp]:
    """[PAIRS, 2], no channel twice. Pairs with under half the best one's contrast are on other phases."""
    ratio = np.where((first >= 0)[:, None] & (second >= 0), ratio, np.inf)
    limit = np.sqrt(ratio.min(initial=1))
    pairs = np.full((PAIRS, 2), -1)
    for pair in pairs:
        if ratio.min(initial=np.inf) <= limit:
            row, column = np.unravel_index(ratio.argmin(), ratio.shape)
            pair[:] = first[row], second[column]
            ratio[row], ratio[:, column] = np.inf, np.inf
    return pairs


def _trimmed_mean(values: NDArray) -> NDArray:
    """Of what is present along the last axis, without the largest if there are three or more."""
    count = np.isfinite(values).sum(-1)
    total = np.nansum(values, -1) - np.nan_to_num(values).max(-1) * (count > 2)
    return total / np.where(count, count - (count > 2), np.nan).astype(values.dtype)


def _median(values: NDArray) -> NDArray:
    """Of what is present along the last axis. np.nanmedian is 20 times slower, and warns of gaps."""
    count = np.isfinite(values).sum(-1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)
    return np.take_along_axis(np.sort(values), middle, -1).mean(-1)
