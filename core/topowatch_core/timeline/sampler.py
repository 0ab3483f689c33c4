"""Finds the meters' resolution and reading interval, from a few channels' raw readings."""

import numpy as np

from topowatch_core.quality.services import MAINS, PER_UNIT_BELOW, is_service_voltage
from topowatch_core.state.stateful import Stateful
from topowatch_core.timeline.rows import Log, Rows

SAMPLED_SOURCES = 16
KEPT_READINGS = 256
STEPS = (2, 1, 0.5, 0.25, 0.2, 0.1, 0.05, 0.01, 0.001, 0.0001)
"""In the readings' own unit, coarsest first."""
ON_STEP_SHARE = 0.9
FEWEST_READINGS = 16


class Sampler(Stateful):
    SAVED = ("_sample",)

    def __init__(self) -> None:
        self._sample = Log()

    def add(self, rows: Rows, sources: int) -> None:
        is_sampled = np.arange(sources) % max(1, sources // SAMPLED_SOURCES) == 0
        self._sample.add(rows.take(np.flatnonzero(is_sampled.take(rows.source))))
        sample = self._sample.rows()
        self._sample.replace(sample.take(np.argsort(sample.time, kind="stable")[-KEPT_READINGS:]))

    def resolution(self) -> float | None:
        voltage = self._sample.rows().voltage
        voltage = voltage[is_service_voltage(voltage)].astype(float)
        if len(voltage) < FEWEST_READINGS:
            return None
        volts = MAINS if np.median(voltage) < PER_UNIT_BELOW else 1.0
        steps = np.array(STEPS if volts == 1 else [step for step in STEPS if step <= 0.01])
        multiples = voltage[:, None] / steps
        # float32 holds a value to a part in ten million.
        on_step = (np.abs(multiples - np.rint(multiples)) <= 1e-7 * multiples).mean(axis=0) >= ON_STEP_SHARE
        return round(volts * float(steps[on_step.argmax() if on_step.any() else -1]), 4)

    def interval(self) -> int | None:
        rows = self._sample.rows().distinct()
        minutes = (np.diff(rows.time)[np.diff(rows.source) == 0] + 30) // 60
        gaps, counts = np.unique(minutes[minutes > 0], return_counts=True)
        return int(gaps[counts.argmax()]) * 60 if len(gaps) else None
