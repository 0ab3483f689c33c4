"""`topowatch replay`: run the monitor over files of readings."""

import os

from topowatch.process import interrupted_by_sigterm, keep_freed_memory, lasting_objects
from topowatch.replay.settings import ReplaySettings as Settings


def run(settings: Settings) -> None:
    with lasting_objects():
        from topowatch.replay.pool import area_runner

    keep_freed_memory()
    if settings.jobs > 1:
        os.environ["POLARS_MAX_THREADS"] = str(settings.jobs)
    with interrupted_by_sigterm(), area_runner(settings.jobs) as run_areas:
        with lasting_objects():
            from topowatch.replay.run import replay

        print(*replay(settings, run_areas), sep="\n")
