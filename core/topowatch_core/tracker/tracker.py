"""Follows one area's topology through time, at two speeds.

At some midnights a pass works out the whole topology and fits the predictions afresh. In between, every
second row is screened for meters and switches that no longer fit.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerting.coverage import default_phase_alerts, unexplained
from topowatch_core.alerting.mismatches import mismatch_alerts
from topowatch_core.alerting.work import unseen_work_alerts
from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.estimate.answers import ANSWERS, topology
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.meter_changes.laterals import find_laterals, missed_a_tap_change
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Flags, Ints, codes_of
from topowatch_core.prediction.sampling import LATEST, stride_of
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.records import AreaRecords, Work
from topowatch_core.switches.classifier import classify
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.transfers import rename_phases, transferred_sections
from topowatch_core.topology import Topology
from topowatch_core.tracker import handover
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.late import days_between, judge_late
from topowatch_core.tracker.passes import Pass
from topowatch_core.tracker.rewinding import as_before, backlog_has_come, history_from, news_among
from topowatch_core.tracker.storage import from_arrays, to_arrays
from topowatch_core.tracker.version_1 import from_version_1, is_version_1
from topowatch_core.tracker.watching import watch
from topowatch_core.window import MISSING, Window

LONGEST_WAIT, NOISY_WAIT, SHORTEST_WAIT = 12 * DAY, 8 * DAY, 3 * DAY
"""Between passes over the area; where they find what the watch cannot; and before one that is called
early. At first each waits as long as the history is."""
FEW_UNSURE = 0.03
"""The share of channels that is not worth a pass when input ends."""
LATE_EVERY = 4
"""Intervals between two looks at late readings."""
JUDGED_FROM = 2 * DAY
"""Intervals of watching before any record is called wrong."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self._channels, self._methods = channels, methods
        self._knowledge = Knowledge(window, Estimate(records, channels))
        self._knowledge.ledger.note_records(records, 0, {})
        self._provisional: Estimate | None = None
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
            alerts += self._start_day(start, int(stamps[0]))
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

    def _take_new_records(self, stop: int, now: int) -> list[Alert]:
        knowledge, schedule, self._provisional = self._knowledge, self._knowledge.schedule, None
        knowledge.estimate.set_channels(self._channels)
        alerts: list[Alert] = []
        if not schedule.next_survey and schedule.last_survey:
            if not knowledge.recent:
                knowledge.estimate.set_records(knowledge.estimate.records, self._channels)
                self._note_records()  # what has been taken over may go by its old names
            if not knowledge.recent and stop // DAY * DAY == schedule.today:
                alerts += self._pass(stop, now, set(), set())  # a migration or a rename keeps no predictions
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
            found += self._start_day(begin, now)
            found += watch(knowledge, self._methods, begin, np.full(end - begin, now))
        news = news_among(found, knowledge, old.ledger, old.schedule.first, start, now)
        return news + self._report(stop, now)

    def set_records(self, records: AreaRecords) -> None:
        knowledge, self._provisional = self._knowledge, None
        if records != knowledge.estimate.records:
            knowledge.schedule.next_survey = 0
        knowledge.estimate.set_records(records, self._channels)
        self._note_records()
        if knowledge.links and knowledge.links.graph.layout.digest != knowledge.estimate.layout.digest:
            knowledge.links = None

    def topology(self) -> Topology:
        self._knowledge.estimate.set_channels(self._channels)
        estimate = self._provisional or self._knowledge.estimate
        knowledge, recent = self._knowledge, self._knowledge.recent
        found = topology(estimate, unexplained(estimate, knowledge.ledger, knowledge.window.stop))
        return replace(found, makes=recent.model.baseline.sampling.makes()) if recent else found

    def finish(self, now: int) -> list[Alert]:
        """Input has ended at `now`, in epoch seconds."""
        stop = self._knowledge.window.stop
        alerts = self._take_new_records(stop, now) + self._take_late(stop, now, can_wait=False)
        self._answer_provisionally()
        return alerts

    def _answer_provisionally(self) -> None:
        """Until more input comes, answers that are not sure take in the readings since the last pass, and
        phase names the confirmations."""
        knowledge, schedule, stop = self._knowledge, self._knowledge.schedule, self._knowledge.window.stop
        before = knowledge.estimate.beliefs
        unsure = before.phase_confidence < ANSWERS.sure
        is_behind = stop - max(schedule.last_survey, schedule.first) >= (stop - schedule.first) / 4
        confirmed = self._newly_confirmed(stop)
        if not confirmed.any() and not (
            unsure.sum() > FEW_UNSURE * len(unsure) and (is_behind or schedule.next_survey == 0)
        ):
            return
        trial = Knowledge(knowledge.window, copy(knowledge.estimate), recent=copy(knowledge.recent))
        if Pass(trial, self._methods, stop, 0).survey_area(self._channels.offsets):
            self._provisional, after = copy(knowledge.estimate), trial.estimate.beliefs
            # A transformer's letters change together, or not at all.
            turned = (after.phase != before.phase) & ~unsure
            transformer = codes_of(after.transformer)[1]
            is_renamed = 4 * np.bincount(transformer, turned) > np.bincount(transformer, ~unsure)
            chosen = unsure | confirmed | is_renamed[transformer]
            meters = np.isin(trial.estimate.register.meter, trial.estimate.register.meter[chosen])
            values = {name: column[meters] for name, column in vars(after).items()}
            self._provisional.apply(Placement(np.flatnonzero(meters), values, trial.estimate.phase_names))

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
        return to_arrays(self._knowledge)

    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Go on from `export`. The records may have changed in between."""
        window, records = self._knowledge.window, self._knowledge.estimate.records
        read = from_version_1 if is_version_1(arrays) else from_arrays
        self._knowledge = read(arrays, records, self._channels, window, bool(self._methods.switch))
        self._note_records()

    def _note_records(self) -> None:
        knowledge, estimate = self._knowledge, self._knowledge.estimate
        knowledge.ledger.note_records(estimate.records, knowledge.window.stop, estimate.renamed)
        if estimate.renamed:
            knowledge.forget_fits()

    def _newly_confirmed(self, stop: int) -> Flags:
        """[channels]: by a record that holds now, and that the last pass may not have had."""
        register, schedule = self._knowledge.estimate.register, self._knowledge.schedule
        is_new = (register.valid_from > schedule.last_survey) | (not schedule.next_survey)
        return register.confirmed & is_new & (register.valid_from <= stop)

    def _start_day(self, start: int, now: int) -> list[Alert]:
        knowledge, schedule, estimate = self._knowledge, self._knowledge.schedule, self._knowledge.estimate
        if schedule.today < 0:
            schedule.first = schedule.first or start
        midnight = schedule.today = start // DAY * DAY
        for reason in ("nothing found", "switch in doubt"):
            knowledge.holds.take_ended(reason, midnight)
        is_old_enough = midnight - schedule.first >= JUDGED_FROM
        is_early = (
            is_old_enough
            and self._look_back(midnight, now)
            and midnight >= schedule.last_survey + SHORTEST_WAIT
        )
        renamed = self._rename_transferred(midnight, now)
        due = {hold.scope for hold in knowledge.holds.take_ended("rearranged", midnight)}
        for feeder, onset in estimate.laterals.items():
            if onset + IDENTIFICATION.settling <= midnight:
                due |= set(estimate.beliefs.transformer[estimate.beliefs.feeder == feeder])

        if is_early or self._newly_confirmed(midnight).any() or self._is_read_less_often(midnight):
            schedule.next_survey = midnight
        return self._pass(midnight, now, due, renamed) + self._report(midnight, now)

    def _report(self, stop: int, now: int) -> list[Alert]:
        """What the answers say of the records, of announced work and of earlier alerts."""
        knowledge, first = self._knowledge, self._knowledge.schedule.first
        estimate, ledger = knowledge.estimate, knowledge.ledger
        alerts = list(ledger.withdrawals(estimate, now))
        if knowledge.recent and stop - first >= JUDGED_FROM:
            alerts += mismatch_alerts(estimate, ledger, knowledge.recent, knowledge.links, first, stop, now)
            alerts += default_phase_alerts(estimate, ledger, first * INTERVAL_SECONDS, now)
            watched = range(max(first + JUDGED_FROM, stop - knowledge.window.length), stop)
            alerts += unseen_work_alerts(estimate, ledger, knowledge.window, self._work, watched, now)
        return alerts

    def _is_read_less_often(self, midnight: int) -> bool:
        """Than the rows of the model ask for. Only a pass over the area makes them longer."""
        if not (recent := self._knowledge.recent):
            return False
        seen = self._knowledge.window.steps(midnight - LATEST, midnight) != MISSING
        return bool(seen.any()) and stride_of(seen) > recent.model.baseline.stride

    def _pass(self, stop: int, now: int, rearranged: set[str], renamed: set[str]) -> list[Alert]:
        schedule, work = self._knowledge.schedule, Pass(self._knowledge, self._methods, stop, now)
        if stop >= schedule.next_survey:
            if days := round(work.survey_area(self._channels.offsets) / DAY):
                schedule.last_survey = stop
            schedule.next_survey = schedule.today + min(max(days, 1) * DAY, self._longest_wait())
        elif rearranged:
            work.survey_transformers(rearranged)
        elif renamed:
            work.refit(renamed)
        work.publish()
        return work.alerts

    def _longest_wait(self) -> int:
        recent = self._knowledge.recent
        is_clear = recent and not recent.model.usual_noise.is_noisy and recent.model.baseline.stride == 1
        return LONGEST_WAIT if is_clear else NOISY_WAIT

    def _look_back(self, midnight: int, now: int) -> bool:
        """Before any new fit, which would take a failing prediction for a noisy one. True if a site
        is misplaced."""
        if not (recent := self._knowledge.recent):
            return False
        end = midnight // recent.model.baseline.stride
        recent.cover(end - recent.model.look_back, end)
        self._knowledge.accept(list(find_laterals(self._knowledge.estimate, recent, end)), now)
        return missed_a_tap_change(recent, end)

    def _rename_transferred(self, midnight: int, now: int) -> set[str]:
        """The transformers that have sections with new phase names."""
        knowledge, estimate = self._knowledge, self._knowledge.estimate
        recent, links, arrangement = knowledge.recent, knowledge.links, estimate.arrangement
        sections = transferred_sections(estimate, links) if links else set()
        latest = max((at for section in sections for at in arrangement.switchings(section)), default=0)
        if not (recent and links and sections) or midnight < latest + SWITCHES.one_operation:
            return set()
        end = midnight // recent.model.baseline.stride
        recent.cover(end - recent.model.look_back, end)
        findings = list(rename_phases(estimate, links, recent, end))
        knowledge.accept(findings, now)
        knowledge.links = replace(
            links, fed_by=[arrangement.supply.get(feeder, "") for feeder in links.graph.metered]
        )
        return {name for finding in findings for name in estimate.beliefs.transformer[finding.channels]}
