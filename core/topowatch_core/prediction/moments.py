"""When within its row each polled meter samples, and the shared level's course through the row."""

from typing import NamedTuple

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints, masked_mean, one_hot
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import median, nan_as_zero, or_zero

FOLDS, MOST_ROWS = 6, 672
HIDDEN_SPREAD = 0.22, 0.1
"""Rows, for quarter-hourly meters and for slower ones. Regulators that lag reach two thirds of the first."""
HIDDEN_CORRELATION = 0.15
"""Of the usual meter's own steps with the level's lean. Daily habits alone seldom give more."""


class PollingHints(NamedTuple):
    """What decides where polling and daily habits look alike."""

    was_polled: bool = False
    """Polling shows less in some seasons, but does not stop with them."""
    has_phase_records: bool = False
    """They vouch for the phase groups, so allowing for polling in vain leaves nothing blank."""


NO_HINTS = PollingHints()


def moment_bins(moment: Floats) -> Ints:
    return np.minimum(moment * PREDICTION.moment_bins, PREDICTION.moment_bins - 1).astype(int)


def level_within_row(rows: Floats, bins: Ints, weight: Floats, wander: float) -> Floats:
    """[rows, bins]: the level's course through each of [rows, channels], less its mean.

    The level is a random walk that gains the variance `wander` in a row, and each channel sees it with
    the variance 1 / `weight`. So a few noisy meters in one bin do not pass for the level.
    """
    count, seen = PREDICTION.moment_bins, ~np.isnan(rows)
    members = one_hot(bins, count) * weight[:, None]
    steps = np.diff(np.eye(count), axis=0)
    precision = (steps.T @ steps + 1e-9 * np.eye(count)) * count / wander
    precision = precision + (seen @ members)[:, :, None] * np.eye(count)
    course = np.linalg.solve(precision, (or_zero(rows, seen) @ members)[:, :, None])[:, :, 0]
    return course.astype(np.float32)


def own_variance(rows: Floats) -> tuple[Floats, float]:
    """From [rows, channels]: each one's quick variance beside the level, and the level's wander in a row."""
    steps = np.diff(rows, axis=0)
    level = masked_mean(steps, axis=1)
    # From the mean absolute step, which a spike does not carry away.
    variance = masked_mean(np.abs(steps - level[:, None]), axis=0) ** 2
    floor = median(variance[variance > 0]) / 4 if variance.any() else np.float32(1)
    return variance + floor, 1.5 * float(level.var()) + 1e-12


def lean_of(level: Floats) -> Floats:
    """[rows]: the level's next step less its last. A meter that samples late has a share of that."""
    largest = 4 * np.abs(level).mean()  # for tap changes
    level = level.clip(-largest, largest)
    lean = np.gradient(level)
    return lean - level * (lean @ level) / (level @ level + 1e-18)


def hidden_moments(rows: Floats, meter: Ints, usual: Flags, stride: int, hints: PollingHints) -> Floats:
    """[channels] from [rows, channels]: all alike, unless the `usual` ones clearly sample apart."""
    rows, together = rows[-MOST_ROWS:], np.full(len(meter), 0.5, np.float32)
    if usual.sum() < 3:
        return together
    variance, wander = own_variance(rows)
    steps = np.diff(rows, axis=0)
    seen, steps = ~np.isnan(steps), nan_as_zero(steps)
    level = steps @ (1 / variance) / (seen @ (1 / variance) + 1e-9)
    lean = lean_of(level)

    # Each fold's chance errors are its own, so what the folds agree on is real.
    folds = one_hot(np.arange(len(level)) // 4 % FOLDS, FOLDS).T.astype(np.float32)
    limit = 4 * np.sqrt(variance)
    own = ((steps - level[:, None]) * seen).clip(-limit, limit)
    along, power = (
        np.stack([np.bincount(meter, fold / variance)[meter] for fold in terms])
        for terms in (folds * lean @ own, folds * lean**2 @ seen)
    )
    by_habit = HIDDEN_CORRELATION * median(own.std(axis=0)[usual]) / (lean.std() + 1e-12)
    if hints.has_phase_records:
        by_habit = min(by_habit, PREDICTION.moment_spread)
    least = max(HIDDEN_SPREAD[stride > 1], by_habit)
    agreed, chance = _spreads((along / (power + 1e-9))[:, usual].clip(-2, 2))
    if agreed <= (least / 2 if hints.was_polled and len(rows) > MOST_ROWS / 2 else max(least, chance)):
        return together
    late = along.sum(axis=0) / (power.sum(axis=0) + 1e-9)
    first, last = np.percentile(late[usual], [3, 97])
    bins = moment_bins(np.clip(0.5 + (late - (first + last) / 2) / max(last - first, 1), 0, 1))
    # The level's course through each row then shows far more closely which part of it a channel saw.
    centred = rows - masked_mean(rows, axis=0)
    for _ in range(3):
        course = np.diff(level_within_row(centred, bins, 1 / variance, wander), axis=0)
        misfit = (seen.T @ course**2 - 2 * steps.T @ course) / variance[:, None]
        bins = (one_hot(meter, meter.max() + 1).T @ misfit).argmin(axis=1)[meter]
    if np.ptp(bins[usual]) == 0 or np.corrcoef(bins[usual], late[usual].clip(first, last))[0, 1] < 0.5:
        return together  # the bins have gathered places, not moments
    # The bins show the order alone, and would spread over the whole row.
    moment = (bins + 0.5) / PREDICTION.moment_bins
    shrink = min(1, late[usual].clip(first, last).std() / moment[usual].std())
    return (0.5 + (moment - 0.5) * shrink * seen.any(axis=0)).astype(np.float32)


def _spreads(lateness: Floats) -> tuple[float, float]:
    """From [folds, channels]: by how many rows the meters differ, and by how many they would by chance."""
    covariance = np.cov(lateness)
    agreed = (covariance.sum() - covariance.trace()) / (FOLDS * (FOLDS - 1))
    chance = (covariance.trace() / FOLDS - agreed) / FOLDS
    return float(np.sqrt(max(agreed, 0))), float(np.sqrt(max(chance, 0)))
