"""Keeps the readings of meters that the records do not list, in case their record comes."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatch_core.readings import TERMINALS, Readings
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.rows import DAY_SECONDS, Log, Rows
from topowatch_core.timeline.strays import HORIZON_SECONDS

KEPT_SECONDS = 7 * DAY_SECONDS
MAX_READINGS = 2_000_000
"""A week of 3,000 channels, or 32 MB. With more, the records file is the wrong one."""


class UnlistedReadings(Stateful):
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._log = Log()  # a row's source is its meter's number and its terminal

    def __len__(self) -> int:
        return self._log.size

    def keep(self, readings: Readings) -> None:
        """Past the limit, further readings are not kept."""
        readings = readings.take(slice(max(0, MAX_READINGS - len(self))))
        codes, meter = np.unique(readings.meter, return_inverse=True)
        numbers = [self._numbers.setdefault(readings.meter_ids[code], len(self._numbers)) for code in codes]
        source = np.array(numbers, np.int32)[meter] * len(TERMINALS) + readings.terminal
        self._log.add(
            Rows(source.astype(np.int32), readings.time.astype(np.int64), readings.voltage.astype(np.float32))
        )

    def readings(self) -> Readings:
        return self._as_readings(self._log.rows())

    def take(self, meter_ids: Container[str]) -> Readings:
        """Removes the readings of these meters, and returns them."""
        chosen = np.array([meter_id in meter_ids for meter_id in self._numbers], bool)
        return self._remove(chosen[self._log.rows().source // len(TERMINALS)])

    def expire(self, now: int) -> Readings:
        """Removes the readings that are over a week old, or far in the future, and returns them."""
        time = self._log.rows().time
        return self._remove((time < now - KEPT_SECONDS) | (time > now + HORIZON_SECONDS))

    def saved_values(self, prefix: str = "") -> dict[str, Any]:
        return self._log.saved_values(f"{prefix}readings.") | {f"{prefix}meter_id": list(self._numbers)}

    def load_values(self, arrays: Mapping[str, NDArray], prefix: str = "") -> None:
        self._log.load_values(arrays, f"{prefix}readings.")
        self._numbers = {meter_id: n for n, meter_id in enumerate(arrays[f"{prefix}meter_id"].tolist())}

    def _remove(self, which: NDArray[np.bool_]) -> Readings:
        removed = self._as_readings(self._log.remove(which))
        if len(removed):
            # Numbered afresh, so that the ids go with their last readings.
            rest, self._numbers = self._as_readings(self._log.clear()), {}
            self.keep(rest)
        return removed

    def _as_readings(self, rows: Rows) -> Readings:
        meter, terminal = np.divmod(rows.source, len(TERMINALS))
        return Readings(list(self._numbers), meter, terminal.astype(np.int8), rows.time, rows.voltage)
