"""Midnight's chores: give each channel that is not at a site of its own the one that fits it best."""

import numpy as np

from topowatch_core.tracking.beliefs import Beliefs, codes_of
from topowatch_core.tracking.maths import Floats, Ints, masked_mean, one_hot, softmax
from topowatch_core.tracking.neighbours import Neighbourhood, describe_errors
from topowatch_core.tracking.phases import per_meter_posterior
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.recent import LOOK_BACK, Recent, Seating

FEWEST_READINGS = 12
SETTLED_READINGS = 96
"""A newcomer's place is worked out afresh each day until it has this many, and is watched after that."""
INDEPENDENT_SHARE = 0.25
MOST_INDEPENDENT = 24.0
"""How many readings count as independent. Beyond that the nearest site's own quirks limit certainty."""
FAIR_FIT = 6.0
"""The mean square error, over that of the usual site, up to which a fit counts in full."""
RECORD_NATS = 2.5


def seat_residents(neighbourhood: Neighbourhood, channels: int, since: Ints) -> Seating:
    """After a new fit: every site's channel is at home, and no other has a seat yet."""
    sites = np.arange(len(neighbourhood.columns))
    none = np.full(channels, -1)
    memory, error = np.zeros(channels, np.float32), np.ones(channels, np.float32)
    seating = Seating(none.copy(), none > 0, memory, error, since, none, sites, np.full((len(sites), 2), -1))
    seating.site[neighbourhood.columns], seating.resident[neighbourhood.columns] = sites, True
    seating.memory[neighbourhood.columns] = neighbourhood.memory[sites]
    seating.error[neighbourhood.columns] = neighbourhood.error[sites]
    return seating


def unseat_movers(seating: Seating, since: Ints) -> Seating:
    """Channels that moved yesterday, and new ones, have no seat. `since` is [channels], in rows."""
    added = (0, len(since) - len(seating.site))
    stayed = np.pad(since[: len(seating.since)] == seating.since, added)
    return Seating(
        np.where(stayed, np.pad(seating.site, added), -1),
        stayed & np.pad(seating.resident, added),
        np.pad(seating.memory, added),
        np.pad(seating.error, added, constant_values=1),
        since,
        np.pad(seating.place, added),
        seating.site_place,
        seating.other_phases,
    )


def seat_guests(picture: Picture, recent: Recent, stop: int) -> None:
    """Seats those without a seat from the rows before `stop`, and places the newcomers among them."""
    seating, beliefs = recent.seating, picture.beliefs
    waiting = np.flatnonzero(~seating.resident)
    if len(waiting):
        voltage = recent.voltage(stop - LOOK_BACK, stop)[waiting]
        voltage[np.arange(stop - LOOK_BACK, stop) < seating.since[waiting, None]] = np.nan
        readings = (~np.isnan(voltage)).sum(axis=1)
        known = beliefs.steady[waiting]
        enough = readings >= np.where(known, FEWEST_READINGS // 2, FEWEST_READINGS)
        waiting, voltage, readings, known = waiting[enough], voltage[enough], readings[enough], known[enough]
    if len(waiting):
        predicted = recent.predicted(stop - LOOK_BACK, stop)[: len(picture.sites.phase)]
        mismatch = _mismatch(voltage, predicted)
        # The best of many bad fits is no evidence.
        fit = np.minimum(1, FAIR_FIT * np.median(recent.neighbourhood.error) ** 2 / mismatch.min(axis=1))
        scores = -(np.minimum(INDEPENDENT_SHARE * readings, MOST_INDEPENDENT) * fit)[:, None] * np.log(
            mismatch
        )
        _place(picture, waiting[~known], scores[~known])
        beliefs.steady[waiting] |= readings >= SETTLED_READINGS
        _seat(picture, recent, waiting, scores, voltage, predicted)
    _number_places(picture, seating)
    recent.follow_seating()


def _mismatch(voltage: Floats, predicted: Floats) -> Floats:
    """[channels, sites]: the mean square difference of their quick movements."""

    def quick(rows: Floats) -> Floats:
        blocks = rows.reshape(len(rows), -1, 16)
        return (blocks - masked_mean(blocks, axis=2)[:, :, None]).reshape(rows.shape).astype(float)

    own, sites = quick(voltage), quick(predicted)
    seen = ~np.isnan(own)
    own = np.nan_to_num(own)
    total = (own * own).sum(axis=1, keepdims=True) - 2 * own @ sites.T + seen @ (sites * sites).T
    return np.maximum(total / seen.sum(axis=1, keepdims=True), 1e-6)


def _place(picture: Picture, channels: Ints, scores: Floats) -> None:
    if not len(channels):
        return
    beliefs, sites = picture.beliefs, picture.sites
    records = [picture.record(channel) for channel in channels]
    meter = codes_of([record.meter_id for record in records])[1]
    chance = softmax(scores)

    by_phase = chance @ (one_hot(sites.phase, 3) * sites.phase_confidence[:, None])
    phase = per_meter_posterior(
        np.log(by_phase + (1 - by_phase.sum(axis=1, keepdims=True)) / 2 + 1e-4), meter
    )
    beliefs.phase[channels], beliefs.phase_confidence[channels] = phase.argmax(axis=1), phase.max(axis=1)

    def vote(labels: np.ndarray, recorded: list[str], trust: Floats) -> tuple[np.ndarray, Floats]:
        names, code = codes_of(labels)
        members = one_hot(code, len(names))
        odds = np.log(chance @ members + 1e-3 / len(names))
        odds = one_hot(meter, meter.max() + 1).T @ odds
        posterior = softmax(odds[meter] + RECORD_NATS * (np.array(recorded)[:, None] == np.array(names)))
        best = posterior.argmax(axis=1)
        support = chance * members[:, best].T + 1e-12
        return np.array(names, object)[best], posterior.max(axis=1) * (support @ trust) / support.sum(axis=1)

    feeders = vote(sites.feeder, [record.feeder or "\0" for record in records], sites.feeder_confidence)
    beliefs.feeder[channels], beliefs.feeder_confidence[channels] = feeders
    found, sure = vote(sites.transformer, [r.transformer for r in records], sites.transformer_confidence)
    supply = picture.conclusions.supply
    beliefs.transformer[channels] = [supply.get(f) or name for f, name in zip(feeders[0], found, strict=True)]
    beliefs.transformer_confidence[channels] = sure


def _seat(
    picture: Picture, recent: Recent, channels: Ints, scores: Floats, voltage: Floats, predicted: Floats
) -> None:
    beliefs, sites, seating = picture.beliefs, picture.sites, recent.seating
    same_phase = sites.phase == beliefs.phase[channels, None]
    same_feeder = sites.feeder == beliefs.feeder[channels, None]
    site = (scores + 1e4 * same_phase + 1e3 * same_feeder).argmax(axis=1)
    missed = voltage - predicted[site]
    memory, error = describe_errors(missed - masked_mean(missed, axis=1)[:, None])
    seating.site[channels], seating.memory[channels] = site, memory
    seating.error[channels] = np.maximum(error, recent.neighbourhood.error[site])


def _number_places(picture: Picture, seating: Seating) -> None:
    def places(beliefs: Beliefs) -> list[tuple[str, str, int]]:
        return list(zip(beliefs.transformer, beliefs.feeder, beliefs.phase.tolist(), strict=True))

    of_sites, of_channels = places(picture.sites), places(picture.beliefs)
    number = {place: code for code, place in enumerate(dict.fromkeys(of_sites + of_channels))}
    seating.site_place = np.array([number[place] for place in of_sites])
    of_phase = {place: number[place] for place in of_sites}
    seating.other_phases = np.array(
        [[of_phase.get((*place[:2], (place[2] + turn) % 3), -1) for turn in (1, 2)] for place in of_phase]
    )[seating.site_place]
    at_home = picture.sites.phase[seating.site] == picture.beliefs.phase
    watched = (
        (seating.site >= 0)
        & np.where(seating.resident, at_home, picture.beliefs.steady)
        & ~picture.beliefs.stray
    )
    seating.place = np.where(watched & (picture.beliefs.phase >= 0), [number[p] for p in of_channels], -1)
