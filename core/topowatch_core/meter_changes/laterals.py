"""Finds feeders where many predictions have failed at once, as when a whole lateral is reconnected.

The meters of such a group vouch for each other and mislead their neighbours, so the watch cannot sort
them out one by one. Their transformer gets a fresh pass instead, on what came after.
"""

from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import SuspectedLateral
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import (
    Flags,
    Floats,
    Ints,
    change_point,
    masked_mean,
    student_log_density,
    sum_to_end,
)
from topowatch_core.prediction.model import Model
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent
from topowatch_core.quick_numpy import steps_of


def find_laterals(estimate: Estimate, recent: Recent, stop: int) -> Iterator[SuspectedLateral]:
    """From the rows before `stop`."""
    model, start, lately = recent.model, stop - PREDICTION.look_back_rows, slice(-CHANGES.lateral_rows, None)
    error, factor = model.neighbours.predictions.error, 2 * CHANGES.failed_variance
    missed = (
        recent.voltage(stop - CHANGES.lateral_rows, stop)
        - recent.predicted(stop - CHANGES.lateral_rows, stop)
    )[model.sites]
    has_failed = masked_mean(steps_of(missed) ** 2, axis=1) > factor * error[model.sites] ** 2
    failed = model.sites[has_failed & _is_unspoilt(estimate, model)]
    feeders = estimate.beliefs.feeder[failed]
    for feeder in sorted(set(feeders) - estimate.laterals.keys()):
        sites = failed[feeders == feeder]
        if len(sites) < CHANGES.lateral_channels:
            continue
        missed = recent.voltage(start, stop)[sites] - recent.predicted(start, stop)[sites]
        home, means = model.place[sites[0]], recent.place_means(start, stop)[:, lately]
        others = model.other_phases[home]
        rephased = along_phase_steps(missed[:, lately], means[others[others >= 0]] - means[home])
        sites, missed = sites[rephased], missed[rephased]
        if len(sites) < CHANGES.lateral_channels or len(set(estimate.register.meter[sites])) < 2:
            continue
        square = np.diff(missed) ** 2 / (2 * error[sites, None] ** 2)
        odds = np.nansum(student_log_density(square, factor) - student_log_density(square, 1.0), axis=0)
        onset = int(model.baseline.interval_of(start + 1 + change_point(sum_to_end(odds))))
        switchings = model.baseline.row_of(np.array(estimate.arrangement.switchings(feeder), int))
        if (switchings < model.baseline.row_of(onset) - PREDICTION.look_back_rows).all():
            yield SuspectedLateral(feeder, onset)


def tap_steps(estimate: Estimate, recent: Recent, stop: int) -> tuple[Ints, Ints]:
    """The sites that have stepped away from their neighbours as only one on another transformer would:
    those that a move found today accounts for, and the others."""
    model, length = recent.model, CHANGES.lateral_rows // 4
    now, before = (
        masked_mean(
            (recent.voltage(end - length, end) - recent.predicted(end - length, end))[model.sites], axis=1
        )
        for end in (stop, stop - PREDICTION.look_back_rows + length)
    )
    # One that moved some time ago may have been off its prediction's level ever since.
    shift = np.minimum(np.abs(now), np.abs(now - before))
    has_stepped = shift > np.hypot(CHANGES.tap_volts, 3 * model.usual_noise.error)
    is_unspoilt = _is_unspoilt(estimate, model)
    return model.sites[has_stepped & ~is_unspoilt], model.sites[has_stepped & is_unspoilt]


def _is_unspoilt(estimate: Estimate, model: Model) -> Flags:
    """[sites]. One that moved today has spoilt its own prediction, and those that lean on it."""
    has_moved = estimate.beliefs.since[: model.channels] != model.places.since
    leaning = model.neighbours.leaning_on(np.flatnonzero(has_moved))
    return (~has_moved & (np.abs(leaning) < CHANGES.main_donor / 3))[model.sites]


def along_phase_steps(errors: Floats, steps: Floats) -> Flags:
    """[errors]: which are mostly a mix of the differences between a feeder's phases, not own load."""
    errors, steps = np.nan_to_num(np.diff(errors)), np.diff(steps)
    explained = ((errors @ np.linalg.qr(steps.T)[0]) ** 2).sum(axis=1)
    return explained > CHANGES.along_phase_steps * (errors**2).sum(axis=1)
