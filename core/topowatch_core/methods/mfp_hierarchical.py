"""Feeders without records: Algorithm 1 of the first paper."""

from numpy.typing import NDArray

from topowatch_core.methods.complete_linkage import CompleteLinkage
from topowatch_core.methods.similarity import ALPHA, correlation, mfp_distance


class MFPHierarchical(CompleteLinkage):
    """Clusters one transformer's channels into `n_clusters` feeders by the MFP distance.

    `alpha` keeps the Fisher transform finite.

    >>> import numpy as np
    >>> swings = np.random.default_rng(0).normal(size=(2, 96))
    >>> MFPHierarchical(n_clusters=2).fit_predict(230 + swings[[0, 1, 1, 0]]).tolist()
    [0, 1, 1, 0]
    """

    def __init__(self, n_clusters: int = 2, alpha: float = ALPHA) -> None:
        self.n_clusters, self.alpha = n_clusters, alpha

    def _distances(self, voltage: NDArray) -> NDArray:
        return mfp_distance(correlation(voltage, voltage), self.alpha)
