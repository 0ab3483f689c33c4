"""Ordinary kriging: the weights of a few near sites that predict another with the least error."""

import numpy as np

from topowatch_core.numerics import Flags, Floats, Ints, centred_in_blocks, smallest
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import along_rows, count_along

MOST_DENSE = 2500
"""Sites whose covariance is held whole. Beyond that, only the parts needed are worked out."""
CHUNK = 128


def kriging_weights(gaps: Floats, barred: Flags, rows: int) -> Floats:
    """[series, donors], from the covariance [series, donors, donors] of each donor's gap to the series.

    They sum to 1, so a tap change cancels.

    >>> kriging_weights(np.diag([1.0, 3.0, 1.0])[None], np.array([[False, False, True]]), 10**6).round(1)
    array([[0.7, 0.3, 0. ]], dtype=float32)
    """
    gaps, diagonal = gaps.astype(float), np.arange(gaps.shape[1])
    own = gaps[:, diagonal, diagonal]
    ridge = np.maximum(
        own.min(axis=1) * (0.02 + 2 * len(diagonal) / rows), PREDICTION.smallest_error_volts**2
    )
    gaps[:, diagonal, diagonal] += ridge[:, None] + 1e3 * barred * (1 + own)
    weights = np.linalg.solve(gaps, np.ones((*barred.shape, 1)))[:, :, 0]
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class Proximity:
    """Which sites are near each other, from [sites, rows] of which only the `seen` are readings."""

    def __init__(self, filled: Floats, seen: Flags) -> None:
        self._filled = filled
        centred = self.centred()
        self.seen, self.rows = seen[:, -centred.shape[1] :], centred.shape[1]
        self._covariance = centred @ centred.T if len(filled) <= MOST_DENSE else None
        self.nearest, self.distance = self._nearest(centred, min(PREDICTION.candidates, len(filled) - 1))
        """[sites, candidates]: the nearest other sites, and the variance of the difference to each."""
        # A filled gap lacks the meter's own noise, which would make a patchy meter look like a good donor.
        self._lacking = (1 - count_along(seen, 1) / seen.shape[1]) * 0.6 * self.distance[:, 0]
        self.distance += self._lacking[:, None] + self._lacking[self.nearest]

    def centred(self) -> Floats:
        """[sites, rows]. Not kept, since it is large and quick to make."""
        return centred_in_blocks(self._filled, PREDICTION.centring_rows)

    def krige(self, members: Ints, donors: Ints, barred: Flags) -> Floats:
        """The weights of `donors` for the mean of each row of `members`, padded at its end with -1."""
        sizes = count_along(members >= 0, 1)
        members, donors = members[:, : sizes.max(initial=1)].astype(np.intp), donors.astype(np.intp)
        share = ((members >= 0) / sizes[:, None]).astype(np.float32)
        gaps, diagonal = self._gaps(members, share, donors) / self.rows, np.arange(donors.shape[1])
        gaps += (share**2 * self._lacking[members]).sum(axis=1)[:, None, None]
        gaps[:, diagonal, diagonal] += self._lacking[donors]
        return kriging_weights(gaps, barred, self.rows)

    def _gaps(self, members: Ints, share: Floats, donors: Ints) -> Floats:
        if (whole := self._covariance) is None:
            gaps, centred = np.empty((*donors.shape, donors.shape[1]), np.float32), self.centred()
            for first in range(0, len(donors), CHUNK):
                part = slice(first, first + CHUNK)
                apart = centred[donors[part]] - share[part, None] @ centred[members[part]]
                gaps[part] = apart @ apart.transpose(0, 2, 1)
            return gaps
        shared, own = (
            np.einsum("cm,cmo->co", share, whole[members[:, :, None], others[:, None]])
            for others in (donors, members)
        )
        shared -= np.vecdot(own, share)[:, None] / 2
        gaps = whole.take(donors[:, :, None] * len(whole) + donors[:, None])
        gaps -= shared[:, :, None]
        gaps -= shared[:, None]
        return gaps

    def _nearest(self, centred: Floats, count: int) -> tuple[Ints, Floats]:
        power, whole = np.einsum("ij,ij->i", centred, centred), self._covariance
        nearest, distance = np.empty((len(power), count), np.int32), np.empty((len(power), count), np.float32)
        for first in range(0, len(power), CHUNK):
            part = slice(first, first + CHUNK)
            apart = power / 2 - (centred[part] @ centred.T if whole is None else whole[part])
            np.fill_diagonal(apart[:, first:], np.inf)
            nearest[part] = smallest(apart, count)
            distance[part] = power[part, None] + 2 * along_rows(apart, nearest[part])
        return nearest, np.maximum(distance, 0) / self.rows
