"""`topowatch replay`: run the monitor over files of readings."""

import os
import signal

from topowatch.process import keep_freed_memory, lasting_objects
from topowatch.replay.settings import ReplaySettings as Settings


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
