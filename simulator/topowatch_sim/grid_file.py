"""A user's own grid, from a power-grid-model JSON file.

The file has no switches, so they are derived: a link, a cable that is open, or a cable that leaves a
transformer. Each load is a meter. A component goes by its `meter_id` or `asset_id` if the file gives it
one. Otherwise meters and switches keep their ids, and transformers are T<id>.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from power_grid_model import CalculationType, ComponentType, DatasetType, initialize_array
from power_grid_model.errors import PowerGridError
from power_grid_model.utils import json_deserialize

from topowatch_core.records import CLOSED, OPEN
from topowatch_core.tracing.network import LOW_VOLTAGE, Network, NetworkSwitch, energised
from topowatch_core.tracing.sections import trace
from topowatch_sim.grids.builder import SERVICE_OHMS
from topowatch_sim.grids.grid import Grid, Home, Switch
from topowatch_sim.records import true_records
from topowatch_sim.scenario import ScenarioError

__all__ = ["GridFile", "read_grid_file", "true_records"]

CABLES = ("line", "asym_line", "link", "generic_branch")
NETWORK = ("node", *CABLES, "transformer", "three_winding_transformer", "source", "shunt")
LOADS = ("sym_load", "asym_load")
ZERO_SEQUENCE = {"r0": ("r1", 4), "x0": ("x1", 4), "c0": ("c1", 1), "tan0": ("tan1", 1)}
"""Where a file made for balanced studies leaves them out: as in a cable of four equal cores."""


@dataclass(frozen=True, slots=True)
class Load:
    load_id: int
    name: str
    node: int  # a row of the nodes
    conductors: tuple[int, ...]
    """An asym_load with power on one phase only is a single-phase meter. The rest have three phases."""


class GridFile:
    def __init__(self, path: Path) -> None:
        self.parts, self.names = _read(path)
        self.node_ids: list[int] = self.parts["node"]["id"].tolist()
        self.rated: list[float] = self.parts["node"]["u_rated"].tolist()
        self.row = {node: row for row, node in enumerate(self.node_ids)}
        loads = list(self._loads())
        self.loads = [load for load in loads if self.rated[load.node] < LOW_VOLTAGE] or loads
        self.medium_voltage_loads = len(loads) - len(self.loads)
        """These are no meters, unless the grid has no others."""
        self.branches: dict[str, tuple[str, int]] = {}  # switch id -> component and its id
        self.network = self._network()
        if not self.loads or not self.network.transformers:
            raise ScenarioError(
                f"{path}: needs a sym_load or an asym_load, and a transformer or source that feeds it"
            )

    def _loads(self) -> Iterator[Load]:
        for load in (load for kind in LOADS for load in self.parts.get(kind, ()) if load["status"]):
            loaded = np.flatnonzero(load["p_specified"])
            conductors = (int(loaded[0]),) if load["p_specified"].ndim and len(loaded) == 1 else (0, 1, 2)
            yield Load(int(load["id"]), self._name(load), self.row[load["node"]], conductors)

    def _name(self, component: Any, prefix: str = "") -> str:
        return self.names.get(int(component["id"]), f"{prefix}{component['id']}")

    def _ends(self, branch: Any) -> tuple[int, int]:
        return self.row[branch["from_node"]], self.row[branch["to_node"]]

    def transforms(self, branch: Any) -> bool:
        return len({self.rated[node] for node in self._ends(branch)}) == 2

    def _network(self) -> Network:
        cables = [
            (kind, cable)
            for kind in CABLES
            for cable in self.parts.get(kind, ())
            if kind != "generic_branch" or not self.transforms(cable)
        ]
        # Only the voltage levels that have customers are the monitor's business.
        levels = {self.rated[load.node] for load in self.loads}
        supplies = self._supplies([self._ends(cable) for _, cable in cables if _closed(cable)])
        busbars = {node: name for name, node in supplies if self.rated[node] in levels}
        switches, joints = [], {}
        for kind, cable in cables:
            ends, name = self._ends(cable), self._name(cable)
            is_switch = kind == "link" or not _closed(cable) or not busbars.keys().isdisjoint(ends)
            if is_switch and self.rated[ends[0]] in levels:
                switches.append(NetworkSwitch(name, ends, CLOSED if _closed(cable) else OPEN))
                self.branches[name] = kind, int(cable["id"])
            else:
                joints[int(cable["id"])] = ends
        joined = np.array(list(joints.values()), np.intp).reshape(-1, 2)
        transformers = [(name, node) for node, name in busbars.items()]
        return Network(len(self.row), joined, list(map(str, joints)), switches, transformers, self.node_ids)

    def _supplies(self, closed: list[tuple[int, int]]) -> list[tuple[str, int]]:
        """The sources that are switched on, and the transformers that these feed."""
        sources = [(self._name(s, "T"), self.row[s["node"]]) for s in self.parts["source"] if s["status"]]
        windings = []  # name, the node that feeds it, the node that it feeds
        for unit in (
            *self.parts.get("transformer", ()),
            *filter(self.transforms, self.parts.get("generic_branch", ())),
        ):
            if _closed(unit):
                high, low = sorted(self._ends(unit), key=lambda node: -self.rated[node])
                windings.append((self._name(unit, "T"), high, low))
        for unit in self.parts.get("three_winding_transformer", ()):
            windings += [
                (f"{self._name(unit, 'T')}-{side}", self.row[unit["node_1"]], self.row[unit[f"node_{side}"]])
                for side in (2, 3)
                if unit["status_1"] and unit[f"status_{side}"]
            ]
        live = energised(len(self.row), closed, [node for _, node in sources], [w[1:] for w in windings])
        return sources + [(name, low) for name, high, low in windings if live[high]]


def read_grid_file(path: Path) -> Grid:
    file = GridFile(path)
    network = {name: file.parts[name] for name in NETWORK if name in file.parts}
    if "generic_branch" in network:
        lines = _as_lines(network.pop("generic_branch"), file, path)
        network["line"] = np.concatenate([network.get("line", lines[:0]), lines], dtype=lines.dtype)
    tracing = trace(file.network, [load.node for load in file.loads])
    switches = [
        Switch(
            s.switch_id, (s.from_node, s.to_node), s.state == CLOSED, kind.replace(CABLES[3], "line"), branch
        )
        for s in tracing.switches
        for kind, branch in [file.branches[s.switch_id]]
    ]
    homes = [
        Home(load.name, load.node, load.conductors, k, SERVICE_OHMS[0], volts=volts)
        for k, load in enumerate(file.loads)
        for volts in [file.rated[load.node] / 3**0.5 if file.rated[load.node] < LOW_VOLTAGE else 230.0]
    ]
    return Grid(network, tracing.sections, [name for name, _ in file.network.transformers], switches, homes)


def _read(path: Path) -> tuple[dict[str, NDArray], dict[int, str]]:
    """The components, and the user's own names for them by id."""
    from power_grid_model.validation import validate_input_data

    try:
        text = path.read_text(encoding="utf-8-sig")
        dataset: Any = json_deserialize(text)
    except (OSError, ValueError, PowerGridError) as error:
        reason = " ".join(str(error).split())
        raise ScenarioError(f"{path}: cannot be read as power-grid-model JSON ({reason})") from None
    parts = {getattr(name, "value", name): part for name, part in dataset.items() if len(part)}
    if not {"node", "source"} <= parts.keys() or "u_rated" not in (parts["node"].dtype.names or ()):
        raise ScenarioError(
            f"{path}: needs a dataset of type {DatasetType.input.value}, with nodes and a source"
        )
    if "line" in parts:
        _fill_zero_sequence(parts["line"])
    parts["source"]["u_ref"] = np.nan_to_num(parts["source"]["u_ref"], nan=1.0)
    for name in set(LOADS) & parts.keys():
        for power in ("p_specified", "q_specified"):
            parts[name][power] = np.nan_to_num(parts[name][power])
    used: Any = {name: parts[name] for name in (*NETWORK, *LOADS) if name in parts}
    if errors := validate_input_data(used, CalculationType.power_flow, symmetric="generic_branch" in used):
        raise ScenarioError("\n".join(f"{path}: {error} Ids: {(error.ids or [])[:10]}" for error in errors))
    rows = (row for part in json.loads(text)["data"].values() for row in part if isinstance(row, dict))
    names = {row["id"]: str(own) for row in rows if (own := row.get("meter_id") or row.get("asset_id"))}
    return parts, names


def _fill_zero_sequence(lines: NDArray) -> None:
    for name, (positive, factor) in ZERO_SEQUENCE.items():
        np.copyto(lines[name], factor * lines[positive], where=np.isnan(lines[name]))


def _as_lines(branches: NDArray, file: GridFile, path: Path) -> NDArray:
    """power-grid-model solves a generic_branch only under balanced load."""
    for branch in branches:
        if file.transforms(branch) or abs(branch["k"] - 1) > 0 or abs(branch["theta"]) > 0:
            raise ScenarioError(
                f"{path}: generic_branch {branch['id']} changes the voltage, which cannot be simulated "
                "phase by phase; write it as a transformer"
            )
    lines = initialize_array(DatasetType.input, ComponentType.line, len(branches))
    for name in ("id", "from_node", "to_node", "from_status", "to_status", "r1", "x1"):
        lines[name] = branches[name]
    lines["c1"] = lines["tan1"] = 0
    _fill_zero_sequence(lines)
    return lines


def _closed(branch: Any) -> bool:
    return bool(branch["from_status"] and branch["to_status"])
