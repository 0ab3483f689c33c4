"""Builds the network from a pandapower file.

The JSON is read as plain data, because pandapower's own reader imports the modules that a file names.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import Roles
from topowatch.files.layers import needs_extra
from topowatch.files.record_rows import ALL_METER_ROLES, Row, meter_values, switch_values
from topowatch.files.record_table import table_of_frame
from topowatch.gis.geography import Point
from topowatch.gis.model import SWITCH_DATES, GridModel, ServicePoint
from topowatch_core.records import CLOSED, OPEN, PHASES
from topowatch_core.tracing.network import LOW_VOLTAGE, Network, NetworkSwitch, energised

Table = dict[int, dict[str, Any]]
"""Index -> column -> cell."""
LOADS = ("load", "asymmetric_load")
_BUS_COLUMNS = {
    "line": ("from_bus", "to_bus"),
    "impedance": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "trafo3w": ("hv_bus", "mv_bus", "lv_bus"),
    **dict.fromkeys((*LOADS, "switch", "ext_grid", "gen"), ("bus",)),
}
_SWITCHED = {"b": "bus", "l": "line", "t": "trafo", "t3": "trafo3w"}


class PandapowerFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.document = json.loads(_as_json(path))
        content = self.document["_object"]
        self.content = json.loads(content) if isinstance(content, str) else content
        self.tables: dict[str, Table] = defaultdict(dict)
        for kind in {*_BUS_COLUMNS, "bus", "bus_geodata", "line_geodata"} & self.content.keys():
            split = json.loads(self.content[kind]["_object"])
            rows = (dict(zip(split["columns"], row, strict=True)) for row in split["data"])
            self.tables[kind] = dict(zip(split["index"], rows, strict=True))
        self._check_references()

    def names(self, *kinds: str) -> dict[tuple[str, int], str]:
        """The user's own where they tell the elements apart; otherwise the table and the index."""
        own = {
            (kind, index): str(row.get("meter_id") or row.get("asset_id") or row.get("name") or "").strip()
            for kind in kinds
            for index, row in self.tables[kind].items()
        }
        counts = Counter(own.values())
        return {
            key: name if name and counts[name] == 1 else f"{key[0]}-{key[1]}" for key, name in own.items()
        }

    def in_service(self, kind: str) -> Table:
        buses = self.tables["bus"]
        return {
            index: row
            for index, row in self.tables[kind].items()
            if all(r.get("in_service", True) for r in (row, *(buses[row[c]] for c in _BUS_COLUMNS[kind])))
        }

    def _check_references(self) -> None:
        references = [
            (kind, index, "bus", row[column])
            for kind, columns in _BUS_COLUMNS.items()
            for index, row in self.tables[kind].items()
            for column in columns
        ]
        references += [
            ("switch", k, _SWITCHED[s["et"]], s["element"]) for k, s in self.tables["switch"].items()
        ]
        if broken := [reference for reference in references if reference[3] not in self.tables[reference[2]]]:
            raise BadInput(
                *(f"{self.path}, {k} {at}: there is no {to} {n}; correct it" for k, at, to, n in broken)
            )


def model_of_pandapower(file: PandapowerFile, form: ReadingFormat) -> GridModel:
    tables, notes = file.tables, []
    node = {bus: number for number, bus in enumerate(tables["bus"])}
    volts = [1000 * row["vn_kv"] for row in tables["bus"].values()]
    loads = [(kind, index, row) for kind in LOADS for index, row in file.in_service(kind).items()]
    low = [load for load in loads if volts[node[load[2]["bus"]]] < LOW_VOLTAGE] or loads
    if len(low) < len(loads):
        notes.append(f"Medium-voltage loads left out: {len(loads) - len(low):,}")
    levels = {volts[node[row["bus"]]] for _, _, row in low} or {v for v in volts if v < LOW_VOLTAGE}

    cables = {
        (kind, index): [node[row["from_bus"]], node[row["to_bus"]]]
        for kind in ("line", "impedance")
        for index, row in file.in_service(kind).items()
    }
    at_bus, switches = list(node.values()), []  # at_bus: the bus of each node
    switch_names, cable_names = file.names("switch"), file.names("line", "impedance")
    for index, row in file.in_service("switch").items():
        bus, ends = node[row["bus"]], None
        if row["et"] == "b":
            ends = bus, node[row["element"]]
        elif row["et"] == "l" and (cable := cables.get(("line", row["element"]))):
            side = int(at_bus[cable[0]] != bus)
            ends, cable[side] = (cable[side], len(at_bus)), len(at_bus)
            at_bus.append(bus)
        if ends:
            switches.append(
                NetworkSwitch(switch_names["switch", index], ends, CLOSED if row["closed"] else OPEN)
            )

    closed = [*cables.values(), *(switch.ends for switch in switches if switch.state == CLOSED)]
    network = Network(
        len(at_bus),
        np.array(list(cables.values()), np.intp).reshape(-1, 2),
        [cable_names[key] for key in cables],
        [switch for switch in switches if volts[at_bus[switch.ends[0]]] in levels],
        [supply for supply in _supplies(file, node, len(at_bus), closed) if volts[supply[1]] in levels],
    )
    positions = _positions(tables)[at_bus]

    def routes() -> Iterator[tuple[list[int], list[Point]]]:
        for (kind, index), ends in cables.items():
            if not np.isnan(positions[ends]).any():
                course = _coordinates(tables, kind, index) or positions[ends].tolist()
                yield ends, [(point[0], point[1]) for point in course]

    bus_names = {name: node[bus] for (_, bus), name in file.names("bus").items()}
    node_ids = {str(bus): number for bus, number in node.items()} | bus_names
    points = _points(file, low, node, form)
    return GridModel(str(file.path), network, points, node_ids, positions, routes, _dates(file, form), notes)


def loaded_phases(load: dict[str, Any]) -> str:
    return "".join(phase for phase in PHASES if load.get(f"p_{phase.lower()}_mw"))


def _as_json(path: Path) -> str:
    if path.suffix.lower() != ".xlsx":
        return path.read_text(encoding="utf-8-sig")
    with needs_extra("pandapower", path):
        import openpyxl  # noqa: F401
        import pandapower

        return pandapower.to_json(pandapower.from_excel(str(path)))


def _supplies(file: PandapowerFile, node: dict[int, int], nodes: int, closed: list) -> list[tuple[str, int]]:
    """The external grids and the transformers that they feed. Without any, all transformers count."""
    names = file.names("ext_grid", "gen") | file.names("trafo", "trafo3w")
    sources = [
        (names[kind, index], node[row["bus"]])
        for kind in ("ext_grid", "gen")
        for index, row in file.in_service(kind).items()
        if kind == "ext_grid" or row.get("slack")
    ]
    opened = {
        (_SWITCHED[s["et"]], s["element"], s["bus"])
        for s in file.tables["switch"].values()
        if not s["closed"]
    }
    windings = [
        (names[kind, index] + f"-{side[:2]}" * (kind == "trafo3w"), node[row["hv_bus"]], node[row[side]])
        for kind in ("trafo", "trafo3w")
        for index, row in file.in_service(kind).items()
        for side in _BUS_COLUMNS[kind][1:]
        if opened.isdisjoint((kind, index, row[column]) for column in ("hv_bus", side))
    ]
    live = energised(nodes, closed, [at for _, at in sources], [winding[1:] for winding in windings])
    is_fed = live if file.tables["ext_grid"] or sources else ~live
    return sources + [(name, low) for name, high, low in windings if is_fed[high]]


def _values(
    file: PandapowerFile,
    rows: list[dict],
    places: list[str],
    roles: Roles,
    read: Callable,
    form: ReadingFormat,
) -> list[dict]:
    """What the rows' own columns say, by the rules of a table of records."""
    columns = dict.fromkeys(column for row in rows for column in row if column != "bus")
    cells = {c: [None if row.get(c) is None else str(row[c]) for row in rows] for c in columns}
    frame, problems = pl.DataFrame(cells, dict.fromkeys(columns, pl.String)), list[str]()
    values = read(table_of_frame(str(file.path), frame, places, roles, form), form, problems)
    if problems:
        raise BadInput(*problems)
    return values


def _dates(file: PandapowerFile, form: ReadingFormat) -> dict[str, dict]:
    """By switch id."""
    rows, names = file.tables["switch"], file.names("switch")
    places = [f"{file.path}, switch {index}" for index in rows]
    values = _values(file, list(rows.values()), places, SWITCH_DATES, switch_values, form) if rows else []
    return {names["switch", index]: own for index, own in zip(rows, values, strict=True)}


def _points(
    file: PandapowerFile, loads: list, node: dict[int, int], form: ReadingFormat
) -> list[ServicePoint]:
    names, places = file.names(*LOADS), [f"{file.path}, {kind} {index}" for kind, index, _ in loads]
    values = _values(file, [row for _, _, row in loads], places, ALL_METER_ROLES, meter_values, form)
    points = []
    for (kind, index, row), place, own in zip(loads, places, values, strict=True):
        # A balanced load says nothing of its meter's phases.
        if len(phase := loaded_phases(row)) == 1:
            own.setdefault("phase", phase)
        aliases = (str(row.get("name")), f"{kind}-{index}", *[str(index)] * (kind == "load"))
        points.append(
            ServicePoint(
                names[kind, index], node[row["bus"]], Row(place, own), bool(row.get("meter_id")), aliases
            )
        )
    return points


def _coordinates(tables: dict[str, Table], kind: str, index: int) -> list | None:
    """From the column `geo`, or from the tables that pandapower 2 kept for them."""
    if geo := tables[kind][index].get("geo"):
        return (json.loads(geo) if isinstance(geo, str) else geo).get("coordinates")
    old = tables[f"{kind}_geodata"].get(index, {})
    return [old["x"], old["y"]] if "x" in old else old.get("coords")


def _positions(tables: dict[str, Table]) -> np.ndarray:
    """[buses, 2]. The file names no CRS, so what cannot be degrees, or is a diagram's grid, is dropped."""
    found = [_coordinates(tables, "bus", bus) or [None] for bus in tables["bus"]]
    positions = np.array(
        [p[:2] if isinstance(p[0], int | float) else [None] * 2 for p in found], float
    ).reshape(-1, 2)
    known = positions[~np.isnan(positions).any(axis=1)]
    in_degrees = len(known) and (np.abs(known) <= (180, 90)).all() and np.ptp(known, axis=0).max() < 3
    return positions if in_degrees else np.full_like(positions, np.nan)
