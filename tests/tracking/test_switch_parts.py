"""The switch stage's parts, on one link whose right answer is plain to see.

T1 --/-- F1 --/-- F2 --/ -- F3 --/-- T1
"""

from dataclasses import replace

import numpy as np
import pytest

from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.network.arrangement import Arrangement
from topowatch_core.network.districts import find_districts
from topowatch_core.network.layout import Layout
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.switches.checks import Claim, rests_on_one_row
from topowatch_core.switches.dating import rows_since_flip
from topowatch_core.switches.gaps import Gaps
from topowatch_core.switches.likelihood import link_odds, pair_odds
from topowatch_core.switches.measuring import ZoneRows, excess_of
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.states import judge

NOISE = 0.05
GAPS = Gaps(
    lag=1,
    zones=np.array([[0, 1], [2, 3], [4, 5]]),  # one side, the other, and the busbar
    scatter=np.array([[NOISE**2, NOISE**2 / 2]] * 3),
    link=np.array([0]),
    phases=np.array([0]),
    ends=np.array([[0, 1, 0, 1, 2, 2]]),
    noise=np.array([[2.0, 6.0]]) * NOISE**2,
    share=np.array([SWITCHES.tie_shares]),
    doubt=np.array([SWITCHES.unlearnt_doubt]),
    level=np.zeros((1, 2)),
    spread=np.array([[4.0, 0.01]]),
    prior=np.zeros(1),
    renaming_prior=np.array([[0.0] + [-50] * 5]),
)
DROPS = np.random.default_rng(0).normal(size=(2, 97))
YES, NO = np.array([True]), np.array([False])


def zones(one, other, stray=0.0):
    """`stray` is added to one member of the first side."""
    voltage = np.stack([one + stray, one, other, other, 0 * one, 0 * one])
    voltage += np.random.default_rng(1).normal(0, NOISE, voltage.shape)
    return ZoneRows(GAPS, voltage.astype(np.float32))


def odds(rows, span=16):
    """From the steps, and from the level."""

    def add_up(values):
        return values[:, -span:].sum(axis=1, keepdims=True)

    return [part.item() for part in pair_odds(GAPS, rows, add_up, excess_of(GAPS, rows, add_up))]


def test_sides_that_move_as_one_are_closed_and_others_open():
    assert odds(zones(DROPS[0], DROPS[0]))[0] > 3
    assert odds(zones(*DROPS))[0] < -3


def test_sides_that_part_by_a_volt_show_it_in_two_readings():
    steps, level = odds(zones(0.1 * DROPS[0], 0.1 * DROPS[0] + 1), span=2)
    assert steps == 0
    assert level < -2


def test_without_load_stillness_says_nothing():
    assert abs(odds(zones(0 * DROPS[0], 0 * DROPS[0]))[0]) < 0.5


def test_one_member_that_moves_away_does_not_open_the_link():
    assert sum(odds(zones(DROPS[0], DROPS[0], stray=2 * DROPS[1] + 2))) > -1


def test_silent_meters_say_nothing():
    assert odds(zones(DROPS[0], np.full(97, np.nan))) == [0, 0]


def test_one_phase_says_only_so_much_and_less_for_the_state_believed():
    strong = np.array([[30.0, -30.0]])
    most, stay = SWITCHES.most_nats_per_phase, SWITCHES.most_nats_to_stay
    assert link_odds(GAPS, strong, YES)[0] == pytest.approx([stay, -most])
    assert link_odds(GAPS, strong, NO)[0] == pytest.approx([most, -stay])


def test_a_closing_is_dated_after_the_quiet_hours_before_it():
    one, other = DROPS.copy()
    one[40:80], other[40:80] = 0.05 * one[40:80], 0.05 * other[40:80] + 0.3
    other[80:] = one[80:]
    assert rows_since_flip(GAPS, zones(one, other), YES, YES, span=45, most=96) == 17


def test_an_opening_is_dated_to_the_row():
    other = np.append(DROPS[0, :90], DROPS[1, 90:] + 2)
    assert rows_since_flip(GAPS, zones(DROPS[0], other), YES, NO, span=11, most=96) == 7


def test_a_flip_must_be_likelier_than_not_without_its_wildest_row():
    assert rests_on_one_row(Claim(odds_without_spike=-3))
    assert not rests_on_one_row(Claim(odds_without_spike=3))


def test_new_pairs_replace_those_of_their_links_only():
    old = replace(GAPS.only(np.array([0, 0])), link=np.array([0, 1]), renaming_prior=np.zeros((2, 6)))
    new = replace(GAPS, zones=GAPS.zones + 10, renaming_prior=np.ones((2, 6)))
    both = old.updated(new, np.array([True, False]))
    assert both.zones[both.ends[:, 0], 0].tolist() == [10, 0]
    assert both.renaming_prior[:, 0].tolist() == [1, 0]


ENDS = [("T1", "F1"), ("F1", "F2"), ("F2", "F3"), ("T1", "F3")]
STATES = ["closed", "closed", "open", "closed"]
METERS = tuple(MeterRecord(f"M{feeder}", "T1", feeder) for feeder in ("F1", "F2", "F3"))
RECORDS = tuple(
    SwitchRecord(f"S{k}", *ends, state) for k, (ends, state) in enumerate(zip(ENDS, STATES, strict=True))
)
LAYOUT = Layout(AreaRecords("area", METERS, RECORDS))
(DISTRICT,) = find_districts(LAYOUT, LAYOUT.feeders, LAYOUT.feeders)


def verdict(section, tie, confidence=0.0):
    """From the log odds that F1-F2 and F2-F3 are closed."""
    beliefs = [SwitchBelief(state == "closed", confidence, confidence > 0) for state in STATES]
    return judge(DISTRICT, RECORDS, beliefs, np.array([section, tie, 3.0, 3.0]), now=100)


def test_voltage_outweighs_a_wrong_record():
    found = verdict(-8, 8)
    assert found.closed.tolist() == [True, False, True, True]
    assert found.chance[1:3].min() > 0.99


def test_records_alone_are_never_sure():
    assert verdict(0, 0).chance[1:3].max() < 0.99


def test_an_established_state_holds_without_evidence_but_grows_no_surer():
    assert verdict(0, 0, confidence=0.992).chance[1:3] == pytest.approx(0.992)


def test_an_established_state_is_doubted_before_it_is_overturned():
    doubted, overturned = verdict(-7, 7, confidence=0.999), verdict(-20, 20, confidence=0.999)
    assert (doubted.overturns, doubted.closed[1], doubted.chance[1] < 0.5) == (False, True, True)
    assert (overturned.overturns, overturned.closed[1]) == (True, False)


def test_a_ring_through_the_transformer_is_no_loop_within_a_circuit():
    assert Arrangement(LAYOUT, [True] * 4, [0] * 4, {}).looped() == set()
    meshed = Layout(AreaRecords("area", METERS, (*RECORDS, SwitchRecord("S4", "F1", "F3"))))
    assert Arrangement(meshed, [True] * 5, [0] * 5, {}).looped() == {"F1"}
