"""`topowatch replay`: run the monitor over files of readings."""

import os
import signal
from pathlib import Path

from pydantic import Field

from topowatch.process import keep_freed_memory, lasting_objects
from topowatch.setting_groups import MonitorOptions, ReadingsSettings, RecordsSettings


class Settings(MonitorOptions, RecordsSettings, ReadingsSettings):
    out: Path = Field(description="folder for the results")
    state: Path | None = Field(None, description="file to go on from, if it exists, and to save the state to")
    jobs: int = Field(1, ge=1, le=256, description="areas to replay at a time, each on its own core")
    openmetrics: bool = Field(False, description="also write metrics.om, for promtool to backfill")


def run(settings: Settings) -> None:
    with lasting_objects():
        from topowatch.replay.pool import area_runner

    keep_freed_memory()
    if settings.jobs > 1:
        os.environ["POLARS_MAX_THREADS"] = str(settings.jobs)
    # A scheduler's stop then clears the scratch files away, as Ctrl-C does.
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with area_runner(settings.jobs) as run_areas:
            with lasting_objects():
                from topowatch.replay.run import replay

            print(*replay(settings, run_areas), sep="\n")
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
