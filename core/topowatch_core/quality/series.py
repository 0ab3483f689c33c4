"""Faults in which every value is plausible: a meter that is stuck, or whose clock is off.

Most of a meter's voltage is the level that the whole area shares. A stuck meter does not follow that
level; a meter with a wrong clock follows it late or early. Each is weighed
against the source's own noise, so on a weak grid, where that dwarfs the level, evidence comes slowly.
"""

from collections import Counter
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened
from topowatch_core.quality.findings import Finding
from topowatch_core.quality.following import HOUR, VOLT, Following
from topowatch_core.quality.recent import Recent
from topowatch_core.quality.suspicion import Suspicion, Symptom
from topowatch_core.quick_numpy import count_along, nan_as_zero
from topowatch_core.resolution import resolution
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster

SHIFTS = {HOUR: "an hour", 2 * HOUR: "two hours"}
"""A missed clock change, and summer time taken for UTC in much of Europe."""
LONGEST_SHIFT = max(SHIFTS)
CONTEXT = LONGEST_SHIFT + 2 * HOUR
"""The hourly steps before an interval that its evidence needs."""
FEWEST_CHANNELS = 5
"""With fewer, one faulty meter's channels could be the median."""
CLOCK_DOUBT = np.float32(0.02)
"""Taken off each interval's evidence, so that a flat level, which says nothing, raises no score."""
FINEST_STEP, ASSUMED_STEP = np.float32(0.2) * VOLT, VOLT
"""Bounds on the resolution: below the one, local noise matters more; the other holds on the first day."""
SURE_STEPS = np.float32(2)
"""An unchanged value counts in full when the level has moved by this many steps of the meter."""
FINE_METER_SURPRISE = np.float32(0.25)
"""A fine meter shows its own home's load, so it must move even where the level does not."""
CLEAR_MOVE = np.float32(1.3)
"""An hourly step of the level that a healthy meter rarely hides, in units of its own noise."""
LONE_CHANNELS, LONE_SHARE = 6, 0.04
"""If more than both miss such a step, they are a part of the grid with a supply of its own."""
SYMPTOMS = (
    Symptom("stuck_value", "does not follow the area's voltage", mask_at=6, alert_at=24, ceiling=24),
    *(
        Symptom("clock_offset", f"{words} {side}", mask_at=4.5, alert_at=12, ceiling=16)
        for words in SHIFTS.values()
        for side in ("ahead", "behind")
    ),
    Symptom("clock_offset", "off by an unknown time", mask_at=7, alert_at=14, ceiling=14),
)
"""Healthy meters reach a mask in up to 1 of 10,000 readings, and stay far below an alert."""


class Series(Stateful):
    SAVED: ClassVar = {
        "suspicion": "suspicion",
        "following": "following",
        "recent": "recent",
        "shared_steps": "_shared",
        "resolution": "_step",
    }

    def __init__(self, roster: Roster, unused: Counter[str]) -> None:
        self.unused = unused
        self.suspicion, self.following = Suspicion(roster, SYMPTOMS), Following()
        self.recent = Recent(CONTEXT + HOUR)
        self._shared = np.full(CONTEXT, np.nan, np.float32)  # [intervals], the level's hourly steps
        self._step = np.empty(0, np.float32)  # [sources], the resolution as of yesterday

    def widen(self, sources: int) -> None:
        for part in (self.suspicion, self.following, self.recent):
            part.widen(sources)
        self._step = widened(self._step, sources, float(ASSUMED_STEP))

    def start_day(self, yesterday: NDArray[np.float32], sources: NDArray[np.intp], after_gap: bool) -> None:
        """`yesterday` [intervals, channels] is from the window, and `sources` [channels] are its columns."""
        step = resolution(yesterday)
        self._step[sources] = np.where(step > 0, step.clip(FINEST_STEP, ASSUMED_STEP), self._step[sources])
        self.following.start_day()
        if after_gap:
            self._shared[:] = np.nan

    def screen(self, grid: Grid, deviation: NDArray[np.float32]) -> list[Finding]:
        """Blanks the suspect values of `deviation` [intervals, sources]."""
        series = self.recent.extended(grid.start, deviation)
        shared = np.concatenate([self._shared, shared_steps(series[CONTEXT:])])
        self._shared = shared[len(grid) :]
        return self._weigh(grid, deviation, series, shared)

    def screen_late(
        self, grid: Grid, deviation: NDArray[np.float32], area: NDArray[np.float32]
    ) -> list[Finding]:
        """The same for late readings. `area` [intervals, channels] begins CONTEXT and an hour before them.

        A reading older than its source's newest adds no evidence, and is masked if the source is now.
        """
        return self._weigh(grid, deviation, self.recent.extended(grid.start, deviation), shared_steps(area))

    def _weigh(
        self,
        grid: Grid,
        deviation: NDArray[np.float32],
        series: NDArray[np.float32],
        shared: NDArray[np.float32],
    ) -> list[Finding]:
        hourly = series[HOUR:] - series[:-HOUR]  # like `shared`, from CONTEXT before the grid on
        size = len(grid)
        self.following.add(series[-size - 2 * HOUR : -HOUR], shared[-size - 2 * HOUR :])
        evidence = np.empty((size, len(SYMPTOMS), deviation.shape[1]), np.float32)
        evidence[:, 0] = self._stillness(
            series[-size:] - series[-size - 1 : -1], hourly[CONTEXT:], shared[CONTEXT:, None]
        )

        own, predicted = self.following.compared(hourly, shared)
        now, noise = slice(LONGEST_SHIFT, None), np.square(self.following.noise)
        # A channel that is stuck, or fed from elsewhere, fits no clock: it does best without the level.
        misfit = np.minimum(np.square(own - predicted), np.square(own))
        for n, shift in enumerate(SHIFTS):
            earlier = slice(LONGEST_SHIFT - shift, -shift)
            evidence[:, 2 * n + 1] = _preference(misfit[now], np.square(own[now] - predicted[earlier]), noise)
            evidence[:, 2 * n + 2] = _preference(
                misfit[earlier], np.square(own[earlier] - predicted[now]), noise
            )
        evidence[:, -1] = _missed_moves(own[now], predicted[now], self.following)
        evidence[:, 1:] *= self.following.weight
        masked, findings = self.suspicion.add(grid.start, nan_as_zero(evidence))
        if masked.any():
            for n, symptom in enumerate(SYMPTOMS):
                dropped = masked[:, n] & ~np.isnan(deviation)
                self.unused[symptom.cause] += int(grid.count[dropped].sum())
                deviation[dropped] = np.nan
        return findings

    def _stillness(
        self, step: NDArray[np.float32], hourly: NDArray[np.float32], shared: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Up to 1 for a value that stayed while the level moved; any change clears the score."""
        np.copyto(step, hourly, where=np.isnan(step))
        size = np.abs(step)
        moved = size > 0
        surprise = np.minimum(np.square(shared / (SURE_STEPS * self._step)), np.float32(1))
        np.fmax(surprise, FINE_METER_SURPRISE * (self._step == FINEST_STEP), out=surprise)
        return np.where(moved, np.float32(-SYMPTOMS[0].ceiling), surprise + size)  # size is 0 or NaN here


def _preference(
    misfit: NDArray[np.float32], shifted_misfit: NDArray[np.float32], noise: NDArray[np.float32]
) -> NDArray[np.float32]:
    """How much better a shifted clock fits, between -1 and 1 so that one switched load proves nothing."""
    return (misfit - shifted_misfit) / (misfit + shifted_misfit + noise) - CLOCK_DOUBT


def _missed_moves(
    own: NDArray[np.float32], predicted: NDArray[np.float32], following: Following
) -> NDArray[np.float32]:
    """Of the clear moves of the level that nearly all follow: 1 for missing one, -1.5 for matching it."""
    evidence, gain = np.zeros_like(own), following.least_gain
    clear = gain * np.abs(predicted) > CLEAR_MOVE * following.noise
    rows = np.flatnonzero(clear.any(axis=1))
    share = own[rows] / np.where(clear[rows], predicted[rows], np.nan)
    missed, matched = share < 0.4 * gain, (share > 0.75 * gain) & (share < 1.25)
    alone = count_along(missed, 1) <= np.maximum(
        LONE_CHANNELS, LONE_SHARE * count_along(np.isfinite(share), 1)
    )
    # One that does not move at all is stuck, which has its own symptom.
    evidence[rows] = (missed - np.float32(1.5) * matched) * ((share != 0) & alone[:, None])
    return evidence


def shared_steps(deviation: NDArray[np.float32]) -> NDArray[np.float32]:
    """[intervals less the first hour]: the median hourly step of [intervals, channels]."""
    values = deviation[HOUR:] - deviation[:-HOUR]
    count = values.shape[1] - count_along(np.isnan(values), 1)
    median = np.sort(values, axis=1)[np.arange(len(values)), count // 2]  # NaN sorts last
    median[count < FEWEST_CHANNELS] = np.nan
    return median
