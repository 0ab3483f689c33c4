"""The settings that several commands share. A command's `Settings` derives from any mix of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator
from pydantic_settings import CliPositionalArg

from topowatch.errors import BadInput
from topowatch.files.form import ChannelUse, DateOrder, ReadingFormat
from topowatch.files.headers import ALL_ROLES
from topowatch.methods import MethodSettings, method_factory
from topowatch.settings import CommandSettings

if TYPE_CHECKING:
    from topowatch.monitor_factory import MonitorFactory
    from topowatch_core.records import AreaRecords


class FormatSettings(CommandSettings):
    timezone: str | None = Field(
        None, description="zone of stamps that have none, such as Europe/Berlin or UTC"
    )
    date_order: DateOrder | None = Field(
        None, description="for dates such as 01/02/2026, if no date settles it"
    )
    columns: dict[str, str] = Field(
        default_factory=dict,
        description="HEADER=ROLE for headers that are not recognised, such as Gerät=meter_id",
    )
    channels: dict[str, ChannelUse] = Field(
        default_factory=dict,
        description="NAME=L1, L2, L3, voltage or skip for channel names that are not recognised",
    )
    estimated_marks: list[str] = Field([], description="more values of a quality column that mean estimated")
    encoding: str | None = Field(None, description="of text files that are not Unicode, such as cp1252")

    def reading_format(self) -> ReadingFormat:
        marks = tuple(self.estimated_marks)
        return ReadingFormat(
            self.timezone, self.date_order, self.columns, self.channels, marks, self.encoding
        )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo("UTC" if name.lower() == "utc" else name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"{name!r} is no time zone; write it like Europe/Berlin, or Etc/GMT-1 for UTC+1"
            ) from None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            " ".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is no encoding; write it like cp1252") from None
        return name

    @field_validator("columns")
    @classmethod
    def _known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := set(columns.values()) - set(ALL_ROLES):
            raise ValueError(
                f"{min(unknown)!r} is no role; write HEADER=ROLE with one of {', '.join(ALL_ROLES)}"
            )
        return columns


class ReadingsSettings(FormatSettings):
    readings: CliPositionalArg[list[Path]] = Field(
        [], description="CSV, Parquet, JSON Lines or xlsx files of readings, or folders of them"
    )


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


class MonitorOptions(MethodSettings, FormatSettings):
    lateness_minutes: int = Field(
        60,
        ge=0,
        le=7 * 24 * 60,
        description="how long an interval waits for its last readings before it is judged",
    )

    def monitor_factory(self, areas: "Iterable[AreaRecords] | None" = None) -> "MonitorFactory":
        """Given the `areas`, it refuses a switch model or a power series that is for another grid."""
        from topowatch.monitor_factory import MonitorFactory
        from topowatch_core import MonitorSettings

        methods = method_factory(self, self.reading_format())
        if areas is not None:
            methods.check(areas)
        return MonitorFactory(MonitorSettings(lateness=self.lateness_minutes * 60), methods)
