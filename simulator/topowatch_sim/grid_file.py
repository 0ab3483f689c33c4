"""A user's own grid, from a power-grid-model JSON file.

The file has no feeders and no switches, so they are derived. A switch is a link, a cable that is
open, or a cable that leaves a transformer. A feeder is what lies between switches. Each load is a
meter. Meters and switches keep their ids; transformers are T<id> and feeders F<lowest node id>.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from power_grid_model import CalculationType, DatasetType
from power_grid_model.errors import PowerGridError
from power_grid_model.utils import json_deserialize

from topowatch_sim.grids.builder import SERVICE_OHMS
from topowatch_sim.grids.grid import Grid, Home, Switch
from topowatch_sim.records import true_records
from topowatch_sim.scenario import ScenarioError

__all__ = ["read_grid_file", "true_records"]

CABLES = ("line", "asym_line", "link")
NETWORK = ("node", *CABLES, "transformer", "three_winding_transformer", "source", "shunt")
LOW_VOLTAGE = 1000.0
ZERO_SEQUENCE = {"r0": ("r1", 4), "x0": ("x1", 4), "c0": ("c1", 1), "tan0": ("tan1", 1)}
"""Where a file made for balanced studies leaves them out: as in a cable of four equal cores."""


def read_grid_file(path: Path) -> Grid:
    parts = _read(path)
    network = {name: parts[name] for name in NETWORK if name in parts}
    node_ids, rated = network["node"]["id"].tolist(), network["node"]["u_rated"].tolist()
    row = {node: k for k, node in enumerate(node_ids)}
    homes = _homes(parts, row, rated)
    cables = [(kind, cable) for kind in CABLES for cable in network.get(kind, ())]

    # Only the voltage levels that have customers are the monitor's business.
    levels = {rated[home.node] for home in homes}
    busbars = {node: name for node, name in _busbars(network) if rated[row[node]] in levels}

    def is_switch(kind: str, cable: Any) -> bool:
        at_busbar = cable["from_node"] in busbars or cable["to_node"] in busbars
        return rated[row[cable["from_node"]]] in levels and (
            kind == "link" or at_busbar or not _closed(cable)
        )

    joints = [(int(c["from_node"]), int(c["to_node"])) for kind, c in cables if not is_switch(kind, c)]
    lowest = _lowest_connected(node_ids, joints)
    sections = [busbars.get(node, f"F{lowest[node]}") for node in node_ids]
    switches = [
        Switch(str(cable["id"]), ends, _closed(cable), kind, int(cable["id"]))
        for kind, cable in cables
        if is_switch(kind, cable)
        and len(set(ends := (sections[row[cable["from_node"]]], sections[row[cable["to_node"]]]))) == 2
    ]
    if not homes or not busbars:
        raise ScenarioError(
            f"{path}: needs a sym_load or an asym_load, and a transformer or source that feeds it"
        )
    return Grid(network, sections, list(busbars.values()), switches, homes)


def _read(path: Path) -> dict[str, NDArray]:
    from power_grid_model.validation import validate_input_data

    try:
        dataset: Any = json_deserialize(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, PowerGridError) as error:
        reason = " ".join(str(error).split())
        raise ScenarioError(f"{path}: cannot be read as power-grid-model JSON ({reason})") from None
    parts = {getattr(name, "value", name): part for name, part in dataset.items() if len(part)}
    if not {"node", "source"} <= parts.keys() or "u_rated" not in (parts["node"].dtype.names or ()):
        raise ScenarioError(
            f"{path}: needs a dataset of type {DatasetType.input.value}, with nodes and a source"
        )
    if "line" in parts:
        for name, (positive, factor) in ZERO_SEQUENCE.items():
            np.copyto(
                parts["line"][name], factor * parts["line"][positive], where=np.isnan(parts["line"][name])
            )
    parts["source"]["u_ref"] = np.nan_to_num(parts["source"]["u_ref"], nan=1.0)
    for name in {"sym_load", "asym_load"} & parts.keys():
        for power in ("p_specified", "q_specified"):
            parts[name][power] = np.nan_to_num(parts[name][power])
    used: Any = {name: parts[name] for name in (*NETWORK, "sym_load", "asym_load") if name in parts}
    if errors := validate_input_data(used, CalculationType.power_flow, symmetric=False):
        raise ScenarioError("\n".join(f"{path}: {error} Ids: {(error.ids or [])[:10]}" for error in errors))
    return parts


def _closed(branch: Any) -> bool:
    return bool(branch["from_status"] and branch["to_status"])


def _busbars(network: dict[str, NDArray]) -> Iterable[tuple[int, str]]:
    for source in network["source"]:
        yield int(source["node"]), f"T{source['id']}"
    for unit in network.get("transformer", ()):
        yield int(unit["to_node" if unit["u2"] <= unit["u1"] else "from_node"]), f"T{unit['id']}"
    for unit in network.get("three_winding_transformer", ()):
        for side in (2, 3):
            yield int(unit[f"node_{side}"]), f"T{unit['id']}-{side}"


def _homes(parts: dict[str, NDArray], row: dict[int, int], rated: list[float]) -> list[Home]:
    """An asym_load with power on one phase only is a single-phase meter. The rest have three phases."""
    homes: list[Home] = []
    for load in (*parts.get("sym_load", ()), *parts.get("asym_load", ())):
        if load["status"]:
            node, loaded = row[load["node"]], np.flatnonzero(load["p_specified"])
            conductors = (int(loaded[0]),) if load["p_specified"].ndim and len(loaded) == 1 else (0, 1, 2)
            volts = rated[node] / 3**0.5 if rated[node] < LOW_VOLTAGE else 230.0
            homes.append(Home(str(load["id"]), node, conductors, len(homes), SERVICE_OHMS[0], volts=volts))
    return homes


def _lowest_connected(nodes: list[int], joints: list[tuple[int, int]]) -> dict[int, int]:
    neighbours: dict[int, list[int]] = {node: [] for node in nodes}
    for near, far in joints:
        neighbours[near].append(far)
        neighbours[far].append(near)
    lowest: dict[int, int] = {}
    for start in sorted(nodes):
        queue = [start]
        for node in queue:
            if node not in lowest:
                lowest[node] = start
                queue += neighbours[node]
    return lowest
