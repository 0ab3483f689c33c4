"""A batch of voltage readings, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

INTERVAL_SECONDS = 900
"""The monitor's time step. Interval k holds the stamps from k * 900 up to (k + 1) * 900."""
INTERVALS_PER_DAY = 86_400 // INTERVAL_SECONDS
TERMINALS = ("L1", "L2", "L3")


@dataclass(frozen=True, slots=True)
class Readings:
    """Readings in any order. Repeats and implausible values are the monitor's to sort out."""

    meter_ids: Sequence[str]
    meter: NDArray[np.int32]  # [readings], index into meter_ids
    terminal: NDArray[np.int8]  # [readings], index into TERMINALS
    time: NDArray[np.int64]  # [readings], epoch seconds
    voltage: NDArray[np.float32]  # [readings], volts or per unit

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: slice | NDArray) -> "Readings":
        return Readings(
            self.meter_ids, self.meter[rows], self.terminal[rows], self.time[rows], self.voltage[rows]
        )
