"""Gathers an area's voltages whose switch states are known, and trains its bars on them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bar_classifier import MAX_EXAMPLES
from topowatch_core.methods.bar_layout import Channel
from topowatch_core.methods.bar_training import Outcome, Recipe
from topowatch_core.methods.bars import UNKNOWN, Bar, SwitchEntry, find_bars, logged_states, rows_by_state
from topowatch_core.methods.interface import SwitchSample
from topowatch_core.methods.selection import Select
from topowatch_core.methods.steps import Steps, widened
from topowatch_core.records import CLOSED, OPEN, AreaRecords

THIN_EVERY = 2880
"""Intervals between thinnings of the examples, which keep memory flat in the days read."""


class SwitchTraining:
    """Collects examples as an area's `SwitchMethod`, so that it sees what the model will later see."""

    def __init__(
        self,
        records: AreaRecords,
        entries: Sequence[SwitchEntry],
        recipe: Recipe,
        select: Select | None = None,
    ) -> None:
        self.recipe, self.select = recipe, select
        own = {switch.switch_id for switch in records.switches}
        self.entries = [entry for entry in entries if entry.switch_id in own]
        seen = {(entry.switch_id, entry.state) for entry in self.entries}
        moved = {switch for switch in own if {(switch, OPEN), (switch, CLOSED)} <= seen}
        self.bars = [
            Bar(tuple(switch for switch in bar.switches if switch in moved), bar.sides)
            for bar in find_bars(records)
            if moved.intersection(bar.switches)
        ]
        """Each with only its switches that the log shows in both states."""
        self.steps = Steps()
        self.channels: list[Channel] = []
        self.runs: list[tuple[NDArray[np.int64], NDArray[np.float32]]] = []
        self.unthinned = 0

    def classify(self, sample: SwitchSample) -> Mapping[str, NDArray[np.floating]]:
        self.channels = list(zip(sample.meter_ids, sample.terminals, strict=True))
        signal = self.steps(sample.voltage) if self.recipe.features == "gaps" else sample.voltage
        usable = np.isfinite(signal).any(1) & (self.select(sample.times) if self.select else True)
        self.runs.append((sample.times[usable], signal[usable]))
        self.unthinned += len(signal)
        if self.unthinned > THIN_EVERY:
            self._thin()
        return {}

    def export(self) -> bytes:
        return b""

    def restore(self, state: bytes) -> None:
        """Training is one run, and keeps nothing for another."""

    def fit(self) -> list[Outcome]:
        times, signal = self._joined()
        outcomes = []
        for bar in self.bars:
            states = logged_states(self.entries, bar.switches, times)
            known = (states != UNKNOWN).all(1)
            outcomes.append(self.recipe.train(bar, signal[known], self.channels, states[known]))
        return outcomes

    def _joined(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        width = len(self.channels)
        times = np.concatenate([np.empty(0, np.int64), *(times for times, _ in self.runs)])
        return times, np.vstack(
            [np.empty((0, width), np.float32), *(widened(run, width) for _, run in self.runs)]
        )

    def _thin(self) -> None:
        times, signal = self._joined()
        kept, random = np.zeros(len(times), bool), np.random.default_rng(0)
        for bar in self.bars:
            for rows in rows_by_state(logged_states(self.entries, bar.switches, times)):
                kept[random.permutation(rows)[: 2 * MAX_EXAMPLES]] = True
        self.runs, self.unthinned = [(times[kept], signal[kept])], 0
