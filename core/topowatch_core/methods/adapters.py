"""The papers' phase and feeder estimators behind the monitor's `ChannelMethod` interface."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.cluster import KMeans

from topowatch_core.methods.features import quick_swings, record_features, voltage_features, weigh_by_labels
from topowatch_core.methods.interface import Sample, Verdict
from topowatch_core.methods.mfp_hierarchical import MFPHierarchical
from topowatch_core.methods.partly_labelled import BLANK, PartlyLabelled, Uncertain
from topowatch_core.methods.phase_hierarchical import PhaseHierarchical
from topowatch_core.methods.seeds import confident_half, named_after
from topowatch_core.methods.selection import Select

MIN_READINGS = 24
"""A channel with fewer, a day's worth of hourly ones, is left undecided."""
MIN_CHANNELS_PER_CLASS = 2
"""A class of one channel has nothing to be compared with."""
MIN_LABELS = 20
"""With fewer, two or three wrong records can be the majority among a phase's channels."""
MIN_PHASE_SHARE = 0.1
"""Records that give a phase less than this share are taken for a placeholder, such as A for everyone."""


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """Gives a method only the selected intervals, and only the channels with enough to go on."""

    select: Select | None = None

    def classify(self, sample: Sample) -> Verdict | None:
        voltage = sample.voltage
        if self.select:
            voltage = np.where(self.select(sample.times)[:, None], voltage, np.nan)
        present = np.isfinite(voltage)
        moves = np.nanmax(voltage, 0, initial=-np.inf) > np.nanmin(voltage, 0, initial=np.inf)
        kept = moves & (present.sum(0) >= MIN_READINGS)
        if sample.classes < 1 or kept.sum() < MIN_CHANNELS_PER_CLASS * sample.classes:
            return None
        if sample.classes == 1:
            return Verdict(np.ones((len(kept), 1)))
        intervals = present[:, kept].any(1)
        verdict = self._judge(
            replace(
                sample,
                times=sample.times[intervals],
                voltage=sample.voltage[intervals][:, kept],
                meters=list(compress(sample.meters, kept)),
                labels=sample.labels[kept],
                feeders=sample.feeders[kept],
            )
        )
        if verdict is None:
            return None
        probability = _placed(verdict.probability, kept, 1 / sample.classes)
        if verdict.epistemic is None or verdict.aleatoric is None:
            return Verdict(probability)
        unknown = np.log(sample.classes)
        return Verdict(
            probability, _placed(verdict.epistemic, kept, unknown), _placed(verdict.aleatoric, kept, 0)
        )

    def _judge(self, sample: Sample) -> Verdict | None:
        raise NotImplementedError


class FeederClusters(Adapter):
    """`mfp-hierarchical`: as many clusters as the switch states give the transformer feeders."""

    def _judge(self, sample: Sample) -> Verdict:
        return Verdict(MFPHierarchical(sample.classes).fit(sample.voltage.T).label_distributions_)


@dataclass(frozen=True)
class FeederNeighbours(Adapter):
    """`mfp-knn` and `knn`. Without records, the confident members of Algorithm 1's clusters vote."""

    estimator: PartlyLabelled

    def _judge(self, sample: Sample) -> Verdict:
        labels = sample.labels
        if len(set(labels) - {BLANK}) < 2:
            clustering = MFPHierarchical(sample.classes).fit(sample.voltage.T)
            confidence = clustering.label_distributions_[np.arange(len(labels)), clustering.labels_]
            labels = confident_half(named_after(labels, clustering.labels_, sample.classes), confidence)
        fitted = clone(self.estimator).fit(sample.voltage.T, labels)
        return Verdict(_all_classes(fitted, sample.classes))


class PhaseClusters(Adapter):
    """`hierarchical`: three clusters on each feeder, lined up so that a column is one phase on all."""

    def _judge(self, sample: Sample) -> Verdict:
        names, sizes = np.unique(sample.feeders, return_counts=True)
        # Feeders too small to cluster join the channels whose feeder is undecided, or else the largest.
        least = MIN_CHANNELS_PER_CLASS * sample.classes
        groups = np.where(np.isin(sample.feeders, names[sizes < least]), BLANK, sample.feeders)
        if (groups == BLANK).sum() < least:
            groups[groups == BLANK] = names[sizes.argmax()]
        # Clusters of two feeders are one phase if they swing alike and have the same records.
        recorded = sample.labels[:, None] == np.arange(sample.classes)
        features = np.hstack([quick_swings(sample.voltage.T), recorded])
        phases = np.zeros((sample.classes, features.shape[1]))  # as the feeders so far show them
        probability = np.empty((len(groups), sample.classes))
        for members in sorted((groups == group for group in np.unique(groups)), key=np.sum, reverse=True):
            shares = PhaseHierarchical(sample.classes).fit(sample.voltage.T[members]).label_distributions_
            clusters = shares.T @ (features[members] - features[members].mean(0))
            order = linear_sum_assignment(phases @ clusters.T, maximize=True)[1]
            probability[members] = shares[:, order]
            phases += clusters[order]
        return Verdict(probability)


@dataclass(frozen=True)
class PhaseLearner(Adapter):
    """`self-training`, `label-spreading` and `bnn`.

    If a phase has too few records (they are blank, sparse, or say A for everyone), the confident
    members of three clusters stand in for them, under the names that the records favour.
    """

    estimator: Uncertain

    def _judge(self, sample: Sample) -> Verdict | None:
        features, labels = voltage_features(sample.voltage.T), sample.labels
        if len(np.unique(features.round(9), axis=0)) < sample.classes:
            return None
        from_records = weigh_by_labels(record_features(sample.meters), labels)
        counts = np.bincount(labels[labels != BLANK], minlength=sample.classes)
        if counts.sum() < MIN_LABELS or counts.min() < MIN_PHASE_SHARE * counts.sum():
            clustering = KMeans(sample.classes, n_init=4, random_state=0).fit(features)
            clusters = named_after(labels, clustering.labels_, sample.classes)
            labels = confident_half(clusters, -clustering.transform(features).min(1))
        features = np.hstack([features, from_records])
        fitted = clone(self.estimator).fit(features, labels)
        return Verdict(fitted.label_distributions_, *fitted.uncertainty(features))


def _all_classes(fitted: PartlyLabelled, classes: int) -> NDArray:
    return _placed(fitted.label_distributions_.T, np.isin(range(classes), fitted.classes_), 0).T


def _placed(values: NDArray, rows: NDArray[np.bool_], otherwise: float) -> NDArray[np.float64]:
    placed = np.full((len(rows), *values.shape[1:]), otherwise, float)
    placed[rows] = values
    return placed
