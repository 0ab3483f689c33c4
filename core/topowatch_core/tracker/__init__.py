"""Runs the stages in order, applies their findings to the estimate, and saves all that.

window ─▶ prediction ─▶ identification ─┐
              │                          ├─▶ findings ─▶ estimate ─▶ alerts
              └───────▶ meter changes, ──┘
                        switches
"""

from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.tracker.tracker import Tracker

HISTORY_DAYS = PREDICTION.longest_history_days

__all__ = ["HISTORY_DAYS", "Tracker"]
