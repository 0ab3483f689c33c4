"""Phases by self-training an ensemble of perceptrons: section 4.1 of the second paper."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from topowatch_core.methods.partly_labelled import BLANK, Uncertain


class SelfTraining(Uncertain):
    """Trains on the labels, adopts its own confident answers as labels, and trains again.

    A recorded label that the ensemble confidently contradicts is replaced too, because records are
    unreliable. X is [channels, features], each feature of about unit size.

    members: perceptrons in the ensemble, each with the paper's `hidden_layers`.
    threshold: the probability above which an answer becomes a label.
    rounds: the most times that it trains; it stops when no label changes.
    steps: optimiser steps in each round; few, so that no member learns a wrong record by heart.
    penalty: L2 penalty on the weights.

    >>> SelfTraining().fit([[-2], [-1], [1], [2]], [0, -1, -1, 1]).transduction_.tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        members: int = 3,
        hidden_layers: tuple[int, ...] = (64, 32),
        threshold: float = 0.7,
        rounds: int = 6,
        steps: int = 5,
        penalty: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.members, self.hidden_layers, self.threshold = members, hidden_layers, threshold
        self.rounds, self.steps, self.penalty, self.random_state = rounds, steps, penalty, random_state

    def _learn(self, X: NDArray, labels: NDArray[np.intp]) -> NDArray:
        self.ensemble_ = [
            MLPClassifier(
                self.hidden_layers,
                solver="lbfgs",
                alpha=self.penalty,
                max_iter=self.steps,
                warm_start=True,
                random_state=seed,
            )
            for seed in np.random.SeedSequence(self.random_state).generate_state(self.members)
        ]
        for _ in range(self.rounds):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                for member in self.ensemble_:
                    member.fit(X[labels != BLANK], labels[labels != BLANK])
            probability = self._probabilities(X)
            adopted = np.where(probability.max(1) > self.threshold, probability.argmax(1), labels)
            if np.array_equal(adopted, labels) or len(set(adopted) - {BLANK}) < len(self.classes_):
                break
            labels = adopted
        return probability

    def _draws(self, X: NDArray) -> NDArray:
        return np.stack([member.predict_proba(X) for member in self.ensemble_])
