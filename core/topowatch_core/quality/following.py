"""How each source follows the level that the area shares: with what lag, and with how much noise of its own.

    hourly step of a source = the level's hourly step, `lag` earlier + noise

Where meters report half-hourly or hourly, a lag of up to that long is healthy: they are polled at a minute
that the stamp hides, or send a mean under its start or its end.
"""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened
from topowatch_core.quality.sums import faded, whole_steps
from topowatch_core.quick_numpy import count_along, median
from topowatch_core.readings import INTERVALS_PER_HOUR
from topowatch_core.stateful import Stateful
from topowatch_core.window import STEP_PER_UNIT

HOUR = INTERVALS_PER_HOUR
"""Intervals. Steps over an hour exist for hourly meters too."""
VOLT = np.float32(1 / 230)
LAGS = np.arange(-HOUR, HOUR + 1)
"""Intervals. A source with a positive lag shows the level late."""
WEIGHTS = np.maximum(1 - np.abs(LAGS[:, None] / HOUR - [-1, 0, 1]), 0).astype(np.float32)
"""[lags, 3], of the level's next, same and previous step: hourly meters show no level in between."""
FEWEST_STEPS = 48
"""Before a source's lag and noise are known: a day of a 15-minute meter, or three of an hourly one."""
LEAST_NOISE = np.float32(0.3) * VOLT
"""Below it, a source's noise is its neighbourhood's daily pattern, which does not average out."""
SPARSE_WEIGHT = 1.5
"""A frequent meter's hourly steps overlap, so each counts less than an hourly meter's."""
_STEPS, _FREQUENT, _HALF_HOURLY, _OWN, _LEVEL, _MISFIT = 0, 1, 2, 3, 4, slice(5, None)
"""Three counts of steps; then the squares of the source's, the level's, and their difference at each lag."""


class Following(Stateful):
    """What it knows changes only at midnight."""

    SAVED: ClassVar = {
        "sums": "_sums",
        "lag": "_lag",
        "may_lag": "_may_lag",
        "noise": "noise",
        "weight": "weight",
        "least_gain": "least_gain",
    }

    def __init__(self) -> None:
        self._sums = np.zeros((5 + len(LAGS), 0), np.int64)  # [the sums named above, sources]
        self._lag = np.empty(0, np.int8)  # [sources], an index into LAGS
        self._may_lag = np.empty(0, bool)  # [sources]
        self.noise = np.empty(0, np.float32)  # [sources], per unit; NaN until it is known
        self.weight = np.empty(0, np.float32)  # [sources], what one step counts as evidence
        self.least_gain = 1.0
        """The share of the level's steps that even a healthy source at the edge of the area shows."""

    def widen(self, sources: int) -> None:
        self._sums, self._may_lag = widened(self._sums, sources), widened(self._may_lag, sources)
        self._lag = widened(self._lag, sources, HOUR)
        self.noise, self.weight = widened(self.noise, sources, np.nan), widened(self.weight, sources, 1)

    def add(self, series: NDArray[np.float32], shared: NDArray[np.float32]) -> None:
        """`series` [intervals, sources] begins an hour before those to add.

        `shared` holds the level's hourly steps, from the same moment until an hour after them.
        """
        own, missing = series[HOUR:] - series[:-HOUR], np.isnan(series)
        lagged, usable = whole_steps(_lagged(shared))
        rows = usable.all(axis=1)
        lagged, (steps, seen) = lagged[rows], whole_steps(own[rows])
        squares, level = np.einsum("ij,ij->j", steps, steps), np.square(lagged.T) @ seen.astype(float)
        misfit = squares - 2 * lagged.T @ steps + level
        again = [count_along(seen & ~missing[HOUR - before : -before][rows], 0) for before in (1, 2)]
        sums = [count_along(seen, 0), *again, squares, level[HOUR], *misfit]
        self._sums += np.array(sums, np.int64)

    def start_day(self) -> None:
        known = self._sums[_STEPS] >= FEWEST_STEPS
        if known.any():
            self._fit(known, self._sums[:, known] / self._sums[_STEPS, known])
        self._sums = faded(self._sums)

    def _fit(self, known: NDArray[np.bool_], means: NDArray[np.float64]) -> None:
        frequent, half_hourly = means[[_FREQUENT, _HALF_HOURLY]] > 0.5
        reach = np.where(frequent, 0, np.where(half_hourly, HOUR // 2, HOUR))
        # Among hourly meters the level itself lags, so that the frequent ones lead it.
        reach = np.maximum(reach, int(median(reach)))
        own, level, misfits = means[_OWN], means[_LEVEL], means[_MISFIT]
        best = LAGS[misfits.argmin(axis=0)]
        # A lag that explains nothing, or lies well out of reach, is not how the meter samples.
        healthy = (misfits.min(axis=0) < own) & (np.abs(best) <= reach + 1)
        lag = HOUR + np.where(healthy, best.clip(-reach, reach), 0)
        self._lag[known], self._may_lag[known] = lag, reach > 0
        self.weight[known] = np.where(frequent, 1, SPARSE_WEIGHT)

        # A wrong clock raises the misfit, but not the excess of a source's steps over the level's.
        misfit = misfits[lag, np.arange(len(lag))]
        variance = np.minimum(misfit, np.maximum(own - level, median(misfit)))
        self.noise[known] = np.maximum(STEP_PER_UNIT * np.sqrt(variance), LEAST_NOISE)
        gain = np.sort((own + level - misfit) / np.maximum(2 * level, 1))
        quartile, middle = gain[[len(gain) // 4, len(gain) // 2]]
        self.least_gain = float(np.clip(middle - 3 * (middle - quartile), 0, 1))  # two standard deviations

    def compared(
        self, own: NDArray[np.float32], shared: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The sources' steps and what the level predicts for them, both without the first two hours.

        A source that may lead the level is compared an hour later, when the level's next step is known.
        """
        steps, level = own[2 * HOUR :], shared[2 * HOUR :, None]
        if not self._may_lag.any():
            return steps, level
        lagged = _lagged(shared).take(self._lag, axis=1)
        return np.where(self._may_lag, own[HOUR:-HOUR], steps), np.where(self._may_lag, lagged, level)


def _lagged(shared: NDArray[np.float32]) -> NDArray[np.float32]:
    """[intervals less an hour at each end, lags]."""
    steps = shared[2 * HOUR :], shared[HOUR:-HOUR], shared[: -2 * HOUR]
    following, same, previous = (
        step[:, None] * weight for step, weight in zip(steps, WEIGHTS.T, strict=True)
    )
    return following + same + previous
