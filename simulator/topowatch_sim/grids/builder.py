"""Lays out generated grids, cable by cable."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from power_grid_model import ComponentType, DatasetType, initialize_array

from topowatch_sim.grids.grid import Grid, Home, Regulator, Switch
from topowatch_sim.scenario import MAX_HOMES, GridSpec, ScenarioError

STRAIGHT_SHARE = 0.8
"""Of three-phase meters: L1 is on A. The others are rotated."""


class Cable(NamedTuple):
    """Ohms per kilometre."""

    r1: float
    x1: float
    r0: float
    x0: float


# With a neutral as thick as the phases, the zero-sequence impedance is four times the positive.
# That is what makes a load on one phase raise the other two.
ALUMINIUM_150 = Cable(0.208, 0.080, 0.832, 0.320)
ALUMINIUM_95 = Cable(0.320, 0.082, 1.280, 0.328)
SERVICE_OHMS = (0.008, 0.035)
"""There and back through 5 to 20 m of service cable."""


@dataclass(frozen=True, slots=True)
class Street:
    lead_metres: tuple[float, float]
    """From the switch to the first home."""
    spacing_metres: tuple[float, float]
    connections_per_joint: tuple[int, int]
    branching: float
    """The chance that a joint starts a lateral."""


class Builder:
    def __init__(self, spec: GridSpec, rng: np.random.Generator, index: int) -> None:
        self.spec, self.rng, self.index = spec, rng, index
        self.sections: list[str] = []
        self.busbars: dict[str, int] = {}
        self.homes: list[Home] = []
        self.regulators: list[Regulator] = []
        self.conductors: dict[str, list[int]] = {}
        """Of the sections that have fewer than three."""
        self._sources: list[tuple[int, float, float]] = []
        self._lines: list[tuple[int, int, bool, *tuple[float, ...]]] = []
        self._switches: list[Switch] = []
        self._numbers = iter(rng.choice(900_000, MAX_HOMES, replace=False) + 100_000)

    def node(self, section: str) -> int:
        self.sections.append(section)
        return len(self.sections) - 1

    def transformer(self, name: str, short_circuit_va: float, rx_ratio: float) -> int:
        """A source behind the transformer's impedance. Returns its busbar."""
        self.busbars[name] = self.node(name)
        self._sources.append((self.busbars[name], short_circuit_va * self.spec.transformer_scale, rx_ratio))
        return self.busbars[name]

    def cable(self, near: int, far: int, cable: Cable, metres: float, closed: bool = True) -> None:
        """A cable between two sections is their switch."""
        ends = self.sections[near], self.sections[far]
        if ends[0] != ends[1]:
            name = f"SW-{ends[1]}" if ends[0] in self.busbars else f"SW-{ends[0]}.{ends[1]}"
            self._switches.append(Switch(name, ends, closed, "line", len(self._lines)))
        kilometres = metres * self.spec.length_scale / 1000
        self._lines.append((near, far, closed, *(ohms * kilometres for ohms in cable)))

    def extend(self, near: int, section: str, cable: Cable, metres: tuple[float, float]) -> int:
        far = self.node(section)
        self.cable(near, far, cable, self.rng.uniform(*metres))
        return far

    def meter_id(self) -> str:
        """Says nothing of where the meter is, and differs from those of every other area."""
        if len(self.homes) >= MAX_HOMES:
            raise ScenarioError(f"grid: more than {MAX_HOMES} homes in one area; use more areas")
        return f"M{self.index or ''}{next(self._numbers)}"

    def street(self, start: int, section: str, homes: int, street: Street) -> int:
        """A low-voltage feeder that leaves from `start`. Returns the far end of its main cable."""
        rng, target = self.rng, len(self.homes) + homes
        trunk = joint = self.extend(start, section, ALUMINIUM_150, street.lead_metres)
        lateral, joints_left = None, 0
        while True:
            for _ in range(rng.integers(*street.connections_per_joint, endpoint=True)):
                size = 1 + rng.poisson(self.spec.homes_per_connection - 1)
                self._connect(joint, min(size, target - len(self.homes)), lateral)
            if len(self.homes) == target:
                return trunk
            if not joints_left and rng.random() < street.branching:
                joint, lateral, joints_left = trunk, len(self.sections), int(rng.integers(2, 5))
            if joints_left:
                joint = self.extend(joint, section, ALUMINIUM_95, street.spacing_metres)
                joints_left -= 1
            else:
                trunk = joint = self.extend(trunk, section, ALUMINIUM_150, street.spacing_metres)
                lateral = None

    def _connect(self, node: int, homes: int, lateral: int | None) -> None:
        connection, ohms = len(self.homes), self.rng.uniform(*SERVICE_OHMS) * self.spec.service_scale
        for _ in range(homes):
            home = Home(self.meter_id(), node, self._conductors(node), connection, ohms, lateral=lateral)
            self.homes.append(home)

    def _conductors(self, node: int) -> tuple[int, ...]:
        if few := self.conductors.get(self.sections[node]):
            return (few[self.rng.integers(len(few))],)
        if self.rng.random() >= self.spec.three_phase:
            if self.spec.heavy_phase and self.rng.random() < self.spec.heavy_phase:
                return (1,)
            return (0,) if self.spec.one_phase else (int(self.rng.integers(3)),)
        if self.spec.any_order is not None:
            return (
                tuple(self.rng.permutation(3).tolist())
                if self.rng.random() < self.spec.any_order
                else (0, 1, 2)
            )
        first = 0 if self.rng.random() < STRAIGHT_SHARE else int(self.rng.integers(1, 3))
        return tuple((first + terminal) % 3 for terminal in range(3))

    def finish(self, line_volts: float, outside: frozenset[str] = frozenset()) -> Grid:
        line = initialize_array(DatasetType.input, ComponentType.line, len(self._lines))
        node = initialize_array(DatasetType.input, ComponentType.node, len(self.sections))
        source = initialize_array(DatasetType.input, ComponentType.source, len(self._sources))
        line["id"] = np.arange(len(line))
        node["id"] = len(line) + np.arange(len(node))
        source["id"] = len(line) + len(node) + np.arange(len(source))
        node["u_rated"] = line_volts

        near, far, closed, *impedances = zip(*self._lines, strict=True)
        line["from_node"], line["to_node"] = node["id"][list(near)], node["id"][list(far)]
        line["from_status"] = line["to_status"] = closed
        for name, ohms in zip(Cable._fields, impedances, strict=True):
            line[name] = ohms
        line["c1"] = line["c0"] = line["tan1"] = line["tan0"] = 0

        busbars, source["sk"], source["rx_ratio"] = zip(*self._sources, strict=True)
        source["node"] = node["id"][list(busbars)]
        source["status"], source["z01_ratio"] = 1, self.spec.zero_sequence_ratio
        source["u_ref"] = self.rng.normal(1.02, self.spec.tap_spread, len(source))

        network = {"node": node, "line": line, "source": source}
        shift = {name: k % 3 for k, name in enumerate(self.busbars) if self.spec.phase_names_differ}
        counts = {section: len(conductors) for section, conductors in self.conductors.items()}
        parts = network, self.sections, list(self.busbars), self._switches, self.homes
        return Grid(*parts, outside, shift, counts, tuple(self.regulators))
