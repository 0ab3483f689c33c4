"""Labels for the classes that the records lack, taken from clusters."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from topowatch_core.methods.partly_labelled import BLANK


def confident_half(clusters: NDArray[np.intp], confidence: NDArray) -> NDArray[np.intp]:
    """Keep the surer half of each cluster as labels, as the first paper does."""
    seeds = np.full(len(clusters), BLANK)
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        seeds[members[np.argsort(-confidence[members], kind="stable")[: (len(members) + 1) // 2]]] = cluster
    return seeds


def named_after(labels: NDArray[np.intp], clusters: NDArray[np.intp], classes: int) -> NDArray[np.intp]:
    """Renumber the clusters, one to one, so that most of the labels agree."""
    agreeing = np.zeros((classes, classes))
    np.add.at(agreeing, (clusters[labels != BLANK], labels[labels != BLANK]), 1)
    return linear_sum_assignment(agreeing, maximize=True)[1][clusters]
