"""Gives each reading its place in time, and hands on the intervals that are due."""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.clock import FEW_METERS, Clock, few, kth_largest
from topowatch_core.timeline.comeback import Comeback
from topowatch_core.timeline.gaps import Gaps
from topowatch_core.timeline.grid import Grid, lay_out
from topowatch_core.timeline.heard import Heard
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS, Log, Rows
from topowatch_core.timeline.sampler import Sampler
from topowatch_core.timeline.strays import Strays
from topowatch_core.timeline.stretches import LEAP_SECONDS, ONE_FILE_SECONDS, reachable
from topowatch_core.timeline.waiting import Waiting

RUN_ON_SECONDS = 15 * HOUR_SECONDS
"""When input ends, a few meters this far past the others have outlasted them: no time zone is as far off."""
MAX_PENDING_PER_METER = 32_768
"""Readings: 110 days of a three-phase meter, for a partition that is catching up."""


class Timeline(Stateful):
    """Holds readings until their interval is due, and then hands them on in order, a day at most at once.

    wrong clock | late or repeated | pending | pending, a few meters ahead | distant
          window's start         next      clock                        a leap
    """

    SAVED: ClassVar = {
        "first_interval": "first",
        "next_interval": "next",
        "newest_judged": "_judged",
        "clock": "clock",
        "pending": "pending",
        "waiting": "waiting",
        "strays": "strays",
        "comeback": "comeback",
        "gaps": "gaps",
        "sample": "sampler",
    }

    def __init__(self, roster: Roster, length: int, lateness: int, unused: Counter[str]) -> None:
        self.roster, self.unused = roster, unused
        self.first = self.next = NEVER  # intervals; `next` is the first that has not been judged
        self.clock, self.pending, self.heard = Clock(lateness), Log(), Heard(length)
        self.waiting, self.strays = Waiting(roster, self.clock, self.pending), Strays(roster, unused)
        self.comeback, self.gaps, self.sampler = Comeback(self.strays), Gaps(), Sampler()
        self._judged = np.empty(0, np.int64)  # [sources], the newest stamp that has left the log

    def widen(self) -> None:
        sources = len(self.roster.meter)
        self._judged = widened(self._judged, sources, NEVER)
        for part in (self.waiting, self.heard, self.gaps):
            part.widen(sources)
        self.clock.widen(len(self.roster.meter_ids))
        self.strays.widen()

    def resume(self) -> None:
        """Work out what is not saved."""
        self.waiting.newest = self._judged.copy()
        self.waiting.note_rows(self.pending.rows())

    def add(self, rows: Rows, received_at: int | None) -> list[Grid]:
        """Returns the new readings among them whose interval has already been judged."""
        if rows.time.min() < self.next * INTERVAL_SECONDS:
            rows = self._without_old(rows)
        before = self.clock.now
        distant, rows = rows.split(self._is_distant(rows))
        late = self._accept(rows)
        if self.strays.distant.size and self.clock.now // DAY_SECONDS > before // DAY_SECONDS:
            running_ahead = self.waiting.newest > self.clock.now + LEAP_SECONDS
            self.strays.sort_out(self._front(), running_ahead, self._voters())
        if len(distant):
            self.strays.distant.add(distant)
            self._weigh_distant(received_at)
        if received_at is not None and abs(self.clock.now - received_at) <= DAY_SECONDS:
            self.comeback.trust()
        if self.clock.now > before or len(late):
            self._reject_old()
        return [self._late_grid(day) for day in late.by_day()]

    def due(self, watermark: int | None, whole_days: bool) -> Iterator[Grid]:
        """The intervals that are complete, or that time has passed by the lateness."""

        def close(is_warm: bool) -> Iterator[Grid]:
            stop = self.waiting.due(self.next, watermark, is_warm)
            return self._close(stop - stop % INTERVALS_PER_DAY if whole_days else stop)

        overfull, was_warm = self._is_overfull(), self._is_warm()
        if self.clock.now > NEVER:
            self.clock.follow_the_few(self.waiting.newest_by_meter(), watermark)
            yield from close(was_warm)
            if self._is_warm() and not was_warm:
                yield from close(is_warm=True)
        if overfull and self.held() > self._capacity() // 2:
            yield from self.rest()
            self.strays.reject(Rows.joined([self.pending.clear(), self.strays.early.clear()]), self.clock.now)
            self.resume()

    def until(self, time: int) -> Iterator[Grid]:
        """Input has gone idle at `time`."""
        self._settle_clock(time, fewest_meters=2)
        yield from self._close(self.waiting.due_when_idle(self.next, time, self._is_warm()))

    def rest(self) -> Iterator[Grid]:
        """All up to the area's time. What a meter or two have sent beyond that goes on waiting."""
        self._settle_clock(-NEVER, fewest_meters=1)
        if (early := self.strays.early).earliest <= self.clock.now + HOUR_SECONDS:
            stop = reachable(early.rows().time, self.clock.now) + 1
            self._accept(self.strays.early_before(stop, self.pending.rows()))
        yield from self._close_all()
        if self.strays.distant.size and self.clock.now > NEVER:
            self._leap(self.strays.last_leap(self._voters(), self.clock.now, self.gaps.found()))
            yield from self._close_all()
        self.strays.reject(self.strays.distant.clear(), self.clock.now)
        self._reject_old()

    def give_up(self, sources: NDArray[np.bool_]) -> Rows:
        """The pending readings of some sources, [sources], that go to another area."""
        rows = self.pending.remove(sources[self.pending.rows().source])
        self.gaps.forget(sources)
        self._judged[sources] = NEVER
        self.resume()
        return rows

    def held(self) -> int:
        logs = self.pending, self.strays.distant, self.strays.early, self.comeback.readings
        return sum(log.size for log in logs)

    def silent_meters(self) -> NDArray[np.bool_]:
        """[meters]: no reading in the last day that was judged."""
        return self.roster.newest_by_meter(self._judged) < self.next * INTERVAL_SECONDS - DAY_SECONDS

    def _voters(self) -> int:
        return int(np.count_nonzero(self.clock.live(self.waiting.newest_by_meter())))

    def _front(self) -> int:
        """How far the foremost meters have come, such as those of a fast partition."""
        return max(self.clock.now, kth_largest(self.waiting.newest_by_meter(), FEW_METERS))

    def _is_distant(self, rows: Rows) -> NDArray[np.bool_]:
        """[readings]: beyond a leap from the area's front, and from their own source's if that is ahead."""
        front = self._front()
        distant = rows.time > reachable(rows.time, front)
        if distant.any() and (ahead := distant & (self.waiting.newest[rows.source] > front)).any():
            own = int(self.waiting.newest[rows.source[ahead]].max())
            distant[ahead] = rows.time[ahead] > reachable(rows.time[ahead], own)
        return distant

    def _accept(self, rows: Rows) -> Rows:
        """Readings that are not distant vote and wait. Returns those that are too late to wait."""
        if not len(rows):
            return rows
        self.waiting.note_rows(rows)
        newest = self.waiting.newest_by_meter()
        self.clock.vote(newest)
        self.clock.note_order(self.roster.meter.take(rows.source), rows.time, newest)
        late, rows = rows.split(rows.time < self.next * INTERVAL_SECONDS)
        self.pending.add(rows)
        return late

    def _weigh_distant(self, received_at: int | None) -> None:
        if self.clock.now == NEVER:
            self._leap(self.strays.first_time(self.strays.distant.rows(), len(self.roster.listed)))
            return
        self._leap(self.strays.proven_leap(self._voters()))
        if received_at is not None:
            self._leap(self.strays.present_leap(self._voters(), received_at))

    def _leap(self, time: int) -> None:
        """Move to `time`, which distant readings have shown."""
        if time > self.clock.now:
            rows = self.strays.distant.rows()
            reached = int(rows.time[rows.time > time - LEAP_SECONDS].min())
            self.comeback.doubt(self.clock.now, reached)
            self.clock.move_to(time)
            self._accept(self.strays.distant.remove_before(reachable(rows.time, time) + 1))

    def _settle_clock(self, latest: int, fewest_meters: int) -> None:
        """If too few of the recorded meters report to make a quorum, those that do must make one."""
        if self.clock.now == NEVER:
            rows = self.strays.distant.rows()
            rows = rows.take(rows.time <= latest)
            if (meters := self.strays.meters_in(rows)) >= max(1, min(fewest_meters, len(self.roster.listed))):
                self._leap(max(self.strays.beginning(rows), self.strays.first_time(rows, meters)))

    def _without_old(self, rows: Rows) -> Rows:
        interval = rows.time // INTERVAL_SECONDS
        old = interval < self.next - self.heard.length
        self.strays.reject(self.comeback.hold(rows.take(old), self.clock.now), self.clock.now)
        repeated = ~old & self.heard.has(interval, rows.source)
        self.unused["repeat"] += int(repeated.sum())
        return rows.take(~(old | repeated))

    def _reject_old(self) -> None:
        """Time is right where it is, so readings from before the window will not bring it back."""
        if self.comeback.readings.size:
            self.strays.reject(self.comeback.readings.clear(), self.clock.now)

    def _capacity(self) -> int:
        return MAX_PENDING_PER_METER * max(len(self.roster.listed), 1)

    def _is_overfull(self) -> bool:
        if self.held() <= self._capacity():
            return False
        self.unused["repeat"] += self.pending.drop_repeats() + self.strays.distant.drop_repeats()
        return True

    def _is_warm(self) -> bool:
        """In the first day it is not known who reports, or how often."""
        return self.next - self.first >= INTERVALS_PER_DAY

    def _close_all(self) -> Iterator[Grid]:
        # The last readings of hourly meters lie up to an hour past the vote.
        yield from self._close((self.clock.now + HOUR_SECONDS) // INTERVAL_SECONDS + 1)
        beyond, rows = self.clock.now + RUN_ON_SECONDS, self.pending.rows()
        earliest, latest = rows.extent(len(self._judged))
        if (jumped := ((earliest > beyond) & (latest - earliest <= ONE_FILE_SECONDS))[rows.source]).any():
            self.strays.set_aside(self.pending.remove(jumped))
            self.resume()
        if (front := kth_largest(self.waiting.newest_by_meter(), few(self._voters()))) > beyond:
            self.clock.give_up_until(front)
            yield from self._close((front + HOUR_SECONDS) // INTERVAL_SECONDS + 1)

    def _close(self, stop: int) -> Iterator[Grid]:
        end = stop * INTERVAL_SECONDS
        if self.strays.distant.earliest < end:
            self.strays.early.add(self.strays.distant.remove_before(end))
        if self.strays.early.earliest < end:
            self.pending.add(
                self.strays.early_before(end, self.pending.between(self.strays.early.earliest, -NEVER))
            )
        if end <= self.pending.earliest or (self.next == NEVER and not self._start(stop)):
            return
        days = list(self.pending.remove_before(end).by_day())
        for rows in days:
            last = int(rows.time.max()) // INTERVAL_SECONDS
            day_start = last - last % INTERVALS_PER_DAY
            if self.next < day_start and self.next % INTERVALS_PER_DAY and self.next > self.first:
                yield self._grid(rows.take(slice(0)), self.next, self.next - self.next % -INTERVALS_PER_DAY)
            np.maximum.at(self._judged, rows.source, rows.time)
            self.sampler.add(rows, len(self._judged))
            # Half-hourly meters leave a day's last interval empty, and a grid of its own would cost much.
            day_stop = last + 1 if rows is days[-1] else day_start + INTERVALS_PER_DAY
            yield self._grid(rows, max(self.next, day_start), day_stop)

    def _start(self, stop: int) -> bool:
        """Readings more than a day before the area's beginning are strays."""
        begun = self.strays.beginning(self.pending.rows())
        if begun >= stop * INTERVAL_SECONDS:
            return False
        self.strays.reject(self.pending.remove_before(begun - DAY_SECONDS), begun)
        self.first = self.next = self.pending.earliest // INTERVAL_SECONDS
        return True

    def _grid(self, rows: Rows, start: int, stop: int) -> Grid:
        grid = lay_out(rows, start, stop, len(self._judged), self.unused)
        self.heard.append(start, grid.stamps > 0)
        self.waiting.note_grid(grid)
        self.next = stop
        return grid

    def _late_grid(self, rows: Rows) -> Grid:
        start, last = (int(time) // INTERVAL_SECONDS for time in (rows.time.min(), rows.time.max()))
        grid = lay_out(rows, start, last + 1, len(self._judged), self.unused)
        self.heard.add(start, grid.stamps > 0)
        self.gaps.note_late(grid, self.heard)
        np.maximum.at(self._judged, rows.source, rows.time)
        return grid
