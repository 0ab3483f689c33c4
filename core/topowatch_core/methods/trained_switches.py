"""`random-forest`, `svm` and `naive-bayes` behind the monitor's `SwitchMethod` interface."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bars import chance_closed
from topowatch_core.methods.interface import SwitchSample
from topowatch_core.methods.selection import Select
from topowatch_core.methods.steps import Steps
from topowatch_core.methods.switch_model import BarModel


class TrainedSwitches:
    """Speaks for the switches that the models have seen in both states."""

    def __init__(self, bars: Sequence[BarModel], select: Select | None = None) -> None:
        self.bars, self.select, self.steps = bars, select, Steps()

    def classify(self, sample: SwitchSample) -> Mapping[str, NDArray[np.floating]]:
        channels = list(zip(sample.meter_ids, sample.terminals, strict=True))
        signals = {"gaps": self.steps(sample.voltage), "voltages": sample.voltage}
        selected = self.select(sample.times) if self.select else True
        recorded = {switch.switch_id for switch in sample.records.switches}
        opinions = {}
        for bar in self.bars:
            features = bar.layout.read(signals[bar.layout.features], channels)
            heard = np.isfinite(features).any(1) & selected
            closed = np.full((len(features), len(bar.switches)), np.nan)
            if heard.any():
                closed[heard] = chance_closed(
                    bar.classifier.predict_proba(features[heard]), bar.classifier.classes_
                )
            for column, switch_id in enumerate(bar.switches):
                if switch_id in recorded and np.ptp(bar.states[:, column]):
                    opinions[switch_id] = closed[:, column]
        return opinions

    def export(self) -> bytes:
        return self.steps.last.astype("<f4").tobytes()

    def restore(self, state: bytes) -> None:
        self.steps.last = np.frombuffer(state, "<f4")
