"""The work of `topowatch train`: readings go through the monitor's checks to each area's training."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.limits import MAX_PROBLEMS
from topowatch.files.outputs import refuse_to_overwrite, write_file
from topowatch.files.readings import ReadingFiles
from topowatch.files.scratch import scratch_folder
from topowatch.files.spool import Runs
from topowatch.methods.factory import read_entries
from topowatch.methods.time_selection import time_selection
from topowatch.monitor_factory import MonitorFactory
from topowatch.replay.area import AreaJob, replay_area
from topowatch.replay.progress import progress
from topowatch.replay.sorting import refuse_strangers, sort_by_area
from topowatch.training.settings import TrainingSettings
from topowatch_core import MonitorSettings, Readings
from topowatch_core.methods.bar_classifier import Learner
from topowatch_core.methods.bar_training import Outcome, Recipe
from topowatch_core.methods.bars import SwitchEntry
from topowatch_core.methods.interface import Methods
from topowatch_core.methods.switch_model import dump_model
from topowatch_core.methods.training import SwitchTraining
from topowatch_core.records import AreaRecords

LEARNERS: dict[str, Learner] = {"svm": "svm", "naive-bayes": "naive-bayes", "online": "naive-bayes"}


def train(settings: TrainingSettings) -> None:
    path, form = settings.switch_model, settings.reading_format()
    inputs = [*settings.readings, *settings.record_files(), settings.switching_log, settings.power_series]
    refuse_to_overwrite([path], filter(None, [*inputs, settings.config]), "--switch-model")
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"{path}: cannot be written; give --switch-model a file in a folder that exists")
    areas, selection = settings.load_records(), time_selection(settings, form)
    selection.check(list(areas))
    entries, batches = _source(settings, areas)
    learner = LEARNERS.get(settings.switch_method, "random-forest")
    recipe = Recipe(learner, settings.switch_features, settings.meters_per_feeder, settings.seed)

    trainings = {area: SwitchTraining(areas[area], entries, recipe, selection.of(area)) for area in areas}
    trainings = {area: training for area, training in trainings.items() if training.bars}
    if not trainings:
        raise BadInput(
            f"{settings.switching_log if settings.readings else settings.grid}: no switch between recorded "
            "feeders is seen both open and closed; the log needs each switch's starting state and a change, "
            "and a grid file needs an open switch"
        )
    with scratch_folder(path.parent) as scratch:
        readings = sort_by_area(batches, areas, scratch)
        refuse_strangers(readings, areas, settings.record_files()[0])
        # Popped, so that only one area's examples are in memory at a time.
        outcomes = [
            outcome
            for area in list(trainings)
            for outcome in _train_area(trainings.pop(area), areas[area], readings.by_area[area])
        ]
    models = [outcome.model for outcome in outcomes if outcome.model]
    if not models:
        raise BadInput(*map(_describe, outcomes[:MAX_PROBLEMS]))
    write_file(path, dump_model(models))
    print(*map(_describe, outcomes), sep="\n")
    trained = sum(len(model.switches) for model in models)
    print(
        f"Trained {trained} of {sum(len(records.switches) for records in areas.values())} switches.", end=" "
    )
    print(f"Use them with: --switch-method {learner} --switch-model {path}")


def _source(
    settings: TrainingSettings, areas: Mapping[str, AreaRecords]
) -> tuple[Sequence[SwitchEntry], Iterable[tuple[Readings, NDArray[np.bool_]]]]:
    """The log, and batches of readings with which of them are snapshots."""
    if settings.readings and settings.switching_log:
        form = settings.reading_format()
        entries = read_entries(settings, form)
        recorded = {switch.switch_id for records in areas.values() for switch in records.switches}
        if unknown := sorted({entry.switch_id for entry in entries} - recorded):
            print(f"Not in the switch records, so ignored in the log: {', '.join(unknown[:MAX_PROBLEMS])}")
        return entries, ReadingFiles(
            settings.readings,
            form,
            [*settings.record_files(), settings.switching_log, *filter(None, [settings.power_series])],
            listed=(meter.meter_id for records in areas.values() for meter in records.meters),
        ).read()
    if settings.readings or not settings.grid:
        raise BadInput("give readings and --switching-log, or --grid and no readings to train on simulations")
    from topowatch.training.simulated_switching import SimulatedSwitching

    simulation = SimulatedSwitching(settings.grid, areas.values(), settings.resolution, settings.seed)
    return simulation.entries, ((day, np.zeros(len(day), bool)) for day in simulation.readings())


def _train_area(training: SwitchTraining, records: AreaRecords, runs: Runs) -> list[Outcome]:
    job = AreaJob(records, runs, MonitorFactory(MonitorSettings(), lambda _: Methods(switch=training)))
    with progress(records.area, len(runs)) as advance:
        replay_area(job, advance)
    return training.fit()


def _describe(outcome: Outcome) -> str:
    score = "" if outcome.accuracy is None else f"{outcome.accuracy:.0%} of held-out intervals right"
    verdict = outcome.problem and f"not trained, as {outcome.problem}"
    return f"{', '.join(outcome.switches)}: {'; '.join(filter(None, [score, verdict]))}"
