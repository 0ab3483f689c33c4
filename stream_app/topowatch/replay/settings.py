"""What a user can set about `topowatch replay`."""

from pathlib import Path

from pydantic import Field

from topowatch.options.monitor import MonitorOptions
from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings


class ReplaySettings(MonitorOptions, RecordsSettings, ReadingsSettings):
    out: Path = Field(description="folder for the results")
    state: Path | None = Field(None, description="file to go on from, if it exists, and to save the state to")
    jobs: int = Field(1, ge=1, le=256, description="areas to replay at a time, each on its own core")
    openmetrics: bool = Field(False, description="also write metrics.om, for promtool to backfill")
