"""The slow work: passes over days of history, which place the channels and fit the predictions afresh."""

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.estimate.beliefs import Beliefs
from topowatch_core.estimate.findings import Placement, Reconnection, SuspectedLateral
from topowatch_core.estimate.holds import Hold
from topowatch_core.identification.newcomers import place_by_sites
from topowatch_core.identification.outsiders import find_outsiders
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.survey import survey
from topowatch_core.identification.votes import Votes
from topowatch_core.meter_changes.hindsight import overturned
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Flags, trailing_mean
from topowatch_core.prediction.baseline import Baseline
from topowatch_core.prediction.fitting import Eligibility, fit_others, fit_sites
from topowatch_core.prediction.history import History, Past, refit_history, survey_history
from topowatch_core.prediction.model import Model, Places
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent
from topowatch_core.quick_numpy import count_along
from topowatch_core.switches.survey import SwitchSurvey
from topowatch_core.tracker.knowledge import Knowledge


class Pass:
    """On the intervals before `stop`. Its alerts are detected at `now`, in epoch seconds."""

    def __init__(self, knowledge: Knowledge, methods: Methods, stop: int, now: int) -> None:
        self.knowledge, self.estimate, self.methods = knowledge, knowledge.estimate, methods
        self.stop, self.now = stop, now
        self.alerts: list[Alert] = []
        self.baseline: Baseline | None = None
        self.neighbours = Neighbours.blank(len(self.estimate.register))
        if recent := knowledge.recent:
            model, self.baseline = recent.model, recent.model.baseline
            movers = np.flatnonzero(self.estimate.beliefs.since[: model.channels] != model.places.since)
            self.neighbours = model.neighbours.without(movers).widened(len(self.estimate.register))

    def survey_area(self, offsets: list[int]) -> int:
        """Everything afresh. Returns the intervals that it used: 0 if there is too little to work on."""
        before, everyone = self.estimate.beliefs, np.ones(self.neighbours.channels, bool)
        if recent := self.knowledge.recent:
            recent.shed()
        earlier = self.neighbours if self.baseline else None
        was_polled = bool(self.baseline and self.baseline.sampling.is_polled)
        history = survey_history(
            self.estimate, self.knowledge.window, offsets, earlier, was_polled, self.stop
        )
        if not history:
            return 0
        self.baseline, intervals = history.baseline, len(history.intervals) * history.baseline.stride
        self._survey(history, everyone, None)
        del history  # it is as large as all else together
        self._date_changes(before, everyone)
        return intervals

    def survey_transformers(self, transformers: set[str]) -> None:
        before, chosen = (
            self.estimate.beliefs,
            np.isin(self.estimate.presumed_transformers(), list(transformers)),
        )
        if history := self._history(chosen):
            self._survey(history, chosen, transformers)
            del history
            self._date_changes(before, chosen)

    def refit(self, transformers: set[str]) -> None:
        """Only their predictions, which a switching has made stale."""
        chosen = np.isin(self.estimate.presumed_transformers(), list(transformers))
        if history := self._history(chosen):
            self._fit(history, chosen)

    def publish(self, again: Flags | None = None) -> None:
        """Makes the new model the watch's, with all channels that are no sites placed and predicted.

        Those that have been are left alone, unless they are new or to be done `again`.
        """
        knowledge, estimate, baseline = self.knowledge, self.estimate, self.baseline
        if baseline is None or not self.neighbours.is_site.any():
            knowledge.recent = None
            return
        recent, end = self._adopt(baseline), self.stop // baseline.stride
        model, beliefs = recent.model, estimate.beliefs
        start, since = end - model.look_back, baseline.row_of(beliefs.since)
        due = (
            ~self.neighbours.is_predicted[: model.channels]
            | ~beliefs.steady
            | (since > end - PREDICTION.look_back_rows // 2)
        )
        due |= again if again is not None else False
        others = np.flatnonzero(~self.neighbours.is_site & due)
        if not len(others) or len(model.sites) < 2:
            return
        recent.cover(start, end)
        voltage = np.where(
            np.arange(start, end) < since[others, None],
            np.float32(np.nan),
            recent.voltage(start, end)[others],
        )
        enough = count_along(~np.isnan(voltage), 1) >= PREDICTION.fewest_readings
        # One that is never a site has no other way to a better answer.
        unplaced = ~beliefs.steady | (due & (model.period[: model.channels] > 1) & (since <= start))
        for width in np.unique(model.width[others[enough]]).tolist():
            alike = enough & (model.width[others] == width)
            if (new := alike & unplaced[others]).any():
                predicted = trailing_mean(recent.predicted(start, end)[model.sites], width)
                estimate.apply(
                    place_by_sites(
                        estimate, others[new], voltage[new], model.sites, predicted, model.usual_noise.error
                    )
                )
            filled, eligibility = (
                recent.filled(start, end)[model.sites],
                Eligibility(estimate, start * baseline.stride),
            )
            self.neighbours = fit_others(
                self.neighbours, eligibility, others[alike], voltage[alike], width, model.sites, filled
            )
        self._adopt(baseline)

    def _history(self, chosen: Flags) -> History | None:
        if not self.baseline:
            return None
        return refit_history(
            self.estimate, self.knowledge.window, self.baseline, self.neighbours, self.stop, chosen
        )

    def _fit(self, history: History, chosen: Flags) -> None:
        self.neighbours = fit_sites(
            history, Eligibility(self.estimate, history.intervals[0]), self.neighbours, chosen
        )

    def _survey(self, history: History, chosen: Flags, only: set[str] | None) -> None:
        knowledge, estimate = self.knowledge, self.estimate
        before, sites = estimate.beliefs, history.sites
        votes = Votes.of(estimate, history)
        # A wrong switch record puts a section with the wrong transformer: then the pass is repeated.
        for _ in range(2):
            closed = estimate.arrangement.closed
            knowledge.accept(survey(estimate, history, votes, self.methods, only), self.now)
            self._fit(history, chosen)
            if only is None:
                knowledge.accept(
                    find_outsiders(estimate, history, votes, self.neighbours.predictions.error[sites]),
                    self.now,
                )
            switches = SwitchSurvey(estimate, history, self.neighbours, knowledge.links, only)
            self.alerts += knowledge.accept(switches.findings(), self.now)
            knowledge.links = switches.learnt_links()
            if estimate.arrangement.closed == closed:
                break
        after = estimate.beliefs
        steady = (
            (before.phase == after.phase)
            & (before.feeder == after.feeder)
            & (before.transformer == after.transformer)
        )
        estimate.apply(Placement(sites, {"steady": steady[sites]}))
        for feeder, onset in estimate.laterals.items():
            if onset + IDENTIFICATION.settling <= self.stop and chosen[after.feeder == feeder].all():
                estimate.apply(SuspectedLateral(feeder, None))

    def _date_changes(self, before: Beliefs, surveyed: Flags) -> None:
        assert self.baseline
        self.publish(again=surveyed)
        estimate, knowledge = self.estimate, self.knowledge
        past = Past(knowledge.window, self.baseline, self.stop, before.since)
        changes: list[Reconnection] = list(overturned(estimate, before, past))
        self.alerts += knowledge.accept(changes, self.now)
        if changes:
            self.neighbours = self.neighbours.without(np.flatnonzero(estimate.beliefs.since != before.since))
            self.publish()
        if len(changes) > 1:
            # A group predicts itself best, once it has enough readings at its new place.
            for change in changes:
                until = max(change.onset + 2 * IDENTIFICATION.settling, self.stop + 1)
                knowledge.holds.add(Hold("rearranged", change.after.transformer, until))

    def _adopt(self, baseline: Baseline) -> Recent:
        knowledge, model = (
            self.knowledge,
            Model(baseline, self.neighbours, Places.believed(self.estimate, self.neighbours)),
        )
        recent = knowledge.recent = knowledge.recent or Recent(knowledge.window, model)
        old = recent.model
        if old.channels != model.channels or not np.array_equal(
            old.neighbours.members, model.neighbours.members
        ):
            # Clusters have been numbered afresh.
            for hold in knowledge.holds.all():
                if hold.reason != "rearranged" and int(hold.scope.partition("/")[0]) >= old.channels:
                    knowledge.holds.release(hold.reason, hold.scope)
        recent.set_model(model)
        return recent
