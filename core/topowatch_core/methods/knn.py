"""Feeders from partial records: Algorithm 2 of the first paper, and the plain KNN it is compared with."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import nan_euclidean_distances

from topowatch_core.methods.partly_labelled import BLANK, PartlyLabelled
from topowatch_core.methods.similarity import ALPHA, correlation, mfp_distance
from topowatch_core.methods.votes import vote_shares

NEIGHBOURS = 5
"""The paper tries 1 to 8. Five outvote two wrong records."""


class EuclideanKNN(PartlyLabelled):
    """The `n_neighbors` nearest recorded channels vote. X is [channels, intervals], NaN if missing.

    In `label_distributions_` no channel votes for itself, so a wrong record can be overruled.

    >>> EuclideanKNN(1).fit([[230], [231], [236], [237]], [0, -1, -1, 1]).predict([[232], [235]]).tolist()
    [0, 1]
    """

    _finite = "allow-nan"

    def __init__(self, n_neighbors: int = NEIGHBOURS) -> None:
        self.n_neighbors = n_neighbors

    def _distances(self, X: NDArray) -> NDArray:
        """[rows of X, recorded channels]"""
        return np.nan_to_num(nan_euclidean_distances(X, self.recorded_), nan=np.inf)

    def _learn(self, X: NDArray, labels: NDArray[np.intp]) -> NDArray:
        if self.n_neighbors < 1:
            raise ValueError(f"n_neighbors={self.n_neighbors} must be at least 1")
        recorded = labels != BLANK
        self.recorded_, self.labels_ = X[recorded], labels[recorded]
        distances = self._distances(X)
        distances[recorded, range(len(self.labels_))] = np.inf
        return self._vote(distances)

    def _probabilities(self, X: NDArray) -> NDArray:
        return self._vote(self._distances(X))

    def _vote(self, distances: NDArray) -> NDArray:
        nearest = distances.argsort(axis=1, kind="stable")[:, : self.n_neighbors]
        # Nearer votes weigh a trace more, so that a tie goes to the nearer class and not to the first.
        weights = (np.take_along_axis(distances, nearest, 1) < np.inf) * [
            1 + 1e-6 / 2**rank for rank in range(nearest.shape[1])
        ]
        return vote_shares((np.eye(len(self.classes_))[self.labels_[nearest]] * weights[..., None]).sum(1))


class MFPKNN(EuclideanKNN):
    """The same vote by the MFP distance. `alpha` keeps the Fisher transform finite."""

    def __init__(self, n_neighbors: int = NEIGHBOURS, alpha: float = ALPHA) -> None:
        self.n_neighbors, self.alpha = n_neighbors, alpha

    def _distances(self, X: NDArray) -> NDArray:
        pearson = correlation(X, self.recorded_)
        distances = mfp_distance(pearson, self.alpha)
        distances[pearson == 0] = np.inf  # the two share too few intervals
        return distances
