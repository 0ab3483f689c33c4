"""Predicts each channel's voltage from its electrical neighbours.

A *site* is a channel with enough history at its present place to help predict others. Its prediction
says what any meter connected there would read. A *cluster* is a few sites that follow each other much more
closely than anything else, like the meters of one service transformer. It is predicted from outside,
because its members would vouch for each other. The *series* are the channels, then the clusters.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.prediction.filling import fill_gaps
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along, put_nan


@dataclass(frozen=True)
class Predictions:
    donors: Ints  # [series, donors], channels, nearest first
    weights: Floats  # [series, donors], summing to 1; all 0 if there is no prediction
    memory: Floats  # [series]
    error: Floats  # [series]

    @classmethod
    def blank(cls, count: int) -> "Predictions":
        shape = count, PREDICTION.donors
        return cls(np.zeros(shape, np.int32), np.zeros(shape, np.float32), *np.ones((2, count), np.float32))

    def __getitem__(self, chosen: Ints | slice) -> "Predictions":
        return Predictions(*(column[chosen] for column in vars(self).values()))

    def __add__(self, more: "Predictions") -> "Predictions":
        return Predictions(*map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True)))

    def of(self, filled: Floats) -> Floats:
        """[series, rows], from [channels, rows]. For a few series."""
        sources = np.arange(self.donors.size).reshape(self.donors.shape)
        return weighted_sums(sources, self.weights, sources.size) @ filled[self.donors.ravel()]

    def with_rows(self, series: Ints, new: "Predictions") -> "Predictions":
        index = np.arange(len(self.error))
        index[series] = len(index) + np.arange(len(series))
        return (self + new)[index]


@dataclass(frozen=True)
class Neighbours:
    is_site: Flags  # [channels]
    transformer: Ints  # [channels], a number for each; -1 unless it is or was a site
    fill_donors: Ints  # [channels, fill donors]
    fill_weights: Floats  # [channels, fill donors]
    members: Ints  # [clusters, largest cluster], channels; padded with -1
    predictions: Predictions

    @classmethod
    def blank(cls, channels: int) -> "Neighbours":
        shape = channels, PREDICTION.fill_donors
        members = np.zeros((0, PREDICTION.largest_cluster), np.int32)
        filling = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        return cls(
            np.zeros(channels, bool), np.full(channels, -1), *filling, members, Predictions.blank(channels)
        )

    @property
    def channels(self) -> int:
        return len(self.is_site)

    @cached_property
    def is_predicted(self) -> Flags:
        return count_along(self.predictions.weights != 0, 1) > 0

    def widened(self, channels: int) -> "Neighbours":
        if channels == self.channels:
            return self
        new, names = (
            Neighbours.blank(channels - self.channels),
            ("is_site", "transformer", "fill_donors", "fill_weights"),
        )
        columns = {name: np.concatenate([getattr(self, name), getattr(new, name)]) for name in names}
        predictions = self.predictions[: self.channels] + new.predictions + self.predictions[self.channels :]
        return Neighbours(**columns, members=self.members, predictions=predictions)

    def without(self, channels: Ints) -> "Neighbours":
        """These have left their places. Where others lean on them, their nearest sites stand in."""
        if not len(channels):
            return self
        is_site, blank = self.is_site.copy(), Predictions.blank(len(channels))
        is_site[channels] = False
        return replace(self, is_site=is_site, predictions=self.predictions.with_rows(channels, blank))

    def fill(self, rows: Floats) -> Floats:
        """[channels, rows] with the sites' gaps filled from the nearest sites that have a reading."""
        rows = rows.copy()
        rows[~self.is_site] = np.nan
        return fill_gaps(rows, self.transformer, self.fill_donors, self.fill_weights)

    def predict(self, filled: Floats) -> Floats:
        """[series, rows]"""
        return self._predictor @ filled

    def leaning_on(self, chosen: Ints | list[int]) -> Floats:
        """[channels]: how much of each one's prediction comes from these channels."""
        share = np.zeros(self.channels, np.float32)
        share[chosen] = 1
        return (self._predictor @ share)[: self.channels]

    def main_donors(self, series: int, weight: float) -> list[int]:
        """Those with more than this weight."""
        return self.predictions.donors[series][self.predictions.weights[series] > weight].tolist()

    def cluster_voltage(self, filled: Floats, seen: Flags) -> Floats:
        """[clusters, rows]; NaN unless most members have a reading."""
        share = self._cluster_means @ seen.astype(np.float32)
        means = self._cluster_means @ filled
        put_nan(means, share <= 0.55)
        return means

    def channels_of(self, series: int) -> list[int]:
        if series < self.channels:
            return [series]
        members = self.members[series - self.channels]
        return members[members >= 0].tolist()

    @cached_property
    def _predictor(self) -> sparse.csr_array:
        return weighted_sums(self.predictions.donors, self.predictions.weights, self.channels)

    @cached_property
    def _cluster_means(self) -> sparse.csr_array:
        return means_of(self.members, self.channels)


def weighted_sums(sources: Ints, weights: Floats, width: int) -> sparse.csr_array:
    starts = np.arange(len(sources) + 1, dtype=np.int32) * sources.shape[1]
    entries = weights.ravel().astype(np.float32), np.maximum(sources, 0).ravel().astype(np.int32), starts
    matrix = sparse.csr_array(entries, shape=(len(sources), width))
    matrix.eliminate_zeros()
    return matrix


def means_of(members: Ints, width: int) -> sparse.csr_array:
    present = members >= 0
    return weighted_sums(members, present / present.sum(axis=1, keepdims=True), width)
