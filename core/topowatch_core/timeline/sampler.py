"""Finds the meters' resolution and reading interval, from a few channels' raw readings."""

from typing import ClassVar

import numpy as np

from topowatch_core.quick_numpy import median
from topowatch_core.resolution import resolution
from topowatch_core.services import MAINS, PER_UNIT_BELOW, is_service_voltage
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.rows import Log, Rows

SAMPLED_SOURCES = 16
KEPT_READINGS = 256
STEPS = np.array([2, 1, 0.5, 0.25, 0.2, 0.1, 0.05, 0.01, 0.001, 0.0001])
"""The resolutions that meters have, in the readings' own unit."""


class Sampler(Stateful):
    SAVED: ClassVar = {"readings": "_sample"}

    def __init__(self) -> None:
        self._sample = Log()

    def add(self, rows: Rows, sources: int) -> None:
        is_sampled = np.arange(sources) % max(1, sources // SAMPLED_SOURCES) == 0
        sample = Rows.joined([self._sample.rows(), rows.take(np.flatnonzero(is_sampled.take(rows.source)))])
        self._sample.replace(sample.take(np.argsort(sample.time, kind="stable")[-KEPT_READINGS:]))

    def resolution(self) -> float | None:
        voltage = self._sample.rows().voltage
        voltage = voltage[is_service_voltage(voltage)]
        # The meters' values lie on one scale, so together they show it soonest.
        if not (step := resolution(voltage[:, None])[0]):
            return None
        volts = MAINS if median(voltage) < PER_UNIT_BELOW else 1.0
        return round(volts * float(STEPS[np.abs(np.log(STEPS / step)).argmin()]), 4)

    def interval(self) -> int | None:
        rows = self._sample.rows().distinct()
        minutes = (np.diff(rows.time)[np.diff(rows.source) == 0] + 30) // 60
        gaps, counts = np.unique(minutes[minutes > 0], return_counts=True)
        return int(gaps[counts.argmax()]) * 60 if len(gaps) else None
