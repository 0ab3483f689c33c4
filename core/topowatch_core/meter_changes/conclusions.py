"""The findings that follow from an examination."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement, Reconnection, Support, SuspectedLateral
from topowatch_core.meter_changes.checks import CHECKS, first_objection
from topowatch_core.meter_changes.claim import Claim
from topowatch_core.meter_changes.examination import Examination
from topowatch_core.meter_changes.hindsight import date_change
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import logistic
from topowatch_core.prediction.history import Past
from topowatch_core.prediction.support import first_shown, meter_support
from topowatch_core.readings import INTERVALS_PER_DAY


def conclude(
    estimate: Estimate, found: Examination, claim: Claim
) -> Iterator[Reconnection | SuspectedLateral]:
    """Once the odds favour a change."""
    where, suspect, model = found.where, found.clearest, found.clearest.model
    is_proved = not first_objection(CHECKS, claim)
    # Along a cable, a cluster may as well have stayed while its neighbours' lateral was turned.
    is_lateral = found.is_cluster and is_proved
    is_lateral &= not model.usual_noise.is_own_load or bool(estimate.register.polyphase[found.channels].any())
    has_lasted = where.age * model.baseline.stride >= CHANGES.same_moment
    is_lateral |= (
        has_lasted and abs(claim.since_switching) > CHANGES.same_moment * 3 and claim.neighbours_alike > 1
    )
    if is_lateral and where.origin.feeder not in estimate.laterals:
        yield SuspectedLateral(where.origin.feeder, found.onset)
    elif is_proved and not is_lateral:
        scores = {"log_odds": round(where.log_odds, 1), "readings": float(where.readings)}
        onset_row = suspect.end - where.age
        rows = first_shown(onset_row, suspect.end, model.look_back), onset_row, suspect.end
        group = _event_nearby(estimate, found) or stable_id(
            estimate.records.area, found.channels[0], found.onset
        )
        confidence = _confidence(where.log_odds) * claim.destination_chance
        for meter in [[channel] for channel in found.channels] if found.is_cluster else [found.channels]:
            shown = meter[0] if found.is_cluster else suspect.series
            support = meter_support(suspect.recent, shown, suspect.series, found.rival, rows, scores)
            yield from _reconnection(estimate, found, meter, found.onset, confidence, group, support)


def other_side(estimate: Estimate, found: Examination) -> Placement:
    """It was on the other side of a switch all along, which nothing showed while that was closed."""
    arrangement, origin, target = estimate.arrangement, found.where.origin, found.where.target
    section = arrangement.section_beside(origin.feeder, arrangement.circuit(target.feeder))
    meter = np.array(estimate.register.siblings(found.channels[0]))
    return Placement(meter, {"transformer": target.transformer, "feeder": section, "since": found.onset})


def from_earlier(estimate: Estimate, found: Examination) -> Iterator[Reconnection]:
    """It has been elsewhere in all the rows tested, as after a long gap. The window may tell since when."""
    where, suspect, model = found.where, found.clearest, found.clearest.model
    past = Past(
        suspect.recent.window, model.baseline, suspect.end * model.baseline.stride, estimate.beliefs.since
    )
    sites = model.sites[model.sites != suspect.series]
    old, new = (sites[model.place[sites] == model.place[at]] for at in (suspect.series, found.rival))
    dating = date_change(past, suspect.series, old, new, where.log_odds_all_along / 2)
    if dating and dating.sigmas >= CHANGES.hindsight_sigmas[0]:
        switchings = estimate.arrangement.switchings(where.origin.feeder) if where.changes_feeder else []
        # Sections that a switching has joined read alike, and in a gap that cannot be dated.
        circuit = estimate.arrangement.circuit
        is_joined = switchings and circuit(where.origin.feeder) == circuit(where.target.feeder)
        if not is_joined and all(abs(at - dating.onset) > INTERVALS_PER_DAY for at in switchings):
            group, confidence = (
                stable_id(estimate.records.area, suspect.series, dating.onset),
                dating.confidence * where.chance,
            )
            yield from _reconnection(
                estimate, found, found.channels, dating.onset, confidence, group, dating.support
            )


def take_back(estimate: Estimate, found: Examination) -> Iterator[Placement]:
    """It has been elsewhere since its last change, so that was put in the wrong place, or never happened."""
    where, beliefs, channels = found.where, estimate.beliefs, found.channels
    if beliefs.event[channels].any() and channels == estimate.register.siblings(channels[0]):
        confidence = _confidence(where.log_odds_all_along) * where.chance
        # Another `since` has its prediction fitted afresh, and a later one would say that it has moved again.
        values: dict[str, ArrayLike] = {"since": beliefs.since[channels] - 1}
        values |= {"phase": where.target.phases, "phase_confidence": confidence}
        if where.changes_feeder:
            values |= {"transformer": where.target.transformer, "transformer_confidence": confidence}
            values |= {"feeder": where.target.feeder, "feeder_confidence": confidence, "moved": True}
        yield Placement(np.array(channels), values)


def _confidence(log_odds: float) -> float:
    least, per_nat = CHANGES.confidence_nats
    return logistic(least + per_nat * log_odds)


def _reconnection(
    estimate: Estimate,
    found: Examination,
    tested: list[int],
    onset: int,
    confidence: float,
    group: str,
    support: Support,
) -> Iterator[Reconnection]:
    """Of the whole meter. Its channels that were not `tested` keep their phases, so they must still fit."""
    where, channels = found.where, estimate.register.siblings(tested[0])
    before = dict(zip(channels, estimate.beliefs.phase[channels].tolist(), strict=True))
    after = before | dict(zip(tested, where.target.phases, strict=True))
    fits = len(tested) == len(channels) or len(set(after.values())) == len(channels)
    if fits and min(after.values()) >= 0:
        old = replace(where.origin, phases=tuple(before.values()))
        new = replace(where.target if where.changes_feeder else where.origin, phases=tuple(after.values()))
        compare = estimate.names_compare(old.transformer, new.transformer)
        yield Reconnection(channels, old, new, onset, confidence, group, support, compare)


def _event_nearby(estimate: Estimate, found: Examination) -> str:
    """The group of a neighbour, on any of its phases, that changed at the same moment."""
    beliefs, suspect = estimate.beliefs, found.clearest
    for donor in suspect.model.neighbours.predictions.donors[suspect.series].tolist():
        for channel in estimate.register.siblings(donor):
            if beliefs.event[channel] and abs(beliefs.since[channel] - found.onset) <= CHANGES.same_moment:
                return str(beliefs.event[channel])
    return ""
