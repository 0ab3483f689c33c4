"""An area's stream time, by a vote of its meters, and how far their delivery trails it."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.state.stateful import NEVER, Stateful, widened
from topowatch_core.timeline.rows import DAY_SECONDS

LIVE_SECONDS = 3 * DAY_SECONDS
"""A meter silent for longer is not waited for and has no vote. It covers a weekend's broken link."""
HORIZON_SECONDS = 28 * DAY_SECONDS
"""A stamp further than this from stream time is a wrong clock, unless much of the area agrees with it."""
MAX_SPREAD_SECONDS = 7 * DAY_SECONDS
"""Weekly delivery is the slowest that the monitor adapts to by itself."""
STEP_SHARE, LEAP_SHARE = 0.1, 1 / 3
"""The share of live meters that moves time within the horizon, and beyond it."""
FEWEST_VOTES = 4
"""So that delivery meter by meter shows in two meters' readings before it first moves time."""


def quorum(voters: int, share: float) -> int:
    return max(min(FEWEST_VOTES, voters // 2 + 1), int(voters * share))


def kth_largest(values: NDArray[np.int64], k: int) -> int:
    return int(np.partition(values, -k)[-k]) if k <= len(values) else NEVER


class Clock(Stateful):
    """The time that a quorum of meters has reached.

    It is never ahead of the newest reading, so a vote can only postpone a judgement. What is judged
    does not depend on it, as long as readings come within the lateness.
    """

    SAVED = ("now", "_front", "_trail")

    def __init__(self, lateness: int) -> None:
        self.lateness = lateness
        self.now = NEVER
        self._front = NEVER  # the newest believable stamp so far
        self._trail = np.zeros((2, 0), np.int32)  # [today and the day before, meters], seconds
        self._votes = FEWEST_VOTES

    def move(self, newest: NDArray[np.int64], voters: int) -> bool:
        """`newest` [meters] is each meter's newest stamp. Returns whether time has moved."""
        self._votes = quorum(voters, STEP_SHARE)
        leap = self._votes if self.now == NEVER else quorum(voters, LEAP_SHARE)
        now = max(self.now, kth_largest(newest, leap))
        now = max(now, kth_largest(newest[newest <= now + HORIZON_SECONDS], self._votes))
        if now // DAY_SECONDS > self.now // DAY_SECONDS > NEVER // DAY_SECONDS:
            self._trail = np.stack([np.zeros_like(self._trail[0]), self._trail[0]])
        moved, self.now = now > self.now, now
        return moved

    def note_order(
        self, meter: NDArray[np.int32], time: NDArray[np.int64], newest: NDArray[np.int64]
    ) -> None:
        """Note by how much each of these new readings trails those that arrived before it."""
        self._trail = widened(self._trail, len(newest))
        horizon = self.now + HORIZON_SECONDS if self.now > NEVER else -NEVER
        believed = np.where(newest <= horizon, newest, NEVER)
        # Every meter trails one whose clock runs ahead, so the foremost meter sets no mark.
        front = np.minimum(
            np.maximum.accumulate(np.where(time <= horizon, time, NEVER)), kth_largest(believed, 2)
        )
        trail = np.maximum(front, self._front) - time
        self._front = max(self._front, int(front[-1]))
        if trail.max() > self.lateness:
            late = (trail > self.lateness) & (trail <= HORIZON_SECONDS)
            np.maximum.at(self._trail[0], meter[late], trail[late].astype(np.int32))

    def spread(self) -> int:
        """How far delivery has lately trailed, in seconds. A few meters catching up do not count."""
        if not self._trail.any():
            return 0
        return min(max(kth_largest(self._trail.max(axis=0), max(2, self._votes // 2)), 0), MAX_SPREAD_SECONDS)
