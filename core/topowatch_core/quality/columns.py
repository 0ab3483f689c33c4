"""Decides which sources are real channels, and gives each a column of the window."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened
from topowatch_core.channels import Channels
from topowatch_core.services import (
    LOW_SERVICES_END,
    PER_UNIT_BELOW,
    is_low_service,
    is_service_voltage,
    mains_level,
    mains_nominal,
    nominal_of,
)
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster

PROBATION_READINGS = 4
"""A doubtful source waits this long for the readings that would show it up, which may have been lost."""
HIGH_LEG_BELOW, LEG_BELOW = 216.0, 126.0
"""Volts. A delta service really has 120, 120 and 208 V; a phantom has about 130 V beside 230 V."""


class Columns(Stateful):
    SAVED: ClassVar = {
        "source": "source",
        "nominal": "nominal",
        "area_nominal": "_mains",
        "probation": "_waited",
        "first_voltage": "_peak",
        "replaced": "_retired",
        "seconds_today": "_seconds",
        "readings_today": "_readings",
    }

    def __init__(self, roster: Roster, channels: Channels) -> None:
        self.roster, self.channels = roster, channels
        self.nominal = np.empty(0, np.float32)  # [sources], volts; NaN unless it is a channel
        self.source = np.empty(0, np.intp)  # [channels]
        self._mains = 0.0
        self._waited = np.empty(0, np.int8)  # [sources], readings spent on probation
        self._peak = np.empty(0, np.float32)  # [meters], the highest first voltage of its channels
        self._retired = np.empty(0, bool)  # [sources], replaced by another meter
        self._seconds = self._readings = np.empty(0, np.int64)  # [sources], today's sums for the offsets

    def widen(self) -> None:
        sources = len(self.roster.meter)
        self.nominal = widened(self.nominal, sources, np.nan)
        self._waited, self._retired = widened(self._waited, sources), widened(self._retired, sources)
        self._seconds, self._readings = widened(self._seconds, sources), widened(self._readings, sources)
        self._peak = widened(self._peak, len(self.roster.meter_ids))

    def first_applicant(self, grid: Grid, start: int) -> int:
        """The first row from `start` on in which a source asks for a column, or the grid's length."""
        outside = np.flatnonzero(np.isnan(self.nominal))
        if not len(outside):
            return len(grid)
        rows = np.flatnonzero(self._applies(grid.voltage[start:, outside], outside).any(axis=1))
        return start + int(rows[0]) if len(rows) else len(grid)

    def admit(self, grid: Grid, heard_until: NDArray[np.int64]) -> None:
        """Give columns to the sources that deserve one in the grid's first interval.

        `heard_until` [sources] is the interval after each one's newest reading. A meter's late history
        must not take the column of its successor.
        """
        roster, outside = self.roster, np.flatnonzero(np.isnan(self.nominal))
        if not len(outside):
            return
        voltage = grid.voltage[0]
        applicants = outside[self._applies(voltage[outside], outside)]
        if not len(applicants):
            return
        np.maximum.at(self._peak, roster.meter[applicants], voltage[applicants])
        applicants = applicants[self._applies(voltage[applicants], applicants)]
        # Beside higher services, a lone 120 V may be a phantom whose real terminal was not read.
        doubtful = is_low_service(voltage) & (self._peak.max() > LOW_SERVICES_END)
        doubtful &= (roster.terminal > 0) | (voltage >= LEG_BELOW)
        doubtful |= (voltage < PER_UNIT_BELOW) & (self._peak.max() > PER_UNIT_BELOW)
        level = mains_level(voltage)
        if level.volts and not self._mains:
            has_low_services = bool((is_low_service(voltage) & ~doubtful)[applicants].any())
            terminals = np.bincount(roster.meter[voltage > LOW_SERVICES_END])
            self._mains = mains_nominal(
                level, has_low_services, float(np.mean(terminals[terminals > 0] == 3))
            )
        in_use = (voltage > 0) | (heard_until > grid.start)
        places = {self._place(source): column for column, source in enumerate(self.source.tolist())}
        for source in sorted(applicants.tolist(), key=lambda s: (roster.meter_id(s), roster.terminal[s])):
            place = self._place(source)
            column = places.get(place) if place[0] else None
            contested = column is not None and bool(self._retired[source] or in_use[self.source[column]])
            if (doubtful[source] or contested) and self._waited[source] < PROBATION_READINGS:
                self._waited[source] += 1
                continue
            self.nominal[source] = nominal_of(float(voltage[source]), self._mains, level)
            if column is None or contested:
                self._append(source, int(grid.seconds[0, source] // max(grid.count[0, source], 1)))
            else:
                self._hand_over(column, source)
                del places[place]

    def observed_meters(self) -> NDArray[np.bool_]:
        """[meters]: has ever shown a service's voltage."""
        return self._peak > 0

    def note_offsets(self, grid: Grid) -> None:
        self._seconds += grid.seconds.sum(axis=0)
        self._readings += grid.count.sum(axis=0)

    def start_day(self) -> None:
        readings = self._readings[self.source]
        mean = self._seconds[self.source] // np.maximum(readings, 1)
        self.channels.offsets[:] = np.where(readings > 0, mean, self.channels.offsets).tolist()
        self._seconds, self._readings = np.zeros_like(self._seconds), np.zeros_like(self._readings)

    def _applies(self, voltage: NDArray[np.float32], sources: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each voltage [..., sources] is a service's, and not induced by a live terminal."""
        meters = self.roster.meter[sources]
        peak = self._peak[meters]
        high_leg = (peak < HIGH_LEG_BELOW) & is_low_service(voltage) & (voltage < LEG_BELOW)
        phantom = (peak > LOW_SERVICES_END) & (voltage < LOW_SERVICES_END) & ~high_leg
        phantom |= (peak > PER_UNIT_BELOW) & (
            voltage < PER_UNIT_BELOW
        )  # a stray volt is not a per-unit reading
        return is_service_voltage(voltage) & ~phantom & self.roster.is_listed[meters]

    def _place(self, source: int) -> tuple[str, int]:
        return self.roster.points[self.roster.meter[source]], int(self.roster.terminal[source])

    def _append(self, source: int, offset: int) -> None:
        self.source = np.append(self.source, source)
        self.channels.meter_ids.append(self.roster.meter_id(source))
        self.channels.terminals.append(int(self.roster.terminal[source]))
        self.channels.offsets.append(offset)

    def _hand_over(self, column: int, source: int) -> None:
        """A new meter at a known connection point goes on with the old one's history."""
        old = self.source[column]
        self.nominal[old], self._retired[old], self._waited[old] = np.nan, True, 0
        self.source[column] = source
        self.channels.meter_ids[column] = self.roster.meter_id(source)
