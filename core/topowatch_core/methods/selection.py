"""Time-based selection of intervals, against the effect of PV: section II-D of the first paper."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Select = Callable[[NDArray[np.int64]], NDArray[np.bool_]]

NIGHT_STARTS, NIGHT_ENDS = 22, 5
"""Local hours. The paper's text means these; its equation 13, as printed, would select the day."""
POWER_HOLDS_SECONDS = 3600
"""A row of the power series speaks until the next row, and for this long at most."""


@dataclass(frozen=True, slots=True)
class NightWindow:
    """Selects 22:00 to 05:00 local time.

    >>> NightWindow("Europe/Amsterdam")(np.array([3, 4, 20, 21]) * 3600).tolist()
    [True, False, False, True]
    """

    timezone: str

    def __call__(self, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        zone = ZoneInfo(self.timezone)
        hours = np.array([datetime.fromtimestamp(time, zone).hour for time in times.tolist()])
        return (hours >= NIGHT_STARTS) | (hours < NIGHT_ENDS)


@dataclass(frozen=True, slots=True)
class PVBelowLoad:
    """Selects the intervals of equation 14. Where the series says nothing, `otherwise` selects."""

    times: NDArray[np.int64]  # [rows], epoch seconds, ascending; at least one
    pv: NDArray[np.floating]  # [rows], generation, in the unit of load
    load: NDArray[np.floating]  # [rows]
    otherwise: NightWindow

    def __call__(self, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        row = np.searchsorted(self.times, times, side="right") - 1
        unknown = (row < 0) | (times - self.times[row] >= POWER_HOLDS_SECONDS)
        selected = self.pv[row] < self.load[row]
        selected[unknown] = self.otherwise(times[unknown])
        return selected
