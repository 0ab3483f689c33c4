"""Measures what the checks ask about a suspected reconnection."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.meter_changes.change_point import Likelihoods, Suspect
from topowatch_core.meter_changes.checks import Claim
from topowatch_core.meter_changes.destinations import Destination
from topowatch_core.meter_changes.laterals import along_phase_steps
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Floats, masked_mean, slope_of
from topowatch_core.prediction.likelihood import log_densities
from topowatch_core.readings import INTERVALS_PER_DAY

BUSY_HOURS = 11
"""Panels, a charger or a heat pump work for at most this long in a day."""


def claim_of(
    estimate: Estimate,
    where: Destination,
    suspects: list[Suspect],
    tests: list[Likelihoods],
    first: int,
    switch_in_doubt: bool,
) -> Claim:
    """`first` is the first interval watched."""
    beliefs, arrangement, suspect = estimate.beliefs, estimate.arrangement, suspects[where.clearest]
    model, origin, target = suspect.model, where.origin, where.target
    onset, leads = int(model.baseline.interval_of(suspect.end - where.age)), tests[where.clearest].leads
    moves = changes_feeder(where)
    sites = where.sites[(where.sites >= 0) & (moves | np.not_equal(origin.phases, target.phases))]
    trust = (
        beliefs.feeder_confidence[sites].max(initial=0)
        if moves
        else beliefs.phase_confidence[sites].min(initial=1)
    )
    feeders = {origin.feeder, target.feeder if moves else origin.feeder}
    switchings = [onset - at for feeder in feeders for at in arrangement.switchings(feeder)]
    pairs = [(one, site) for one, site in zip(suspects, where.sites.tolist(), strict=True) if site >= 0]
    return Claim(
        log_odds=where.log_odds,
        changes_feeder=moves,
        destination_chance=destination_chance(where),
        destination_misfit=where.misfit,
        destination_confidence=float(trust) * bool(len(sites)),
        feeder_confidence=float(beliefs.feeder_confidence[suspect.members[0]]),
        days_watched=(onset - first) / INTERVALS_PER_DAY,
        intervals=where.age * model.baseline.stride,
        readings=where.readings,
        readings_before=where.readings_before,
        own_load=max(one.noise.memory for one in suspects) > 0.35,
        is_noisy_area=model.usual_noise.is_noisy,
        is_site=bool(model.neighbours.is_site[suspect.members].all()),
        lead=float(leads.sum()),
        off_peak_lead=_off_peak(suspect, leads),
        turn_sigmas=max((_turn(*pair, where.readings) for pair in pairs), default=0),
        whole_step_nats=_whole_step(*pairs[0], where.readings)
        if len(suspects) == len(pairs) == 1 and not moves
        else np.inf,
        fresh_share=_fresh_share(suspect, where.age),
        neighbours_alike=max(_neighbours_alike(one, where.readings) for one in suspects),
        since_switching=min(switchings, key=abs, default=np.inf),
        since_lateral=onset - estimate.laterals.get(origin.feeder, -np.inf),
        switch_in_doubt=switch_in_doubt,
        stays_on_circuit=moves and arrangement.circuit(origin.feeder) == arrangement.circuit(target.feeder),
    )


def changes_feeder(where: Destination) -> bool:
    """A new phase can be sure while the feeder is not. Then only the phase is claimed."""
    origin, target = where.origin, where.target
    if not origin.feeder or target.feeder == origin.feeder:
        return False
    return (
        where.feeder_chance >= CHANGES.sure
        or target.phases == origin.phases
        or target.transformer != origin.transformer
    )


def destination_chance(where: Destination) -> float:
    if changes_feeder(where):
        return min(where.feeder_chance, where.phase_chance)
    stays = (
        where.target.transformer == where.origin.transformer and where.target.phases != where.origin.phases
    )
    return min(where.transformer_chance, where.phase_chance) * stays


def _off_peak(suspect: Suspect, leads: Floats) -> float:
    intervals = (suspect.start + suspect.seen[-len(leads) :]) * suspect.model.baseline.stride
    by_hour = np.bincount(intervals % INTERVALS_PER_DAY * 24 // INTERVALS_PER_DAY, leads, 24)
    return float(leads.sum() - np.convolve(np.tile(by_hour, 2), np.ones(BUSY_HOURS), "valid").max())


def _whole_step(suspect: Suspect, site: int, readings: int) -> float:
    """Nats by which its last readings took the whole step to that site's place, and not under half."""
    step = suspect.steps_to(suspect.model.place[[site]])[0] * suspect.model.step_share
    errors = (suspect.missed - np.array([[1], [0.45]], np.float32) * step)[:, : -readings - 1 : -1]
    whole, part = log_densities(errors, suspect.noise, np.full(2, suspect.noise.error**2)).sum(axis=1)
    return float(whole - part)


def _turn(suspect: Suspect, site: int, readings: int) -> float:
    """Standard errors by which it has leant further towards that site in its last readings than before."""
    towards = suspect.missed - suspect.missed_at(np.array([site]))[0]
    onset = min(max(len(towards) - readings, CHANGES.fewest_readings), len(towards) - 2)
    (before, doubt_before), (after, doubt_after) = (
        slope_of(suspect.missed[part], towards[part]) for part in (slice(onset), slice(onset, None))
    )
    return float((after - before) / np.hypot(doubt_before, doubt_after))


def _fresh_share(suspect: Suspect, age: int) -> float:
    stride = suspect.model.baseline.stride
    readings = suspect.recent.window.read(
        suspect.start * stride, suspect.end * stride, np.array(suspect.members)
    )
    fresh = (~np.isnan(readings[1:]) & (readings[1:] != readings[:-1])).mean(axis=1)
    onset = min(max(len(fresh) - age * stride, 1), len(fresh) - 1)
    return float(fresh[onset:].mean() / (fresh[:onset].mean() + 1e-9))


def _neighbours_alike(suspect: Suspect, readings: int) -> int:
    """How many of its neighbours have been out of line over its last readings, and not on its account."""
    lately = slice(-max(readings, CHANGES.fewest_readings), None)
    model, neighbours = suspect.model, suspect.model.neighbours
    donors = neighbours.predictions.donors[suspect.series]
    near = np.unique(np.append(donors, neighbours.fill_donors[donors]))
    if (np.abs(masked_mean(suspect.out_of_line(near, lately)[0], axis=1)) > CHANGES.tap_volts).any():
        return 1
    sites = model.sites[np.isin(model.place[model.sites], [suspect.home, *suspect.other_phases])]
    slips, failed = suspect.out_of_line(sites, lately)
    if not failed.any():
        return 0
    theirs, own = np.nan_to_num(np.diff(slips[failed])), np.diff(suspect.missed[lately])
    along, power, own_power = theirs @ own, (theirs * theirs).sum(axis=1), own @ own
    alike = (along**2 > 0.5 * own_power * power) & (np.abs(along) > 0.4 * own_power)
    if len(own) >= CHANGES.sudden_rows:
        steps = suspect.steps_to(suspect.other_phases)[:, lately]
        alike |= along_phase_steps(slips[failed], steps) & (power > 0.5 * own_power)
    return int(alike.sum())
