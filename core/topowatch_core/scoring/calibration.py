"""Whether a confidence is a probability: answers given at 0.9 should be right nine times in ten."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SURE = 0.99
EDGES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, SURE)
"""The lower edges of the bands."""

Judged = tuple[float, bool]
"""An answer's confidence, and whether it was right."""


@dataclass(frozen=True, slots=True)
class Band:
    lowest: float
    answers: int
    confidence: float
    right: float
    """A share, to hold against the mean confidence."""


@dataclass(frozen=True, slots=True)
class Calibration:
    bands: tuple[Band, ...]
    """Those that have answers."""

    @property
    def error(self) -> float | None:
        """The expected calibration error: the mean gap between confidence and the share right."""
        answers = sum(band.answers for band in self.bands)
        return sum(b.answers * abs(b.confidence - b.right) for b in self.bands) / answers if answers else None

    @property
    def right_when_sure(self) -> float | None:
        return next((band.right for band in self.bands if band.lowest == SURE), None)


def calibrate(answers: Sequence[Judged]) -> Calibration:
    confidence, right = np.array(answers, float).reshape(-1, 2).T
    band_of = np.searchsorted(EDGES[1:], confidence, side="right")
    bands = ((lowest, band_of == band) for band, lowest in enumerate(EDGES))
    return Calibration(
        tuple(
            Band(lowest, int(inside.sum()), float(confidence[inside].mean()), float(right[inside].mean()))
            for lowest, inside in bands
            if inside.any()
        )
    )
