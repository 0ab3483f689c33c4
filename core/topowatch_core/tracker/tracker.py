"""Follows one area's topology through time, at two speeds.

At some midnights a pass works out the whole topology and fits the predictions afresh. In between, every
second row is screened for meters and switches that no longer fit.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerting.coverage import unexplained
from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.estimate.answers import channel_answers, topology
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Ints, Names
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.records import AreaRecords, Work, without_export_stamps
from topowatch_core.switches.classifier import classify
from topowatch_core.topology import Topology
from topowatch_core.tracker import handover
from topowatch_core.tracker.daily import JUDGED_FROM, Daily
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.late import days_between, judge_late
from topowatch_core.tracker.rewinding import as_before, backlog_has_come, history_from, news_among
from topowatch_core.tracker.storage import from_arrays, to_arrays
from topowatch_core.tracker.version_1 import from_version_1, is_version_1
from topowatch_core.tracker.watching import watch
from topowatch_core.window import Window

LATE_EVERY = 4
"""Intervals between two looks at late readings."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self._channels, self._methods, records = channels, methods, without_export_stamps(records)
        self._knowledge = Knowledge(window, Estimate(records, channels))
        self._knowledge.ledger.note_records(records, 0, {})
        self._provisional: Estimate | Literal["due"] | None = None
        """The answers after the last look of `finish`. A restored tracker takes that look when asked."""
        self._work: Sequence[Work] = ()

    def judge(self, start: int, stamps: NDArray[np.int64], work: Sequence[Work]) -> list[Alert]:
        """Judge the window's intervals from `start` on, all within one UTC day and each only once.

        `stamps` [intervals] is the time of the newest reading up to and including each interval.
        """
        self._work = work
        alerts = self._take_new_records(start, int(stamps[0]))
        if start % DAY == 0 or (start + len(stamps)) // LATE_EVERY > start // LATE_EVERY:
            alerts += self._take_late(start, int(stamps[0]), can_wait=start % DAY > 0)
        knowledge = self._knowledge
        if start // DAY * DAY != knowledge.schedule.today:
            alerts += self._daily().start_day(start, int(stamps[0]))
        if method := self._methods.switch:
            for interval, finding in classify(
                method, knowledge.estimate, knowledge.window, start, start + len(stamps)
            ):
                alerts += knowledge.accept([finding], int(stamps[interval - start]))
        alerts += watch(knowledge, self._methods, start, stamps)
        return sorted(alerts, key=lambda alert: alert.detected_at)

    def note_backlog(self, start: int, stop: int) -> None:
        """Late readings have begun to fill these intervals, which were a gap when they were judged."""
        schedule = self._knowledge.schedule
        earlier = schedule.backlog or (start, stop)
        schedule.backlog = min(start, earlier[0]), max(stop, earlier[1])

    def set_records(self, records: AreaRecords) -> None:
        knowledge, self._provisional = self._knowledge, None
        records = without_export_stamps(records)
        if records != knowledge.estimate.records:
            knowledge.schedule.next_survey = 0
        knowledge.estimate.set_records(records, self._channels)
        self._note_records()
        if knowledge.links and knowledge.links.graph.layout.digest != knowledge.estimate.layout.digest:
            knowledge.links = None

    def topology(self) -> Topology:
        estimate = self._latest_estimate()
        knowledge, recent = self._knowledge, self._knowledge.recent
        found = topology(estimate, unexplained(estimate, knowledge.ledger, knowledge.window.stop))
        return replace(found, makes=recent.model.baseline.sampling.makes()) if recent else found

    def places(self) -> list[Names]:
        """[channels] each: the transformer, feeder and phase that `topology` gives, at far less cost."""
        return [values for values, _ in channel_answers(self._latest_estimate()).values()]

    def placed_since(self) -> Ints:
        self._knowledge.estimate.set_channels(self._channels)
        return self._knowledge.estimate.placed_since()

    def finish(self, now: int) -> list[Alert]:
        """Input has ended at `now`, in epoch seconds."""
        stop = self._knowledge.window.stop
        alerts = self._take_new_records(stop, now) + self._take_late(stop, now, can_wait=False)
        alerts += self.take_undated_confirmations(now)
        self._provisional = self._daily().provisional()
        return alerts

    def take_undated_confirmations(self, now: int) -> list[Alert]:
        """All history has been read. Those whose meters have not moved held all along."""
        knowledge, estimate, stop = self._knowledge, self._knowledge.estimate, self._knowledge.window.stop
        estimate.set_channels(self._channels)
        register, speaks = estimate.register, estimate.record_speaks(estimate.beliefs.rephased, stop)
        if not knowledge.recent or not (register.confirmed & speaks & ~estimate.confirmed()).any():
            return []
        alerts: list[Alert] = []
        estimate.undated_hold = True
        for _ in range(2):  # no record is called wrong on the word of one pass
            knowledge.schedule.next_survey = 0
            alerts += self._daily().make_pass(stop, now, set(), set())
        estimate.undated_hold = False
        return alerts + self._daily().report(stop, now)

    def hand_over(self, groups: list[Ints], successor: AreaRecords) -> list[handover.Conclusions]:
        """On each group of channels. They take no further part here."""
        if not groups:
            return []
        knowledge, leaving, self._provisional = self._knowledge, np.concatenate(groups), None
        knowledge.estimate.set_channels(self._channels)
        told = [handover.conclusions_on(knowledge, group, leaving, successor) for group in groups]
        handover.let_go(knowledge, leaving, told)
        return told

    def take_over(self, channels: Ints, told: handover.Conclusions) -> None:
        self._knowledge.estimate.set_channels(self._channels)
        handover.adopt(self._knowledge, channels, told)
        self._provisional = None

    def shed(self) -> None:
        """Free the memory that only saves time: the next intervals rebuild what they need of it."""
        if self._knowledge.recent:
            self._knowledge.recent.shed()

    def export(self) -> dict[str, NDArray]:
        """Plain arrays of numbers or text. Most of them change once a day at most."""
        self._knowledge.estimate.set_channels(self._channels)
        self._knowledge.schedule.has_last_look = self._provisional is not None
        return to_arrays(self._knowledge)

    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Go on from `export`. The records may have changed in between."""
        window, records = self._knowledge.window, self._knowledge.estimate.records
        read = from_version_1 if is_version_1(arrays) else from_arrays
        self._knowledge = read(arrays, records, self._channels, window, bool(self._methods.switch))
        self._provisional = "due" if self._knowledge.schedule.has_last_look else None
        self._note_records()

    def _latest_estimate(self) -> Estimate:
        self._knowledge.estimate.set_channels(self._channels)
        if isinstance(self._provisional, str):
            self._provisional = self._daily().provisional()
        return self._provisional or self._knowledge.estimate

    def _take_new_records(self, stop: int, now: int) -> list[Alert]:
        knowledge, schedule, self._provisional = self._knowledge, self._knowledge.schedule, None
        knowledge.estimate.set_channels(self._channels)
        alerts: list[Alert] = []
        if not schedule.next_survey and schedule.last_survey:
            if not knowledge.recent:
                knowledge.estimate.set_records(knowledge.estimate.records, self._channels)
                self._note_records()  # what has been taken over may go by its old names
            if not knowledge.recent and stop // DAY * DAY == schedule.today:
                # A migration or a rename keeps no predictions.
                alerts += self._daily().make_pass(stop, now, set(), set())
            alerts += knowledge.ledger.withdrawals(knowledge.estimate, now, by_answers=False)
        return alerts

    def _take_late(self, stop: int, now: int, can_wait: bool) -> list[Alert]:
        """Judges the readings from before `stop` that came late. A backlog may wait for its rest."""
        knowledge, schedule, window = self._knowledge, self._knowledge.schedule, self._knowledge.window
        if schedule.today < 0:
            return []
        if backlog := schedule.backlog:
            has_come = backlog_has_come(window, *backlog, can_wait)
            if can_wait and not has_come:
                return []
            schedule.backlog, backlog = None, backlog if has_come else None
        channels, since = window.take_late()
        first = history_from(window, schedule.first) if len(channels) else None
        start = max(backlog[0], stop - window.length + JUDGED_FROM) // DAY * DAY if backlog else stop
        if first is not None or (backlog and start < schedule.first + JUDGED_FROM):
            estimate = Estimate(
                knowledge.estimate.records, self._channels, tallies=knowledge.estimate.tallies
            )
            return self._judge_again(Knowledge(window, estimate), first or schedule.first, stop, now)
        if backlog:
            return self._judge_again(as_before(knowledge, start), start, stop, now)
        return judge_late(knowledge, (channels, since), stop, now) if len(channels) else []

    def _judge_again(self, knowledge: Knowledge, start: int, stop: int, now: int) -> list[Alert]:
        old, self._knowledge, found = self._knowledge, knowledge, []
        for begin, end in days_between(start, stop):
            found += self._daily().start_day(begin, now)
            found += watch(knowledge, self._methods, begin, np.full(end - begin, now))
        news = news_among(found, knowledge, old.ledger, old.schedule.first, start, now)
        return news + self._daily().report(stop, now)

    def _note_records(self) -> None:
        knowledge, estimate = self._knowledge, self._knowledge.estimate
        knowledge.ledger.note_records(estimate.records, knowledge.window.stop, estimate.renamed)
        if estimate.renamed:
            knowledge.forget_fits()

    def _daily(self) -> Daily:
        return Daily(self._knowledge, self._methods, self._channels.offsets, self._work)
