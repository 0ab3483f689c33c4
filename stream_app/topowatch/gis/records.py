"""All that the user has given about the grid: tables, a network, or both."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.records import RecordRows, by_area, read_rows
from topowatch.gis.geography import Cable, Geography, Point
from topowatch.gis.settings import GridSource
from topowatch.gis.sources import read_model
from topowatch_core.records import AreaRecords

if TYPE_CHECKING:
    from topowatch.gis.placing import PlacedGrid


@dataclass(frozen=True, slots=True)
class Records:
    areas: dict[str, AreaRecords]
    notes: list[str] = field(default_factory=list)
    """Lines for the user: what was traced, and what was not used."""
    rows: RecordRows = field(default_factory=RecordRows)
    grid: "PlacedGrid | None" = None

    def positions(self) -> dict[str, Point]:
        """By meter id. A meter without coordinates of its own is at its node."""
        found = {}
        if self.grid:
            nodes = {name: n for name, n in self.grid.nodes.items() if n >= 0 and name in self.rows.meters}
            found = self._at_nodes(nodes)
        return found | {
            name: (row.values["longitude"], row.values["latitude"])
            for name, row in self.rows.meters.items()
            if "longitude" in row.values
        }

    def geography(self) -> dict[str, Geography]:
        """By area, for those that have a position or an address."""
        areas: dict[str, Geography] = defaultdict(Geography)
        meters = self.rows.meters
        for name, point in self.positions().items():
            areas[meters[name].values["area"]].meters[name] = point
        for name, row in meters.items():
            if "address" in row.values:
                areas[row.values["area"]].addresses[name] = row.values["address"]
        if self.grid:
            self._add_network(self.grid, areas)
        return dict(areas)

    def _add_network(self, grid: "PlacedGrid", areas: dict[str, Geography]) -> None:
        network, tracing, switches = grid.model.network, grid.tracing, self.rows.switches
        area_of = {m.transformer: name for name, area in self.areas.items() for m in area.meters}
        area_of |= {
            row.values[end]: row.values["area"] for row in switches.values() for end in ("from", "to")
        }
        for name, point in self._at_nodes(dict(network.transformers)).items():
            if name in area_of:
                areas[area_of[name]].transformers[name] = point
        nodes = dict(zip(network.cable_ids, network.cables[:, 0].tolist(), strict=True))
        nodes |= {switch.switch_id: switch.ends[0] for switch in network.switches}
        for name, point in self._at_nodes({name: nodes[name] for name in switches if name in nodes}).items():
            areas[switches[name].values["area"]].switches[name] = point
        for ends, points in grid.model.routes():
            # The cable that leaves a busbar belongs to its feeder.
            section = min((tracing.sections[node] for node in ends), key=lambda s: tracing.reach.get(s) == s)
            if area := area_of.get(tracing.reach.get(section, "\0")):
                areas[area].cables.append(Cable(section, points))

    def _at_nodes(self, nodes: dict[str, int]) -> dict[str, Point]:
        assert self.grid
        points = self.grid.model.positions[list(nodes.values())].round(8).tolist()
        return {name: (x, y) for name, (x, y) in zip(nodes, points, strict=True) if not np.isnan(x)}


def read_records(
    meters: Path | None,
    switches: Path | None = None,
    grid: GridSource | None = None,
    form: ReadingFormat = DEFAULT_FORMAT,
) -> Records:
    placed = None

    def place_on_network(rows: RecordRows, problems: list[str]) -> None:
        from topowatch.gis.placing import PlacedGrid

        nonlocal placed
        assert grid
        placed = PlacedGrid(read_model(grid, form))
        placed.place(rows, problems)

    rows = read_rows(meters, switches, form, place_on_network if grid else None)
    return Records(by_area(rows), rows.notes, rows, placed)
