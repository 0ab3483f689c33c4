"""`topowatch trial`: how well the monitor does on the user's own readings."""

import signal

from topowatch.process import keep_freed_memory
from topowatch.trial.settings import TrialSettings as Settings


def run(settings: Settings) -> None:
    from topowatch.replay.pool import area_runner
    from topowatch.trial.area import try_area
    from topowatch.trial.run import trial

    keep_freed_memory()
    # A scheduler's stop then clears the scratch files away, as Ctrl-C does.
    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with area_runner(settings.jobs, try_area) as run_areas:
            print(*trial(settings, run_areas), sep="\n")
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
