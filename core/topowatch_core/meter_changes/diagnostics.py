"""Measures what the checks ask about a suspected reconnection."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.meter_changes.checks import Claim
from topowatch_core.meter_changes.examination import Examination
from topowatch_core.meter_changes.laterals import along_phase_steps
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.numerics import Floats, Ints, slope_of
from topowatch_core.quick_numpy import median
from topowatch_core.readings import INTERVALS_PER_DAY


def claim_of(estimate: Estimate, found: Examination) -> Claim:
    beliefs, arrangement, where, suspect = estimate.beliefs, estimate.arrangement, found.where, found.clearest
    origin, target, moves, leads = (
        where.origin,
        where.target,
        where.changes_feeder,
        found.tests[where.clearest].leads,
    )
    sites = where.sites[(where.sites >= 0) & (moves | np.not_equal(origin.phases, target.phases))]
    trust = (
        beliefs.feeder_confidence[sites].max(initial=0)
        if moves
        else beliefs.phase_confidence[sites].min(initial=1)
    )
    feeders = {origin.feeder, target.feeder if moves else origin.feeder}
    switchings = [found.onset - at for feeder in feeders for at in arrangement.switchings(feeder)]
    pairs = [(one, site) for one, site in zip(found.suspects, where.sites.tolist(), strict=True) if site >= 0]
    cables, switches = (
        {*map(arrangement.cable, feeders)},
        zip(estimate.layout.ends, arrangement.closed, strict=True),
    )
    return Claim(
        log_odds=where.log_odds,
        changes_feeder=moves,
        destination_chance=where.chance,
        destination_confidence=float(trust) * _are_heard(suspect, sites, where.age),
        error_left=_error_left(pairs, where.readings),
        unexplained=_unexplained(suspect, found.rival, where.readings),
        turn_sigmas=max((_turn(*pair, where.readings) for pair in pairs), default=0),
        own_load=suspect.noise.is_own_load,
        off_peak_nats=_off_peak(suspect, leads) if suspect.model.usual_noise.is_own_load else np.inf,
        neighbours_alike=_neighbours_alike(suspect, where.readings),
        since_switching=min(switchings, key=abs, default=np.inf),
        crosses_switch=any(
            {*map(arrangement.cable, ends)} == cables for ends, closed in switches if not closed
        ),
    )


def _last(readings: int) -> slice:
    """So many, but enough to measure anything on."""
    return slice(-max(readings, CHANGES.fewest_readings), None)


def _are_heard(suspect: Suspect, sites: Ints, rows: int) -> bool:
    """Whether each one's place has sent readings lately. Its gaps may be filled from the suspect itself."""
    model, lately = suspect.model, suspect.recent.voltage(suspect.end - rows, suspect.end)
    heard = model.place_means @ np.isfinite(lately[: model.channels]).mean(axis=1)
    return bool(len(sites) and (heard[model.place[sites]] >= CHANGES.heard_share).all())


def _error_left(pairs: list[tuple[Suspect, int]], readings: int) -> float:
    """Of all the channels together, each at its new site."""
    lately, usual = _last(readings), 0.0
    variances = np.zeros(2)
    for suspect, site in pairs:
        errors = np.vstack([suspect.missed[lately], suspect.missed_at(np.array([site]), lately)])
        variances += suspect.rough_variance(errors)
        usual += suspect.noise.error**2
    here, there = variances.tolist()
    return there / max(here, usual) if there > CHANGES.gross_variance * usual else 0.0


def _unexplained(suspect: Suspect, site: int, readings: int) -> float:
    lately = _last(readings)
    there = suspect.missed_at(np.array([site]), lately)[0] if site >= 0 else suspect.missed[lately]
    steps = np.diff(np.vstack([there, suspect.missed_off_the_clock(CHANGES.clock_slips)[:, lately]]))
    apart = np.diff(suspect.seen[lately])
    steps = steps[:, apart <= 2 * median(apart)]  # across a long gap, any meter follows the level
    # Also in the first half, since such a fault may have ended.
    variances = [steps[:, :count].var(axis=1) for count in (None, max(readings // 2, CHANGES.sudden_rows))]
    return max(float(variance[0] / (variance[1:].min() + 1e-9)) for variance in variances)


def _off_peak(suspect: Suspect, leads: Floats) -> float:
    """Its destination's lead outside the hours of the day that hold most of it."""
    rows = suspect.start + suspect.seen[: 1 - CHANGES.fewest_readings][-len(leads) :]
    by_hour = np.bincount(rows * suspect.model.baseline.stride % INTERVALS_PER_DAY // 4, leads, 24)
    return float(leads.sum() - np.convolve(np.tile(by_hour, 2), np.ones(CHANGES.busy_hours), "valid").max())


def _turn(suspect: Suspect, site: int, readings: int) -> float:
    """Standard errors by which it has leant further towards that site in its last readings than before."""
    by_site = suspect.missed - suspect.missed_at(np.array([site]))[0]
    onset, sigmas = min(max(len(by_site) - readings, CHANGES.fewest_readings), len(by_site) - 2), []
    for towards in (by_site, suspect.steps_to(suspect.model.place[[site]])[0]):
        (before, doubt_before), (after, doubt_after) = (
            slope_of(suspect.missed[part], towards[part]) for part in (slice(onset), slice(onset, None))
        )
        sigmas.append(float((after - before) / np.hypot(doubt_before, doubt_after)))
    return max(sigmas)


def _neighbours_alike(suspect: Suspect, readings: int) -> int:
    """How many of its neighbours have been out of line over its last readings, and not on its account."""
    lately = _last(readings)
    model = suspect.model
    sites = model.sites[np.isin(model.place[model.sites], [suspect.home, *suspect.other_phases])]
    slips, failed = suspect.out_of_line(sites, lately)
    if not failed.any():
        return 0
    theirs, own = np.nan_to_num(np.diff(slips[failed])), np.diff(suspect.missed[lately])
    along, power, own_power = theirs @ own, (theirs * theirs).sum(axis=1), own @ own
    alike = (along**2 > CHANGES.alike_share * own_power * power) & (
        np.abs(along) > CHANGES.alike_slope * own_power
    )
    if len(own) >= CHANGES.sudden_rows:
        steps = suspect.steps_to(suspect.other_phases)[:, lately]
        alike |= along_phase_steps(slips[failed], steps) & (power > CHANGES.alike_share * own_power)
    return int(alike.sum())
