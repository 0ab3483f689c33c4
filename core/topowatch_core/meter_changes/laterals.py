"""Finds feeders where many predictions have failed at once, as when a whole lateral is reconnected.

The meters of such a group vouch for each other and mislead their neighbours, so the watch cannot sort
them out one by one. Their transformer gets a fresh pass instead, on what came after.
"""

from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import SuspectedLateral
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Flags, Floats, change_point, masked_mean, student_log_density, sum_to_end
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent


def find_laterals(estimate: Estimate, recent: Recent, stop: int) -> Iterator[SuspectedLateral]:
    """From the rows before `stop`."""
    model, start, lately = recent.model, stop - PREDICTION.look_back_rows, slice(-CHANGES.lateral_rows, None)
    error, factor = model.neighbours.predictions.error, 2 * CHANGES.failed_variance
    missed = (
        recent.voltage(stop - CHANGES.lateral_rows, stop)
        - recent.predicted(stop - CHANGES.lateral_rows, stop)
    )[model.sites]
    failed = model.sites[masked_mean(np.diff(missed) ** 2, axis=1) > factor * error[model.sites] ** 2]
    # One that moved today has spoilt the predictions that lean on it.
    movers = np.flatnonzero(estimate.beliefs.since[: model.channels] != model.places.since)
    failed = failed[
        ~np.isin(failed, movers)
        & (np.abs(model.neighbours.leaning_on(movers)[failed]) < CHANGES.main_donor / 3)
    ]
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


def missed_a_tap_change(recent: Recent, stop: int) -> bool:
    """Whether a site has stepped away from its neighbours as only one on another transformer would."""
    rows = stop - CHANGES.lateral_rows // 4, stop
    missed = (recent.voltage(*rows) - recent.predicted(*rows))[recent.model.sites]
    return bool(
        (
            np.abs(masked_mean(missed, axis=1))
            > np.hypot(CHANGES.tap_volts, 3 * recent.model.usual_noise.error)
        ).any()
    )


def along_phase_steps(errors: Floats, steps: Floats) -> Flags:
    """[errors]: which are mostly a mix of the differences between a feeder's phases, not own load."""
    errors, steps = np.nan_to_num(np.diff(errors)), np.diff(steps)
    explained = ((errors @ np.linalg.qr(steps.T)[0]) ** 2).sum(axis=1)
    return explained > CHANGES.along_phase_steps * (errors**2).sum(axis=1)
