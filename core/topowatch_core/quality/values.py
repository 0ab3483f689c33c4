"""Faults that show in a single value: zeros, sentinels, a wrong scale, a collapsed supply."""

from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.quality.findings import Finding
from topowatch_core.quality.outages import DARK_BELOW
from topowatch_core.quality.supply import Supply, SupplyEvent
from topowatch_core.quality.suspicion import Suspicion, Symptom
from topowatch_core.services import HIGHEST, LOWEST, PER_UNIT_BELOW, is_service_voltage
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster

SCALES = np.array([10, 100, 1000], np.float32)
OVERVOLTAGE_BELOW = 1.9
"""Per unit. A broken neutral can put the line-to-line voltage on a phase, but no more."""
SWING = 0.08
"""Per unit. Meters this far above the area while others are this far below it have lost their neutral."""
SYMPTOMS = (
    Symptom("wrong_scale", "10, 100 or 1000 times too high", alert_at=2, ceiling=24),
    Symptom("implausible_value", "no supply gives such values", alert_at=6, ceiling=24),
    Symptom("no_voltage", "0 V while its neighbours are live", alert_at=24, ceiling=48),
    Symptom("conflicting_values", "two values for one reading", alert_at=10, ceiling=168),
)
"""Each bad reading counts 1."""
CONFLICT = 3
RECOVERY = np.array([0.25, 0.25, 1, 0.25], np.float32)[:, None]
"""What a good reading takes off. Zeros must outnumber good readings, since failed polls come as zeros."""


class Values(Stateful):
    SAVED: ClassVar = {"suspicion": "suspicion", "supply": "supply"}

    def __init__(self, roster: Roster, unused: Counter[str]) -> None:
        self.roster, self.unused = roster, unused
        self.suspicion, self.supply = Suspicion(roster, SYMPTOMS), Supply(roster)

    def screen(
        self, grid: Grid, nominal: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], list[Finding], list[SupplyEvent]]:
        """The usable deviations [intervals, sources]. `nominal` is NaN for a source that is no channel."""
        per_unit = grid.voltage / nominal
        normal = is_normal(per_unit)
        if np.fmax.reduce(per_unit, None) - np.fmin.reduce(per_unit, None) > 2 * SWING:
            normal &= ~self._swings(per_unit, normal)
        deviation = per_unit - np.float32(1)
        odd = (grid.count > 0) & ~normal
        abnormal = odd & (per_unit >= 0) & (per_unit < OVERVOLTAGE_BELOW)
        is_channel = ~np.isnan(nominal)
        explained, events = self.supply.screen(grid.start, abnormal, normal, int(is_channel.sum()))
        if not (odd.any() or grid.conflicts.any() or self.suspicion.score.any()):
            return deviation, [], events
        deviation[odd] = np.nan
        evidence = normal[:, None] * -RECOVERY
        np.copyto(evidence[:, CONFLICT], 1, where=grid.conflicts)
        rows, sources = np.nonzero(odd)
        voltage, by_grid = grid.voltage[rows, sources], explained[rows, sources]
        scaled = np.logical_or.reduce([_fits(voltage / scale, nominal[sources]) for scale in SCALES])
        dark = (voltage == 0) | (abnormal[rows, sources] & (per_unit[rows, sources] < DARK_BELOW))
        absent = ~is_channel[sources] & (
            self.roster.any_of_meter(is_channel)[sources] | is_service_voltage(voltage)
        )
        wrong = ~(scaled | dark | absent | by_grid)
        for n, symptom in enumerate((scaled & ~absent, wrong, dark & is_channel[sources] & ~by_grid)):
            evidence[rows[symptom], n, sources[symptom]] = 1
        reasons = {
            "no_such_channel": absent,
            "wrong_scale": scaled,
            "no_voltage": dark,
            "supply_fault": by_grid,
        }
        reason = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
        counts = np.bincount(reason, grid.count[rows, sources], len(reasons) + 1)
        self.unused.update(dict(zip([*reasons, "implausible_value"], map(int, counts), strict=True)))
        return deviation, self.suspicion.add(grid.start, evidence)[1], events

    def _swings(self, per_unit: NDArray[np.float32], normal: NDArray[np.bool_]) -> NDArray[np.bool_]:
        swings = np.zeros_like(normal)
        live = np.where((per_unit >= DARK_BELOW) & (per_unit < OVERVOLTAGE_BELOW), per_unit, np.nan)
        wide = np.fmax.reduce(live, axis=1) - np.fmin.reduce(live, axis=1) > 2 * SWING
        for row in np.flatnonzero(wide & normal.any(axis=1)).tolist():
            apart = live[row] - np.median(per_unit[row, normal[row]])
            if (
                min(len(set(self.roster.meter[side].tolist())) for side in (apart > SWING, apart < -SWING))
                > 1
            ):
                swings[row] = np.abs(apart) > SWING
        return swings


def is_normal(per_unit: NDArray[np.float32]) -> NDArray[np.bool_]:
    return (per_unit >= LOWEST) & (per_unit <= HIGHEST)


def _fits(voltage: NDArray[np.float32], nominal: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Whether a voltage suits its channel or, for a source that is none yet, any service in volts."""
    return np.where(
        np.isnan(nominal),
        is_service_voltage(voltage) & (voltage > PER_UNIT_BELOW),
        is_normal(voltage / nominal),
    )
