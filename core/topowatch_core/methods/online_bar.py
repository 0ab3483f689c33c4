"""One switch bar's river classifier, and the examples from which it can be rebuilt."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from river.naive_bayes import GaussianNB
from scipy.special import softmax

from topowatch_core.methods.bar_layout import BarLayout, Channel
from topowatch_core.methods.bar_training import MIN_EXAMPLES, Recipe
from topowatch_core.methods.bars import UNKNOWN, Bar, chance_closed
from topowatch_core.methods.steps import widened
from topowatch_core.methods.switch_model import BarModel

State = tuple[int, ...]  # [switches]: 0 open, 1 closed, or UNKNOWN

KEPT_EXAMPLES = 288
"""Of each state: three confirmed days. Older ones are forgotten, as loads and meters change."""


@dataclass(slots=True)
class Examples:
    """The confirmed intervals of one bar. They are all that is stored: river's own state is a pickle."""

    learnt: list[tuple[int, State]] = field(default_factory=list)  # by time
    settled: int = 0
    """How many of them there were at midnight. Those choose the meters and the states to tell apart."""

    def settle(self) -> bool:
        """Start a new day. True if there is something new."""
        if self.settled == len(self.learnt):
            return False
        later: Counter[State] = Counter(state for _, state in self.learnt)
        kept = []
        for time, state in self.learnt:
            if later[state] <= KEPT_EXAMPLES:
                kept.append((time, state))
            later[state] -= 1
        self.learnt, self.settled = kept, len(kept)
        return True


class OnlineBar:
    """Gaussian naive Bayes, which unlike gradient descent is not upset by whole days of one state."""

    def __init__(
        self,
        bar: Bar,
        examples: Examples,
        steps: Mapping[int, NDArray],
        channels: Sequence[Channel],
        start: BarModel | None,
    ) -> None:
        self.bar, self.classifier = bar, GaussianNB()
        learnt = [state for _, state in examples.learnt]
        signal = stacked([steps[time] for time, _ in examples.learnt], len(channels)).astype(np.float32)
        given = [] if start is None else [self._state_of(start, row) for row in start.states.tolist()]
        counts = Counter(given + learnt[: examples.settled])
        self.states = sorted(state for state, count in counts.items() if count >= MIN_EXAMPLES)
        self.layout: BarLayout | None = None
        if start is not None:
            self.layout, self.states = start.layout, sorted({*self.states, *given})
            for features, state in zip(start.examples, given, strict=True):
                self.learn(features, state)
        elif len(self.states) >= 2:
            settled = np.array(learnt[: examples.settled], np.int8)
            model = Recipe("naive-bayes").train(bar, signal[: examples.settled], channels, settled).model
            self.layout = model.layout if model else None
        for features, state in zip(self.read(signal, channels), learnt, strict=True):
            self.learn(features, state)

    def _state_of(self, model: BarModel, states: list[int]) -> State:
        known = dict(zip(model.switches, states, strict=True))
        return tuple(known.get(switch, UNKNOWN) for switch in self.bar.switches)

    def told_apart(self) -> list[int]:
        """The switches that it has learnt both open and closed."""
        columns = zip(*self.states, strict=True) if self.layout else ()
        return [switch for switch, states in enumerate(columns) if {0, 1} <= set(states)]

    def read(self, steps: NDArray, channels: Sequence[Channel]) -> NDArray[np.float32]:
        return self.layout.read(steps, channels) if self.layout else np.empty((len(steps), 0), np.float32)

    def learn(self, features: NDArray[np.float32], state: State) -> None:
        if present := _present(features):
            self.classifier.learn_one(present, str(state))

    def closed(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        """[switches]: the probability of each being closed, however often each state was confirmed."""
        joint = self.classifier.joint_log_likelihood(present) if (present := _present(features)) else {}
        labels = list(map(str, self.states))
        if not joint or not joint.keys() >= set(labels):
            return np.full(len(self.bar.switches), np.nan)
        likelihood = softmax([joint[label] - np.log(self.classifier.p_class(label)) for label in labels])
        return chance_closed(likelihood, np.array(self.states))


def stacked(rows: Sequence[NDArray], channels: int) -> NDArray[np.float16]:
    return np.array([widened(row, channels) for row in rows], np.float16).reshape(len(rows), channels)


def _present(features: NDArray[np.float32]) -> dict[Hashable, float]:
    return {index: value for index, value in enumerate(features.tolist()) if not np.isnan(value)}
