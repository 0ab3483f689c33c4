"""Training data from a user's grid file, whose switches are worked through their states in simulation."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import combinations
from pathlib import Path

from topowatch.errors import BadInput
from topowatch_core.methods.bars import SwitchEntry, find_bars
from topowatch_core.readings import Readings
from topowatch_core.records import CLOSED, OPEN, AreaRecords
from topowatch_sim import Scenario, ScenarioError, simulate_area
from topowatch_sim.drift import DAY_SECONDS
from topowatch_sim.grids.grid import Grid

START = date(2025, 3, 1)
"""Spring has both heating and sun."""
ROUNDS = 4
"""Each configuration lasts a day in each round, which gives it nearly 400 examples."""


class SimulatedSwitching:
    """`entries` is the switching log of `readings()`, which yields a day at a time."""

    def __init__(self, path: Path, areas: Iterable[AreaRecords], resolution: float, seed: int) -> None:
        scenario = Scenario().but(
            start=START, days=None, grid={"file": path}, meters={"resolution": resolution}
        )
        try:
            self.simulation = simulate_area(scenario, seed)
        except ScenarioError as error:
            raise BadInput(*str(error).splitlines()) from None
        grid = self.simulation.grid
        self.plan = ROUNDS * [
            {switch.switch_id: CLOSED if switch.switch_id in closed else OPEN for switch in grid.own_switches}
            for closed in _configurations(grid, areas)
        ]
        self.entries = [
            SwitchEntry(switch_id, scenario.start_time + day * DAY_SECONDS, state)
            for day, states in enumerate(self.plan)
            for switch_id, state in states.items()
            if day == 0 or state != self.plan[day - 1][switch_id]
        ]

    def readings(self) -> Iterator[Readings]:
        days = self.simulation.days()
        try:
            for states in self.plan:
                self.simulation.set_switches(states)
                yield next(days).readings
        except ScenarioError as error:
            raise BadInput(*str(error).splitlines()) from None


def _configurations(grid: Grid, areas: Iterable[AreaRecords]) -> list[frozenset[str]]:
    """Sets of closed switches: the file's, and each bar after one or two operations.

    Where those would leave homes dark, a switch elsewhere is closed to feed them, as a crew would.
    """
    every = {switch.switch_id for switch in grid.own_switches}
    normal = frozenset(switch.switch_id for switch in grid.own_switches if switch.closed)

    def live(closed: frozenset[str]) -> set[str]:
        return set(grid.supply(closed, {})) & set(grid.feeders)

    found, supplied = [normal], live(normal)
    for bar in (bar for records in areas for bar in find_bars(records)):
        own = every.intersection(bar.switches)
        for moved in (moved for count in (1, 2) for moved in combinations(sorted(own), count)):
            closed = normal.symmetric_difference(moved)
            # A bar with one closed switch joins nothing, and looks the same as with none.
            if len(own) > 1 and len(own & closed) < 2 and (own & closed or len(own & normal) < 2):
                continue
            choices = [closed, *(closed | {spare} for spare in sorted(every - normal - own))]
            found += [choice for choice in choices if live(choice) >= supplied][:1]
    return list(dict.fromkeys(found))
