"""What the estimators that learn from partly recorded labels share."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

BLANK = -1


class PartlyLabelled(ClassifierMixin, BaseEstimator):
    """`fit(X, y)` takes a row per channel and an integer class for each, -1 where it is blank.

    Afterwards `label_distributions_` [channels, classes] and `transduction_` [channels] judge those
    same channels, recorded or not, as in scikit-learn's semi-supervised estimators.
    """

    _finite: ClassVar[bool | str] = True

    def _learn(self, X: NDArray, labels: NDArray[np.intp]) -> NDArray:
        """Fit to labels that index `classes_`, and return the distributions of X."""
        raise NotImplementedError

    def _probabilities(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, given = validate_data(self, X, y, ensure_all_finite=self._finite, dtype=float)
        if given.dtype.kind not in "iu":
            raise ValueError(f"y must hold integers, with {BLANK} for a blank, not {given.dtype}")
        self.classes_ = np.unique(given[given != BLANK])
        if len(self.classes_) < 2:
            raise ValueError(f"y needs labels of at least two classes, and has {self.classes_.tolist()}")
        labels = np.where(given == BLANK, BLANK, np.searchsorted(self.classes_, given))
        self.label_distributions_ = self._learn(rows, labels)
        self.transduction_ = self.classes_[self.label_distributions_.argmax(1)]
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        return self._probabilities(self._checked(X))

    def predict(self, X: ArrayLike) -> NDArray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _checked(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, ensure_all_finite=self._finite, dtype=float)


class Uncertain(PartlyLabelled):
    """An estimator that averages over several plausible models, and so can say why it is unsure."""

    def _draws(self, X: NDArray) -> NDArray:
        """[models, channels, classes]"""
        raise NotImplementedError

    def _probabilities(self, X: NDArray) -> NDArray:
        return self._draws(X).mean(0)

    def uncertainty(self, X: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Epistemic and aleatoric uncertainty of each row, in nats.

        The paper's two formulas are one quantity, so this is the standard split of the entropy:
        aleatoric is what each model is unsure of, epistemic what the models disagree on.
        """
        draws = self._draws(self._checked(X))
        aleatoric = entr(draws).sum(-1).mean(0)
        return np.maximum(entr(draws.mean(0)).sum(-1) - aleatoric, 0), aleatoric
