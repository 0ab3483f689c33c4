"""How far a meter usually is from its prediction."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.numerics import Floats
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along, or_zero


@dataclass(frozen=True)
class Noise:
    """Of one series, or of an area's typical one."""

    error: float
    """Volts: the scale of what memory does not explain."""
    memory: float
    """The correlation of one row's error with the next."""
    resolution: float = 0.0

    @property
    def is_own_load(self) -> bool:
        """The error is mostly the household's own load, as behind a service transformer."""
        return self.memory > PREDICTION.own_load_memory

    @property
    def is_noisy(self) -> bool:
        return self.is_own_load or self.error > PREDICTION.noisy_volts

    @property
    def is_coarse(self) -> bool:
        return self.error > PREDICTION.coarse_volts


def describe_errors(missed: Floats) -> tuple[Floats, Floats]:
    """The memory and the scale of centred prediction errors, [series, rows] with gaps."""
    seen, least = ~np.isnan(missed), PREDICTION.smallest_error_volts
    values = or_zero(missed, seen)
    pairs, count = count_along(seen[:, 1:] & seen[:, :-1], 1), count_along(seen, 1)
    variance = np.einsum("ij,ij->i", values, values) / np.maximum(count, 1)
    lagged = np.einsum("ij,ij->i", values[:, 1:], values[:, :-1]) / (pairs + 8)
    memory = np.clip(lagged / np.maximum(variance, least**2), 0, 0.9).astype(np.float32)
    innovation = np.abs(values[:, 1:] - memory[:, None] * values[:, :-1])
    # For a Student-t with five degrees of freedom the mean absolute value is 0.95 of the scale.
    scale = (
        (np.einsum("ij,ij->i", innovation, seen[:, 1:].astype(np.float32)) + np.sqrt(variance))
        / (count + 1)
        / 0.95
    )
    return memory, np.maximum(scale, least).astype(np.float32)
