"""`topowatch trial`: how well the monitor does on the user's own readings."""

from topowatch.process import interrupted_by_sigterm, keep_freed_memory, lasting_objects
from topowatch.trial.settings import TrialSettings as Settings


def run(settings: Settings) -> None:
    with lasting_objects():
        from topowatch.replay.pool import area_runner
        from topowatch.trial.area import try_area
        from topowatch.trial.run import trial

    keep_freed_memory()
    with interrupted_by_sigterm(), area_runner(settings.jobs, try_area) as run_areas:
        print(*trial(settings, run_areas), sep="\n")
