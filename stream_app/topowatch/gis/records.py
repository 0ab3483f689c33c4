"""All that the user has given about the grid: tables, a network, or both."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.meter_table import rows_by_area
from topowatch.files.records import CheckedRecords, RecordRows, read_rows
from topowatch.gis.geography import Cable, Geography, Point
from topowatch.gis.settings import GridSource
from topowatch.gis.sources import read_model
from topowatch_core.records import AreaRecords

if TYPE_CHECKING:
    from topowatch.gis.placing import PlacedGrid


@dataclass(frozen=True)
class Records:
    rows: CheckedRecords = field(default_factory=CheckedRecords)
    grid: "PlacedGrid | None" = None

    @cached_property
    def areas(self) -> dict[str, AreaRecords]:
        """All at once. `rows.areas` gives one at a time."""
        return dict(self.rows.areas())

    @property
    def notes(self) -> list[str]:
        """Lines for the user: what was traced, and what was not used."""
        return self.rows.notes

    def located(self) -> pl.DataFrame:
        """The meters that have a position, with their area and transformer.

        One without coordinates of its own is at its node.
        """
        meters = self.rows.meters.select("meter_id", "area", "transformer", "longitude", "latitude")
        if self.grid:
            at_nodes = self._at_nodes({name: node for name, node in self.grid.nodes.items() if node >= 0})
            nodes = pl.DataFrame(
                [(name, *point) for name, point in at_nodes.items()],
                {"meter_id": pl.String, "east": pl.Float64, "north": pl.Float64},
                orient="row",
            )
            meters = nodes.join(meters, "meter_id", "full", coalesce=True, maintain_order="left_right")
            meters = meters.with_columns(pl.coalesce("longitude", "east"), pl.coalesce("latitude", "north"))
        return meters.drop_nulls(["area", "longitude"])

    def positions(self) -> dict[str, Point]:
        return _positions(self.located())

    def transformers(self) -> list[tuple[str, str]]:
        """Each area and transformer that a meter has, sorted. A transformer may be blank."""
        rows = self.rows.meters.rows.values()
        return sorted({(row.values["area"], row.values.get("transformer", "")) for row in rows})

    def geography(self) -> dict[str, Geography]:
        return dict(self.each_geography())

    def each_geography(self) -> Iterator[tuple[str, Geography]]:
        """By area, for those that have a position or an address."""
        network: dict[str, Geography] = defaultdict(Geography)
        if self.grid:
            self._add_network(self.grid, network)
        located, addressed = (
            self.located(),
            self.rows.meters.select("meter_id", "address", "area").drop_nulls(),
        )
        with_position, with_address = rows_by_area(located), rows_by_area(addressed)
        for area in dict.fromkeys([*with_position, *with_address, *network]):
            geography = network.pop(area, None) or Geography()
            geography.meters.update(_positions(located[with_position.get(area, slice(0))]))
            geography.addresses.update(addressed[with_address.get(area, slice(0)), :2].iter_rows())
            yield area, geography

    def _add_network(self, grid: "PlacedGrid", areas: dict[str, Geography]) -> None:
        network, tracing, switches = grid.model.network, grid.tracing, self.rows.switches
        area_of = {transformer: area for area, transformer in self.transformers()}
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
    return Records(rows, placed)


def _positions(located: pl.DataFrame) -> dict[str, Point]:
    return dict(zip(located["meter_id"], located.select("longitude", "latitude").iter_rows(), strict=True))
