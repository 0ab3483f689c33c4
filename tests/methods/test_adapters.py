"""The phase and feeder methods on what the monitor really hands them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.methods.grids import grouped, same_groups, sample_of
from topowatch_core.methods.adapters import FeederClusters, FeederNeighbours, PhaseClusters, PhaseLearner
from topowatch_core.methods.bnn import BayesianNetwork
from topowatch_core.methods.features import record_features, weigh_by_labels
from topowatch_core.methods.knn import MFPKNN, EuclideanKNN
from topowatch_core.methods.label_spreading import LabelSpreading
from topowatch_core.methods.selection import NightWindow
from topowatch_core.methods.self_training import SelfTraining
from topowatch_core.records import MeterRecord

GROUPS = np.arange(45) % 3
BLANK = np.full(45, -1)
LEARNERS = {
    "self-training": PhaseLearner(SelfTraining()),
    "label-spreading": PhaseLearner(LabelSpreading()),
    "bnn": PhaseLearner(BayesianNetwork()),
}
METHODS = LEARNERS | {
    "hierarchical": PhaseClusters(),
    "mfp-hierarchical": FeederClusters(),
    "mfp-knn": FeederNeighbours(MFPKNN()),
    "knn": FeederNeighbours(EuclideanKNN()),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
pytestmark = pytest.mark.filterwarnings("error")


@every_method
@pytest.mark.parametrize("labels", [GROUPS, BLANK, 0 * GROUPS], ids=["recorded", "blank", "all alike"])
def test_groups_are_found_whatever_the_records_hold(method, labels):
    assert same_groups(method.classify(sample_of(GROUPS, labels)).probability.argmax(1), GROUPS)


@every_method
def test_a_channel_with_hardly_any_reading_is_undecided(method):
    sample = sample_of(GROUPS, GROUPS)
    sample.voltage[10:, 0] = np.nan
    np.testing.assert_allclose(method.classify(sample).probability[0], 1 / 3)


@every_method
@pytest.mark.parametrize("channels", [1, 5])
def test_too_few_channels_give_no_verdict(method, channels):
    assert method.classify(sample_of(GROUPS[:channels], GROUPS[:channels])) is None


@every_method
def test_two_channels_of_each_group_give_no_confident_error(method):
    probability = method.classify(sample_of(GROUPS[:6], GROUPS[:6])).probability
    assert same_groups(probability.argmax(1), GROUPS[:6]) or probability.max() < 0.5


@every_method
@pytest.mark.parametrize("labels", [GROUPS, BLANK], ids=["recorded", "blank"])
def test_voltages_that_never_move_decide_nothing(method, labels):
    assert method.classify(sample_of(GROUPS, labels, voltage=np.ones((192, 45), np.float32))) is None


@every_method
def test_the_night_window_hides_a_misleading_day(method):
    sample, night = sample_of(GROUPS, BLANK), NightWindow("UTC")
    day = ~night(sample.times)
    sample.voltage[day] = 1 + 10 * (grouped(np.arange(45) // 15) - 1)[day]
    assert not same_groups(method.classify(sample).probability.argmax(1), GROUPS)
    assert same_groups(replace(method, select=night).classify(sample).probability.argmax(1), GROUPS)


def test_phase_clusters_of_different_feeders_share_their_columns():
    phases, feeders = np.random.default_rng(0).permutation(GROUPS), np.repeat([0, 1, 2, -1], [20, 20, 3, 2])
    verdict = PhaseClusters().classify(sample_of(phases, BLANK, feeders=feeders))
    assert same_groups(verdict.probability.argmax(1), phases)


def test_a_feeder_without_recorded_meters_keeps_its_column():
    verdict = METHODS["mfp-knn"].classify(sample_of(GROUPS, np.array([0, 1, 3])[GROUPS], classes=4))
    assert verdict.probability.argmax(1)[:3].tolist() == [0, 1, 3]


@pytest.mark.parametrize("method", LEARNERS.values(), ids=LEARNERS)
def test_a_few_records_name_the_phases_though_one_is_wrong(method):
    labels = np.concatenate([[0, 1, 2, 0, 1, 0], BLANK[6:]])
    verdict = method.classify(sample_of(GROUPS, labels))
    np.testing.assert_array_equal(verdict.probability.argmax(1), GROUPS)
    assert verdict.epistemic.shape == verdict.aleatoric.shape == (45,)


def test_recorded_features_decide_where_the_voltage_cannot():
    meters = [MeterRecord(f"M{k}", features={"v_avg": 228.0 + 2 * phase}) for k, phase in enumerate(GROUPS)]
    noise = replace(sample_of(0 * GROUPS, np.where(np.arange(45) < 36, GROUPS, -1)), meters=meters)
    found = LEARNERS["self-training"].classify(noise).probability.argmax(1)
    np.testing.assert_array_equal(found[36:], GROUPS[36:])


def test_recorded_features_that_say_nothing_of_the_phase_are_dropped():
    random = np.random.default_rng(0)
    meters = [MeterRecord("M", features={"r1": random.random(), "x1": 0.1}) for _ in GROUPS]
    assert record_features(meters).shape == (45, 1)
    assert weigh_by_labels(record_features(meters), GROUPS).shape == (45, 0)
