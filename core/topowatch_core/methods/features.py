"""Each channel's features for the second paper's methods."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import fdtri
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from topowatch_core.methods import RECORD_FEATURES
from topowatch_core.methods.similarity import mean_of_present
from topowatch_core.records import MeterRecord

TREND_INTERVALS = 9
"""The moving mean over about two hours holds PV and the daily load curve, which all phases share."""
DIMENSIONS = 3
"""Three phases, less the level that they share, span a plane. Distance along the cables adds one."""
CHANCE = 0.01
"""A recorded feature counts only as far as it separates the phases beyond what luck does this often."""


def voltage_features(voltage: NDArray) -> NDArray[np.float64]:
    """[channels, intervals] with gaps -> [channels, 3]: the direction of each channel's quick swings."""
    swings = quick_swings(voltage)
    directions, sizes, _ = randomized_svd(swings - swings.mean(0), DIMENSIONS, random_state=0)
    return normalize(directions * sizes)


def quick_swings(voltage: NDArray) -> NDArray[np.float64]:
    """[channels, intervals] less the shared level and each channel's trend, at unit length; 0 in gaps."""
    voltage = voltage - mean_of_present(voltage, axis=1)
    own = voltage - mean_of_present(voltage, axis=0)
    present = np.isfinite(own)
    total, count = (uniform_filter1d(part, TREND_INTERVALS) for part in (np.nan_to_num(own), 1.0 * present))
    swings = np.where(present, own - total / np.where(present, count, 1), 0)
    swings = normalize(swings)
    # Every instant counts alike, or a few passing clouds would outweigh all the nights.
    return normalize(normalize(swings - swings.mean(0), axis=0))


def record_features(meters: Sequence[MeterRecord]) -> NDArray[np.float64]:
    """[channels, features] of those that the records have, standardised; a blank is the mean."""
    values = np.array([[meter.features.get(name, np.nan) for name in RECORD_FEATURES] for meter in meters])
    values = np.nan_to_num(values - mean_of_present(values, axis=0))
    values = values[:, np.ptp(values, axis=0) > 0]
    return values / values.std(0)


def weigh_by_labels(features: NDArray, labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """Scale each feature by how well it separates the recorded classes, and drop those that do not.

    An impedance says where on the cable a home is, and on most grids nothing of its phase. At full
    weight such columns would drown the voltage's.
    """
    known, given = features[labels >= 0], labels[labels >= 0]
    groups = [known[given == label] for label in np.unique(given)]
    between, within = len(groups) - 1, len(known) - len(groups)  # degrees of freedom
    if min(between, within) < 1:
        return features[:, :0]
    unexplained = sum(group.var(0) * len(group) for group in groups)
    total = known.var(0) * len(known)
    excess = total - unexplained - unexplained * between / within * fdtri(between, within, 1 - CHANCE)
    useful = (excess > 0) & (np.ptp(known, axis=0) > 0)
    return features[:, useful] * np.sqrt(excess[useful] / total[useful])
