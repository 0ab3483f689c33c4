"""The pieces of the method whose right answer can be worked out by hand."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch_core.identification.naming import Witnesses, name_groups
from topowatch_core.network.districts import RING_NATS, UNFED_NATS, find_districts
from topowatch_core.network.layout import Layout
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
