"""Random processes that go on from one day to the next."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

DAY_SECONDS = 86_400


class Drift:
    """Independent Ornstein-Uhlenbeck processes: each wanders about zero and forgets within `hours`."""

    def __init__(self, spread: ArrayLike, hours: ArrayLike, step_seconds: int, rng: np.random.Generator):
        self._rng = rng
        self._memory = np.exp(-step_seconds / 3600 / np.asarray(hours))
        self._shock = np.asarray(spread) * np.sqrt(1 - self._memory**2)
        self._value = rng.standard_normal(self._shock.shape) * np.asarray(spread)

    def draw(self, steps: int) -> NDArray[np.float64]:
        """[steps, processes]"""
        values = self._rng.standard_normal((steps, len(self._shock))) * self._shock
        for row in values:
            row += self._memory * self._value
            self._value = row
        self._value = self._value.copy()
        return values


def hour_of_day(times: NDArray[np.int64]) -> NDArray[np.float64]:
    """The simulated grids lie on the Greenwich meridian."""
    return times % DAY_SECONDS / 3600


def winter(time: int) -> float:
    """1 at the northern winter solstice, -1 at midsummer."""
    return float(np.cos(2 * np.pi * (time / DAY_SECONDS + 10) / 365.2425))
