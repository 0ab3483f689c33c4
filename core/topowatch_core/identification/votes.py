"""Who predicts each site best, whatever their transformer or feeder."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Floats, Ints
from topowatch_core.prediction.fitting import Eligibility
from topowatch_core.prediction.history import History
from topowatch_core.quick_numpy import along_rows

VOTERS = 12


@dataclass(frozen=True)
class Votes:
    voters: Ints  # [sites, voters], indices among the history's sites
    weights: Floats  # [sites, voters], summing to 1

    @classmethod
    def of(cls, estimate: Estimate, history: History) -> "Votes":
        near = history.proximity
        # Letters need not mean the same at two transformers, so only another phase at home is barred.
        barred = (
            Eligibility(estimate, history.stop).ranks(history.sites, history.sites[near.nearest]) // 2 == 2
        )
        order = barred.argsort(axis=1, kind="stable")[:, :VOTERS]
        voters, barred = (
            along_rows(near.nearest, order),
            along_rows(barred, order),
        )
        return cls(voters, near.krige(np.arange(len(voters))[:, None], voters, barred))
