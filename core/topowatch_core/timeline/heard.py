"""Remembers which intervals each source has reported, which tells a repeat from a late reading."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened


class Heard:
    """A ring of intervals by sources, one bit each. A rejected reading has been heard too."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.stop = NEVER
        self._bits = np.zeros((length, 0), np.uint8)

    def widen(self, sources: int) -> None:
        self._bits = widened(self._bits, -(-sources // 8))

    def append(self, start: int, heard: NDArray[np.bool_]) -> None:
        self.append_bits(start, np.packbits(heard, axis=1))

    def append_bits(self, start: int, bits: NDArray[np.uint8]) -> None:
        self.widen(bits.shape[1] * 8)
        if start > self.stop:
            self._bits[np.arange(max(self.stop, start - self.length), start) % self.length] = 0
        self.stop = start + len(bits)
        self._bits[np.arange(start, self.stop) % self.length] = widened(bits, self._bits.shape[1])

    def add(self, start: int, heard: NDArray[np.bool_]) -> None:
        """Late readings: [intervals, sources] inside the ring."""
        self._bits[np.arange(start, start + len(heard)) % self.length] |= np.packbits(heard, axis=1)

    def has(self, intervals: NDArray[np.int64], sources: NDArray[np.int32]) -> NDArray[np.bool_]:
        bit = self._bits[intervals % self.length, sources >> 3] >> (7 - (sources & 7)) & 1
        return (bit == 1) & (intervals < self.stop)

    def bits(self, start: int, stop: int) -> NDArray[np.uint8]:
        return self._bits[np.arange(start, stop) % self.length]
