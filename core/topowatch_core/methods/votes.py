"""Counts of votes as probabilities."""

import numpy as np
from numpy.typing import NDArray

PRIOR_VOTES = 0.25
"""Shared among the classes, so that a handful of votes is never certainty and none is no opinion."""


def vote_shares(votes: NDArray) -> NDArray[np.float64]:
    """[..., classes] in and out."""
    return (votes + PRIOR_VOTES / votes.shape[-1]) / (votes.sum(-1, keepdims=True) + PRIOR_VOTES)
