"""Whose readings a meter could go on with, without more changing than a real move would change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch.trial.reference import Place
from topowatch.trial.survey import Survey

SAME_LEAD = 0.1
"""Intervals: about the error of a meter's lead."""
MOST_MATES, MATE_CORRELATION = 8, 0.4
"""The meters on a service transformer, and by how much their own steps correlate more than any others'."""
MATE_INTERVALS, AT_ONCE = 400, 512


class Donors:
    def __init__(self, survey: Survey, places: Mapping[int, Place]) -> None:
        self._survey = survey
        self._terminals = np.zeros(len(survey.rate), int)
        self._terminals[list(places)] = [sum(map(bool, place.phases)) for place in places.values()]
        together, cables = defaultdict(list), defaultdict(list)
        for meter, place in places.items():
            together[place.transformer, place.phases[0]].append(meter)
            cables[place].append(meter)
        self._own = np.zeros_like(survey.steps)  # [intervals, meters], of length 1
        for meters in together.values():
            steps = survey.steps[:, meters]
            known = steps != 0
            level = steps.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
            own = (steps - level) * known
            self._own[:, meters] = own / np.maximum(np.linalg.norm(own, axis=0), 1e-9)
        self.has_mates = np.zeros(len(survey.rate), bool)
        """[meters]: it shares a service transformer. To part it from the others would give a change away."""
        for place, meters in cables.items():
            # Among several feeders' meters, those of one short feeder would look the same.
            if place.feeder and len(meters) > 2 * MOST_MATES:
                self.has_mates[meters] = _have_mates(self._own[:MATE_INTERVALS, meters])

    def ranked(self, meter: int, others: Sequence[int], nearest_first: bool) -> list[int]:
        """A move leaves the meter's make and clock as they were, and a change of phase its place too.

        Meters on one cable share its neutral, so even on different phases their own steps are related.
        """
        survey = self._survey
        alike = (survey.rate == survey.rate[meter]) & (survey.whole_volts == survey.whole_volts[meter])
        candidates = np.array([k for k in others if alike[k]], np.intp)
        out_of_step = np.abs(survey.lead[candidates] - survey.lead[meter]) // SAME_LEAD
        related = np.abs(self._own[:, meter] @ self._own[:, candidates]) * nearest_first
        # Three-phase meters, whose moves show soonest, can only borrow from each other.
        spare_terminals = self._terminals[candidates] > self._terminals[meter]
        return candidates[
            np.lexsort((spare_terminals, -related, self.has_mates[candidates], out_of_step))
        ].tolist()


def _have_mates(steps: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[meters], from [intervals, meters]: a few others follow it far more closely than the rest."""
    steps, found = steps / np.maximum(np.linalg.norm(steps, axis=0), 1e-9), []
    for start in range(0, steps.shape[1], AT_ONCE):
        closest = -np.partition(-steps[:, start : start + AT_ONCE].T @ steps, (1, MOST_MATES), axis=1)
        found.append(closest[:, 1] - closest[:, MOST_MATES] > MATE_CORRELATION)
    return np.concatenate(found)
