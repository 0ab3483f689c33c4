"""Phases without records: section II-C of the first paper."""

from numpy.typing import NDArray

from topowatch_core.methods.complete_linkage import CompleteLinkage
from topowatch_core.methods.similarity import correlation, normalise_instants


class PhaseHierarchical(CompleteLinkage):
    """Clusters one feeder's channels into phases, after normalising each instant.

    Without the Fisher transform, equation 8 only rescales 1 - correlation, and complete linkage
    depends on the order of the distances alone.

    >>> import numpy as np
    >>> swings = np.random.default_rng(0).normal(size=(3, 96))
    >>> PhaseHierarchical().fit_predict(230 + swings[[0, 1, 2, 1, 0]]).tolist()
    [0, 1, 2, 1, 0]
    """

    def __init__(self, n_clusters: int = 3) -> None:
        self.n_clusters = n_clusters

    def _distances(self, voltage: NDArray) -> NDArray:
        normalised = normalise_instants(voltage)
        return 1 - correlation(normalised, normalised)
