"""How readings are written, and where they are."""

import re
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator
from pydantic_settings import CliPositionalArg

from topowatch.files.form import ChannelUse, DateOrder, ReadingFormat
from topowatch.files.headers import READING_ROLES
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.settings import CommandSettings

ALL_ROLES = (
    *{**READING_ROLES, **METER_ROLES, **SWITCH_ROLES},
    *("interval_start", "interval_end", "L1", "L2", "L3", "pv", "load", "ignore"),
)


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
    scale: float = Field(
        1.0, gt=0, allow_inf_nan=False, description="multiplies every voltage: 0.1 for tenths of a volt"
    )
    date_format: str | None = Field(
        None, description="of stamps that are not recognised, in the codes of strftime"
    )
    interval_minutes: int | None = Field(
        None, ge=1, le=60, description="length of a numbered period, where the readings do not settle it"
    )
    phases: dict[str, str] = Field(
        default_factory=dict, description="NAME=A, B, C or such as BCA, for the records' own words for phases"
    )

    def reading_format(self) -> ReadingFormat:
        given = {field.name: getattr(self, field.name) for field in fields(ReadingFormat)}
        given["estimated_marks"] = tuple(self.estimated_marks)
        return ReadingFormat(**given)

    @field_validator("date_format")
    @classmethod
    def _holds_a_date(cls, written: str | None) -> str | None:
        day = datetime(2026, 11, 23, tzinfo=UTC)
        with suppress(ValueError, re.error):
            if not written or datetime.strptime(day.strftime(written), written).date() == day.date():
                return written
        raise ValueError(f"{written!r} gives no year, month and day; write it like '%Y|%j|%H%M'")

    @field_validator("phases")
    @classmethod
    def _known_phases(cls, phases: dict[str, str]) -> dict[str, str]:
        for phase in phases.values():
            if not set(phase.upper()) <= set("ABC") or len(set(phase.upper())) < len(phase):
                raise ValueError(f"{phase!r} is no phase; write NAME=A, B or C, or a letter per terminal")
        return {name: phase.upper() for name, phase in phases.items()}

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
        [], description="CSV, Parquet, JSON or xlsx files of readings, or folders or zip archives of them"
    )
