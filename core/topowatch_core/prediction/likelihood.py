"""How well a place explains a meter's readings, without knowing its offset or its household's mood."""

import numpy as np

from topowatch_core.numerics import Floats, masked_mean, student_tail
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import nan_as_zero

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
    passed = np.arange(1, errors.shape[1], dtype=np.float32)
    share = (1 - memory) / np.minimum(passed, round(reach))
    earlier = errors[:, :-1]
    # An offset that rests on few readings is itself in error, by this same share.
    square = (errors[:, 1:] - memory * earlier - share * _running_sums(earlier, round(reach))) ** 2 / (
        1 + share
    )
    variance = np.zeros_like(square)
    variance[:, 1:] = _running_sums(square[:, :-1], spread)
    variance = (trust * usual[:, None].astype(np.float32) + 0.7 * variance) / (
        trust + np.minimum(passed - 1, spread)
    )
    flat = FLAT * noise.resolution
    scale = np.sqrt(
        np.maximum(variance - ROUNDING * noise.resolution**2, (LEAST_SCALE * noise.resolution) ** 2 + 1e-9)
    )
    beyond = np.maximum(np.sqrt(square) - flat, 0) / scale
    densities = np.empty(errors.shape, np.float32)
    densities[:, 0] = -np.log(PREDICTION.gain_volts) - 0.5
    densities[:, 1:] = student_tail(beyond * beyond) - np.log(
        (scale + FLAT_WIDTH * flat) * np.sqrt(1 + share)
    )
    return densities


def adapting(errors: Floats) -> Floats:
    """[places, readings], from the errors [places, sites, readings] that a meter would have at each site.

    A meter sits between sites, so each place starts with its first and learns a mix of all. The mix for
    a reading is fitted only to those on its left, so it has to earn what it gains.
    """
    first, towards = errors[:, 0], errors[:, :1] - errors[:, 1:]
    steps = np.diff(np.concatenate([towards, errors[:, :1]], axis=1))
    adapted, done = first.copy(), PREDICTION.adapt_from_readings
    while done < first.shape[1]:
        products = steps[:, :, : done - 1] @ steps[:, :, : done - 1].transpose(0, 2, 1)
        ridge = products[:, -1:, -1:] / done / PREDICTION.mix_spread**2 + 1e-6
        mix = np.linalg.solve(
            products[:, :-1, :-1] + ridge * np.eye(towards.shape[1], dtype=np.float32), products[:, :-1, -1:]
        )
        shift = (mix.transpose(0, 2, 1) @ towards[:, :, : 3 * done])[:, 0]
        # Continuous with the readings before, so that a new mix is no new offset.
        lately = slice(max(done - 16, 0), done)
        level = (first - adapted)[:, lately].mean(axis=1, keepdims=True) - shift[:, lately].mean(
            axis=1, keepdims=True
        )
        adapted[:, done : 3 * done] -= shift[:, done:] + level
        done *= 3
    return adapted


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
    places = places - places.mean(axis=2, keepdims=True)
    flat = places.reshape(len(places), -1)
    total = (
        (own * own).sum(axis=1, keepdims=True) - 2 * own @ flat.T + seen.reshape(own.shape) @ (flat * flat).T
    )
    # Over the rows that a series has, a place's blocks are not quite centred.
    for block in range(seen.shape[1]):
        total -= (seen[:, block] @ places[:, block].T) ** 2 / np.maximum(seen[:, block].sum(axis=1), 1)[
            :, None
        ]
    return np.maximum(total / np.maximum(seen.sum(axis=(1, 2)), 1)[:, None], 1e-6)


def _running_sums(values: Floats, width: int) -> Floats:
    sums = values.cumsum(axis=1)
    sums[:, width:] = sums[:, width:] - sums[:, :-width]
    return sums
