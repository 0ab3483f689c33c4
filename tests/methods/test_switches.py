from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from tests.methods.grids import DAY, part, switched_bar
from topowatch_core.methods.bar_training import Recipe
from topowatch_core.methods.bars import SwitchEntry, find_bars, logged_states
from topowatch_core.methods.online import OnlineSwitches
from topowatch_core.methods.selection import NightWindow
from topowatch_core.methods.trained_switches import TrainedSwitches
from topowatch_core.methods.training import SwitchTraining
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord

pytestmark = pytest.mark.filterwarnings("error")
TRAINED_UNTIL = 9 * 96


def train(recipe, sample=None, log=None):
    whole, true_log = switched_bar()
    sample = sample or whole
    training = SwitchTraining(sample.records, log or true_log, recipe)
    training.classify(part(sample, 0, TRAINED_UNTIL))
    (outcome,) = training.fit()
    return outcome


@cache
def model(learner="svm", features="gaps"):
    return train(Recipe(learner, features)).model


def early_log():
    sample, log = switched_bar()
    return [entry for entry in log if entry.time < sample.times[TRAINED_UNTIL]]


def assert_last_days_right(opinions):
    sample, log = switched_bar()
    switches = model().switches
    closed = np.column_stack([opinions[switch][-3 * 96 :] for switch in switches])
    truth = logged_states(log, switches, sample.times[-3 * 96 :: 96])
    np.testing.assert_array_equal(np.nanmean(closed.reshape(3, 96, 3), axis=1).round(), truth)


def in_batches(new_method, sample, cuts):
    """Each batch goes to a new method that is restored from the one before."""
    opinions, state = {}, None
    for start, stop in pairwise([0, *cuts, len(sample.times)]):
        method = new_method()
        if state is not None:
            method.restore(state)
        for switch, closed in method.classify(part(sample, start, stop)).items():
            opinions.setdefault(switch, np.full(len(sample.times), np.nan))[start:stop] = closed
        state = method.export()
    return opinions


def test_switches_around_a_node_without_meters_are_one_bar():
    meters = tuple(
        MeterRecord(f"M{k}", transformer, f"F{k}") for k, transformer in enumerate(["T1", "T1", "T2"])
    )
    ends = {
        "a": ("F0", "BAR"),
        "b": ("BAR", "F1"),
        "c": ("BAR", "F2"),
        "head": ("T1", "F0"),
        "lone": ("T2", "F2"),
    }
    bars = find_bars(AreaRecords("area", meters, tuple(SwitchRecord(name, *ends[name]) for name in ends)))
    assert [(bar.switches, bar.sides) for bar in bars] == [
        (("a", "b", "c"), ({"M0"}, {"M1"}, {"M2"})),
        (("head",), ({"M0"}, {"M1"})),
    ]


def test_an_entry_holds_until_the_next_and_nothing_is_known_before_the_first():
    log = [SwitchEntry("a", 20, "open"), SwitchEntry("a", 10, "closed")]
    assert logged_states(log, ["a", "b"], np.array([9, 10, 19, 20])).T.tolist() == [[-1, 1, 1, 0], [-1] * 4]


@pytest.mark.parametrize("learner", ["random-forest", "svm", "naive-bayes"])
def test_a_trained_model_reads_the_states_of_later_days(learner):
    assert_last_days_right(TrainedSwitches([model(learner)]).classify(switched_bar()[0]))


def test_every_feeder_gives_the_same_number_of_meters():
    layout = Recipe(features="voltages", meters_per_feeder=4)
    layout = train(layout).model.layout
    meters = {(side, meter_id) for side, (meter_id, _) in zip(layout.sides, layout.channels, strict=True)}
    assert np.bincount([side for side, _ in meters]).tolist() == [4, 4, 4]


def test_gap_features_ignore_gain_errors_and_a_shift_of_one_transformer():
    sample, _ = switched_bar()
    offsets = np.random.default_rng(0).normal(0, 0.02, sample.voltage.shape[1]).astype(np.float32)
    assert_last_days_right(
        TrainedSwitches([model()]).classify(replace(sample, voltage=sample.voltage + offsets))
    )


def test_a_log_that_the_voltages_do_not_follow_gives_no_model():
    sample, _ = switched_bar()
    states = ["open", "closed"] * TRAINED_UNTIL
    log = [
        SwitchEntry(model().switches[0], time, state)
        for time, state in zip(sample.times[::3], states, strict=False)
    ]
    outcome = train(Recipe("svm"), log=log)
    assert (outcome.model, outcome.problem) == (None, "its states look too much alike")


@pytest.mark.parametrize("features", ["gaps", "voltages"])
def test_a_dark_side_gives_no_opinion(features):
    sample, _ = switched_bar()
    dark = np.isin(sample.meter_ids, list(find_bars(sample.records)[0].sides[0]))
    outage = replace(sample, voltage=np.where(dark, np.nan, sample.voltage))
    opinions = TrainedSwitches([model("svm", features)]).classify(outage)
    assert len(opinions) == 3
    assert np.isnan(list(opinions.values())).all()


METHODS = {
    "trained": lambda **options: TrainedSwitches([model()], **options),
    "online from a log": lambda **options: OnlineSwitches(early_log(), **options),
    "online from a model": lambda **options: OnlineSwitches(early_log(), [model()], **options),
}
every_method = pytest.mark.parametrize("new_method", METHODS.values(), ids=METHODS)


@every_method
def test_batching_and_restarts_change_nothing(new_method):
    sample, _ = switched_bar()
    whole = new_method().classify(sample)
    assert_last_days_right(whole)
    cut = in_batches(new_method, sample, [1, 95, 96, 300, 577, 578, 700, 1000])
    assert whole.keys() == cut.keys()
    for switch in whole:
        np.testing.assert_allclose(cut[switch], whole[switch], atol=1e-9)


@every_method
def test_channels_may_join_an_area_that_had_none(new_method):
    sample, _ = switched_bar()
    method = new_method()
    for start, stop, width in [(0, 4, 0), (4, 8, 10)]:
        early = part(sample, start, stop)
        columns = {"meter_ids": early.meter_ids[:width], "terminals": early.terminals[:width]}
        method.classify(replace(early, voltage=early.voltage[:, :width], **columns))
        method.restore(method.export())
    assert_last_days_right(method.classify(part(sample, 8)))


@pytest.mark.parametrize("name", ["trained", "online from a model"])
def test_unselected_intervals_get_no_opinion(name):
    sample, night = switched_bar()[0], NightWindow("UTC")
    closed = METHODS[name](select=night).classify(sample)[model().switches[0]]
    np.testing.assert_array_equal(np.isfinite(closed)[1:], night(sample.times)[1:])


def test_online_is_silent_until_both_states_have_been_confirmed():
    sample, log = switched_bar()
    assert OnlineSwitches([entry for entry in log if entry.time == sample.times[0]]).classify(sample) == {}


def test_online_learns_each_confirmation_once_even_if_it_is_entered_late():
    sample, log = switched_bar()
    method, opinions = OnlineSwitches(), {}
    for start in range(0, len(sample.times), 48):
        # Half a day after each of the first operations, a crew's note reaches the records.
        latest = {e.switch_id: e for e in log if e.time < min(sample.times[start], sample.times[0] + 9 * DAY)}
        switches = tuple(
            replace(s, state=latest[s.switch_id].state, confirmed_at=latest[s.switch_id].time)
            if latest
            else s
            for s in sample.records.switches
        )
        batch = replace(part(sample, start, start + 48), records=replace(sample.records, switches=switches))
        for switch, closed in method.classify(batch).items():
            opinions[switch] = np.append(opinions.get(switch, []), closed)
    assert_last_days_right(opinions)
    times = [time for time, _ in method.examples[model().switches].learnt]
    assert len(times) == len(set(times)) == 6 * 96 - 1


def test_examples_and_online_state_stop_growing():
    sample, log = switched_bar()
    shifts = range(0, 120 * DAY, 12 * DAY)
    long_log = [entry._replace(time=entry.time + shift) for shift in shifts for entry in log]
    training, online, sizes = SwitchTraining(sample.records, long_log, Recipe()), OnlineSwitches(long_log), []
    for shift in shifts:
        training.classify(replace(sample, times=sample.times + shift))
    for shift in shifts[:3]:
        online.classify(replace(sample, times=sample.times + shift))
        sizes.append(len(online.export()))
    assert sum(len(times) for times, _ in training.runs) < 6000
    assert sizes[2] == pytest.approx(sizes[1], rel=0.01)
