"""Tests which of two transformers supplies a site, by what each one's sites add to the other's prediction.

Once its own transformer's sites have predicted a site, another's have nothing to add but a clearer view
of the medium voltage, which all share. The better of the two predictions is no guide by itself: a large,
stiff transformer predicts a lone farm better than the farm's two noisy neighbours do.
"""

import numpy as np

from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.numerics import Flags, Floats, Ints, centred_in_blocks, smallest
from topowatch_core.quick_numpy import median

CHUNK, POLLED_BLOCK_ROWS = 256, 24
ABSENT = 1e6
"""Square volts: the error of a donor that is not there."""


class Encompassing:
    def __init__(self, filled: Floats, meter: Ints, is_polled: bool = False) -> None:
        """From [sites, rows]. Steps are used, because households' slow habits are alike everywhere.

        But polled meters share few steps, and most of those with whoever is read in the same minute.
        """
        steps = centred_in_blocks(filled, POLLED_BLOCK_ROWS) if is_polled else np.diff(filled)
        self.habits = IDENTIFICATION.shared_habits[is_polled]
        power = np.einsum("ij,ij->j", steps, steps)
        steps /= np.sqrt(np.maximum(1, power / (1.5 * median(power) + 1e-12)) * steps.shape[1])
        self.steps, self.meter, self.power = steps, meter, np.einsum("ij,ij->i", steps, steps)

    def nats(self, sites: Ints, rivals: Ints, label: Ints) -> Floats:
        """[sites, rivals]: log odds for each of a site's `rivals`, against the one that predicts it best.

        `label` [all sites] is the transformer for which each may speak, or -1.
        """
        parts = np.array_split(np.arange(len(sites)), 1 + len(sites) // CHUNK)
        return np.concatenate([self._nats(sites[part], rivals[part], label) for part in parts])

    def _nearest(self, sites: Ints, members: Ints, count: int) -> Ints:
        """[sites, count] of the `members`. Those of a site's own meter come last."""
        distance = self.power[members] - 2 * self.steps[sites] @ self.steps[members].T
        distance[self.meter[sites, None] == self.meter[members]] = np.inf
        return members[smallest(distance, count)]

    def _nats(self, sites: Ints, rivals: Ints, label: Ints) -> Floats:
        count = min(IDENTIFICATION.transformer_donors, len(label))
        donors = np.broadcast_to(sites[:, None, None], (*rivals.shape, count)).copy()
        for code in np.unique(rivals):
            (site, column), members = np.nonzero(rivals == code), np.flatnonzero(label == code)
            if found := min(count, len(members)):
                donors[site, column, :found] = self._nearest(sites[site], members, found)
        present = (self.meter[donors] != self.meter[sites, None, None]).reshape(len(sites), -1)
        used, index = np.unique(np.c_[sites, donors.reshape(present.shape)], return_inverse=True)
        steps, index = self.steps[used], index.reshape(len(sites), -1)
        if len(used) ** 2 < 4 * index.size * index.shape[1]:
            whole = (steps @ steps.T)[index[:, :, None], index[:, None, :]].astype(float)
        else:
            whole = np.array([(own := steps[near]) @ own.T for near in index], float)
        gaps = whole[:, 1:, 1:] - whole[:, :1, 1:] - whole[:, 1:, :1] + whole[:, :1, :1]
        size = np.bincount(label + 1, minlength=rivals.max() + 2)[rivals + 1]
        large = size >= IDENTIFICATION.large_transformer
        return odds_of(gaps, present.reshape(*rivals.shape, count), large, self.steps.shape[1], self.habits)


def odds_of(gaps: Floats, present: Flags, large: Flags, rows: int, habits: float) -> Floats:
    """[sites, rivals], from the covariance of each site's gaps to all its [sites, rivals, donors].

    Only the donors that are `present` count. A rival that is not `large` may see the level poorly.
    """
    sites, rivals, count = present.shape
    each, flat, own = np.arange(sites), present.reshape(sites, -1), np.arange(gaps.shape[1])
    gaps = gaps * flat[:, :, None] * flat[:, None, :]
    gaps[:, own, own] = np.where(flat, 1.001 * gaps[:, own, own] + 1e-6, ABSENT)
    alone = np.einsum("srarb->srab", gaps.reshape(sites, rivals, count, rivals, count))
    error = 1 / np.linalg.solve(alone, np.ones((*present.shape, 1))).sum(axis=(2, 3))
    noise, donors, best = _own_variances(alone), present.sum(axis=2), error.argmin(axis=1)
    beyond_level = large * (error - IDENTIFICATION.busbar_blur / (1 / noise).sum(axis=2))

    site, rival = np.nonzero(np.arange(rivals) != best[:, None])
    pair = np.c_[rival, best[site]]
    columns = (pair[:, :, None] * count + np.arange(count)).reshape(len(site), -1)
    sums = np.repeat(np.eye(2), count, axis=0)
    both = gaps[site[:, None, None], columns[:, :, None], columns[:, None, :]]
    joint = sums.T @ np.linalg.solve(both, sums[None])
    # What the other one adds: with weights that sum to 0, which owe nothing to the level, or with any.
    gain = np.maximum(
        error[site[:, None], pair] / np.linalg.inv(joint).diagonal(axis1=1, axis2=2),
        beyond_level[site[:, None], pair] * joint.sum(axis=(1, 2))[:, None],
    )
    by_chance = rows * habits + 1.5 * donors[site[:, None], pair[:, ::-1]]
    against = np.sqrt(np.maximum(rows * np.log(np.maximum(gain, 1)) - by_chance, 0))
    nats = np.zeros((sites, rivals))
    nats[site, rival] = IDENTIFICATION.transformer_nats_per_sigma * (against[:, 1] - against[:, 0])

    # It would be a coincidence to fit a stranger as closely as that one's own sites do.
    least, usual = error[each, best], np.sort(noise[each, best])[each, donors[each, best] // 2]
    closeness = np.clip(3 - least / usual, 0, 1) * large[each, best]
    worse = np.clip(np.log(error / least[:, None]), 0, 1)
    nats -= IDENTIFICATION.close_fit_nats * closeness[:, None] * worse
    return nats * min(1, rows / IDENTIFICATION.transformer_rows)


def _own_variances(gaps: Floats) -> Floats:
    """[..., donors] from [..., donors, donors]: half the variance between each and its nearest mate."""
    variance = gaps.diagonal(axis1=-2, axis2=-1)
    apart = variance[..., None] + variance[..., None, :] - 2 * gaps + ABSENT * np.eye(gaps.shape[-1])
    return apart.min(axis=-1) / 2
