"""Line regulators, whose three phases each step by themselves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.grids.grid import Regulator

# Per unit.
SET_POINT, DEAD_BAND = 1.03, 0.0083
TAP_STEP, TAPS = 0.00625, 16


class Regulators:
    """A tap adds its step to all that lies behind it. The change in current ahead of it is left out."""

    def __init__(self, regulators: Sequence[Regulator], loaded: NDArray[np.intp]) -> None:
        spans = (np.searchsorted(loaded, [r.behind.start, r.behind.stop]) for r in regulators)
        self._slots = [slice(3 * first + c, 3 * last, 3) for first, last in spans for c in range(3)]
        self._taps = [0] * len(self._slots)

    def regulate(self, per_unit: NDArray) -> NDArray:
        """[steps, 3 * nodes that have homes], changed in place."""
        for k, slots in enumerate(self._slots):
            tap, taps = self._taps[k], []
            for unregulated in per_unit[:, slots.start].tolist():
                error = unregulated + tap * TAP_STEP - SET_POINT
                if unregulated and abs(error) > DEAD_BAND:
                    steps = int(np.copysign(np.ceil((abs(error) - DEAD_BAND) / TAP_STEP), error))
                    tap = min(max(tap - steps, -TAPS), TAPS)
                taps.append(tap)
            per_unit[:, slots] += TAP_STEP * np.array(taps)[:, None]
            self._taps[k] = tap
        return per_unit
