"""Follows one area's topology through time, at two speeds.

At some midnights a pass works out the whole topology and fits the predictions afresh. In between, every
second row is screened for meters and switches that no longer fit.
"""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerting.mismatches import mismatch_alerts
from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.estimate.answers import ANSWERS, topology
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.meter_changes.laterals import find_laterals, missed_a_tap_change
from topowatch_core.methods.interface import Methods
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.records import AreaRecords
from topowatch_core.switches.classifier import classify
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.transfers import rename_phases, transferred_sections
from topowatch_core.topology import Topology
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.passes import Pass
from topowatch_core.tracker.storage import from_arrays, to_arrays
from topowatch_core.tracker.version_1 import from_version_1, is_version_1
from topowatch_core.tracker.watching import watch
from topowatch_core.window import Window

LONGEST_WAIT, SHORTEST_WAIT = 8 * DAY, 3 * DAY
"""Between passes over the area, and before one that is called early. At first each waits as long as
the history is."""
JUDGED_FROM = 2 * DAY
"""Intervals of watching before any record is called wrong."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self._channels, self._methods = channels, methods
        self._knowledge = Knowledge(window, Estimate(records, channels))
        self._knowledge.ledger.note_records(records, 0)
        self._provisional: Estimate | None = None

    def judge(self, start: int, stamps: NDArray[np.int64]) -> list[Alert]:
        """Judge the window's intervals from `start` on, all within one UTC day and each only once.

        `stamps` [intervals] is the time of the newest reading up to and including each interval.
        """
        knowledge, alerts, self._provisional = self._knowledge, [], None
        knowledge.estimate.set_channels(self._channels)
        if start // DAY * DAY != knowledge.schedule.today:
            alerts += self._start_day(start, int(stamps[0]))
        elif not knowledge.recent and not knowledge.schedule.next_survey and knowledge.schedule.last_survey:
            alerts += self._pass(start, int(stamps[0]), set(), set())  # a migration keeps no predictions
        if method := self._methods.switch:
            for interval, finding in classify(
                method, knowledge.estimate, knowledge.window, start, start + len(stamps)
            ):
                alerts += knowledge.accept([finding], int(stamps[interval - start]))
        alerts += watch(knowledge, self._methods, start, stamps)
        return sorted(alerts, key=lambda alert: alert.detected_at)

    def set_records(self, records: AreaRecords) -> None:
        knowledge, self._provisional = self._knowledge, None
        if records != knowledge.estimate.records:
            knowledge.schedule.next_survey = 0
        knowledge.estimate.set_records(records, self._channels)
        knowledge.ledger.note_records(records, knowledge.window.stop)
        if knowledge.links and knowledge.links.graph.layout.digest != knowledge.estimate.layout.digest:
            knowledge.links = None

    def topology(self) -> Topology:
        self._knowledge.estimate.set_channels(self._channels)
        estimate = self._provisional or self._knowledge.estimate
        found, recent = (
            topology(estimate, self._knowledge.ledger.unreported(estimate)),
            self._knowledge.recent,
        )
        return replace(found, makes=recent.model.baseline.sampling.makes()) if recent else found

    def finish(self) -> None:
        """Input has ended. Until more comes, answers that are not sure take in the readings since
        the last pass."""
        knowledge, schedule, stop = self._knowledge, self._knowledge.schedule, self._knowledge.window.stop
        knowledge.estimate.set_channels(self._channels)
        before = knowledge.estimate.beliefs
        unsure = before.phase_confidence < ANSWERS.sure
        is_behind = stop - max(schedule.last_survey, schedule.first) >= (stop - schedule.first) / 4
        if not unsure.any() or not (is_behind or schedule.next_survey == 0):
            return
        trial = Knowledge(knowledge.window, copy(knowledge.estimate), recent=copy(knowledge.recent))
        if Pass(trial, self._methods, stop, 0).survey_area(self._channels.offsets):
            self._provisional, after = copy(knowledge.estimate), trial.estimate.beliefs
            meters = np.isin(trial.estimate.register.meter, trial.estimate.register.meter[unsure])
            values = {name: column[meters] for name, column in vars(after).items()}
            self._provisional.apply(Placement(np.flatnonzero(meters), values, trial.estimate.phase_names))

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
        knowledge = self._knowledge = read(
            arrays, records, self._channels, window, bool(self._methods.switch)
        )
        knowledge.ledger.note_records(records, window.stop)

    def _start_day(self, start: int, now: int) -> list[Alert]:
        knowledge, schedule, estimate = self._knowledge, self._knowledge.schedule, self._knowledge.estimate
        if schedule.today < 0:
            schedule.first = start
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

        if is_early:
            schedule.next_survey = midnight
        alerts = [*self._pass(midnight, now, due, renamed), *knowledge.ledger.withdrawals(estimate, now)]
        if knowledge.recent and is_old_enough:
            alerts += mismatch_alerts(
                estimate, knowledge.ledger, knowledge.recent, knowledge.links, schedule.first, midnight, now
            )
        return alerts

    def _pass(self, stop: int, now: int, rearranged: set[str], renamed: set[str]) -> list[Alert]:
        schedule, work = self._knowledge.schedule, Pass(self._knowledge, self._methods, stop, now)
        if stop >= schedule.next_survey:
            history = work.survey_area(self._channels.offsets)
            days = round(len(history.intervals) * history.baseline.stride / DAY) if history else 0
            schedule.last_survey = stop if history else schedule.last_survey
            schedule.next_survey = schedule.today + min(max(days, 1) * DAY, LONGEST_WAIT)
        elif rearranged:
            work.survey_transformers(rearranged)
        elif renamed:
            work.refit(renamed)
        work.publish()
        return work.alerts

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
