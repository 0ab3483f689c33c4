"""What a roof's PV yields, by season, hour and cloud."""

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.drift import Drift, hour_of_day, winter

LATITUDE, TILT = np.radians(48.5), np.radians(30)
ROOF_HOURS = np.array([-1.5, -0.7, 0.0, 0.0, 0.7, 1.5])
"""The kinds of roof, east to west, by how far their peak lies from noon."""


class Sun:
    def __init__(self, step_seconds: int, rng: np.random.Generator) -> None:
        self._weather = Drift([1.3, 0.45], [20.0, 0.7], step_seconds, rng)
        self._passing_clouds = Drift([0.12] * len(ROOF_HOURS), 0.3, step_seconds, rng)

    def draw(self, times: NDArray[np.int64]) -> NDArray[np.float64]:
        """[steps, kinds of roof], as a share of peak power."""
        season = winter(int(times[0]))
        declination = np.radians(-23.44) * season

        def facing(latitude: float, hours: NDArray[np.float64]) -> NDArray[np.float64]:
            turn = np.cos((hours - 12) * np.pi / 12)
            cosine = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * np.cos(declination) * turn
            return np.maximum(cosine, 0)

        hours = hour_of_day(times)[:, None]
        clear = 0.85 * facing(LATITUDE - TILT, hours - ROOF_HOURS) * np.tanh(3 * facing(LATITUDE, hours))
        sky = self._weather.draw(len(times)).sum(axis=1, keepdims=True) - season
        sky = sky + self._passing_clouds.draw(len(times))
        return clear * (0.1 + 0.9 / (1 + np.exp(-sky)))
