"""The voltage that reaches the transformers: most of what a meter sees, and none of its topology."""

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.drift import Drift, hour_of_day

# All per unit.
DAILY_SWING = 0.018
SHARED_DRIFT, SHARED_HOURS = (0.006, 0.0012), (18.0, 1.0)
SET_POINT_DRIFT, SET_POINT_HOURS = 0.008, 120.0
OWN_DRIFT, OWN_HOURS = 0.0005, 3.0
"""Each transformer is at its own place along the medium-voltage cable."""
UNBALANCE, UNBALANCE_HOURS = 0.0003, 3.0
TAP_STEP, DEAD_BAND = 0.015, 0.011


class MediumVoltage:
    def __init__(self, sources: int, taps: bool, step_seconds: int, rng: np.random.Generator) -> None:
        self._shared = Drift(SHARED_DRIFT, SHARED_HOURS, step_seconds, rng)
        self._set_point = Drift([SET_POINT_DRIFT], SET_POINT_HOURS, step_seconds, rng)
        self._own = Drift([OWN_DRIFT] * sources, OWN_HOURS, step_seconds, rng)
        self._unbalance = Drift([UNBALANCE] * 3, UNBALANCE_HOURS, step_seconds, rng)
        self._taps, self._tap = taps, 0.0

    def draw(self, times: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Deviations of each source [steps, sources] and of each conductor [steps, 3]."""
        steps, angle = len(times), 2 * np.pi * hour_of_day(times) / 24
        level = DAILY_SWING * (0.7 * np.cos(angle - 0.8) + 0.4 * np.cos(2 * angle - 1.3))
        level += self._shared.draw(steps).sum(axis=1)
        if self._taps:
            for step, unregulated in enumerate(level.tolist()):
                if abs(unregulated + self._tap) > DEAD_BAND:
                    self._tap -= np.sign(unregulated + self._tap) * TAP_STEP
                level[step] += self._tap
        return level[:, None] + self._set_point.draw(steps) + self._own.draw(steps), self._unbalance.draw(
            steps
        )
