"""Where the records are."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from topowatch.errors import BadInput
from topowatch.options.readings import FormatSettings

if TYPE_CHECKING:
    from topowatch_core.records import AreaRecords


class RecordsSettings(FormatSettings):
    meters: Path | None = Field(None, description="table of meter_id, area, transformer, feeder, phase")
    switches: Path | None = Field(None, description="table of switch_id, from, to, state")
    grid: Path | None = Field(None, description="power-grid-model JSON file to draw the records from")

    def record_files(self) -> list[Path]:
        return [path for path in (self.meters, self.switches, self.grid) if path]

    def load_records(self) -> "dict[str, AreaRecords]":
        from topowatch.files.records import load_records

        if not self.meters and not self.grid:
            raise BadInput(
                "--meters is missing; give the table of meters, or a power-grid-model file as --grid"
            )
        return load_records(self.meters, self.switches, grid=self.grid, form=self.reading_format())
