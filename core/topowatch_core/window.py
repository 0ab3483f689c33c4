"""The rolling window of an area's usable voltages."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.quick_numpy import put_nan
from topowatch_core.stateful import Stateful

STEP_PER_UNIT = 1e-5
"""2 mV at 230 V: far finer than any meter, and 16 bits then span nominal +-32%."""
MISSING = np.iinfo(np.int16).min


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
        self._late_from = np.empty(0, np.int64)  # [channels], the earliest interval filled late

    def append(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Add [intervals, channels] from interval `start` on. Skipped intervals are missing."""
        self.append_steps(start, _to_steps(deviation))

    def append_steps(self, start: int, steps: NDArray[np.int16]) -> None:
        self._make_room(start, steps.shape[1])
        self.cells[np.arange(max(self.stop, start - self.length), start) % self.length] = MISSING
        self.stop = start + len(steps)
        self.cells[np.arange(start, self.stop) % self.length] = widened(steps, self.cells.shape[1], MISSING)

    def fill(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Put late readings [intervals, channels] into the missing cells of intervals inside the window."""
        self._make_room(start, deviation.shape[1])
        rows, steps = np.arange(start, start + len(deviation)) % self.length, _to_steps(deviation)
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
        while first < last:  # twice, if the ring wraps
            part = self.cells[first % self.length :][: last - first]
            steps[first - start :][: len(part)] = part if columns is None else part.take(columns, axis=1)
            first += len(part)
        return steps

    def read(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.float32]:
        """[stop - start, channels]; intervals outside the window are missing."""
        steps = self.steps(start, stop, columns)
        deviation = steps * np.float32(STEP_PER_UNIT)
        put_nan(deviation, steps == MISSING)
        return deviation

    def _make_room(self, start: int, channels: int) -> None:
        self.first = start if self.first == NEVER else min(self.first, start)
        self.cells = widened(self.cells, channels, MISSING)
        self._late_from = widened(self._late_from, channels, -NEVER)


def _to_steps(deviation: NDArray[np.float32]) -> NDArray[np.int16]:
    steps = np.rint(deviation / np.float32(STEP_PER_UNIT))
    steps[~(np.abs(steps) < -MISSING)] = MISSING
    return steps.astype(np.int16)
