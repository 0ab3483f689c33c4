"""Where the records are."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from topowatch.errors import BadInput
from topowatch.gis.settings import SNAP_METRES, GridSource
from topowatch.options.readings import FormatSettings

if TYPE_CHECKING:
    from topowatch.gis.records import Records
    from topowatch_core.records import AreaRecords


class RecordsSettings(FormatSettings):
    meters: Path | None = Field(None, description="table of meter_id, area, transformer, feeder, phase")
    switches: Path | None = Field(None, description="table of switch_id, from, to, state")
    grid: Path | None = Field(
        None, description="folder of GIS layers, GeoPackage, pandapower file or power-grid-model file"
    )
    layers: dict[str, Literal["cables", "switches", "transformers", "service_points", "ignore"]] = Field(
        default_factory=dict,
        description="NAME=cables, switches, transformers, service_points or ignore for layers of --grid",
    )
    snap_metres: float = Field(
        SNAP_METRES, gt=0, le=20, description="widest gap that is closed at a cable's loose end"
    )

    def grid_source(self) -> GridSource | None:
        return GridSource(self.grid, self.layers, self.snap_metres) if self.grid else None

    def record_files(self) -> list[Path]:
        tables = [path for path in (self.meters, self.switches) if path]
        if not self.grid:
            return tables
        from topowatch.gis.sources import grid_files

        return [*tables, *(grid_files(self.grid) or [self.grid])]

    def read_records(self) -> "Records":
        from topowatch.gis.records import read_records

        if not self.meters and not self.grid:
            raise BadInput("--meters is missing; give the table of meters, or the network as --grid")
        return read_records(self.meters, self.switches, self.grid_source(), self.reading_format())

    def load_records(self) -> "dict[str, AreaRecords]":
        return self.read_records().areas
