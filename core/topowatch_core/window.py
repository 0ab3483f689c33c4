"""The rolling window of an area's usable voltages."""

import numpy as np
from numpy.typing import NDArray

STEP_PER_UNIT = 1e-5
"""2 mV at 230 V: far finer than any meter, and 16 bits then span nominal +-32%."""
MISSING = np.iinfo(np.int16).min


class Window:
    """A ring of intervals by channels. Values are deviations from nominal, per unit; NaN is missing."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.stop = 0
        """The interval after the newest one."""
        self.cells = np.full((length, 0), MISSING, np.int16)

    def append(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Add [intervals, channels] from interval `start` on. Skipped intervals are missing."""
        added = deviation.shape[1] - self.cells.shape[1]
        if added > 0:
            self.cells = np.pad(self.cells, ((0, 0), (0, added)), constant_values=MISSING)
        self.cells[np.arange(max(self.stop, start - self.length), start) % self.length] = MISSING
        self.stop = start + len(deviation)
        steps = np.rint(deviation / np.float32(STEP_PER_UNIT))
        steps[~(np.abs(steps) < -MISSING)] = MISSING
        self.cells[np.arange(start, self.stop) % self.length] = steps

    def read(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.float32]:
        """[stop - start, channels]; intervals outside the window are missing."""
        intervals = np.arange(start, stop)
        steps = self.cells[intervals % self.length]
        if columns is not None:
            steps = steps.take(columns, axis=1)
        steps[(intervals < self.stop - self.length) | (intervals >= self.stop)] = MISSING
        deviation = steps * np.float32(STEP_PER_UNIT)
        np.putmask(deviation, steps == MISSING, np.nan)
        return deviation
