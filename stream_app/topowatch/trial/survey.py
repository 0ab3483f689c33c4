"""When an area's readings run, and which of its meters sample alike."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core import Readings

Batches = Callable[[], Iterable[Readings]]
"""The area's readings in time order, anew at each call. A reading's meter is its place in the records."""

DAY = 86_400
REAL_DAY_SHARE = 0.2
"""Of the fullest day's readings. Thinner days at either end are those of wrong clocks."""
STEADY_SHARE = 0.8
"""Of the days: a meter heard on fewer would leave a planted change unobserved."""
SAMPLED_DAYS = 14
LARGEST_STEP = 0.05
"""Per unit. Larger ones are outages and faults."""


@dataclass(frozen=True, slots=True)
class Survey:
    start: int  # epoch seconds
    end: int
    steady: NDArray[np.bool_]  # [meters]
    rate: NDArray[np.float64]  # [meters], the doublings of its readings against the usual meter's, rounded
    whole_volts: NDArray[np.bool_]  # [meters]
    lead: NDArray[np.float64]  # [meters], about the intervals by which it samples after the others
    steps: NDArray[np.float32]  # [intervals, meters], per unit at the first terminal; 0 where not known


def survey(batches: Batches, meters: int) -> Survey:
    counts: dict[int, NDArray] = defaultdict(lambda: np.zeros((meters, 3), int))
    edges: dict[int, list[int]] = defaultdict(list)
    whole = np.zeros(meters)
    for readings in batches():
        whole += np.bincount(readings.meter, readings.voltage == np.rint(readings.voltage), meters)
        cuts = [0, *(np.flatnonzero(np.diff(readings.time // DAY)) + 1), len(readings)]
        for day in map(readings.take, map(slice, cuts, cuts[1:])):
            number = int(day.time[0] // DAY)
            counts[number] += np.bincount(3 * day.meter + day.terminal, minlength=3 * meters).reshape(-1, 3)
            edges[number] += day.time[[0, -1]].tolist()

    fullest = max(count.sum() for count in counts.values())
    days = sorted(day for day, count in counts.items() if count.sum() >= REAL_DAY_SHARE * fullest)
    daily = np.array([counts[day].max(axis=1) for day in days])  # [days, meters]
    heard = np.maximum(np.median(daily, axis=0), 1)
    usual = float(np.median(heard[daily.any(axis=0)]))
    start, interval = min(edges[days[0]]), 900 if usual > 60 else 1800 if usual > 30 else 3600
    steps = np.diff(_table(batches, meters, start, interval), axis=0)
    known = np.abs(steps) < LARGEST_STEP
    steps[~known] = 0
    return Survey(
        start,
        max(edges[days[-1]]),
        steady=(daily > 0).mean(axis=0) >= STEADY_SHARE,
        rate=np.rint(np.log2(heard / usual)),
        whole_volts=whole > 0.9 * sum(count.sum(axis=1) for count in counts.values()),
        lead=_leads(steps, known),
        steps=steps,
    )


def _table(batches: Batches, meters: int, start: int, interval: int) -> NDArray[np.float32]:
    """[intervals, meters]: the logarithm of each meter's first terminal."""
    table = np.full((SAMPLED_DAYS * DAY // interval, meters), np.nan, np.float32)
    for readings in batches():
        row = readings.time // interval - start // interval
        if row[0] >= len(table):
            break
        used = (row >= 0) & (row < len(table)) & (readings.terminal == 0) & (readings.voltage > 0)
        table[row[used], readings.meter[used]] = np.log(readings.voltage[used])
    return table


def _leads(steps: NDArray[np.float32], known: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Regresses each meter's steps on the shared level's previous, same and next step."""
    level = steps.sum(axis=1, dtype=float) / np.maximum(known.sum(axis=1), 1)
    around = np.column_stack([np.roll(level, 1), level, np.roll(level, -1)])  # [intervals, 3]
    products = known.T @ (around[:, :, None] * around[:, None]).reshape(-1, 9)
    weights = np.linalg.pinv(products.reshape(-1, 3, 3)) @ (steps.T @ around)[:, :, None]
    return weights[:, 2, 0] - weights[:, 0, 0]
