"""Works out the phases and feeders of one transformer's sites, by the monitor's own method or another."""

import numpy as np

from topowatch_core.methods.interface import ChannelMethod, Methods, Sample, Verdict
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.tracking.beliefs import codes_of
from topowatch_core.tracking.feeder_names import FeederChoices
from topowatch_core.tracking.feeders import Drops
from topowatch_core.tracking.filling import covariance_of
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Floats, Ints, one_hot, smallest, softmax
from topowatch_core.tracking.naming import name_groups, placeholders
from topowatch_core.tracking.phases import group_phases, per_meter_posterior
from topowatch_core.tracking.picture import PhaseNames, Picture
from topowatch_core.tracking.rows import less_trend

TREND_REACH = 3
"""Rows on either side. Slow patterns are alike everywhere; quick ones belong to one cable."""
MOST_LANDMARKS = 800
"""Channels that are grouped with dense algebra. Any others take after the nearest of these."""
BUSBAR_VOLTS = 0.05
"""Quick movements of a drop that are smaller than this cannot tell one feeder from another within hours."""
NATS_PER_DAY, TIED_SHARE = (2.0, 3.5), 0.1
"""A day or two of weather and habits can mislead the whole grouping, whatever its own statistics say.
Less so where this share of the channels are of polyphase meters, which hold the groups apart."""
CHANGED_NATS = 6.0
"""The prior on the place that a change alert gave, instead of the record."""


class Block:
    def __init__(
        self, picture: Picture, history: History, name: str, sites: Ints, usable: np.ndarray
    ) -> None:
        self.picture, self.history, self.name, self.sites = picture, history, name, sites
        self.columns = history.neighbourhood.columns[sites]
        self.meter = codes_of([picture.channels.meter_ids[column] for column in self.columns])[1]
        rows = history.filled[sites]
        self.signal = _even_out(less_trend(rows if usable.all() else rows[:, usable], TREND_REACH))
        self.rows = self.signal.shape[1]
        self.landmarks = np.flatnonzero(self.meter % -(-len(sites) // MOST_LANDMARKS) == 0)
        seen = ~np.isnan(history.rows[sites[self.landmarks]])[:, usable][:, TREND_REACH:-TREND_REACH]
        self.covariance = covariance_of(self.signal[self.landmarks], seen)

    def survey(self, methods: Methods, switched: int) -> None:
        choices = FeederChoices(self.picture, self.name, self.columns, self.meter)
        # The papers find feeders first; the monitor's own way needs the phases for that.
        if methods.feeder:
            verdict = self._ask(methods.feeder, choices.recorded[self.meter], choices.count or 1, switched)
            if verdict:
                choices.adopt_groups(verdict.probability, self._donors())
        self._find_phases(methods.phase, switched)
        meters, meter = np.unique(self.meter[self.landmarks], return_inverse=True)
        beliefs, landmarks = self.picture.beliefs, self.columns[self.landmarks]
        drops = Drops(self.covariance, np.maximum(beliefs.phase[landmarks], 0), meter, self.rows)
        if not methods.feeder:
            self._find_feeders(choices, drops, meters)
        circuits = [self.picture.circuit(feeder) for feeder in beliefs.feeder[choices.first[meters]]]
        depth = beliefs.depth[landmarks] = drops.depths(codes_of(circuits)[1])
        beliefs.beside_busbar[landmarks] = depth < 1.1 * np.percentile(depth, 3) + BUSBAR_VOLTS**2

    def _find_phases(self, method: ChannelMethod | None, switched: int) -> None:
        beliefs, columns = self.picture.beliefs, self.columns
        # Where much has just changed, neither records nor earlier answers speak for the present.
        fresh = np.array([feeder in self.picture.conclusions.upheavals for feeder in beliefs.feeder[columns]])
        recorded = np.where(beliefs.rephased[columns] | fresh, -1, self.picture.recorded_phases(columns))
        if method:
            verdict = self._ask(method, recorded, 3, switched)
            if not verdict:
                return
            scores = np.log(verdict.probability + 1e-9)
            beliefs.epistemic[columns] = np.nan if verdict.epistemic is None else verdict.epistemic
            beliefs.aleatoric[columns] = np.nan if verdict.aleatoric is None else verdict.aleatoric
        else:
            known, settled = (
                beliefs.phase[columns],
                bool(np.percentile(beliefs.phase_confidence[columns], 5) > 0.99),
            )
            hint = np.where(self._carried(beliefs.phase_confidence) > 1, known, recorded)[self.landmarks]
            grouping = group_phases(
                self.covariance, self.meter[self.landmarks], self.rows, hint, known[self.landmarks], settled
            )
            scores = self._spread(grouping.scores)

        records = [self.picture.record(column) for column in columns]
        confirmed = np.array([record.phase_confirmed for record in records]) & (recorded >= 0)
        polyphase = np.bincount(self.meter)[self.meter] > 1
        naming = name_groups(softmax(scores), recorded, confirmed, polyphase, beliefs.phase[columns])
        scores = scores[:, np.argsort(naming.names)]
        posterior, certainty = softmax(scores), np.ones(len(columns))
        if not method:
            carried = np.where(
                beliefs.rephased[columns], CHANGED_NATS, self._carried(beliefs.phase_confidence)
            )
            overturned = fresh & (scores.argmax(axis=1) != beliefs.phase[columns])
            prior = naming.prior + (carried * ~overturned)[:, None] * one_hot(beliefs.phase[columns], 3)
            days = self.rows * self.history.baseline.stride / INTERVALS_PER_DAY
            most = days * NATS_PER_DAY[bool(polyphase.mean() >= TIED_SHARE)]
            sure = grouping.certainty(prior[self.landmarks][:, naming.names], most)
            certainty[:] = np.median(sure)
            certainty[self.landmarks] = sure
            posterior = per_meter_posterior(scores + prior, self.meter)
        beliefs.phase[columns] = posterior.argmax(axis=1)
        beliefs.phase_confidence[columns] = posterior.max(axis=1) * certainty
        values = [record.phase for record in records]
        unreliable = placeholders(values, (recorded >= 0) & (recorded != beliefs.phase[columns]), polyphase)
        self.picture.conclusions.names[self.name] = PhaseNames(naming.basis, naming.certainty, unreliable)

    def _find_feeders(self, choices: FeederChoices, drops: Drops, meters: Ints) -> None:
        if choices.count == 1:
            choices.adopt_groups(np.ones((len(self.columns), 1)), self._donors())
            return
        beliefs, guess = self.picture.beliefs, choices.guess[meters]
        if choices.sparse:
            groups = drops.discover(choices.count, guess if (guess >= 0).all() else None)
            guess = choices.name_groups(one_hot(groups, groups.max() + 1), meters)[groups]
        prior = choices.prior(
            np.where(beliefs.moved[self.columns], CHANGED_NATS, self._carried(beliefs.feeder_confidence))
        )
        votes = self._votes(drops, len(meters))
        evidence = drops.assign(prior[meters], guess, votes) - prior[meters]
        choices.adopt(softmax(self._spread(evidence[drops.meter]) + prior[self.meter]), self._donors())

    def _votes(self, drops: Drops, meters: int) -> Floats:
        """[meters, meters]: how much of each one's prediction comes from each other."""
        position = np.full(len(self.history.votes), meters)
        position[self.sites[self.landmarks]] = drops.meter
        sites = self.sites[self.landmarks]
        cells = drops.meter[:, None] * (meters + 1) + position[self.history.nearest[sites]]
        votes = np.bincount(cells.ravel(), self.history.votes[sites].clip(0).ravel(), meters * (meters + 1))
        votes = votes.reshape(meters, -1)
        return votes[:, :-1] / (votes.sum(axis=1, keepdims=True) + 1e-9)

    def _carried(self, confidence: Floats) -> Floats:
        """[channels]: the nats that earlier answers keep, for the rows that this pass cannot use."""
        sure = confidence[self.columns].clip(0.5, 1 - np.exp(-CHANGED_NATS))
        return np.log(sure / (1 - sure)) * max(
            0, 1 - self.rows / (len(self.history.intervals) - 2 * TREND_REACH)
        )

    def _spread(self, scores: Floats) -> Floats:
        """Log odds for every channel, from those of the landmarks."""
        if len(self.landmarks) == len(self.columns):
            return scores
        unit = self.signal / (np.linalg.norm(self.signal, axis=1, keepdims=True) + 1e-9)
        nearest = smallest(-unit @ unit[self.landmarks].T, 5)
        spread = 2 * np.log(softmax(scores)[nearest].mean(axis=1) + 0.02)
        spread[self.landmarks] = scores
        return spread

    def _donors(self) -> Ints:
        neighbourhood = self.history.neighbourhood
        return neighbourhood.columns[neighbourhood.donors[self.sites]]

    def _ask(self, method: ChannelMethod, labels: Ints, classes: int, switched: int) -> Verdict | None:
        picture = self.picture
        intervals, voltage = self.history.voltage(self.columns, switched)
        names, feeders = codes_of(
            [picture.circuit(feeder) for feeder in picture.beliefs.feeder[self.columns]]
        )
        meters = [picture.record(column) for column in self.columns]
        feeders = feeders - (names[0] == "")
        times = intervals * INTERVAL_SECONDS
        return method.classify(Sample(picture.records.area, times, voltage, meters, labels, classes, feeders))


def _even_out(signal: Floats) -> Floats:
    """Removes the transformer's own level, and keeps a few wild rows from outweighing the rest."""
    signal -= signal.mean(axis=0)
    power = np.einsum("ij,ij->j", signal, signal)
    power /= np.median(power) + 1e-12
    signal *= 1 / np.sqrt((power + 0.2) * (1 + power / 2))
    return signal
