"""How well a place explains a meter's readings, without knowing its offset or its household's mood."""

from functools import lru_cache
from math import log

import numpy as np

from topowatch_core.numerics import Floats, Ints, masked_mean, student_tail
from topowatch_core.prediction.filling import MOST_CELLS
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import means_along, nan_as_zero, steps_of

FLAT, ROUNDING, LEAST_SCALE = 0.3, 0.06, 0.15
"""In a meter's resolution: the errors that rounding makes equally likely, the variance that this accounts
for, and the scale that is left at least. Meters that read alike round alike, which must earn nothing."""
FLAT_WIDTH = 0.76
"""What a flat top adds to a Student-t's scale when the density is brought back to a total of one."""
QUICK_ROWS = 16


def log_densities(errors: Floats, noise: Noise, usual: Floats) -> Floats:
    """[candidates, readings]: of each error, given those to its left. `usual` [candidates] is a variance.

    The errors are a first-order autoregression with Student-t innovations, a running offset and a
    running scale.
    """
    memory, spread = noise.memory, PREDICTION.spread_readings
    own_load = min(max((memory - 0.1) / 0.6, 0), 1)
    reach, trust = (
        low * (high / low) ** own_load
        for low, high in (PREDICTION.offset_readings, PREDICTION.usual_spread_readings)
    )
    errors = errors - errors[:, :1]
    passed, earlier = np.arange(1, errors.shape[1], dtype=np.float32), errors[:, :-1]
    share = (1 - memory) / np.minimum(passed, round(reach))
    innovation = errors[:, 1:] - share * _running_sums(earlier, round(reach))
    if memory:
        innovation -= memory * earlier
    # An offset that rests on few readings is itself in error, by this same share.
    widening = np.sqrt(1 + share)
    size = np.abs(innovation, out=innovation) / widening
    variance = np.zeros(size.shape, size.dtype)
    variance[:, 1:] = _running_sums(0.7 * np.square(size[:, :-1]), spread)
    variance += (trust * usual).astype(np.float32)[:, None]
    variance /= trust + np.minimum(passed - 1, spread)
    variance -= ROUNDING * noise.resolution**2
    scale = np.sqrt(np.maximum(variance, (LEAST_SCALE * noise.resolution) ** 2 + 1e-9))
    if flat := FLAT * noise.resolution:
        size = np.maximum(size - flat, 0)
    size /= scale
    scale += FLAT_WIDTH * flat
    densities = np.empty(errors.shape, np.float32)
    densities[:, 0] = -log(PREDICTION.gain_volts) - 0.5
    np.subtract(student_tail(size * size), np.log(scale * widening), out=densities[:, 1:])
    return densities


def adapting(errors: Floats) -> Floats:
    """[places, readings], from the errors [places, sites, readings] that a meter would have at each site.

    A meter sits between sites, so each place starts with its first and learns a mix of all. The mix for
    a reading is fitted only to those on its left, so it has to earn what it gains.
    """
    first, towards, count = errors[:, 0], errors[:, :1] - errors[:, 1:], errors.shape[2]
    if count <= PREDICTION.adapt_from_readings:
        return first
    starts, within, lately, carried = _stages(count)
    steps = steps_of(np.concatenate([towards, errors[:, :1]], axis=1)[:, None, :, : starts[-1]])
    products = (steps * (np.arange(1, starts[-1]) < starts[:, None, None])) @ steps.mT
    ridge = products[..., -1:, -1:] / (starts[:, None, None] * PREDICTION.mix_spread**2) + 1e-6
    mixes = np.linalg.solve(
        products[..., :-1, :-1] + ridge * np.eye(towards.shape[1]), products[..., :-1, -1:]
    )
    shifts = mixes[..., 0].astype(np.float32) @ towards  # [places, stages, readings]
    shift = (shifts * within).sum(axis=1)
    # Continuous with the readings before, so that a new mix is no new offset.
    jumps = shift @ lately.T - np.vecdot(shifts, lately)
    return first - shift - jumps @ carried


@lru_cache(512)
def _stages(readings: int) -> tuple[Ints, Floats, Floats, Floats]:
    """The mix is fitted anew whenever the readings have tripled. These are the starts of those stages, and
    three times [stages, readings]: each one's own; the mean of the last few before it; and how far an offset
    that is made up for at its start reaches."""
    starts = PREDICTION.adapt_from_readings * 3 ** np.arange(readings.bit_length())
    starts, reading = starts[starts < readings, None], np.arange(readings)
    within = (reading >= starts) & (reading < 3 * starts)
    lately = ((reading < starts) & (reading >= starts - QUICK_ROWS)) / np.minimum(starts, QUICK_ROWS)
    carried = np.linalg.solve(np.eye(len(starts)) - within @ lately.T, within)
    return starts[:, 0], within.astype(np.float32), lately.astype(np.float32), carried.astype(np.float32)


def level_agreement(surprise: Floats, scale: float) -> Floats:
    """Nats for an offset that was foreseen within `scale` volts, over one that was not foreseen."""
    return np.log(0.05 + 0.95 * PREDICTION.gain_volts / scale * np.exp(0.5 - 0.5 * (surprise / scale) ** 2))


def misfits(voltage: Floats, places: Floats) -> Floats:
    """[series, places]: the mean square difference of quick movements, in the rows that each series has.

    >>> misfits(np.array([[0.0, 2, 0, 2]]), np.array([[5.0, 7, 5, 7], [1, 1, 1, 1]])).round(3)
    array([[0., 1.]])
    """
    length = min(QUICK_ROWS, voltage.shape[1])
    voltage, places = (
        rows[:, rows.shape[1] % length :].reshape(len(rows), -1, length) for rows in (voltage, places)
    )
    seen = (~np.isnan(voltage)).astype(places.dtype)
    own = nan_as_zero(voltage - masked_mean(voltage, axis=2)[:, :, None]).reshape(len(voltage), -1)
    places = places - means_along(places)
    flat, counts = places.reshape(len(places), -1), np.maximum(seen.sum(axis=2, keepdims=True), 1)
    total = np.vecdot(own, own)[:, None] - 2 * own @ flat.T + seen.reshape(own.shape) @ (flat * flat).T
    # Over the rows that a series has, a place's blocks are not quite centred.
    weights, by_block = (seen / np.sqrt(counts)).transpose(1, 0, 2), places.transpose(1, 2, 0)
    for first in range(0, len(weights), step := max(MOST_CELLS // total.size, 1)):
        sums = weights[first : first + step] @ by_block[first : first + step]
        total -= (sums * sums).sum(axis=0)
    return np.maximum(total / np.maximum(seen.sum(axis=(1, 2)), 1)[:, None], 1e-6)


def _running_sums(values: Floats, width: int) -> Floats:
    sums = values.cumsum(axis=1)
    if width < sums.shape[1]:
        sums[:, width:] = sums[:, width:] - sums[:, :-width]
    return sums
