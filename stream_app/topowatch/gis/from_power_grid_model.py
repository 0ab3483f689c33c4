"""Builds the network from a power-grid-model file, which the simulator knows how to read."""

from pathlib import Path

import numpy as np

from topowatch.errors import BadInput
from topowatch.files.record_rows import Row
from topowatch.gis.model import GridModel, ServicePoint
from topowatch_core.records import PHASES
from topowatch_sim import ScenarioError
from topowatch_sim.grid_file import GridFile


def open_power_grid_model(path: Path) -> GridFile:
    try:
        return GridFile(path)
    except ScenarioError as error:
        raise BadInput(*str(error).splitlines()) from None


def model_of_power_grid_model(file: GridFile, path: Path) -> GridModel:
    points = [
        ServicePoint(
            load.name,
            load.node,
            Row(f"{path}, load {load.load_id}", {"phase": "".join(PHASES[c] for c in load.conductors)}),
            load.load_id in file.names,
            (str(load.load_id),),
        )
        for load in file.loads
    ]
    node_ids = {
        name: row for node, row in file.row.items() for name in (str(node), file.names.get(node)) if name
    }
    left = file.medium_voltage_loads
    notes = [f"Medium-voltage loads left out: {left:,}"] if left else []
    return GridModel(
        str(path), file.network, points, node_ids, np.full((len(file.row), 2), np.nan), notes=notes
    )
