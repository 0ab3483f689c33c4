"""What the first paper's two clusterings share: complete linkage on a distance between channels."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from topowatch_core.methods.votes import vote_shares

PARTS, PART_INTERVALS = 16, 48
"""At most this many separate stretches of time, of at least this length, vote on each channel."""


class CompleteLinkage(ClusterMixin, BaseEstimator):
    """After `fit`: `labels_` [channels], and `label_distributions_` [channels, n_clusters].

    The paper gives labels only. The distribution is ours: the share of the window's parts in which
    the channel lies nearest to each cluster.
    """

    n_clusters: int

    def _distances(self, voltage: NDArray) -> NDArray:
        """[channels, channels]"""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """X is [channels, intervals], with NaN for a missing reading."""
        voltage = validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=2, dtype=float)
        if not 1 <= self.n_clusters <= len(voltage):
            raise ValueError(f"n_clusters={self.n_clusters} must be from 1 to the {len(voltage)} channels")
        tree = linkage(squareform(self._distances(voltage), checks=False), "complete")
        self.labels_ = cut_tree(tree, self.n_clusters).ravel()
        members = np.eye(self.n_clusters)[self.labels_]
        votes = np.zeros_like(members)
        others = members.sum(0) - members
        for part in np.array_split(voltage, np.clip(voltage.shape[1] // PART_INTERVALS, 1, PARTS), axis=1):
            distances = self._distances(part)
            np.fill_diagonal(distances, 0)
            mean_distance = distances @ members / np.maximum(others, 1)
            # No vote for a channel that is silent in this part, or is a cluster by itself.
            counts = (np.ptp(mean_distance, axis=1) > 1e-12) & others.all(1)
            votes[np.arange(len(votes)), mean_distance.argmin(1)] += counts
        self.label_distributions_ = vote_shares(votes)
        return self
