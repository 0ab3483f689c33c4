"""Whose readings a meter could go on with, without more changing than a real move would change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from topowatch.trial.reference import Place
from topowatch.trial.survey import Survey

SAME_LEAD = 0.1
"""Intervals: about the error of a meter's lead."""


class Donors:
    def __init__(self, survey: Survey, places: Mapping[int, Place]) -> None:
        self._survey = survey
        together = defaultdict(list)
        for meter, place in places.items():
            together[place.transformer, place.phases[0]].append(meter)
        self._own = np.zeros_like(survey.steps)  # [intervals, meters], of length 1
        for meters in together.values():
            steps = survey.steps[:, meters]
            known = steps != 0
            level = steps.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
            own = (steps - level) * known
            self._own[:, meters] = own / np.maximum(np.linalg.norm(own, axis=0), 1e-9)

    def ranked(self, meter: int, others: Sequence[int], nearest_first: bool) -> list[int]:
        """A move leaves the meter's make and clock as they were, and a change of phase its place too.

        Meters on one cable share its neutral, so even on different phases their own steps are related.
        """
        survey = self._survey
        alike = (survey.rate == survey.rate[meter]) & (survey.whole_volts == survey.whole_volts[meter])
        candidates = np.array([k for k in others if alike[k]], np.intp)
        out_of_step = np.abs(survey.lead[candidates] - survey.lead[meter]) // SAME_LEAD
        related = np.abs(self._own[:, meter] @ self._own[:, candidates]) * nearest_first
        return candidates[np.lexsort((-related, out_of_step))].tolist()
