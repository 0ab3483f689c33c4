"""The pieces of the method whose right answer can be worked out by hand."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch_core.identification.naming import Witnesses, name_groups
from topowatch_core.network.districts import RING_NATS, UNFED_NATS, find_districts
from topowatch_core.network.layout import Layout
from topowatch_core.prediction.filling import covariance_of, fill_gaps
from topowatch_core.prediction.likelihood import log_densities
from topowatch_core.prediction.noise import Noise
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord

seeded = settings(max_examples=25, deadline=None, derandomize=True)
FEEDERS = {"F1": "T1", "F2": "T1", "F3": "T2", "F4": "T2"}
ENDS = [("T1", "F1"), ("F1", "F2"), ("F2", "bar"), ("bar", "F3"), ("T2", "F3"), ("T2", "F4")]
LAYOUT = Layout(
    AreaRecords(
        "area",
        tuple(MeterRecord(f"M{feeder}", transformer, feeder) for feeder, transformer in FEEDERS.items()),
        tuple(SwitchRecord(f"S{number}", *ends) for number, ends in enumerate(ENDS)),
    )
)


def test_a_section_is_supplied_through_whichever_switches_are_closed():
    assert LAYOUT.supply([True, False, True, True, True, True], {})["F2"] == "T2"
    assert LAYOUT.supply([True, True, False, True, True, True], {"F2": "T2"})["F2"] == "T1"


def test_a_ring_between_transformers_leaves_the_supply_as_it_was():
    assert LAYOUT.supply([True] * 6, {"F2": "T2"})["F2"] == "T2"
    assert LAYOUT.supply([True] * 6, {"F2": "T1"})["F2"] == "T1"


def test_districts_end_at_transformers_and_links_pass_through_bars():
    large, small = find_districts(LAYOUT, set(FEEDERS), set(FEEDERS))
    assert (large.switches, small.switches) == ((0, 1, 2, 3, 4), (5,))
    assert set(large.links) == {("F1", "T1"), ("F1", "F2"), ("F2", "F3"), ("F3", "T2")}


def test_arrangements_that_voltage_cannot_tell_apart_join_the_same_links():
    district = find_districts(LAYOUT, set(FEEDERS), set(FEEDERS))[0]
    around = district.around((True, True, False, True, True))
    index = {tuple(closed): number for number, closed in enumerate(around.closed.tolist())}
    other_side, ring = index[True, True, True, False, True], index[(True,) * 5]
    assert around.joined[other_side].tolist() == around.joined[0].tolist() != around.joined[ring].tolist()
    assert around.prior[[0, other_side, ring]].tolist() == [0, 0, RING_NATS]
    assert around.prior[index[False, True, False, True, True]] == 2 * UNFED_NATS


def _name(recorded, confirmed=()):
    groups = np.eye(3)[np.arange(len(recorded)) % 3] * 0.997 + 0.001
    nobody = np.zeros(len(recorded), bool)
    seen = np.isin(np.arange(len(recorded)), confirmed)
    return name_groups(groups, Witnesses(np.array(recorded), seen, nobody, np.full(len(recorded), -1)))


@given(st.permutations([0, 1, 2]))
@seeded
def test_groups_take_the_names_that_most_records_give(names):
    naming = _name(list(names) * 12 + [0] * 9)
    assert (naming.names.tolist(), naming.basis) == (list(names), "majority")


def test_one_letter_for_everyone_or_a_lone_record_is_no_majority():
    assert _name([0] * 60).basis == _name([1] + [-1] * 59).basis == "nothing"


def test_two_confirmed_phases_outrank_any_number_of_records():
    naming = _name([1, 2, 0] + [0, 1, 2] * 100, confirmed=[0, 1])
    assert (naming.names.tolist(), naming.basis) == ([1, 2, 0], "field")


def test_a_gap_is_filled_from_donors_and_a_tap_change_elsewhere_does_not_leak():
    rows = np.array([[1, np.nan], [1, 2], [1, 2], [1, 8], [1, 8]], np.float32)
    donors = np.array([[1, 3], [0, 2], [0, 1], [4, 0], [3, 0]])
    filled = fill_gaps(rows, np.array([0, 0, 0, 1, 1]), donors, np.ones((5, 2), np.float32))
    assert filled.tolist() == [[1, 2], [1, 2], [1, 2], [1, 8], [1, 8]]


@given(st.integers(0, 2**31), st.floats(-2, 2), st.floats(0, 0.9))
@seeded
def test_a_meter_s_gain_error_does_not_change_how_well_it_fits(seed, offset, memory):
    errors = np.random.default_rng(seed).normal(0, 0.1, (1, 200)).astype(np.float32)
    usual = np.array([0.01], np.float32)
    shifted = log_densities(errors + np.float32(offset), Noise(0.1, memory, 0.1), usual)
    assert np.allclose(shifted, log_densities(errors, Noise(0.1, memory, 0.1), usual), atol=0.01)
    assert shifted.sum() > log_densities(3 * errors, Noise(0.1, memory, 0.1), usual).sum() + 100


def test_errors_that_rounding_explains_are_as_likely_as_none():
    rounding = np.random.default_rng(0).uniform(-0.25, 0.25, 200)
    errors, usual = np.stack([rounding, 0 * rounding]).astype(np.float32), np.full(2, 0.08, np.float32)
    coarse, fine = (
        np.diff(log_densities(errors, Noise(0.3, 0, step), usual).sum(axis=1))[0] for step in (1, 0)
    )
    assert abs(coarse) < 3 < 20 < fine


def test_a_filled_gap_does_not_make_a_meter_look_like_its_donor():
    rng = np.random.default_rng(0)
    rows, seen = rng.normal(size=(20, 4000)), rng.random((20, 4000)) > 0.3
    filled = np.where(seen, rows, np.roll(rows, 1, axis=0))
    covariance = covariance_of((filled - filled.mean(axis=0)).astype(np.float32), seen)
    distance = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
    assert np.allclose(distance.diagonal(1), 2, atol=0.25)
