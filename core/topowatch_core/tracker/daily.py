"""Once a day: decides which pass is due, makes it, and sets its answers against the records."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from topowatch_core.alerting.coverage import default_phase_alerts
from topowatch_core.alerting.mismatches import mismatch_alerts
from topowatch_core.alerting.work import unseen_work_alerts
from topowatch_core.alerts import Alert
from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.meter_changes.laterals import find_laterals, tap_steps
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Flags, codes_of
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.sampling import LATEST, stride_of
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.records import Work
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.transfers import rename_phases, transferred_sections
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.passes import Pass
from topowatch_core.window import MISSING

LONGEST_WAIT, NOISY_WAIT, SHORTEST_WAIT = 12 * DAY, 8 * DAY, 3 * DAY
"""Between passes over the area; where they find what the watch cannot; and before one that is called
early. At first each waits as long as the history is."""
FEW_UNSURE = 0.03
"""The share of channels that is not worth a pass when input ends."""
JUDGED_FROM = 2 * DAY
"""Intervals of watching before any record is called wrong."""


class Daily:
    def __init__(
        self, knowledge: Knowledge, methods: Methods, offsets: list[int], work: Sequence[Work]
    ) -> None:
        self._knowledge, self._methods, self._offsets, self._work = knowledge, methods, offsets, work

    def start_day(self, start: int, now: int) -> list[Alert]:
        knowledge, schedule, estimate = self._knowledge, self._knowledge.schedule, self._knowledge.estimate
        if schedule.today < 0:
            schedule.first = schedule.first or start
        midnight = schedule.today = start // DAY * DAY
        knowledge.holds.take_ended("nothing found", midnight)
        knowledge.holds.take_ended("in doubt", midnight)
        spoilt, is_misplaced = self._look_back(midnight, now)
        is_early = is_misplaced and midnight >= schedule.last_survey + SHORTEST_WAIT
        stale = spoilt | self._rename_transferred(midnight, now)
        due = {hold.scope for hold in knowledge.holds.take_ended("rearranged", midnight)}
        for feeder, onset in estimate.laterals.items():
            if onset + IDENTIFICATION.settling <= midnight:
                due |= set(estimate.beliefs.transformer[estimate.beliefs.feeder == feeder])

        if (
            is_early
            or estimate.has_news_for_names(schedule.last_survey, midnight)
            or self._is_read_less_often(midnight)
            or self._has_untimed_newcomer(midnight)
        ):
            schedule.next_survey = midnight
        return self.make_pass(midnight, now, due, stale) + self.report(midnight, now)

    def report(self, stop: int, now: int) -> list[Alert]:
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

    def make_pass(self, stop: int, now: int, rearranged: set[str], stale: set[str]) -> list[Alert]:
        schedule, work = self._knowledge.schedule, Pass(self._knowledge, self._methods, stop, now)
        if stop >= schedule.next_survey:
            if days := round(work.survey_area(self._offsets) / DAY):
                schedule.last_survey = stop
            schedule.next_survey = schedule.today + self._wait(days)
        else:
            if rearranged:
                work.survey_transformers(rearranged)
            if stale - rearranged:
                work.refit(stale - rearranged)
        work.publish()
        return work.alerts

    def _newly_confirmed(self, stop: int) -> Flags:
        """[channels]: by a record that holds now, and that the last pass may not have had."""
        register, schedule = self._knowledge.estimate.register, self._knowledge.schedule
        is_new = (register.valid_from > schedule.last_survey) | (not schedule.next_survey)
        return register.confirmed & is_new & (register.valid_from <= stop)

    def _is_read_less_often(self, midnight: int) -> bool:
        """Than the rows of the model ask for. Only a pass over the area makes them longer."""
        if not (recent := self._knowledge.recent):
            return False
        seen = self._knowledge.window.steps(midnight - LATEST, midnight) != MISSING
        return bool(seen.any()) and stride_of(seen) > recent.model.baseline.stride

    def _has_untimed_newcomer(self, midnight: int) -> bool:
        """Where meters sample apart, it cannot be placed until a pass has learnt when it does."""
        recent, window = self._knowledge.recent, self._knowledge.window
        if not recent or not ((sampling := recent.model.baseline.sampling).is_polled or sampling.delay.any()):
            return False
        new = np.arange(len(recent.model.baseline.centre), window.cells.shape[1])
        readings = np.count_nonzero(window.steps(midnight - DAY, midnight, new) != MISSING, axis=0)
        return bool((readings >= PREDICTION.fewest_readings).any())

    def _wait(self, days: int) -> int:
        """After a pass over the area that had so many days."""
        recent = self._knowledge.recent
        return min(max(days, 1) * DAY, LONGEST_WAIT if recent and recent.model.is_clear else NOISY_WAIT)

    def _look_back(self, midnight: int, now: int) -> tuple[set[str], bool]:
        """Before any new fit, which would take a failing prediction for a noisy one. The transformers that
        a meter has left for one with another tap, and whether a site is misplaced."""
        knowledge, estimate = self._knowledge, self._knowledge.estimate
        if not (recent := knowledge.recent) or midnight - knowledge.schedule.first < JUDGED_FROM:
            return set(), False
        model, end = recent.model, midnight // recent.model.baseline.stride
        recent.cover(end - model.look_back, end)
        knowledge.accept(list(find_laterals(estimate, recent, end)), now)
        spoilt, misplaced = tap_steps(estimate, recent, end)
        return set(model.places.transformer[model.place[spoilt]]), bool(len(misplaced))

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

    def provisional(self) -> Estimate | None:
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
            return None
        trial = Knowledge(knowledge.window, copy(knowledge.estimate), recent=copy(knowledge.recent))
        if Pass(trial, self._methods, stop, 0).survey_area(self._offsets):
            provisional, after = copy(knowledge.estimate), trial.estimate.beliefs
            # A transformer's letters change together, or not at all.
            turned = (after.phase != before.phase) & ~unsure
            transformer = codes_of(after.transformer)[1]
            is_renamed = 4 * np.bincount(transformer, turned) > np.bincount(transformer, ~unsure)
            chosen = unsure | confirmed | is_renamed[transformer]
            meters = np.isin(trial.estimate.register.meter, trial.estimate.register.meter[chosen])
            values = {name: column[meters] for name, column in vars(after).items()}
            provisional.apply(Placement(np.flatnonzero(meters), values, trial.estimate.phase_names))
            return provisional
        return None
