"""Meters that the records do not list."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert, stable_id
from topowatch_core.quality.findings import quality_alert
from topowatch_core.readings import Readings
from topowatch_core.stateful import Stateful

MAX_REPORTED = 10_000
"""Beyond this many, the records file is the wrong one: readings are still counted, but not alerted on."""
LAST_STAMP = 253_402_300_799
"""The end of the year 9999, after which a time cannot be written."""


class UnknownMeters(Stateful):
    SAVED: ClassVar = {"reported": "_reported"}

    def __init__(self, area: str = "") -> None:
        self.area = area
        self._reported = np.empty(0, np.int64)  # digests, so that a long id costs no more memory

    def report(self, readings: Readings) -> list[Alert]:
        """One alert for each meter among these readings that has not had one."""
        room = MAX_REPORTED - len(self._reported)
        if not room or not len(readings):
            return []
        codes, rows = np.unique(readings.meter, return_index=True)
        meter_ids = [readings.meter_ids[code] for code in codes.tolist()]
        digests = _digests(meter_ids)
        new = sorted(np.flatnonzero(~np.isin(digests, self._reported)).tolist(), key=meter_ids.__getitem__)[
            :room
        ]
        self._reported = np.append(self._reported, digests[new])
        times = readings.time[rows].clip(0, LAST_STAMP).tolist()
        return [self._alert(meter_ids[n], times[n]) for n in new]

    def withdrawals(self, listed: Collection[str], now: int) -> list[Alert]:
        """For the reported meters that are listed now."""
        if not len(self._reported):
            return []
        digests = _digests(meter_ids := sorted(listed))
        found = np.flatnonzero(np.isin(digests, self._reported))
        self._reported = self._reported[~np.isin(self._reported, digests)]
        return [self._alert(meter_ids[n], now).withdrawn(now) for n in found.tolist()]

    def _alert(self, meter_id: str, now: int) -> Alert:
        return quality_alert(self.area, meter_id, "unknown_meter", "not in the records", now, now)


def _digests(meter_ids: list[str]) -> NDArray[np.int64]:
    return np.array([int(stable_id(meter_id)[:15], 16) for meter_id in meter_ids], np.int64)
