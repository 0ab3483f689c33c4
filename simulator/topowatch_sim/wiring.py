"""What is connected where, right now."""

from collections import Counter
from dataclasses import replace

from topowatch_core.readings import TERMINALS
from topowatch_core.records import CLOSED, OPEN, PHASES, SwitchRecord
from topowatch_core.scoring.truth import Change, TrueChannel
from topowatch_sim.grids.grid import Grid, Home, Switch


class Wiring:
    """A home is its position in `homes`. Each change that the monitor should report is logged."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.homes = list(grid.homes)
        self.closed = {switch.switch_id for switch in grid.switches if switch.closed}
        self.supply = grid.supply(self.closed, {})
        self.outages: Counter[str] = Counter()
        """Sections, counted because outages can overlap."""
        self.blown_fuses: Counter[tuple[str, int]] = Counter()
        """(section, conductor)"""
        self.disconnected: Counter[int] = Counter()
        """Homes that are dark while a crew works on them."""
        self.changes: list[Change] = []

    def section(self, home: int) -> str:
        return self.grid.sections[self.homes[home].node]

    def phases(self, home: int) -> str:
        """One letter per terminal, as its present transformer names them."""
        shift = self.grid.name_shift.get(self.supply.get(self.section(home), ""), 0)
        return "".join(PHASES[(conductor + shift) % 3] for conductor in self.homes[home].conductors)

    def feeder(self, home: int) -> str:
        """Blank for a home that hangs straight on a transformer's busbar."""
        section = self.section(home)
        return "" if section in self.grid.transformers else section

    def service_transformer(self, home: int) -> str:
        return f"{self.supply.get(self.section(home), '')}-X{self.homes[home].connection}"

    def live_sections(self) -> set[str]:
        dark = +self.outages
        return {s for name in self.grid.transformers for s in self.grid.paths(name, self.closed, dark)}

    def rewire(self, home: int, conductors: tuple[int, ...], time: int) -> None:
        before = self.phases(home)
        self.homes[home] = replace(self.homes[home], conductors=conductors)
        self._log(time, "phase_change", self.homes[home].meter_id, before, self.phases(home))

    def move(self, home: int, place: Home, time: int) -> None:
        """Onto the node, connection and lateral of `place`."""
        before = self.section(home)
        self.homes[home] = replace(
            self.homes[home], node=place.node, connection=place.connection, lateral=place.lateral
        )
        self._log(time, "feeder_change", self.homes[home].meter_id, before, self.section(home))

    def operate(self, switch: Switch, close: bool, time: int) -> None:
        before = self.state(switch)
        (self.closed.add if close else self.closed.discard)(switch.switch_id)
        self.supply = self.grid.supply(self.closed, self.supply)
        self._log(time, "switch_change", switch.switch_id, before, self.state(switch))

    def state(self, switch: Switch) -> str:
        return CLOSED if switch.switch_id in self.closed else OPEN

    def true_switches(self) -> tuple[SwitchRecord, ...]:
        return tuple(SwitchRecord(s.switch_id, *s.ends, self.state(s)) for s in self.grid.own_switches)

    def true_channels(self, home: int) -> list[TrueChannel]:
        """Nothing in this area is true of a meter that belongs to another."""
        section, meter_id = self.section(home), self.homes[home].meter_id
        return [
            TrueChannel(meter_id, terminal)
            if section in self.grid.outside
            else TrueChannel(meter_id, terminal, self.supply.get(section, ""), self.feeder(home), phase)
            for terminal, phase in zip(TERMINALS, self.phases(home), strict=False)
        ]

    def _log(self, time: int, kind: str, subject: str, before: str, after: str) -> None:
        if subject and before != after:
            self.changes.append(Change(time, kind, subject, before, after))
