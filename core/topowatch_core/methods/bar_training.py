"""Trains one switch bar, and refuses a model that cannot tell its states apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bar_classifier import Learner, balanced
from topowatch_core.methods.bar_layout import METERS_PER_FEEDER, Channel, Features, choose_layout
from topowatch_core.methods.bars import Bar, rows_by_state
from topowatch_core.methods.switch_model import BarModel

MIN_EXAMPLES = 48
"""A state seen in fewer intervals, half a day's, is not learnt."""
HELD_OUT = 0.3
"""The latest share of each state's intervals, on which a trial model is scored."""
MIN_SKILL = 0.4
"""How far from guessing (0) to perfect (1) the trial must get. A weaker model would raise false alerts."""


@dataclass(frozen=True, slots=True)
class Outcome:
    switches: tuple[str, ...]
    model: BarModel | None = None
    accuracy: float | None = None
    """Of single held-out intervals, with each state weighing the same."""
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Recipe:
    learner: Learner = "random-forest"
    features: Features = "gaps"
    meters_per_feeder: int = METERS_PER_FEEDER
    seed: int = 0

    def train(
        self, bar: Bar, signal: NDArray, channels: Sequence[Channel], states: NDArray[np.int8]
    ) -> Outcome:
        """`signal` [intervals, channels] is steps or voltages, as the features need, in order of time."""
        groups = [rows for rows in rows_by_state(states) if len(rows) >= MIN_EXAMPLES]
        if len(groups) < 2:
            return Outcome(
                bar.switches, problem=f"the readings lack two states of {MIN_EXAMPLES} intervals each"
            )
        earlier, later = zip(*(np.split(rows, [-int(HELD_OUT * len(rows))]) for rows in groups), strict=True)
        trial, model = (
            self.fit(bar, signal[rows], channels, states[rows])
            for rows in map(np.concatenate, (earlier, groups))
        )
        if trial is None or model is None:
            return Outcome(bar.switches, problem="too few meters on its sides report together")
        accuracy = float(np.mean([trial.accuracy(signal[rows], channels, states[rows]) for rows in later]))
        if (accuracy * len(groups) - 1) / (len(groups) - 1) < MIN_SKILL:
            return Outcome(bar.switches, None, accuracy, "its states look too much alike")
        return Outcome(bar.switches, model, accuracy)

    def fit(
        self, bar: Bar, signal: NDArray, channels: Sequence[Channel], states: NDArray[np.int8]
    ) -> BarModel | None:
        """With no trial. None if the meters leave a state almost without examples."""
        layout = choose_layout(bar, signal, channels, states, self.features, self.meters_per_feeder)
        if layout is None:
            return None
        examples = layout.read(signal, channels)
        heard = np.flatnonzero(np.isfinite(examples).any(1))
        if min(np.isin(rows, heard).sum() for rows in rows_by_state(states)) < MIN_EXAMPLES / 4:
            return None
        chosen = heard[balanced(states[heard], self.seed)]
        return BarModel(bar.switches, layout, examples[chosen], states[chosen], self.learner, self.seed)
