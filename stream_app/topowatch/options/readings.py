"""How readings are written, and where they are."""

from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator
from pydantic_settings import CliPositionalArg

from topowatch.files.form import ChannelUse, DateOrder, ReadingFormat
from topowatch.files.headers import READING_ROLES
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.settings import CommandSettings

ALL_ROLES = (*{**READING_ROLES, **METER_ROLES, **SWITCH_ROLES}, "L1", "L2", "L3", "pv", "load", "ignore")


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
