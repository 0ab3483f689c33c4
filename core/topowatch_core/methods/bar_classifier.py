"""The state of a switch bar as one class: section II-A of the first paper."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from topowatch_core.methods.bars import rows_by_state

Learner = Literal["random-forest", "svm", "naive-bayes"]

MAX_EXAMPLES = 500
"""Of each state. More make the model slower to open, and hardly better."""


class BarClassifier(ClassifierMixin, BaseEstimator):
    """Encodes each combination of states as a label (equation 1) and learns from balanced classes.

    X is [intervals, features]; a NaN counts as the feature's mean. y is [intervals, switches], 1 for
    closed and 0 for open. `classes_` [states, switches] holds the combinations that it has seen.

    >>> bar = BarClassifier("naive-bayes").fit([[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]])
    >>> bar.predict([[7]]).tolist()
    [[0, 1]]
    """

    def __init__(self, learner: Learner = "random-forest", trees: int = 50, random_state: int = 0) -> None:
        self.learner, self.trees, self.random_state = learner, trees, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, states = validate_data(
            self, X, y, ensure_all_finite="allow-nan", multi_output=True, dtype=float
        )
        self.classes_, labels = np.unique(states, axis=0, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y needs at least two states, and has {self.classes_.tolist()}")
        chosen = balanced(states, self.random_state)
        imputer = SimpleImputer(keep_empty_features=True)
        self.pipeline_ = make_pipeline(imputer, StandardScaler(), self._new_learner())
        self.pipeline_.fit(rows[chosen], labels[chosen])
        return self

    def _new_learner(self) -> BaseEstimator:
        match self.learner:
            case "random-forest":
                return RandomForestClassifier(self.trees, random_state=self.random_state)
            case "svm":
                return CalibratedClassifierCV(SVC(), cv=3, ensemble=False)
            case "naive-bayes":
                return GaussianNB()
        raise ValueError(f"learner={self.learner!r} must be random-forest, svm or naive-bayes")

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """[intervals, states]"""
        check_is_fitted(self)
        return self.pipeline_.predict_proba(
            validate_data(self, X, reset=False, ensure_all_finite="allow-nan", dtype=float)
        )

    def predict(self, X: ArrayLike) -> NDArray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


def balanced(states: NDArray, random_state: int) -> NDArray[np.intp]:
    """Equation 3: as many rows of each state as the rarest has, drawn at random, in their order."""
    groups, random = rows_by_state(states), np.random.default_rng(random_state)
    size = min(MAX_EXAMPLES, *map(len, groups))
    return np.sort(np.concatenate([random.choice(rows, size, replace=False) for rows in groups]))
