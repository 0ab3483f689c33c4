"""How likely a run of prediction errors is, without knowing the meter's offset or its household's mood."""

import numpy as np

from topowatch_core.tracking.maths import Floats, student_tail

SPREAD_READINGS = 6
"""How far back the running variance of an error looks."""
OFFSET_READINGS, USUAL_SPREAD_WEIGHT = (96, 8), (16.0, 4.0)
"""How far back its running offset looks, and what the usual variance weighs beside the running one, in
readings: first for errors that are meter noise, then for those that are the household's own load."""
FLAT, ROUNDING, LEAST_SCALE = 0.3, 0.06, 0.15
"""In a meter's resolution: the errors that rounding makes equally likely, the variance that this accounts
for, and the scale that is left at least. Meters that read alike round alike, which must earn nothing."""
FLAT_WIDTH = 0.76
"""What a flat top adds to a Student-t's scale when the density is brought back to a total of one."""
OFFSET_VOLTS = 0.7
"""How far apart the gain errors of two meters typically put their readings."""


def log_densities(errors: Floats, memory: float, usual: Floats, resolution: float) -> Floats:
    """[candidates, readings]: of each error, given those to its left. `usual` [candidates] is a variance."""
    own_load = min(max((memory - 0.1) / 0.6, 0), 1)
    reach, trust = (low * (high / low) ** own_load for low, high in (OFFSET_READINGS, USUAL_SPREAD_WEIGHT))
    passed = np.arange(1, errors.shape[1], dtype=np.float32)
    share = (1 - memory) / np.minimum(passed, round(reach))
    earlier = errors[:, :-1]
    # An offset that rests on few readings is itself in error, by this same share.
    square = (errors[:, 1:] - memory * earlier - share * _running_sums(earlier, round(reach))) ** 2 / (
        1 + share
    )
    variance = np.zeros_like(square)
    variance[:, 1:] = _running_sums(square[:, :-1], SPREAD_READINGS)
    variance = (trust * usual[:, None] + 0.7 * variance) / (trust + np.minimum(passed - 1, SPREAD_READINGS))
    densities = np.empty(errors.shape)
    densities[:, 0] = -np.log(OFFSET_VOLTS) - 0.5
    flat = FLAT * resolution
    scale = np.sqrt(np.maximum(variance - ROUNDING * resolution**2, (LEAST_SCALE * resolution) ** 2))
    beyond = np.maximum(np.sqrt(square) - flat, 0) / scale
    width = (scale + FLAT_WIDTH * flat) * np.sqrt(1 + share)
    densities[:, 1:] = student_tail(beyond * beyond) - np.log(width)
    return densities


def level_agreement(surprise: Floats, scale: float) -> Floats:
    """Nats for an offset that was foreseen within `scale` volts, over one that was not foreseen."""
    return np.log(0.05 + 0.95 * OFFSET_VOLTS / scale * np.exp(0.5 - 0.5 * (surprise / scale) ** 2))


def _running_sums(values: Floats, width: int) -> Floats:
    sums = values.cumsum(axis=1, dtype=float)
    sums[:, width:] = sums[:, width:] - sums[:, :-width]
    return sums.astype(np.float32)
