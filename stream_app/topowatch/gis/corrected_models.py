"""Edits a solver's JSON in place, so that all that topowatch does not read stays as it is."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from topowatch.gis.edits import NOT_APPLIED, Edits
from topowatch.gis.from_pandapower import LOADS, PandapowerFile, loaded_phases
from topowatch.gis.model import SWITCH_DATES
from topowatch_core.records import CLOSED, PHASES


def corrected_pandapower(path: Path, edits: Edits) -> bytes:
    file = PandapowerFile(path)
    tables, buses = file.tables, list(file.tables["bus"])
    for (_, index), name in file.names("switch").items():
        if state := (cells := edits.of_switch(name)).get("state"):
            tables["switch"][index]["closed"] = state == CLOSED
            for role in SWITCH_DATES.keys() & cells.keys():
                tables["switch"][index][role] = cells[role] or None
            edits.switch_done(name)
    for kind in LOADS:
        for index, load in tables[kind].items():
            if not (cells := edits.of_meter(place := f"{path}, {kind} {index}")):
                continue
            if (node := edits.new_node(place, buses.index(load["bus"]), len(buses))) is not None:
                load["bus"] = buses[node]
            if len(before := loaded_phases(load)) == len(after := cells.get("phase", "")) == 1:
                for power in ("p_{}_mw", "q_{}_mvar"):
                    old, new = (power.format(phase.lower()) for phase in (before, after))
                    load[old], load[new] = load[new], load[old]
            own = {
                role: text for role, text in cells.items() if role not in ("area", "transformer", "feeder")
            }
            load |= {role: text or None for role, text in own.items() if text or role in load}
            edits.meter_done(place, *own)
    for kind in {"switch", *LOADS} & file.content.keys():
        stored, rows = file.content[kind], tables[kind].values()
        split = json.loads(stored["_object"])
        columns = list(dict.fromkeys([*split["columns"], *(column for row in rows for column in row)]))
        stored["_object"] = json.dumps(
            split | {"columns": columns, "data": [[*map(row.get, columns)] for row in rows]}
        )
        stored["dtype"] = dict.fromkeys(columns, "object") | stored.get("dtype", {})
    return json.dumps(file.document | {"_object": _with_rest(file.content, edits)}, indent=2).encode()


def corrected_power_grid_model(path: Path, edits: Edits) -> bytes:
    from topowatch.gis.from_power_grid_model import open_power_grid_model

    file, document = open_power_grid_model(path), json.loads(path.read_text(encoding="utf-8-sig"))
    data = {
        kind: [
            row if isinstance(row, dict) else dict(zip(document["attributes"][kind], row, strict=True))
            for row in rows
        ]
        for kind, rows in document["data"].items()
    }
    by_id = {row["id"]: row for rows in data.values() for row in rows}
    for name, (_, branch) in file.branches.items():
        if state := edits.of_switch(name).get("state"):
            by_id[branch] |= dict.fromkeys(("from_status", "to_status"), int(state == CLOSED))
            edits.switch_done(name)
    for load in file.loads:
        if not (cells := edits.of_meter(place := f"{path}, load {load.load_id}")):
            continue
        row = by_id[load.load_id]
        if (node := edits.new_node(place, load.node, len(file.node_ids))) is not None:
            row["node"] = file.node_ids[node]
        # The format says a phase only by where the power is.
        if len(phase := cells.get("phase", "")) == 1 and _total(row.get("p_specified")):
            for power in ("p_specified", "q_specified"):
                row[power] = [_total(row.get(power)) * (one == phase) for one in PHASES]
            if row in data.get("sym_load", ()):
                data["sym_load"].remove(row)
                data.setdefault("asym_load", []).append(row)
            edits.meter_done(place, "phase")
    return json.dumps(_with_rest(document | {"attributes": {}, "data": data}, edits), indent=2).encode()


def _total(power: Any) -> float:
    return float(np.nansum(np.array(power, float)))


def _with_rest(document: dict, edits: Edits) -> dict:
    kept = {key: value for key, value in document.items() if key != NOT_APPLIED}
    return kept | ({NOT_APPLIED: left} if (left := edits.left()) else {})
