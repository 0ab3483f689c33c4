"""An area's stream time, by a vote of its meters, and how far their delivery trails it."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.rows import DAY_SECONDS

LIVE_SECONDS = 3 * DAY_SECONDS
"""A meter silent for longer is not waited for and has no vote. It covers a weekend's broken link."""
HORIZON_SECONDS = 28 * DAY_SECONDS
"""A stamp further than this from stream time is a wrong clock, unless much of the area agrees with it."""
STEP_SHARE = 0.1
"""The share of live meters that moves time on."""
FEWEST_VOTES = 5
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

    SAVED: ClassVar = {"now": "now", "newest_stamp": "_front", "trail": "_trail", "votes": "_votes"}

    def __init__(self, lateness: int) -> None:
        self.lateness = lateness
        self.now = NEVER
        self._front = NEVER  # the newest stamp so far
        self._trail = np.zeros((2, 0), np.int32)  # [today and the day before, meters], seconds
        self._votes = FEWEST_VOTES

    def widen(self, meters: int) -> None:
        self._trail = widened(self._trail, meters)

    def move_to(self, time: int) -> None:
        if time // DAY_SECONDS > self.now // DAY_SECONDS:
            self._trail = np.stack([np.zeros_like(self._trail[0]), self._trail[0]])
        self.now = max(self.now, time)

    def vote(self, newest: NDArray[np.int64], voters: int) -> None:
        """`newest` [meters] is each meter's newest stamp."""
        self._votes = quorum(voters, STEP_SHARE)
        self.move_to(kth_largest(newest, self._votes))

    def note_order(
        self, meter: NDArray[np.int32], time: NDArray[np.int64], newest: NDArray[np.int64]
    ) -> None:
        """Note by how much each of these new readings trails those that arrived before it."""
        # Every meter trails one whose clock runs ahead, so the foremost few set no mark.
        mark = kth_largest(newest, max(2, self._votes - self._votes // 2))
        front = np.maximum(np.maximum.accumulate(time), self._front)
        np.minimum(front, mark, out=front)
        trail, self._front = front - time, int(front[-1])
        if trail.max() > self.lateness:
            late = (trail > self.lateness) & (trail <= HORIZON_SECONDS)
            np.maximum.at(self._trail[0], meter[late], trail[late].astype(np.int32))

    def spread(self) -> int:
        """How far delivery has lately trailed, in seconds. A few meters catching up do not count."""
        return max(kth_largest(self._trail.max(axis=0), self._several()), 0) if self._trail.any() else 0

    def rear(self, newest: NDArray[np.int64]) -> int:
        """The time that all but a few of these meters have reached."""
        return min(-kth_largest(-newest, self._several()), self.now)

    def _several(self) -> int:
        return max(2, self._votes // 2)
