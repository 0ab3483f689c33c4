"""Faults that show in a single value: zeros, sentinels, a wrong scale, a collapsed supply."""

from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.quality.findings import Finding
from topowatch_core.quality.levels import Levels
from topowatch_core.quality.outages import DARK_BELOW
from topowatch_core.quality.supply import Supply, SupplyEvent
from topowatch_core.quality.suspicion import Suspicion, Symptom
from topowatch_core.quick_numpy import median
from topowatch_core.services import HIGHEST, LOWEST, PER_UNIT_BELOW, is_service_voltage
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster

SCALES = np.array([10, 100, 1000], np.float32)
OVERVOLTAGE_ABOVE, OVERVOLTAGE_BELOW = 1.5, 1.9
"""Per unit, around the voltage between two phases. A broken neutral can put that on a phase, but no more."""
LINE_VOLTAGES = (335.0, 530.0)
"""Volts: above any service's band, up to the 480 V between the lines of a 277 V one."""
SYMPTOMS = (
    Symptom("wrong_scale", "10, 100 or 1000 times too high", alert_at=2, ceiling=24),
    Symptom("implausible_value", "no supply gives such values", alert_at=6, ceiling=24),
    Symptom("no_voltage", "0 V while its neighbours are live", alert_at=24, ceiling=48),
    Symptom("conflicting_values", "two values for one reading", alert_at=10, ceiling=168),
    Symptom("overvoltage", "the voltage between two phases, such as 400 V", alert_at=3, ceiling=24),
)
"""Each bad reading counts 1."""
WRONG_SCALE, IMPLAUSIBLE, NO_VOLTAGE, CONFLICT, OVERVOLTAGE = range(5)
RECOVERY = np.array([0.25, 0.25, 1, 0.25, 0.25], np.float32)[:, None]
"""What a good reading takes off. Zeros must outnumber good readings, since failed polls come as zeros."""


class Values(Stateful):
    SAVED: ClassVar = {"suspicion": "suspicion", "supply": "supply", "levels": "levels"}

    def __init__(self, roster: Roster, unused: Counter[str]) -> None:
        self.roster, self.unused = roster, unused
        self.suspicion, self.supply = Suspicion(roster, SYMPTOMS), Supply(roster)
        self.levels = Levels()

    def screen(
        self, grid: Grid, nominal: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], list[Finding], list[SupplyEvent]]:
        """The usable deviations [intervals, sources]. `nominal` is NaN for a source that is no channel."""
        per_unit = grid.voltage / nominal
        normal = self.levels.is_normal(per_unit)
        normal &= ~self._swings(per_unit, normal)
        abnormal = (grid.count > 0) & ~normal & (per_unit >= 0) & (per_unit < OVERVOLTAGE_BELOW)
        channels = int(np.count_nonzero(~np.isnan(nominal)))
        explained, events = self.supply.screen(grid.start, abnormal, normal, channels)
        return *self._weigh(grid, nominal, normal, explained), events

    def screen_late(
        self, grid: Grid, nominal: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], list[Finding]]:
        """Late readings raise no supply event, but one that was found explains them."""
        normal = self.levels.is_normal(grid.voltage / nominal)
        return self._weigh(grid, nominal, normal, self.supply.explains(grid.start, ~normal))

    def _weigh(
        self,
        grid: Grid,
        nominal: NDArray[np.float32],
        normal: NDArray[np.bool_],
        explained: NDArray[np.bool_],
    ) -> tuple[NDArray[np.float32], list[Finding]]:
        deviation, odd = grid.voltage / nominal - np.float32(1), (grid.count > 0) & ~normal
        deviation[odd] = np.nan
        self.levels.add(deviation)
        if not (odd.any() or grid.conflicts.any() or self.suspicion.score.any()):
            return deviation, []
        evidence = normal[:, None] * -RECOVERY
        np.copyto(evidence[:, CONFLICT], 1, where=grid.conflicts)
        rows, sources = np.nonzero(odd)
        voltage, by_grid, is_channel = (
            grid.voltage[rows, sources],
            explained[rows, sources],
            ~np.isnan(nominal),
        )
        per_unit = voltage / nominal[sources]
        scaled = np.logical_or.reduce([_fits(voltage / scale, nominal[sources]) for scale in SCALES])
        dark = (voltage == 0) | ((per_unit >= 0) & (per_unit < DARK_BELOW))
        between_lines = ~by_grid & (
            ((voltage > LINE_VOLTAGES[0]) & (voltage < LINE_VOLTAGES[1]))
            | ((per_unit > OVERVOLTAGE_ABOVE) & (per_unit < OVERVOLTAGE_BELOW))
        )
        absent = ~(is_channel[sources] | between_lines) & (
            self.roster.any_of_meter(is_channel)[sources] | is_service_voltage(voltage)
        )
        symptoms = {
            WRONG_SCALE: scaled & ~absent,
            IMPLAUSIBLE: ~(scaled | dark | absent | by_grid | between_lines),
            NO_VOLTAGE: dark & is_channel[sources] & ~by_grid,
            OVERVOLTAGE: between_lines,
        }
        for n, symptom in symptoms.items():
            evidence[rows[symptom], n, sources[symptom]] = 1
        reasons = {
            "no_such_channel": absent,
            "wrong_scale": scaled,
            "no_voltage": dark,
            "supply_fault": by_grid,
            "overvoltage": between_lines,
        }
        reason = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
        counts = np.bincount(reason, grid.count[rows, sources], len(reasons) + 1)
        self.unused.update(dict(zip([*reasons, "implausible_value"], map(int, counts), strict=True)))
        return deviation, self.suspicion.add(grid.start, evidence)[1]

    def _swings(self, per_unit: NDArray[np.float32], normal: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Meters far above their usual voltage, while others are far below, have lost their neutral."""
        swings, limit, moved = np.zeros_like(normal), self.levels.swing(), per_unit - self.levels.mean
        wide = np.fmax.reduce(moved - limit, axis=1) > np.fmin.reduce(moved + limit, axis=1)
        for row in np.flatnonzero(wide).tolist():
            live = (per_unit[row] >= DARK_BELOW) & (per_unit[row] < OVERVOLTAGE_BELOW)
            if len(usual := moved[row, normal[row] & ~np.isnan(limit)]):
                apart = np.where(live, moved[row] - median(usual), np.nan)
                if all(
                    len(set(self.roster.meter[side].tolist())) > 1 for side in (apart > limit, apart < -limit)
                ):
                    swings[row] = np.abs(apart) > limit
        return swings


def _fits(voltage: NDArray[np.float32], nominal: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Whether a voltage suits its channel or, for a source that is none yet, any service in volts."""
    return np.where(
        np.isnan(nominal),
        is_service_voltage(voltage) & (voltage > PER_UNIT_BELOW),
        (voltage >= LOWEST * nominal) & (voltage <= HIGHEST * nominal),
    )
