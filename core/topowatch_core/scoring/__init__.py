"""Compares what the monitor found with the truth."""

from topowatch_core.scoring.calibration import Calibration, calibrate
from topowatch_core.scoring.total import Findings, Score, score
from topowatch_core.scoring.truth import Change, TrueChannel, Truth

__all__ = ["Calibration", "Change", "Findings", "Score", "TrueChannel", "Truth", "calibrate", "score"]
