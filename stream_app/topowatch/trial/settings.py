"""What a user can set about `topowatch trial`."""

from pathlib import Path

from pydantic import Field

from topowatch.options.monitor import MonitorOptions
from topowatch.options.readings import ReadingsSettings
from topowatch.options.records import RecordsSettings


class TrialSettings(MonitorOptions, RecordsSettings, ReadingsSettings):
    out: Path = Field(description="folder for trial.json, trial.html and visits.csv")
    changes: int = Field(20, ge=1, le=1000, description="changes of each kind to plant in each area")
    seed: int = Field(0, ge=0, description="the same seed plants the same changes, and draws the same sample")
    jobs: int = Field(1, ge=1, le=256, description="areas to try at a time, each on its own core")
    visit_findings: int = Field(20, ge=0, description="findings in the visit plan")
    visit_sample: int = Field(72, ge=0, description="meters in the visit plan's random sample")
