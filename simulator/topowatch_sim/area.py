"""One simulated area, day by day."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from topowatch_core.readings import INTERVAL_SECONDS, TERMINALS, Readings
from topowatch_core.records import CLOSED, OPEN
from topowatch_core.scoring.truth import Change, TrueChannel, Truth
from topowatch_sim.drift import DAY_SECONDS
from topowatch_sim.events.area_state import AreaState
from topowatch_sim.events.schedule import Happening, Schedule
from topowatch_sim.features import meter_features
from topowatch_sim.grids.choice import build_grid
from topowatch_sim.linear_flow import LinearFlow
from topowatch_sim.loads import Households
from topowatch_sim.makes import MetersOfMakes, Sampling
from topowatch_sim.medium_voltage import Substations
from topowatch_sim.meters import Meters
from topowatch_sim.power_flow import PowerFlow
from topowatch_sim.records import plant_errors, true_records
from topowatch_sim.scenario import Scenario, ScenarioError
from topowatch_sim.wiring import Wiring

ENDLESS_CHANGES = 1000
"""An endless area's truth remembers only its latest changes."""


@dataclass(frozen=True, slots=True)
class Day:
    readings: Readings
    taken_at: NDArray[np.int64]  # [readings], in order; their stamps differ if a meter's clock is wrong
    changes: tuple[Change, ...]
    happenings: tuple[Happening, ...]
    times: NDArray[np.int64]  # [steps], epoch seconds
    voltage: NDArray[np.float32]  # [steps, channels], the readings as a table; NaN is missing
    pv: NDArray[np.float64]  # [steps], watts in the whole area
    load: NDArray[np.float64]  # [steps]


class SimulatedArea:
    """Areas of one scenario and seed differ by `index`, and share no name."""

    def __init__(self, scenario: Scenario, seed: int = 0, index: int = 0) -> None:
        self.scenario = scenario
        layout, errors, loads, upstream, meters, events = np.random.default_rng([seed, index]).spawn(6)
        self.grid = grid = build_grid(scenario, layout, index)
        self._wiring = Wiring(grid)
        self._meters = (MetersOfMakes if scenario.meters.makes else Meters)(
            grid.homes, scenario.meters, meters
        )
        step = self._meters.step_seconds
        self._households = Households(grid.homes, scenario.loads, step, loads)
        if scenario.solver == "linear":
            self._flow: PowerFlow = LinearFlow(self._wiring, self._households.mean_terminal_watts())
            tick = step
        else:
            self._flow, tick = PowerFlow(self._wiring), INTERVAL_SECONDS
        self._upstream = Substations(scenario, len(self._flow.set_points), step, upstream)

        spec = scenario.records
        features = meter_features(grid, self._households.mean_watts()) if spec.features else ()
        faultless = true_records(grid, f"area-{index + 1}", features, spec.service_transformers)
        self.records = plant_errors(faultless, grid, spec, errors)
        self.meter_ids = self._meters.meter_ids
        self.channels = [
            (self.meter_ids[meter], TERMINALS[terminal])
            for meter, terminal in zip(self._meters.meter, self._meters.terminal, strict=True)
        ]
        """The columns of a day's `voltage`."""

        self._midnight = scenario.start_time
        self._end = self._midnight + (scenario.days or float("inf")) * DAY_SECONDS
        area = AreaState(
            self._wiring,
            self._flow,
            self._households,
            self._meters,
            self._upstream,
            events,
            self._midnight,
            tick,
        )
        self._schedule = Schedule(scenario, area)
        self._changes: deque[Change] = deque(maxlen=None if scenario.days else ENDLESS_CHANGES)

    def days(self) -> Iterator[Day]:
        """The days that have not been simulated yet."""
        while self._midnight < self._end:
            yield self._next_day()

    def truth(self) -> Truth:
        """As of the last day simulated. All is blank for a meter that is not installed then."""
        channels = [
            self._as_recorded(channel, home)
            for home in dict.fromkeys(self._meters.home.tolist())
            for channel in self._wiring.true_channels(home)
        ]
        return Truth(
            tuple(channels),
            self._wiring.true_switches() if self.scenario.records.switches else (),
            tuple(self._changes),
        )

    def _as_recorded(self, channel: TrueChannel, home: int) -> TrueChannel:
        """The truth has the fields that the scenario's records have."""
        spec = self.scenario.records
        if not self._meters.installed[home] or not channel.phase:
            return TrueChannel(channel.meter_id, channel.channel)
        service = self._wiring.service_transformer(home) if spec.service_transformers else ""
        return replace(channel, feeder=channel.feeder if spec.feeders else "", service_transformer=service)

    def sampling(self) -> dict[str, Sampling]:
        """By meter id, when its values are really taken. Empty unless the scenario has makes."""
        return self._meters.sampling() if isinstance(self._meters, MetersOfMakes) else {}

    def set_switches(self, states: Mapping[str, str]) -> None:
        """Switch id -> "open" or "closed", from the start of the next day."""
        switches = {switch.switch_id: switch for switch in self.grid.own_switches}
        for name, state in states.items():
            if name not in switches or state not in (OPEN, CLOSED):
                raise ScenarioError(f"cannot set {name} to {state}: no such switch, or no such state")
        for name, state in states.items():
            self._wiring.operate(switches[name], state == CLOSED, self._midnight)
        self._flow.follow_wiring()

    def _next_day(self) -> Day:
        start, step = self._midnight, self._meters.step_seconds
        self._midnight += DAY_SECONDS
        times = np.arange(start, self._midnight, step)
        power = self._households.draw(times)
        self._upstream.draw(times)

        parts, time = [], start
        while time < self._midnight:
            if self._schedule.next_time(self._midnight) <= time:
                self._schedule.advance(time)
                self._flow.follow_wiring()
            until = self._schedule.next_time(self._midnight)
            rows = slice((time - start) // step, (until - start) // step)
            volts = self._flow.solve(
                power.watts[rows], power.reactive[rows], *self._upstream.deviations(rows)
            )
            parts.append(self._meters.measure(times[rows], volts))
            time = until

        table, taken_at, *columns = map(np.concatenate, zip(*parts, strict=True))
        changes, self._wiring.changes = tuple(self._wiring.changes), []
        happenings, self._schedule.happenings = tuple(self._schedule.happenings), []
        self._changes.extend(changes)
        readings, load = Readings(self.meter_ids, *columns), power.watts.sum(axis=1) + power.pv
        return Day(readings, taken_at, changes, happenings, times, table, power.pv, load)


def simulate_area(scenario: Scenario, seed: int = 0, index: int = 0) -> SimulatedArea:
    """The same arguments give the same area."""
    return SimulatedArea(scenario, seed, index)
