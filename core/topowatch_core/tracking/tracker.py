"""Follows one area's topology through time, at two speeds.

At some midnights a thorough pass works out the whole topology and fits the predictions afresh. In
between, every second row is screened for meters and switches that no longer fit.
"""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.methods.interface import Methods, SwitchSample
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords
from topowatch_core.topology import Topology
from topowatch_core.tracking.classified import Tally, count_verdict
from topowatch_core.tracking.history import HISTORY_DAYS, fit_history
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.mismatches import Mismatches
from topowatch_core.tracking.moves import Moves
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.recent import LOOK_BACK, Recent
from topowatch_core.tracking.screening import screen
from topowatch_core.tracking.seating import seat_guests, seat_residents, unseat_movers
from topowatch_core.tracking.storage import Progress, export_state, restore_state
from topowatch_core.tracking.survey import AFTER_SWITCHING, survey
from topowatch_core.tracking.switching import Switching
from topowatch_core.window import Window

__all__ = ["HISTORY_DAYS", "Tracker"]

LONGEST_WAIT_DAYS = 7
"""Between thorough passes. At first they come sooner: each waits as long as the watch has lasted."""
SETTLE = 16
"""Intervals after a switch has moved that a new fit needs, to drop the neighbours across it."""
HOLD_ROWS = 8
"""After a link looks flipped, its feeders' meters are not said to have changed feeder for this long."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self.window, self.methods = window, methods
        self.picture, self.progress = Picture(records, channels), Progress()
        self.recent: Recent | None = None
        self.switching: Switching | None = None

    def judge(self, start: int, stamps: NDArray[np.int64]) -> list[Alert]:
        """Judge the window's intervals from `start` on, all within one UTC day and each only once.

        `stamps` [intervals] is the time of the newest reading up to and including each interval.
        """
        self.picture.beliefs.grow(len(self.picture.channels))
        alerts = []
        if start // INTERVALS_PER_DAY != self.progress.day:
            alerts += self._start_day(start, int(stamps[0]))
        if not self.methods.switch:
            return alerts + self._watch(start, stamps)
        # A classifier may move a switch in any interval, and the watch must see that in order.
        done = 0
        for row, verdicts in enumerate(self._classify(start, len(stamps))):
            for switch_id, chance in verdicts.items():
                tally = self.progress.tallies.setdefault(switch_id, Tally())
                if tally.against or not tally.support:
                    alerts += self._watch(start + done, stamps[done:row])
                    done = row
                alerts += count_verdict(self.picture, switch_id, tally, chance, start + row, int(stamps[row]))
        return alerts + self._watch(start + done, stamps[done:])

    def set_records(self, records: AreaRecords) -> None:
        if self.picture.set_records(records):
            self.progress.next_survey = 0
        if self.switching:
            self.switching = Switching.resume(self.picture, self.switching.gaps, self.switching.watched)

    def topology(self) -> Topology:
        return self.picture.topology()

    def export(self) -> dict[str, NDArray]:
        """Plain arrays of numbers or text. Most of them change once a day at most."""
        return export_state(self.picture, self.progress, self.recent, self.switching)

    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Go on from `export`. The records may have changed in between."""
        self.progress, self.recent, self.switching = restore_state(arrays, self.picture, self.window)

    def _start_day(self, start: int, now: int) -> list[Alert]:
        picture, progress = self.picture, self.progress
        if progress.day < 0:
            progress.first = start
        progress.day, progress.next_look = start // INTERVALS_PER_DAY, {}
        midnight = progress.day * INTERVALS_PER_DAY
        surveyed = progress.day >= progress.next_survey and self._survey(midnight)
        if not self.recent:
            return []
        recent, stride = self.recent, self.recent.baseline.stride
        since = picture.beliefs.since // stride
        if not np.array_equal(since, recent.seating.since):
            seating = unseat_movers(recent.seating, since)
            recent = self.recent = Recent(self.window, recent.baseline, recent.neighbourhood, seating)
        guests = ~recent.seating.resident & ~picture.beliefs.steady
        recent.cover(midnight // stride - LOOK_BACK, midnight // stride)
        seat_guests(picture, recent, midnight // stride)
        if not self.switching or not (surveyed or picture.beliefs.steady[guests].any()):
            return []
        times = min(progress.first * INTERVAL_SECONDS, now), now
        mismatches = Mismatches(picture, recent, self.switching, times, midnight // stride)
        two_days = midnight - progress.first >= 2 * INTERVALS_PER_DAY
        return [*mismatches.of_switches(), *mismatches.of_meters()] if two_days else []

    def _survey(self, midnight: int) -> bool:
        picture, progress = self.picture, self.progress
        history = fit_history(picture, self.window, progress.first, midnight)
        if not history:
            return False
        # A wrong switch record puts a section with the wrong transformer: then the pass is repeated.
        for _ in range(2):
            before = picture.closed()
            survey(picture, history, self.methods)
            picture.sites = picture.beliefs.of(history.neighbourhood.columns)
            self.switching = Switching.survey(picture, history, set(progress.tallies))
            picture.follow_switches()
            if picture.closed() == before:
                break
        stride = history.baseline.stride
        seating = seat_residents(
            history.neighbourhood, len(picture.channels), picture.beliefs.since // stride
        )
        self.recent = Recent(self.window, history.baseline, history.neighbourhood, seating)
        watched_days = round(len(history.intervals) * stride / INTERVALS_PER_DAY)
        progress.next_survey = progress.day + min(max(1, watched_days * 3 // 4), LONGEST_WAIT_DAYS)
        switched = max((belief.changed for belief in picture.conclusions.switches.values()), default=0)
        if midnight - switched < AFTER_SWITCHING:
            progress.next_survey = min(
                progress.next_survey, (switched + AFTER_SWITCHING) // INTERVALS_PER_DAY + 1
            )
        return True

    def _watch(self, start: int, stamps: Ints) -> list[Alert]:
        if not self.recent or not len(stamps):
            return []
        recent, progress, stride = self.recent, self.progress, self.recent.baseline.stride
        first, stop = start // stride, (start + len(stamps)) // stride
        recent.cover(first - LOOK_BACK, stop)
        meters = sorted(screen(recent, first, stop), key=lambda suspect: (suspect[0], suspect[2], suspect[1]))
        links = self.switching.suspects(recent, first, stop) if self.switching else []
        moves = Moves(self.picture, recent, progress.next_look) if meters else None
        alerts: list[Alert] = []
        while links or meters:
            # Switches first: a moved one explains the meters beside it.
            if self.switching and links and (not meters or links[0][0] <= meters[0][0]):
                end, index = links.pop(0)
                district = self.switching.districts[index]
                if any(self.switching.ids[switch] in progress.tallies for switch in district.switches):
                    continue
                before = self.picture.closed()
                alerts += self.switching.consider(index, recent, end, int(stamps[end * stride - 1 - start]))
                progress.switching |= dict.fromkeys(district.nodes, end + HOLD_ROWS)
                if changed := self.picture.closed() != before:
                    progress.next_survey = min(
                        progress.next_survey, (end * stride + SETTLE) // INTERVALS_PER_DAY + 1
                    )
                resume = [link for link in links if link[0] == end]
            elif moves:
                end, series, span = meters.pop(0)
                held = {feeder for feeder, until in progress.switching.items() if end <= until}
                since = self.picture.beliefs.since.copy()
                alerts += moves.consider(series, end, span, int(stamps[end * stride - 1 - start]), held)
                changed, resume = not np.array_equal(since, self.picture.beliefs.since), []
            if changed and self.switching:
                links = resume + self.switching.suspects(recent, end, stop)
        return alerts

    def _classify(self, start: int, count: int) -> list[dict[str, float]]:
        """For each interval, the chance that each switch with a verdict is closed."""
        assert self.methods.switch
        picture, times = self.picture, np.arange(start, start + count) * INTERVAL_SECONDS
        voltage = 1 + self.window.read(start, start + count)
        sample = SwitchSample(
            picture.records, times, voltage, picture.channels.meter_ids, picture.channels.terminals
        )
        verdicts = self.methods.switch.classify(sample)
        known = [switch_id for switch_id in picture.conclusions.switches if switch_id in verdicts]
        return [
            {
                switch_id: float(verdicts[switch_id][row])
                for switch_id in known
                if np.isfinite(verdicts[switch_id][row])
            }
            for row in range(count)
        ]
