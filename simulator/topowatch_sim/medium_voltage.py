"""The voltage that reaches the transformers: most of what a meter sees, and none of its topology."""

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.drift import Drift, hour_of_day
from topowatch_sim.scenario import Scenario, SupplySpec

# All per unit.
SLOW_DRIFT, SHARED_HOURS = 0.006, (18.0, 1.0)
SET_POINT_DRIFT, SET_POINT_HOURS = 0.008, 120.0
OWN_HOURS = UNBALANCE_HOURS = 3.0
TAP_STEP, DEAD_BAND = 0.015, 0.011


class MediumVoltage:
    def __init__(
        self, sources: int, spec: SupplySpec, taps: bool, step_seconds: int, rng: np.random.Generator
    ) -> None:
        self._shared = Drift((SLOW_DRIFT, spec.hourly_drift), SHARED_HOURS, step_seconds, rng)
        self._set_point = Drift([SET_POINT_DRIFT], SET_POINT_HOURS, step_seconds, rng)
        self._own = Drift([spec.own_drift] * sources, OWN_HOURS, step_seconds, rng)
        self._unbalance = Drift([spec.unbalance] * 3, UNBALANCE_HOURS, step_seconds, rng)
        self._swing, self._taps, self._tap = spec.daily_swing, taps, 0.0

    def draw(self, times: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Deviations of each source [steps, sources] and of each conductor [steps, 3]."""
        steps, angle = len(times), 2 * np.pi * hour_of_day(times) / 24
        level = self._swing * (0.7 * np.cos(angle - 0.8) + 0.4 * np.cos(2 * angle - 1.3))
        level += self._shared.draw(steps).sum(axis=1)
        if self._taps:
            for step, unregulated in enumerate(level.tolist()):
                if abs(unregulated + self._tap) > DEAD_BAND:
                    self._tap -= np.sign(unregulated + self._tap) * TAP_STEP
                level[step] += self._tap
        levels = level[:, None] + self._set_point.draw(steps) + self._own.draw(steps)
        return levels, self._unbalance.draw(steps)


class Substations:
    """The usual substation, and a second one that medium-voltage switching can put a source on."""

    def __init__(self, scenario: Scenario, sources: int, step_seconds: int, rng: np.random.Generator) -> None:
        streams = [rng, *rng.spawn(any(event.kind == "medium_switch" for event in scenario.events))]
        self._each = [
            MediumVoltage(sources, scenario.supply, scenario.loads.taps, step_seconds, stream)
            for stream in streams
        ]
        self.feeding = np.zeros(sources, np.intp)
        """[sources]: 0 or 1. Events change it."""

    def draw(self, times: NDArray[np.int64]) -> None:
        """One whole day."""
        levels, unbalances = zip(*(substation.draw(times) for substation in self._each), strict=True)
        self._levels, self._unbalances = np.stack(levels, axis=2), np.stack(unbalances, axis=1)

    def deviations(self, rows: slice) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Of each source as it is switched now [steps, sources], and of each conductor [steps, 3]."""
        return self._levels[rows, np.arange(len(self.feeding)), self.feeding], self._unbalances[rows, 0]
