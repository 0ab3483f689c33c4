"""Every area of a scenario, as one stream."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.readings import Readings
from topowatch_core.scoring import Truth
from topowatch_sim.area import Day, SimulatedArea
from topowatch_sim.scenario import Scenario


@dataclass(frozen=True, slots=True)
class FleetDay:
    readings: Readings
    taken_at: NDArray[np.int64]  # [readings], in order
    areas: tuple[Day, ...]


class Fleet:
    def __init__(self, scenario: Scenario, seed: int = 0) -> None:
        self.areas = [SimulatedArea(scenario, seed, index) for index in range(scenario.areas)]
        self.records = [area.records for area in self.areas]
        self.meter_ids = [meter_id for area in self.areas for meter_id in area.meter_ids]

    def days(self) -> Iterator[FleetDay]:
        firsts = np.cumsum([0, *(len(area.meter_ids) for area in self.areas[:-1])], dtype=np.int32)
        for days in zip(*(area.days() for area in self.areas), strict=True):
            parts = [
                (day.taken_at, r.meter + first, r.terminal, r.time, r.voltage)
                for day, first in zip(days, firsts, strict=True)
                for r in [day.readings]
            ]
            taken_at, *columns = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(taken_at, kind="stable")
            yield FleetDay(Readings(self.meter_ids, *columns).take(order), taken_at[order], days)

    def truth(self) -> Truth:
        truths = [area.truth() for area in self.areas]
        changes = [change for truth in truths for change in truth.changes or ()]
        return Truth(
            tuple(channel for truth in truths for channel in truth.channels),
            tuple(switch for truth in truths for switch in truth.switches),
            tuple(sorted(changes, key=lambda change: change.changed_at)),
        )
