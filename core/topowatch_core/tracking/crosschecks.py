"""Second opinions on an examined suspect, each against one way in which a lead can mislead."""

import numpy as np

from topowatch_core.tracking.examination import FEWEST_READINGS, Suspect
from topowatch_core.tracking.maths import masked_mean, slope_of
from topowatch_core.tracking.surprise import log_densities
from topowatch_core.tracking.upheavals import TAP_VOLTS, along_phase_steps

PART_STEP = 0.45
ALIKE, LARGE = 0.5, 0.4
"""A neighbour shares the suspect's fate if this much of its error is the suspect's, with this slope."""
OTHER_STEPS_FROM = 16
"""Readings from which a step between other phases can be told from chance."""


def whole_step(suspect: Suspect, site: int, readings: int) -> float:
    """Nats by which its last readings took the whole step to that site's place, and not under half.

    A household whose habits resemble another phase's load drifts part of the way.
    """
    step = suspect.steps_to(suspect.recent.seating.site_place[[site]])[0] * suspect.recent.step_share
    errors = (suspect.missed - np.array([[1], [PART_STEP]], np.float32) * step)[:, : -readings - 1 : -1]
    usual = np.full(2, suspect.error**2)
    whole, part = log_densities(errors, suspect.memory, usual, suspect.resolution).sum(axis=1)
    return float(whole - part)


def turn(suspect: Suspect, site: int, readings: int) -> float:
    """Standard errors by which it has leant further towards that site in its last readings than before.

    A poor prediction leans part of the way all along, and some days add up to a slight lead by chance.
    """
    towards = suspect.missed - suspect.missed_at(np.array([site]), slice(None))[0]
    onset = max(len(towards) - readings, FEWEST_READINGS)
    (before, doubt_before), (after, doubt_after) = (
        slope_of(suspect.missed[part], towards[part]) for part in (slice(onset), slice(onset, None))
    )
    return float((after - before) / np.hypot(doubt_before, doubt_after))


def crowd(suspect: Suspect, readings: int) -> int:
    """How many of its neighbours have been out of line over its last readings, and not on its account."""
    onset = len(suspect.seen) - max(min(readings, len(suspect.seen)), FEWEST_READINGS)
    neighbourhood = suspect.recent.neighbourhood
    donors = neighbourhood.donors[suspect.subject]
    near = np.unique(np.append(donors, neighbourhood.fill_donors[donors]))
    if (np.abs(masked_mean(suspect.out_of_line(near, slice(onset, None))[0], axis=1)) > TAP_VOLTS).any():
        return 1
    sites = np.flatnonzero(np.isin(suspect.recent.seating.site_place, [suspect.home, *suspect.siblings]))
    slips, wild = suspect.out_of_line(sites, slice(onset, None))
    if not wild.any():
        return 0
    moves, own = np.nan_to_num(np.diff(slips[wild])), np.diff(suspect.missed[onset:])
    along, power, own_power = moves @ own, (moves * moves).sum(axis=1), own @ own
    alike = (along**2 > ALIKE * own_power * power) & (np.abs(along) > LARGE * own_power)
    if len(own) >= OTHER_STEPS_FROM:
        alike |= along_phase_steps(slips[wild], suspect.steps[:, onset:]) & (power > ALIKE * own_power)
    return int(alike.sum())
