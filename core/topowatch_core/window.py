"""The rolling window of an area's usable voltages."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened

STEP_PER_UNIT = 1e-5
"""2 mV at 230 V: far finer than any meter, and 16 bits then span nominal +-32%."""
MISSING = np.iinfo(np.int16).min


class Window:
    """A ring of intervals by channels. Values are deviations from nominal, per unit; NaN is missing."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.stop = 0
        """The interval after the newest one."""
        self.revision = 0
        """Counts the changes to past intervals, so that what was derived from them can be dropped."""
        self.cells = np.full((length, 0), MISSING, np.int16)

    def append(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Add [intervals, channels] from interval `start` on. Skipped intervals are missing."""
        self.append_steps(start, _to_steps(deviation))

    def append_steps(self, start: int, steps: NDArray[np.int16]) -> None:
        self.cells = widened(self.cells, steps.shape[1], MISSING)
        self.cells[np.arange(max(self.stop, start - self.length), start) % self.length] = MISSING
        self.stop = start + len(steps)
        self.cells[np.arange(start, self.stop) % self.length] = widened(steps, self.cells.shape[1], MISSING)

    def fill(self, start: int, deviation: NDArray[np.float32]) -> None:
        """Put late readings [intervals, channels] into the missing cells of intervals inside the window."""
        self.revision += 1
        self.cells = widened(self.cells, deviation.shape[1], MISSING)
        rows = np.arange(start, start + len(deviation)) % self.length
        self.cells[rows] = np.where(self.cells[rows] == MISSING, _to_steps(deviation), self.cells[rows])

    def steps(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.int16]:
        """What `read` gives, as it is stored."""
        intervals = np.arange(start, stop)
        steps = self.cells[intervals % self.length]
        if columns is not None:
            steps = steps.take(columns, axis=1)
        steps[(intervals < self.stop - self.length) | (intervals >= self.stop)] = MISSING
        return steps

    def read(self, start: int, stop: int, columns: NDArray | None = None) -> NDArray[np.float32]:
        """[stop - start, channels]; intervals outside the window are missing."""
        steps = self.steps(start, stop, columns)
        deviation = steps * np.float32(STEP_PER_UNIT)
        np.putmask(deviation, steps == MISSING, np.nan)
        return deviation


def _to_steps(deviation: NDArray[np.float32]) -> NDArray[np.int16]:
    steps = np.rint(deviation / np.float32(STEP_PER_UNIT))
    steps[~(np.abs(steps) < -MISSING)] = MISSING
    return steps.astype(np.int16)
