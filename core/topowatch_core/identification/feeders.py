"""Sorts one transformer's meters into feeders.

What is left of a voltage once the busbar's is taken out is the drop along the meter's own feeder.
Drops on one feeder correlate: positively on the same phase, negatively across phases.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.identification.busbar import busbar_weights, less_busbar
from topowatch_core.identification.linkage import average_linkage
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.numerics import Flags, Floats, Ints, correlation_of, one_hot
from topowatch_core.quick_numpy import median, percentile

SEARCHES = ((2, (2, 1, 0)), (1, (0, 0)), (1.5, (4, 2, 0)))
"""Starting points of the search without records: how sharply the busbar is weighted, and spare groups."""


@dataclass(frozen=True)
class Drops:
    """The covariance of one transformer's channels, and ways to look at it with the busbar removed."""

    covariance: Floats  # [channels, channels]
    depth: Floats  # [channels], a rough first measure
    phase: Ints  # [channels]
    meter: Ints  # [channels], from 0 up
    rows: int

    def assign(self, prior: Floats, feeders: Ints, votes: Floats | None = None) -> Floats:
        """Log odds [meters, feeders], from a log prior of that shape and a first guess (-1: none).

        `votes` [meters, meters] are the shares that its nearest neighbours have in each meter's prediction.
        """
        scores = prior
        for _ in range(3):
            drop = self._drop(feeders, 2)
            affinity = self._affinity(drop, partial=True)
            # Far from the busbar a meter's nearest neighbours are on its own cable.
            depth = np.bincount(self.meter, drop.diagonal()) / np.bincount(self.meter)
            trust = (
                IDENTIFICATION.feeder_vote_nats
                * np.clip(1 - 2 * percentile(depth, 5) / np.maximum(depth, 1e-12), 0.3, 1)[:, None]
            )
            before = feeders
            for _ in range(5):
                scores = prior + self._evidence(affinity, feeders, prior.shape[1])
                if votes is not None:
                    scores += trust * (votes @ one_hot(feeders, prior.shape[1]))
                feeders, settled = scores.argmax(axis=1), np.array_equal(scores.argmax(axis=1), feeders)
                if settled:
                    break
            if np.array_equal(before, feeders):
                break
        return scores

    def discover(self, count: int | None, known: Ints | None) -> Ints:
        """[meters]: the likeliest grouping into `count` feeders, of several found and the known one."""
        found = [] if known is None else [known]
        for sharpness, spares in SEARCHES:
            feeders = np.full(self.meter.max() + 1, -1)
            for spare in spares:
                affinity = self._affinity(self._drop(feeders, sharpness), partial=False)
                sizes = np.bincount(self.meter)
                feeders = _link(affinity / np.outer(sizes, sizes), count, spare)
            found.append(self.assign(np.zeros((len(feeders), feeders.max() + 1)), feeders).argmax(axis=1))
        # Merging two feeders would leak less, so only groupings with the most of them compete.
        most = max(len(np.unique(feeders)) for feeders in found) if count else 0
        return min((feeders for feeders in found if len(np.unique(feeders)) >= most), key=self._leak)

    def in_series(self, feeders: Ints, count: int) -> Flags:
        """[count, count]: whether two share their drops almost as each does within itself."""
        members, sizes = one_hot(feeders, count), np.bincount(self.meter)
        pairs = np.outer(sizes @ members, sizes @ members) - np.diag(sizes**2 @ members)
        shared = (
            members.T @ self._affinity(self._drop(feeders, 2), partial=False) @ members / np.maximum(pairs, 1)
        )
        within = np.sqrt(np.maximum(shared.diagonal(), IDENTIFICATION.same_feeder_correlation))
        return shared > IDENTIFICATION.series_share * np.outer(within, within)

    def depths(self, feeders: Ints) -> Floats:
        """[channels]: the variance of each channel's drop."""
        return np.diag(self._drop(feeders, 2))

    def _drop(self, feeders: Ints, sharpness: float) -> Floats:
        weights = busbar_weights(self.covariance, self.depth, self.phase, feeders[self.meter] + 1, sharpness)
        return less_busbar(self.covariance, weights, self.phase)

    def _affinity(self, drop: Floats, partial: bool) -> Floats:
        """[meters, meters], large where two meters share a cable."""
        related = correlation_of(drop)
        if partial:
            related = -correlation_of(np.linalg.inv(related + IDENTIFICATION.ridge * np.eye(len(related))))
        # Through the neutral a load moves the other phases by less than its own.
        related *= np.where(self.phase[:, None] == self.phase, 1, -1 if partial else -1.5)
        meters = self.meter.max() + 1
        pair = self.meter[:, None] * meters + self.meter
        affinity = np.bincount(pair.ravel(), related.ravel(), meters**2).reshape(meters, meters)
        np.fill_diagonal(affinity, 0)
        return affinity

    def _evidence(self, affinity: Floats, feeders: Ints, count: int) -> Floats:
        sizes = np.bincount(self.meter)
        members = one_hot(feeders, count)
        others = sizes @ members - members * sizes[:, None]
        pull = affinity @ members / np.sqrt(np.maximum(others, 1) * sizes[:, None])
        # A meter's pull to the feeders that it is not on shows how much pull means nothing.
        idle = np.sort(pull, axis=1)[:, :-1] if count > 1 else pull
        middle = median(idle)
        spread = max(1.48 * median(np.abs(idle - middle)), 0.2 / np.sqrt(self.rows))
        # With few feeders the busbar is poorly known, and so is every drop.
        return (
            IDENTIFICATION.feeder_nats_per_sigma
            * min(1, (count / 4) ** 2)
            * np.where(others > 0, np.maximum(pull - middle, -spread), 0)
            / spread
        )

    def _leak(self, feeders: Ints) -> float:
        """How much the drops of different feeders look as if they shared a cable."""
        related, feeder = correlation_of(self._drop(feeders, 2)), feeders[self.meter]
        related *= np.where(self.phase[:, None] == self.phase, 1, -1) * (feeder[:, None] != feeder)
        return float((np.maximum(related, 0) ** 2).sum())


def _link(similarity: Floats, count: int | None, spare: int) -> Ints:
    """Average linkage, cut where `count + spare` groups are large enough to be feeders."""
    meters = len(similarity)
    if meters < 2:
        return np.zeros(meters, int)
    merges = average_linkage(np.maximum(2 - similarity, 0))
    groups = chosen = np.arange(meters)
    sizes = np.concatenate([np.ones(meters), merges[:, 3]])
    large, most = 0, 0
    for node, (left, right, height, _) in enumerate(merges.tolist(), meters):
        if count is None and 2 - height < IDENTIFICATION.same_feeder_correlation:
            break
        groups = np.where((groups == left) | (groups == right), node, groups)
        large += (
            int(sizes[node] >= IDENTIFICATION.smallest_feeder)
            - (sizes[[int(left), int(right)]] >= IDENTIFICATION.smallest_feeder).sum()
        )
        most = max(most, large)
        if count is None or large >= min(count + spare, most):
            chosen, kept = groups, max(large, 1)
    if chosen is groups and count is None and most == 0:
        return np.zeros(meters, int)
    names, sizes = np.unique(chosen, return_counts=True)
    members = chosen[:, None] == names[np.argsort(-sizes, kind="stable")[:kept]]
    return (similarity @ members / members.sum(axis=0)).argmax(axis=1)
