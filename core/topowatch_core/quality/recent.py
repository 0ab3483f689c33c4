"""Each source's last few intervals, up to its own newest reading, however late that comes."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.stateful import Stateful


class Recent(Stateful):
    SAVED: ClassVar = {"deviation": "_deviation", "stop": "stop"}

    def __init__(self, length: int) -> None:
        self.length = length
        self._deviation = np.zeros((length, 0), np.float32)  # [intervals before `stop`, sources]
        self.stop = np.empty(0, np.int64)  # [sources], the interval after its newest reading

    def widen(self, sources: int) -> None:
        self._deviation = widened(self._deviation, sources, np.nan)
        self.stop = widened(self.stop, sources, NEVER)

    def extended(self, start: int, deviation: NDArray[np.float32]) -> NDArray[np.float32]:
        """[length + intervals, sources]: what came before `start`, and then what is new in `deviation`."""
        offsets = np.arange(self.length)[:, None]
        series = np.concatenate([self._deviation, deviation])
        if len(behind := np.flatnonzero(self.stop != start)):
            rows = offsets + (start - self.stop[behind])
            inside = (rows >= 0) & (rows < self.length)
            series[: self.length, behind] = np.where(inside, self._deviation[rows * inside, behind], np.nan)
        new = series[self.length :]
        if self.stop.max(initial=NEVER) > start:
            new[np.arange(start, start + len(new))[:, None] < self.stop] = np.nan
        seen = ~np.isnan(new)
        np.copyto(self._deviation, series[-self.length :], where=seen[-1])
        self.stop[seen[-1]] = start + len(new)
        if len(heard := np.flatnonzero(seen.any(axis=0) & ~seen[-1])):
            stop = len(new) - seen[::-1, heard].argmax(axis=0)
            self._deviation[:, heard], self.stop[heard] = series[offsets + stop, heard], start + stop
        return series
