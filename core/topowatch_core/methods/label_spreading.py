"""Phases by spreading labels over a graph of similar channels: section 4.2 of the second paper."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from sklearn.neighbors import NearestNeighbors

from topowatch_core.methods.partly_labelled import BLANK, Uncertain

DRAWS = 32
"""Random reweightings of the labels (a Bayesian bootstrap), from which the uncertainties come."""
MAX_OVERRULED = 0.35
"""Past this share of the labels, the graph is at fault and not the records, and all of them are kept."""
BRIDGES, BRIDGE_WEIGHT = 3, 0.01
"""Weak links to the nearest labels. Without them, a tight group that has none would be an island."""
LEAST_WEIGHT = 1e-9
"""Keeps an outlier tied to its neighbours, where the Gaussian weight would underflow."""
UNREACHED = 1e-6
"""Label mass that every class has everywhere: it keeps the shares defined where labels barely reach."""


class LabelSpreading(Uncertain):
    """Solves Y = (1 - alpha) Y0 + alpha D^-1 W Y, where W links each channel to its nearest.

    The paper prints the current Y in place of the labels Y0, which would wash every label out. The
    labels that a first spreading overrules are dropped before a second, because records are
    unreliable. X is [channels, features].

    n_neighbors: links per channel. The Gaussian's width is the median length of the longest link.
    alpha: how far labels travel; near 1, the neighbours outweigh a channel's own record.

    >>> LabelSpreading(1).fit([[-2], [-1], [1], [2]], [0, -1, -1, 1]).transduction_.tolist()
    [0, 0, 1, 1]
    """

    def __init__(self, n_neighbors: int = 10, alpha: float = 0.95, random_state: int = 0) -> None:
        self.n_neighbors, self.alpha, self.random_state = n_neighbors, alpha, random_state

    def _learn(self, X: NDArray, labels: NDArray[np.intp]) -> NDArray:
        if not 0 < self.alpha < 1:
            raise ValueError(f"alpha={self.alpha} must lie between 0 and 1")
        # On few channels, more links than a class has members would join the classes.
        links = max(1, min(self.n_neighbors, len(X) // (2 * len(self.classes_))))
        self.neighbours_ = NearestNeighbors(n_neighbors=links).fit(X)
        distances, nearest = self.neighbours_.kneighbors()
        self.width_ = max(float(np.median(distances[:, -1])), np.finfo(np.float32).eps)
        recorded = np.flatnonzero(labels != BLANK)
        bridges = (
            NearestNeighbors(n_neighbors=min(BRIDGES, links, len(recorded))).fit(X[recorded]).kneighbors(X)[1]
        )
        ends = np.hstack([nearest, recorded[bridges]])
        strengths = np.hstack([self._weights(distances), np.full(bridges.shape, BRIDGE_WEIGHT)])
        starts = np.arange(len(X) + 1) * ends.shape[1]
        weights = sparse.csr_array((strengths.ravel(), ends.ravel(), starts), (len(X),) * 2)
        weights.sum_duplicates()
        weights = weights.maximum(weights.T)
        walk = sparse.diags_array(1 / weights.sum(1)) @ weights
        spread = splu((sparse.eye_array(len(X)) - self.alpha * walk).tocsc()).solve

        given = (labels[:, None] == np.arange(len(self.classes_))).astype(float)
        overruled = given.any(1) & (spread(given).argmax(1) != labels)
        if overruled.sum() <= MAX_OVERRULED * given.sum():
            given[overruled] = 0
        reweighting = np.random.default_rng(self.random_state).exponential(size=(DRAWS, len(X), 1))
        mass = np.stack([spread(given * weight) for weight in reweighting]) + UNREACHED
        self.spread_ = mass / mass.sum(-1, keepdims=True)
        return self._probabilities(X)

    def _weights(self, distances: NDArray) -> NDArray:
        return np.exp(-((distances / self.width_) ** 2)) + LEAST_WEIGHT

    def _draws(self, X: NDArray) -> NDArray:
        distances, nearest = self.neighbours_.kneighbors(X)
        weights = self._weights(distances)
        return np.einsum("dnkc,nk->dnc", self.spread_[:, nearest], weights / weights.sum(1, keepdims=True))
