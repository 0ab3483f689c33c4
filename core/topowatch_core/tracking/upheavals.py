"""Finds feeders where many predictions have failed at once, as when a whole lateral is reconnected.

The meters of such a group vouch for each other and mislead their neighbours, so the watch cannot sort
them out one by one. Their transformer gets a fresh pass instead, on what came after.
"""

import numpy as np

from topowatch_core.tracking.maths import Flags, Floats, masked_mean, student_log_density, sum_to_end
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.recent import LOOK_BACK, Recent

RECENT_ROWS = 48
FAILED = 4.0
"""The factor on its usual error variance at which a prediction has failed."""
FEWEST_CHANNELS, FEWEST_METERS = 3, 2
ALONG = 0.45
TAP_VOLTS = 3.0
"""No gain error shifts a meter this far from its neighbours; another transformer's tap changer does."""


def note_upheavals(picture: Picture, recent: Recent, stop: int) -> bool:
    """From the rows before `stop`, a midnight. True if a tap change has shown a site to be misplaced."""
    columns, known = recent.neighbourhood.columns, picture.conclusions.upheavals
    watched = np.flatnonzero(recent.seating.resident[columns] & (recent.place[columns] >= 0))

    recent.cover(stop - RECENT_ROWS, stop)
    missed = recent.voltage(stop - RECENT_ROWS, stop)[columns[watched]]
    missed -= recent.predicted(stop - RECENT_ROWS, stop)[watched]
    misplaced = bool((np.abs(masked_mean(missed[:, -RECENT_ROWS // 4 :], axis=1)) > TAP_VOLTS).any())
    failed = watched[
        masked_mean(np.diff(missed) ** 2, axis=1) > 2 * FAILED * recent.neighbourhood.error[watched] ** 2
    ]
    for feeder in sorted(set(picture.sites.feeder[failed]) - known.keys()):
        sites = failed[picture.sites.feeder[failed] == feeder]
        if len(sites) < FEWEST_CHANNELS:
            continue
        recent.cover(stop - LOOK_BACK, stop)
        predicted = recent.predicted(stop - LOOK_BACK, stop)
        missed = recent.voltage(stop - LOOK_BACK, stop)[columns[sites]] - predicted[sites]
        steps = recent.steps_to(recent.other_phases(sites[0]), sites[0], stop - LOOK_BACK, stop)
        rephased = along_phase_steps(missed[:, -RECENT_ROWS:], steps[:, -RECENT_ROWS:])
        sites, missed = sites[rephased], missed[rephased]
        meters = {picture.channels.meter_ids[column] for column in columns[sites]}
        if len(sites) < FEWEST_CHANNELS or len(meters) < FEWEST_METERS:
            continue
        square = np.diff(missed) ** 2 / (2 * recent.neighbourhood.error[sites, None] ** 2)
        odds = np.nansum(student_log_density(square, 2 * FAILED) - student_log_density(square, 1.0), axis=0)
        onset = (stop - len(odds) + int(sum_to_end(odds).argmax())) * recent.baseline.stride
        if all(switched < onset - LOOK_BACK for switched in picture.switchings(feeder)):
            known[feeder] = onset
    return misplaced


def along_phase_steps(errors: Floats, steps: Floats) -> Flags:
    """[errors]: which are mostly a mix of the differences between a feeder's phases, not own load."""
    errors, steps = np.nan_to_num(np.diff(errors)), np.diff(steps)
    explained = ((errors @ np.linalg.qr(steps.T)[0]) ** 2).sum(axis=1)
    return explained > ALONG * (errors**2).sum(axis=1)
