"""Puts a transformer's feeder groups, their names and the records together."""

import numpy as np

from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.feeder_names import FeederChoices
from topowatch_core.identification.feeders import Drops
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.signals import Signals
from topowatch_core.identification.votes import Votes
from topowatch_core.methods.interface import ChannelMethod
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, one_hot, softmax
from topowatch_core.quick_numpy import median, percentile


def ask_feeders(signals: Signals, method: ChannelMethod) -> Placement | None:
    choices = FeederChoices(signals)
    verdict = signals.ask(method, choices.recorded[signals.meter], choices.count or 1)
    return choices.placement_of_groups(verdict.probability) if verdict else None


def find_feeders(signals: Signals, votes: Votes) -> Placement:
    """After the phases."""
    choices, beliefs = FeederChoices(signals), signals.estimate.beliefs
    if choices.count == 1:
        return choices.placement_of_groups(np.ones((len(signals.channels), 1)))
    meters, drops = _drops(signals)
    guess = choices.guess[meters]
    if choices.sparse:
        groups = drops.discover(choices.count, guess if (guess >= 0).all() else None)
        guess = choices.name_groups(one_hot(groups, groups.max() + 1), meters)[groups]
    carried = np.where(
        beliefs.moved[signals.channels],
        IDENTIFICATION.changed_nats,
        signals.carried(beliefs.feeder_confidence),
    )
    prior = choices.prior(carried)
    evidence = drops.assign(prior[meters], guess, _by_meter(signals, votes, drops.meter)) - prior[meters]
    unwired = np.array([name not in signals.estimate.arrangement.circuits for name in choices.names])
    if not choices.sparse and unwired.any():
        series = drops.in_series(guess, len(unwired)) & (unwired | unwired[:, None])
        evidence = _blur_within(evidence, series)
    certainty = _are_feeders(signals, evidence[drops.meter]) if choices.sparse else 1.0
    return choices.placement(softmax(signals.spread(evidence[drops.meter]) + prior[signals.meter]), certainty)


def find_depths(signals: Signals) -> Placement:
    """After the feeders."""
    estimate, landmarks, drops = signals.estimate, signals.channels[signals.landmarks], _drops(signals)[1]
    feeders = estimate.beliefs.feeder[landmarks[np.unique(drops.meter, return_index=True)[1]]]
    depth = drops.depths(codes_of(list(map(estimate.arrangement.circuit, feeders)))[1])
    beside_busbar = depth < 1.1 * percentile(depth, 3) + IDENTIFICATION.busbar_volts**2
    return Placement(landmarks, {"depth": depth, "beside_busbar": beside_busbar})


def _blur_within(evidence: Floats, series: Flags) -> Floats:
    """Voltage cannot see where one section ends and the next begins, so there the records stand."""
    best = evidence.argmax(axis=1)
    floor = evidence.max(axis=1, keepdims=True) - IDENTIFICATION.series_nats
    return np.where(series[best], np.maximum(evidence, floor), evidence)


def _are_feeders(signals: Signals, evidence: Floats) -> float:
    """The chance that groups which no records vouch for are feeders, from [landmarks, groups] nats."""
    size = (signals.meter.max() + 1) / evidence.shape[1] / IDENTIFICATION.smallest_feeder
    chance = signals.beyond_timing(evidence.argmax(axis=1)) * float(np.clip(size - 0.5, 0, 1))
    if signals.history.baseline.sampling.is_polled and evidence.shape[1] > 1:
        # What few moments polled meters share can be grouped in many ways, none of them clearly.
        lead = median(np.diff(np.sort(evidence)[:, -2:]))
        chance *= float(np.interp(lead, IDENTIFICATION.polled_feeder_nats, (0, 1)))
    return chance


def _drops(signals: Signals) -> tuple[Ints, Drops]:
    """The landmarks' meters, and their drops."""
    meters, meter = np.unique(signals.meter[signals.landmarks], return_inverse=True)
    phase = signals.estimate.beliefs.phase[signals.channels[signals.landmarks]]
    return meters, Drops(signals.covariance, signals.depth, np.maximum(phase, 0), meter, signals.rows)


def _by_meter(signals: Signals, votes: Votes, meter: Ints) -> Floats:
    """[meters, meters]: how much of each one's prediction comes from each other."""
    sites, count = signals.sites[signals.landmarks], meter.max() + 1
    position = np.full(len(votes.voters), count)
    position[sites] = meter
    cells = meter[:, None] * (count + 1) + position[votes.voters[sites]]
    shares = np.bincount(cells.ravel(), votes.weights[sites].clip(0).ravel(), count * (count + 1)).reshape(
        count, -1
    )
    return shares[:, :-1] / (shares.sum(axis=1, keepdims=True) + 1e-9)
