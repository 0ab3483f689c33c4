"""Tells a wrong date from the start of the stream, and from the end of a long gap.

All three bring stamps far from the area's time. The real ones come from many meters, day after day, and
time does not go on where it was. Until that is clear they wait here, and move nothing.
"""

from collections import Counter
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.stateful import Stateful
from topowatch_core.status import Gap
from topowatch_core.timeline.clock import few, quorum
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS, Log, Rows
from topowatch_core.timeline.stretches import PROOF_SECONDS, Stretch, stretches

FAR_SECONDS = 5 * DAY_SECONDS
"""Readings this far from where time goes on have a wrong date. Nearer ones may have overtaken others."""
HORIZON_SECONDS = 28 * DAY_SECONDS
"""A stamp further than this from the area's time cannot be a file that came out of order."""
START_SHARE = 0.1
"""Of the recorded meters, to give an area its first time. Many of them may never report."""
DECADE_SECONDS = 3650 * DAY_SECONDS
"""A leap of this size is almost surely a fault of the head-end, even if input ends with it."""
NEAR_SECONDS = 2 * HOUR_SECONDS


class Strays(Stateful):
    SAVED: ClassVar = {"distant": "distant", "early": "early", "wrong_stamp": "_stamps", "oldest": "_oldest"}

    def __init__(self, roster: Roster, unused: Counter[str]) -> None:
        self.roster, self.unused = roster, unused
        self.distant = Log()  # beyond a leap, or from before the area has a time
        self.early = Log()  # time went on without them: a wrong date, or a file out of order
        self._stamps = np.empty(0, np.int64)  # [meters], a wrong stamp that has not been reported yet
        self._oldest = -NEVER  # the earliest such stamp

    def widen(self) -> None:
        self._stamps = widened(self._stamps, len(self.roster.meter_ids), NEVER)

    def stretches(self, rows: Rows, votes: int) -> list[Stretch]:
        return stretches(self.roster.meter[rows.source], rows.time, votes)

    def meters_in(self, rows: Rows) -> int:
        return int(np.count_nonzero(np.bincount(self.roster.meter[rows.source])))

    def first_time(self, rows: Rows, voters: int) -> int:
        """The time that these first readings give the area, or NEVER."""
        found = self.stretches(rows, quorum(voters, START_SHARE))
        best = max(found, key=lambda one: (one.is_proven and one.last, one.stop - one.start), default=None)
        return best.last if best else NEVER

    def beginning(self, rows: Rows) -> int:
        """Where these readings begin in earnest. If few meters report, those that do decide."""
        for voters in (len(self.roster.listed), self.meters_in(rows)):
            if found := self.stretches(rows, quorum(voters, START_SHARE)):
                body = next((one for one in found if one.is_proven), found[0])
                return next(
                    one for one in found if not one.is_one_file or one.stop > body.start - FAR_SECONDS
                ).start
        return int(np.partition(rows.time, len(rows) // 2)[len(rows) // 2])

    def proven_leap(self, voters: int) -> int:
        """The time that the distant readings prove by going on for days, or NEVER."""
        found = self.stretches(self.distant.rows(), quorum(voters))
        return max((one.last for one in found if one.is_proven), default=NEVER)

    def present_leap(self, voters: int, received_at: int) -> int:
        """The time of the distant readings that agree with the wall clock, or NEVER."""
        rows = self.distant.rows()
        rows = rows.take(np.abs(rows.time - received_at) <= DAY_SECONDS)
        return max(
            (one.last for one in self.stretches(rows, min(few(voters), quorum(voters)))), default=NEVER
        )

    def last_leap(self, voters: int, now: int, gaps: Sequence[Gap]) -> int:
        """Input has ended: believe most meters, unless their readings plainly belong elsewhere."""
        found = self.stretches(self.distant.rows(), voters // 2 + 1)
        return max((one.last for one in found if not _is_misdated(one, now, gaps)), default=NEVER)

    def sort_out(self, front: int, running_ahead: NDArray[np.bool_], voters: int) -> None:
        """Time has gone on to `front` without the distant readings, so they ended no gap.

        Those of a source that is `running_ahead`, or has sent days of them, may yet be joined by the others.
        """
        rows = self.distant.rows()
        earliest, latest = rows.extent(len(running_ahead))
        stays = running_ahead | ((latest - earliest > PROOF_SECONDS) & (earliest <= front + HORIZON_SECONDS))
        rows = self.distant.remove(~stays[rows.source])
        self._blame(rows.take(rows.time > front + FAR_SECONDS))
        may_be_a_file = self.meters_in(rows) >= quorum(voters)
        kept, wrong = rows.split(rows.time <= front + (HORIZON_SECONDS if may_be_a_file else FAR_SECONDS))
        self.early.add(kept)
        self.reject(wrong, front)

    def set_aside(self, rows: Rows) -> None:
        """Probably a wrong date. They are used if their time comes and nothing contradicts them."""
        self._blame(rows)
        self.early.add(rows)

    def early_before(self, time: int, punctual: Rows) -> Rows:
        """The early readings whose time has come, but for meters whose punctual readings contradict them."""
        rows = self.early.remove_before(time)
        if not len(punctual):
            return rows
        cells, theirs = (
            one.time // INTERVAL_SECONDS * len(self.roster.meter) + one.source for one in (rows, punctual)
        )
        clashes = rows.take(np.isin(cells, theirs) & ~np.isin(_keys(rows), _keys(punctual)))
        is_wrong = self.roster.any_of_meter(np.bincount(clashes.source, minlength=len(self.roster.meter)) > 0)
        wrong, rows = rows.split(is_wrong[rows.source])
        self.reject(Rows.joined([wrong, self.early.remove(is_wrong[self.early.rows().source])]), NEVER)
        return rows

    def reject(self, rows: Rows, now: int) -> None:
        """Count readings that have no place in the window."""
        wrong = (rows.time < now - FAR_SECONDS) | (rows.time >= now)
        self.unused.update(wrong_clock=int(wrong.sum()), too_late=int((~wrong).sum()))
        self._blame(rows.take(wrong))

    def take_wrong_clocks(self, now: int) -> dict[str, int]:
        """Meter id -> one of its wrong stamps since the last call."""
        blamed = np.flatnonzero(self._stamps > NEVER)
        past = blamed[self._stamps[blamed] < now]
        # When much of the area sends days of old stamps, history is being sent again and no clock is wrong.
        if len(past) >= quorum(len(self.roster.listed)):
            newest = int(self._stamps[past].max())
            if not Stretch(self._oldest, newest, newest).is_one_file:
                blamed = np.setdiff1d(blamed, past)
        stamps = {self.roster.meter_ids[n]: int(self._stamps[n]) for n in blamed}
        self._stamps[:], self._oldest = NEVER, -NEVER
        return stamps

    def _blame(self, rows: Rows) -> None:
        np.maximum.at(self._stamps, self.roster.meter[rows.source], rows.time)
        self._oldest = int(rows.time.min(initial=self._oldest))


def _keys(rows: Rows) -> NDArray[np.void]:
    """[readings], equal only for exact repeats."""
    return np.column_stack([rows.source, rows.time, rows.voltage.view(np.int32)]).view("V24").ravel()


def _is_misdated(stretch: Stretch, now: int, gaps: Sequence[Gap]) -> bool:
    """One file that fits a gap, or that would go on from `now` but for its month or year."""
    if stretch.start > now + DECADE_SECONDS:
        return True
    length = stretch.stop - stretch.start
    origins = [gap.start for gap in gaps if abs(gap.stop - gap.start - length) <= NEAR_SECONDS]
    same_hour = any((stretch.start - at + NEAR_SECONDS) % DAY_SECONDS <= 2 * NEAR_SECONDS for at in origins)
    same_day = any(abs(_in_month(stretch.start) - _in_month(at)) <= NEAR_SECONDS for at in [*origins, now])
    # Any lost daily file fits any other by its hours.
    telling = length < DAY_SECONDS - NEAR_SECONDS or stretch.start > now + FAR_SECONDS
    return stretch.is_one_file and (same_day or (same_hour and telling))


def _in_month(time: int) -> int:
    """Seconds since the month began; a day that begins with it in any time zone counts to it."""
    month = np.datetime64(time + 15 * HOUR_SECONDS, "s").astype("datetime64[M]")
    return time - int(month.astype("datetime64[s]").astype(np.int64))
