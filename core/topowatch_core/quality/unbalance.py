"""Finds transformers whose phases stand at different voltages, day after day."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert
from topowatch_core.quality.findings import quality_alert
from topowatch_core.quality.places import Places
from topowatch_core.quick_numpy import median
from topowatch_core.records import PHASES
from topowatch_core.stateful import Stateful

UNBALANCED, BALANCED = 0.03, 0.015
"""Per unit, from the lowest phase to the highest. 3% puts one of them about 2% from their mean."""
FEWEST_CHANNELS = 3
"""On a phase. Fewer tell where those meters are, not what their phase carries."""
STANDING_DAYS = 3


class Unbalance(Stateful):
    SAVED: ClassVar = {"transformer": "_transformers", "days": "_days"}

    def __init__(self) -> None:
        self._transformers: list[str] = []
        self._days: list[int] = []  # [transformers], the midnights at which each has been unbalanced

    def at_midnight(
        self, day: int, mean: NDArray[np.float32], nominal: NDArray[np.float32], places: Callable[[], Places]
    ) -> dict[str, dict[str, float]]:
        """The volts by phase of the transformers to report now. `mean` [sources] is per unit."""
        # Looking up every source's place takes time, and an unbalance that stands can wait a day or two.
        if day % STANDING_DAYS and min(self._days, default=STANDING_DAYS) == STANDING_DAYS:
            return {}
        known = ~np.isnan(mean * nominal)
        before, days, found = dict(zip(self._transformers, self._days, strict=True)), {}, {}
        if np.ptp(mean[known] if known.any() else 0) > (BALANCED if before else UNBALANCED):
            where = places()
            for transformer in sorted(set(where.transformer[known].tolist()) - {""}):
                own = known & (where.transformer == transformer)
                by_phase = {phase: mean[own & (where.phase == phase)] for phase in PHASES}
                level = {p: median(means) for p, means in by_phase.items() if len(means) >= FEWEST_CHANNELS}
                count, levels = before.get(transformer, 0), np.array(list(level.values()))
                if len(level) < 2:
                    days[transformer] = count
                elif np.ptp(levels) > (BALANCED if count >= STANDING_DAYS else UNBALANCED):
                    days[transformer] = min(count + 1, STANDING_DAYS)
                    if count + 1 == STANDING_DAYS:
                        found[transformer] = {p: float(v * median(nominal[own])) for p, v in level.items()}
        days = {transformer: count for transformer, count in days.items() if count}
        self._transformers, self._days = list(days), list(days.values())
        return found


def unbalance_alerts(area: str, found: dict[str, dict[str, float]], now: int) -> list[Alert]:
    """One for all the transformers that were found at one moment."""
    if not found:
        return []
    detail = "; ".join(
        f"{transformer}: "
        + ", ".join(f"{phase} {value:.{0 if value > 10 else 3}f} V" for phase, value in volts.items())
        for transformer, volts in found.items()
    )
    subject = next(iter(found)) if len(found) == 1 else area
    return [quality_alert(area, subject, "unbalance", detail, now - STANDING_DAYS * 86_400, now)]
