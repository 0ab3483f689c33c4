"""Builds each area's methods from the settings. A method's libraries load only once it is chosen."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from topowatch.errors import BadInput
from topowatch.methods.settings import MethodSettings, SwitchSettings

if TYPE_CHECKING:
    from topowatch.files.form import ReadingFormat
    from topowatch.methods.time_selection import TimeSelection
    from topowatch_core.methods.bars import SwitchEntry
    from topowatch_core.methods.interface import ChannelMethod, Methods, SwitchMethod
    from topowatch_core.methods.selection import Select
    from topowatch_core.methods.switch_model import BarModel
    from topowatch_core.records import AreaRecords


@dataclass(frozen=True)
class MethodFactory:
    """Call it with an area's records for that area's own, fresh `Methods`. It can be pickled."""

    phase: str
    feeder: str
    switch: str
    selection: TimeSelection
    models: Sequence[BarModel]
    log: Sequence[SwitchEntry]

    def __call__(self, records: AreaRecords) -> Methods:
        from topowatch_core.methods.interface import Methods

        select = self.selection.of(records.area)
        return Methods(self._phase(select), self._feeder(select), self._switch(records, select), select)

    def check(self, areas: Collection[AreaRecords]) -> None:
        """Refuse a model or a power series that is for another grid, and so would do nothing."""
        if self.models and not any(map(self._models_of, areas)):
            raise BadInput(
                "--switch-model: its switches and meters are in no area of the records; train again"
            )
        self.selection.check([records.area for records in areas])

    def _phase(self, select: Select | None) -> ChannelMethod | None:
        if self.phase == "default":
            return None
        from topowatch_core.methods.adapters import PhaseClusters, PhaseLearner

        if self.phase == "self-training":
            from topowatch_core.methods.self_training import SelfTraining

            return PhaseLearner(SelfTraining(), select=select)
        if self.phase == "label-spreading":
            from topowatch_core.methods.label_spreading import LabelSpreading

            return PhaseLearner(LabelSpreading(), select=select)
        if self.phase == "bnn":
            from topowatch_core.methods.bnn import BayesianNetwork

            return PhaseLearner(BayesianNetwork(), select=select)
        return PhaseClusters(select=select)

    def _feeder(self, select: Select | None) -> ChannelMethod | None:
        if self.feeder == "default":
            return None
        from topowatch_core.methods.adapters import FeederClusters, FeederNeighbours
        from topowatch_core.methods.knn import MFPKNN, EuclideanKNN

        if self.feeder == "mfp-hierarchical":
            return FeederClusters(select=select)
        return FeederNeighbours(MFPKNN() if self.feeder == "mfp-knn" else EuclideanKNN(), select=select)

    def _switch(self, records: AreaRecords, select: Select | None) -> SwitchMethod | None:
        if self.switch == "default":
            return None
        if self.switch == "online":
            from topowatch_core.methods.online import OnlineSwitches

            return OnlineSwitches(self.log, self._models_of(records), select)
        from topowatch_core.methods.trained_switches import TrainedSwitches

        return TrainedSwitches(self._models_of(records), select)

    def _models_of(self, records: AreaRecords) -> list[BarModel]:
        switches = {switch.switch_id for switch in records.switches}
        meters = {meter.meter_id for meter in records.meters}
        return [
            model
            for model in self.models
            if switches.issuperset(model.switches)
            and any(meter in meters for meter, _ in model.layout.channels)
        ]


def method_factory(settings: MethodSettings, form: ReadingFormat) -> MethodFactory:
    """Reads the files that the chosen methods need."""
    from topowatch.methods.time_selection import time_selection

    if settings.phase_method == "bnn" and find_spec("torch") is None:
        raise BadInput('--phase-method bnn needs torch; in a clone of topowatch, run: pip install ".[bnn]"')
    return MethodFactory(
        settings.phase_method,
        settings.feeder_method,
        settings.switch_method,
        time_selection(settings, form),
        _read_model(settings),
        read_entries(settings, form) if settings.switch_method == "online" else (),
    )


def read_entries(settings: SwitchSettings, form: ReadingFormat) -> list[SwitchEntry]:
    from topowatch.files.switching_log import read_switching_log
    from topowatch_core.methods.bars import SwitchEntry

    rows = read_switching_log(settings.switching_log, form) if settings.switching_log else []
    return [SwitchEntry(row.switch_id, row.time, row.state) for row in rows]


def _read_model(settings: SwitchSettings) -> list[BarModel]:
    path, method = settings.switch_model, settings.switch_method
    if path is None:
        if method in ("default", "online"):
            return []
        raise BadInput(f"--switch-method {method} needs --switch-model; make one with `topowatch train`")
    from topowatch_core.methods.switch_model import ModelError, load_model

    try:
        models = load_model(path.read_bytes())
    except (OSError, ModelError) as error:
        raise BadInput(f"{path}: cannot be opened ({error}); check --switch-model") from None
    for model in models:
        if method == "online" and model.layout.features != "gaps":
            raise BadInput(
                f"{path}: --switch-method online starts only from --switch-features gaps; train again"
            )
        if method not in ("online", model.learner):
            raise BadInput(f"{path}: was trained as {model.learner}; give --switch-method {model.learner}")
    return models
