"""Lays readings out by interval and source."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.timeline.rows import Rows

AVERAGED_RATIO = 1.3
"""Readings above this multiple of their interval's lowest are sentinels, and stay out of its mean."""


@dataclass(frozen=True, slots=True)
class Grid:
    """A run of intervals within one UTC day."""

    start: int
    voltage: NDArray[np.float32]  # [intervals, sources], the mean; NaN for none, or only contradictions
    count: NDArray[np.int32]  # [intervals, sources], the readings behind each mean
    stamps: NDArray[np.int32]  # [intervals, sources], distinct stamps, usable or not
    conflicts: NDArray[np.bool_]  # [intervals, sources], two values for one stamp
    seconds: NDArray[np.int32]  # [intervals, sources], the sum of the usable stamps' seconds in the interval
    newest: NDArray[np.int64]  # [intervals], the newest stamp in each; NEVER if it is empty

    def __len__(self) -> int:
        return len(self.newest)

    def part(self, start: int, stop: int) -> "Grid":
        if stop - start == len(self):
            return self
        return Grid(
            self.start + start, *(getattr(self, name)[start:stop] for name in self.__match_args__[1:])
        )


def lay_out(rows: Rows, start: int, stop: int, sources: int, unused: Counter[str]) -> Grid:
    size = (stop - start) * sources
    since_start = (rows.time - start * INTERVAL_SECONDS).astype(np.int32)
    row = since_start // INTERVAL_SECONDS
    cell = (row * sources + rows.source).astype(np.intp)
    newest = np.full(stop - start, NEVER)
    np.maximum.at(newest, row, rows.time)
    voltage = np.full(size, np.nan, np.float32)
    voltage[cell] = rows.voltage
    seconds = np.zeros(size, np.int32)
    seconds[cell] = since_start - row * INTERVAL_SECONDS
    stamps = count = np.bincount(cell, minlength=size).astype(np.int32)
    conflicts = np.zeros(size, bool)
    if len(rows) and count.max() > 1:
        crowded = count > 1
        given = rows.take(crowded[cell])
        merged = given.distinct()
        unused["repeat"] += len(given) - len(merged)
        cell = (merged.time // INTERVAL_SECONDS - start) * sources + merged.source
        same = merged.same_stamp_as_next()
        follows = np.append(False, same)
        contradicted = follows | np.append(same, False)
        unused["conflicting_values"] += int(contradicted.sum())
        conflicts[cell[contradicted]] = True
        stamps = np.where(crowded, np.bincount(cell[~follows], minlength=size), count).astype(np.int32)
        kept = _worth_averaging(cell, merged.voltage, ~contradicted, size, unused)
        merged, cell = merged.take(kept), cell[kept]
        count[crowded] = np.bincount(cell, minlength=size)[crowded]
        seconds[crowded] = np.bincount(cell, merged.time % INTERVAL_SECONDS, size)[crowded]
        total = np.bincount(cell, merged.voltage, size)[crowded]
        voltage[crowded] = total / np.where(count[crowded] > 0, count[crowded], np.nan)
    shape = (stop - start, sources)
    return Grid(
        start,
        voltage.reshape(shape),
        count.reshape(shape),
        stamps.reshape(shape),
        conflicts.reshape(shape),
        seconds.reshape(shape),
        newest,
    )


def _worth_averaging(
    cell: NDArray[np.int64],
    voltage: NDArray[np.float32],
    candidates: NDArray[np.bool_],
    size: int,
    unused: Counter[str],
) -> NDArray[np.bool_]:
    """A zero or a sentinel among an interval's readings must not bend their mean."""
    lowest = np.full(size, np.inf, np.float32)
    positive = candidates & (voltage > 0)
    np.minimum.at(lowest, cell[positive], voltage[positive])
    floor = lowest[cell]
    kept = candidates & np.where(np.isinf(floor), True, positive & (voltage / AVERAGED_RATIO <= floor))
    zeros = int(np.count_nonzero(candidates & ~kept & (voltage == 0)))
    unused["no_voltage"] += zeros
    unused["implausible_value"] += int(np.count_nonzero(candidates & ~kept)) - zeros
    return kept
