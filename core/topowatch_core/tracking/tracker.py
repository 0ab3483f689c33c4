"""Follows one area's topology through time, at two speeds.

At some midnights a thorough pass works out the whole topology and fits the predictions afresh. In
between, every second row is screened for meters and switches that no longer fit.
"""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.methods.interface import Methods
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords
from topowatch_core.topology import Topology
from topowatch_core.tracking.classified import classify
from topowatch_core.tracking.hindsight import late_changes
from topowatch_core.tracking.history import HISTORY_DAYS, SAME_PHASE_FROM, History, fit_history
from topowatch_core.tracking.links import Links
from topowatch_core.tracking.mismatches import Mismatches
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.progress import NEVER, Progress
from topowatch_core.tracking.recent import Recent
from topowatch_core.tracking.schedule import plan_refit, plan_survey, survey_is_due
from topowatch_core.tracking.seating import seat_guests, seat_residents, unseat_movers
from topowatch_core.tracking.storage import export_state, restore_state
from topowatch_core.tracking.strays import find_strays
from topowatch_core.tracking.survey import AFTER_SWITCHING, survey
from topowatch_core.tracking.switch_survey import survey_switches
from topowatch_core.tracking.transfers import rename_transferred
from topowatch_core.tracking.upheavals import FEWEST_CHANNELS, note_upheavals
from topowatch_core.tracking.watch import watch
from topowatch_core.window import Window

__all__ = ["HISTORY_DAYS", "Tracker"]

MISMATCHES_FROM = 2 * INTERVALS_PER_DAY
"""Intervals of watching before any record is called wrong."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self.window, self.methods = window, methods
        self.picture, self.progress = Picture(records, channels), Progress()
        self.recent: Recent | None = None
        self.links: Links | None = None

    def judge(self, start: int, stamps: NDArray[np.int64]) -> list[Alert]:
        """Judge the window's intervals from `start` on, all within one UTC day and each only once.

        `stamps` [intervals] is the time of the newest reading up to and including each interval.
        """
        self.picture.beliefs.grow(len(self.picture.channels))
        alerts = []
        if start // INTERVALS_PER_DAY != self.progress.day:
            alerts += self._start_day(start, int(stamps[0]))
        if self.recent:
            alerts += watch(self.picture, self.progress, self.recent, self.links, start, stamps)
        if self.methods.switch:
            verdicts = classify(self.methods.switch, self.picture, self.window, start, stamps)
            tallies = self.picture.conclusions.tallies
            alerts = [a for a in alerts if a.field != "state" or a.subject not in tallies] + verdicts
        return sorted(alerts, key=lambda alert: alert.detected_at)

    def set_records(self, records: AreaRecords) -> None:
        if self.picture.set_records(records):
            self.progress.next_survey = 0
        if self.links:
            self.links = Links.resume(self.picture, self.links.gaps, self.links.watched)

    def topology(self) -> Topology:
        return self.picture.topology()

    def shed(self) -> None:
        """Free the memory that only saves time: the next intervals rebuild what they need of it."""
        if self.recent:
            self.recent.shed()

    def export(self) -> dict[str, NDArray]:
        """Plain arrays of numbers or text. Most of them change once a day at most."""
        return export_state(self.picture, self.progress, self.recent, self.links)

    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Go on from `export`. The records may have changed in between."""
        self.progress, self.recent, self.links = restore_state(arrays, self.picture, self.window)
        if not self.methods.switch:
            self.picture.conclusions.tallies = {}

    def _start_day(self, start: int, now: int) -> list[Alert]:
        picture, progress = self.picture, self.progress
        progress.begin_day(start, self.recent.channels if self.recent else 0)
        midnight = progress.day * INTERVALS_PER_DAY
        old_enough = midnight - progress.first >= MISMATCHES_FROM
        # Before any new fit, which would take a failing prediction for a noisy one.
        recent = self._unseat_movers()
        misplaced = (
            recent and old_enough and note_upheavals(picture, recent, midnight // recent.baseline.stride)
        )
        thorough, history = survey_is_due(progress, bool(misplaced)), None
        if thorough or progress.day >= progress.next_refit:
            if recent and self.links:
                rename_transferred(self.links, recent, midnight // recent.baseline.stride)
            history = fit_history(picture, self.window, recent, progress.first, midnight, thorough)
        alerts = self._pass(history, thorough, now) if history else []
        plan_refit(progress, picture.conclusions)
        if not (recent := self._unseat_movers()):
            return []

        end = midnight // recent.baseline.stride
        newcomers = ~recent.seating.resident & ~picture.beliefs.steady
        recent.cover(end - recent.reach, end)
        seat_guests(picture, recent, end)
        if self.links and old_enough and ((history and thorough) or picture.beliefs.steady[newcomers].any()):
            times = min(progress.first * INTERVAL_SECONDS, now), now
            alerts += Mismatches(picture, recent, self.links, times, end).find()
        return alerts

    def _unseat_movers(self) -> Recent | None:
        """The predictions without the channels that have left their sites."""
        if recent := self.recent:
            since = self.picture.beliefs.since // recent.baseline.stride
            if not np.array_equal(since, recent.seating.since):
                seating = unseat_movers(recent.seating, since)
                recent = self.recent = Recent(self.window, recent.baseline, recent.neighbourhood, seating)
        return recent

    def _pass(self, history: History, thorough: bool, now: int) -> list[Alert]:
        picture, beliefs, columns = self.picture, self.picture.beliefs, history.neighbourhood.columns
        before, alerts = beliefs.of(columns), []
        # A wrong switch record puts a section with the wrong transformer: then the pass is repeated.
        for _ in range(2):
            closed = picture.closed()
            survey(picture, history, self.methods, thorough)
            alerts += find_strays(picture, history, now) if thorough else []
            picture.sites = beliefs.of(columns)
            self.links, late = survey_switches(picture, history, now)
            alerts += late
            picture.follow_switches()
            if picture.closed() == closed:
                break
        beliefs.steady[columns] = (before.phase == picture.sites.phase) & (
            before.feeder == picture.sites.feeder
        )
        stride = history.baseline.stride
        seating = seat_residents(history.neighbourhood, len(picture.channels), beliefs.since // stride)
        self.recent = Recent(self.window, history.baseline, history.neighbourhood, seating)
        alerts += late_changes(picture, history, before, now)

        upheavals = picture.conclusions.upheavals.items()
        picture.conclusions.upheavals = {f: at for f, at in upheavals if at + AFTER_SWITCHING > history.stop}
        # A site whose phase or transformer was overturned is still predicted from the old one.
        overturned = (before.phase_confidence > SAME_PHASE_FROM) & (before.phase != picture.sites.phase)
        picture.sites.phase[overturned] = before.phase[overturned]
        foreign = (before.transformer != picture.sites.transformer) & (before.transformer != "")
        stale = overturned.sum() >= FEWEST_CHANNELS or foreign.any()
        self.progress.next_refit = self.progress.day + 1 if stale else NEVER
        if thorough:
            plan_survey(self.progress, len(history.intervals) * stride)
        return alerts
