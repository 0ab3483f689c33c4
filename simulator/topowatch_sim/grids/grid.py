"""A grid to simulate: a power-grid-model network, with the names that the monitor uses."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Switch:
    switch_id: str
    ends: tuple[str, str]  # sections
    closed: bool
    component: str
    branch: int  # the id of the branch that it opens


@dataclass(frozen=True, slots=True)
class Home:
    meter_id: str
    """Blank if it has no meter."""
    node: int  # a row of the network's nodes
    conductors: tuple[int, ...]  # one for each terminal, 0 to 2
    connection: int
    """Shared by the homes behind one service cable or one service transformer."""
    connection_ohms: float = 0.0
    own_ohms: float = 0.0
    volts: float = 230.0
    lateral: int | None = None


@dataclass(frozen=True, slots=True)
class Regulator:
    behind: range  # rows of the network's nodes; it holds the voltage of the first that has homes


@dataclass(frozen=True)
class Grid:
    """A section is a transformer's busbar, a feeder, or a bar that has no meter."""

    network: dict[Any, NDArray]  # power-grid-model's input, without loads
    sections: list[str]  # [nodes]
    transformers: list[str]
    switches: list[Switch]
    homes: list[Home]
    outside: frozenset[str] = frozenset()
    """The sections that belong to another area."""
    name_shift: Mapping[str, int] = field(default_factory=dict)
    """By transformer: the phase that it calls conductor 0."""
    phase_counts: Mapping[str, int] = field(default_factory=dict)
    """The sections that have fewer than three phases, and how many they have."""
    regulators: tuple[Regulator, ...] = ()
    """Those nearer the source come first."""

    @cached_property
    def switches_at(self) -> dict[str, list[tuple[Switch, str]]]:
        """Each section's switches, with the section on their other side."""
        found: dict[str, list[tuple[Switch, str]]] = {section: [] for section in self.sections}
        for switch in self.switches:
            for near, far in (switch.ends, switch.ends[::-1]):
                found[near].append((switch, far))
        return found

    @cached_property
    def feeders(self) -> list[str]:
        """The area's sections that have meters."""
        metered = {self.sections[home.node] for home in self.homes if home.meter_id}
        return sorted(metered - self.outside - set(self.transformers))

    @cached_property
    def own_switches(self) -> list[Switch]:
        return [switch for switch in self.switches if switch.ends[0] not in self.outside]

    def paths(
        self, transformer: str, closed: Collection[str], cut: Collection[str] = ()
    ) -> dict[str, tuple[Switch, ...]]:
        """The sections that a transformer reaches around those `cut`, and the switches on the way."""
        reached: dict[str, tuple[Switch, ...]] = {} if transformer in cut else {transformer: ()}
        queue = list(reached)
        for near in queue:
            for switch, far in self.switches_at[near]:
                barred = far in reached or far in cut or far in self.transformers
                if switch.switch_id in closed and not barred:
                    reached[far] = (*reached[near], switch)
                    queue.append(far)
        return reached

    def supply(self, closed: Collection[str], before: Mapping[str, str]) -> dict[str, str]:
        """Each section's transformer. On a ring, and in the dark, it is the one from `before`."""
        reach = {transformer: self.paths(transformer, closed) for transformer in self.transformers}
        supply = dict(before)
        for transformer, sections in reach.items():
            for section in sections:
                if section not in reach.get(supply.get(section, ""), ()):
                    supply[section] = transformer
        return supply
