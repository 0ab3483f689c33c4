"""An area's stream time, by a vote of its meters, and how far their delivery trails it."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS

LIVE_SECONDS = 3 * DAY_SECONDS
"""A meter silent for longer is not waited for and has no vote. It covers a weekend's broken link."""
VOTE_SHARE = 1 / 3
"""The share of live meters that moves time on. One feeder's or one collector's clocks cannot."""
FEWEST_VOTES = 5
"""So that delivery meter by meter shows in several meters' readings before it first moves time."""
FEW_METERS, FEW_SHARE = 3, 0.02
"""More meters than both that agree on the time are no accident."""
STEADY_SECONDS = 3 * HOUR_SECONDS
"""Readings that keep coming in one way for this long are a stream, and not a single delivery."""


def quorum(voters: int, share: float = VOTE_SHARE) -> int:
    return max(min(FEWEST_VOTES, voters // 2 + 1), int(voters * share))


def few(voters: int) -> int:
    return max(FEW_METERS, int(voters * FEW_SHARE))


def kth_largest(values: NDArray[np.int64], k: int) -> int:
    return int(np.partition(values, -k)[-k]) if k <= len(values) else NEVER


class Clock(Stateful):
    """The time that a quorum of meters has reached. Everywhere, `newest` [meters] is each one's newest stamp.

    It is never ahead of the newest reading, so a vote can only postpone a judgement. What is judged
    does not depend on it, as long as readings come within the lateness.
    """

    SAVED: ClassVar = {
        "now": "now",
        "newest_stamp": "_front",
        "trail": "_trail",
        "trailed_at": "_trailed_at",
        "votes": "_votes",
        "silent_before": "_silent_before",
        "patient_until": "_patient_until",
    }

    def __init__(self, lateness: int) -> None:
        self.lateness = lateness
        self.now = NEVER
        self._front = NEVER  # the newest stamp so far
        self._trail = np.empty(0, np.int64)  # [meters], seconds; 0 for a prompt one
        self._trailed_at = np.empty(0, np.int64)  # [meters], the front when it last trailed
        self._votes = FEWEST_VOTES
        self._silent_before = NEVER  # a meter with no stamp since then has been given up
        self._patient_until = NEVER  # when a few meters get here and time has not moved, the rest are silent

    def widen(self, meters: int) -> None:
        self._trail, self._trailed_at = widened(self._trail, meters), widened(self._trailed_at, meters, NEVER)

    def live(self, newest: NDArray[np.int64], at: int | None = None) -> NDArray[np.bool_]:
        return newest >= max((self.now if at is None else at) - LIVE_SECONDS, self._silent_before)

    def move_to(self, time: int) -> None:
        if time > self.now:
            self.now, self._patient_until = time, NEVER

    def vote(self, newest: NDArray[np.int64]) -> None:
        self._votes = quorum(int(np.count_nonzero(self.live(newest))))
        self.move_to(kth_largest(newest, self._votes))

    def follow_the_few(self, newest: NDArray[np.int64], watermark: int | None) -> None:
        """When a few meters go on and on while time stands still, the others have fallen silent."""
        voters = few(int(np.count_nonzero(self.live(newest))))
        front = min(kth_largest(newest, voters), -NEVER if watermark is None else watermark)
        if front <= self.now + HOUR_SECONDS:
            return
        if self._patient_until == NEVER:
            # The first meters of a bulk delivery get no further than their first one did. And the
            # further these few have jumped, the longer they must go on, in case their clocks are wrong.
            wait = max(self.spread(newest), min(front - self.now, DAY_SECONDS)) + STEADY_SECONDS
            self._patient_until = kth_largest(newest, voters - 1) + wait
        elif front >= self._patient_until:
            self.give_up_until(front)

    def give_up_until(self, time: int) -> None:
        """Move on without the meters that have not passed the present time."""
        self._silent_before = self.now + HOUR_SECONDS + 1
        self.move_to(time)

    def note_order(
        self, meter: NDArray[np.int32], time: NDArray[np.int64], newest: NDArray[np.int64]
    ) -> None:
        """Note by how much each of these new readings trails those that arrived before it."""
        # Every meter trails one whose clock runs ahead, so the foremost few set no mark.
        front = np.maximum(np.maximum.accumulate(time), self._front)
        np.minimum(front, kth_largest(newest, self._foremost()), out=front)
        trail, self._front = front - time, int(front[-1])
        self._trail[newest > self._trailed_at + STEADY_SECONDS] = 0
        if trail.max() > self.lateness:
            late = trail > self.lateness
            np.maximum.at(self._trail, meter[late], trail[late])
            self._trailed_at[meter[late]] = self._front

    def spread(self, newest: NDArray[np.int64]) -> int:
        """How far the area's delivery trails, in seconds: 0 unless a quarter of its meters do."""
        if not self._trail.any():
            return 0
        return max(kth_largest(self._trail * self.live(newest), self._quarter()), 0)

    def late(self, spread: int) -> NDArray[np.bool_]:
        """[meters]: they trail much further than the area does, and are not waited for."""
        return self._trail > 2 * spread

    def rear(self, newest: NDArray[np.int64]) -> int:
        """The time that three quarters of these meters have reached."""
        return min(-kth_largest(-newest, self._quarter()), self.now)

    def _foremost(self) -> int:
        return max(2, self._votes // 4)

    def _quarter(self) -> int:
        """So many trail by the time that a delivery meter by meter has won the vote."""
        return max(2, self._votes - self._foremost())
