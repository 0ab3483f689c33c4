"""A batch of voltage readings, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

INTERVAL_SECONDS = 900
"""The monitor's time step. Interval k holds the stamps from k * 900 up to (k + 1) * 900."""
INTERVALS_PER_HOUR, INTERVALS_PER_DAY = 3600 // INTERVAL_SECONDS, 86_400 // INTERVAL_SECONDS
TERMINALS = ("L1", "L2", "L3")


@dataclass(frozen=True, slots=True)
class Readings:
    """Readings in any order. Repeats and implausible values are the monitor's to sort out."""

    meter_ids: Sequence[str]
    meter: NDArray[np.int32]  # [readings], index into meter_ids
    terminal: NDArray[np.int8]  # [readings], index into TERMINALS
    time: NDArray[np.int64]  # [readings], epoch seconds
    voltage: NDArray[np.float32]  # [readings], volts or per unit

    @classmethod
    def from_arrays(
        cls, meter_id: ArrayLike, timestamp: ArrayLike, voltage: ArrayLike, channel: ArrayLike = "L1"
    ) -> "Readings":
        """From ids as text, stamps as epoch seconds or datetime64 in UTC, volts, and "L1", "L2" or "L3".

        The arguments broadcast against each other, so a table of [times, meters] needs no reshaping.
        """
        ids, time, names = np.asarray(meter_id), np.asarray(timestamp), np.asarray(channel)
        if not all(isinstance(text, str) for text in ids.flat):
            raise ValueError("meter ids must be text, since 000123 is not 123")
        if time.dtype.kind not in "iufM" or not np.isfinite(time).all():
            raise ValueError("every timestamp must be epoch seconds, or a datetime64 in UTC")
        if not np.isin(names, TERMINALS).all():
            raise ValueError(f"every channel must be one of {', '.join(TERMINALS)}")
        meter_ids, meter = np.unique(ids.astype(str), return_inverse=True)
        columns = np.broadcast_arrays(
            meter.astype(np.int32),
            np.searchsorted(TERMINALS, names.astype(str)).astype(np.int8),
            (time.astype("datetime64[s]") if time.dtype.kind == "M" else time).astype(np.int64),
            np.asarray(voltage, np.float32),
        )
        return cls(meter_ids.tolist(), *(column.flatten() for column in columns))

    def __len__(self) -> int:
        return len(self.time)

    def compacted(self) -> "Readings":
        """Without the ids of meters that have no reading here."""
        present = np.bincount(self.meter, minlength=len(self.meter_ids)) > 0
        if present.all():
            return self
        meter_ids = [self.meter_ids[meter] for meter in np.flatnonzero(present).tolist()]
        meter = (np.cumsum(present) - 1).astype(np.int32).take(self.meter)
        return Readings(meter_ids, meter, self.terminal, self.time, self.voltage)

    def take(self, rows: slice | NDArray) -> "Readings":
        return Readings(
            self.meter_ids, self.meter[rows], self.terminal[rows], self.time[rows], self.voltage[rows]
        )
