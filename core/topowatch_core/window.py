"""The rolling window of an area's usable voltages."""

from copy import copy
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.packed_steps import MISSING, PackedSteps
from topowatch_core.quick_numpy import put_nan
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.stateful import Stateful

STEP_PER_UNIT = 1e-5
"""2 mV at 230 V: far finer than any meter, and 16 bits then span nominal +-32%."""
SHORT_RING = 3 * DAY
"""After `shed`: yesterday, today, and room for a day that is delivered at once."""


class Window(Stateful):
    """A ring of intervals by channels. Values are deviations from nominal, per unit; NaN is missing."""

    SAVED: ClassVar = {"first_interval": "first", "late_from": "_late_from"}
    """The cells are saved apart, a day to a piece."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.first = NEVER
        """The earliest interval that it has ever held. History that comes late moves it back."""
        self.stop = 0
        """The interval after the newest one."""
        self.revision = 0
        """Counts the changes to past intervals, so that what was derived from them can be dropped."""
        self.cells = np.full((length, 0), MISSING, np.int16)
        self._packed: dict[int, PackedSteps] = {}  # by day
        self._ring_from = NEVER
        """Earlier intervals are packed."""
        self._late_from = np.empty(0, np.int64)  # [channels], the earliest interval filled late

    def append(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Add [intervals, channels] from interval `start` on. Skipped intervals are missing."""
        self.append_steps(start, _to_steps(deviation))

    def append_steps(self, start: int, steps: NDArray[np.int16]) -> None:
        self._make_room(start, *steps.shape)
        ring, width = self.cells.shape
        self.cells[np.arange(max(self.stop, start - ring), start) % ring] = MISSING
        self.stop = start + len(steps)
        self.cells[np.arange(start, self.stop) % ring] = widened(steps, width, MISSING)

    def fill(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Put late readings [intervals, channels] into the missing cells of intervals inside the window."""
        self._make_room(start, *deviation.shape)
        rows, steps = np.arange(start, start + len(deviation)) % len(self.cells), _to_steps(deviation)
        filled = (self.cells[rows] == MISSING) & (steps != MISSING)
        if filled.any():
            self.revision += 1
            self.cells[rows] = np.where(filled, steps, self.cells[rows])
            np.minimum(
                self._late_from, start + filled.argmax(axis=0), out=self._late_from, where=filled.any(axis=0)
            )

    def take_late(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """The columns that late readings have filled since the last call, and from which interval."""
        columns = np.flatnonzero(self._late_from < -NEVER)
        first, self._late_from[columns] = self._late_from[columns], -NEVER
        return columns, first

    def steps(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.int16]:
        """What `read` gives, as it is stored."""
        width = self.cells.shape[1] if columns is None else len(columns)
        steps = np.full((max(stop - start, 0), width), MISSING, np.int16)
        first, last = max(start, self.stop - self.length), min(stop, self.stop)
        while first < last:
            if first < self._ring_from:
                rows = slice(first % DAY, first % DAY + last - first)
                wanted = np.arange(self.cells.shape[1])
                part = self._packed[first // DAY].take(rows, wanted if columns is None else wanted[columns])
            else:  # twice, if the ring wraps
                part = self.cells[first % len(self.cells) :][: last - first]
                part = part if columns is None else part.take(columns, axis=1)
            steps[first - start :][: len(part)] = part
            first += len(part)
        return steps

    def read(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.float32]:
        """[stop - start, channels]; intervals outside the window are missing."""
        steps = self.steps(start, stop, columns)
        deviation = steps * np.float32(STEP_PER_UNIT)
        put_nan(deviation, steps == MISSING)
        return deviation

    def of_channels(self, columns: NDArray) -> "Window":
        """A copy to read from."""
        window = copy(self)
        window._rebuild_ring(self.length, NEVER, columns)
        return window

    def shed(self) -> None:
        """Pack the days before yesterday. Reading them then takes longer, and gives the same."""
        yesterday = self.stop // DAY - 1
        if self._ring_from != yesterday * DAY and self.length > SHORT_RING:
            packed = {
                day: self._packed.get(day) or PackedSteps(self.steps(day * DAY, (day + 1) * DAY))
                for day in range((self.stop - self.length) // DAY, yesterday)
            }
            self._rebuild_ring(SHORT_RING, yesterday * DAY)
            self._packed = packed

    def _rebuild_ring(self, length: int, ring_from: int, columns: NDArray | None = None) -> None:
        start = self.stop - length
        self.cells = np.roll(self.steps(start, self.stop, columns), start % length, axis=0)
        self._ring_from, self._packed = ring_from, {}

    def _make_room(self, start: int, intervals: int, channels: int) -> None:
        if self._packed and not self._ring_from <= start <= self._ring_from + SHORT_RING - intervals:
            self._rebuild_ring(self.length, NEVER)
        self.first = start if self.first == NEVER else min(self.first, start)
        self.cells = widened(self.cells, channels, MISSING)
        self._late_from = widened(self._late_from, channels, -NEVER)


def _to_steps(deviation: NDArray[np.float32]) -> NDArray[np.int16]:
    steps = np.rint(deviation / np.float32(STEP_PER_UNIT))
    steps[~(np.abs(steps) < -MISSING)] = MISSING
    return steps.astype(np.int16)
