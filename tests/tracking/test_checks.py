"""Each check on a meter's change, on a claim that differs from a clear one in one respect."""

from math import inf
from types import SimpleNamespace

import pytest

from topowatch_core.meter_changes.checks import CHECKS, first_objection

MOVE = {"changes_feeder": True}
CLEAR = {
    "log_odds": 10.0,
    "changes_feeder": False,
    "destination_chance": 1.0,
    "destination_confidence": 1.0,
    "error_left": 0.0,
    "unexplained": 0.0,
    "turn_sigmas": inf,
    "own_load": False,
    "off_peak_nats": inf,
    "neighbours_alike": 0,
    "since_switching": inf,
    "crosses_switch": False,
}
DOUBTFUL = [
    ("destination_is_sure", {"destination_chance": 0.9}),
    ("destination_is_known", {"destination_confidence": 0.7}),
    ("destination_fits", {"error_left": 0.8}),
    ("readings_are_genuine", {"unexplained": 2}),
    ("has_turned", {"turn_sigmas": 5}),
    ("has_turned", {"turn_sigmas": 2, "own_load": True}),
    ("has_turned", MOVE | {"turn_sigmas": 5, "own_load": True}),
    ("shows_at_all_hours", {"off_peak_nats": -1}),
    ("moved_alone", {"neighbours_alike": 1}),
    ("apart_from_switching", MOVE | {"since_switching": -4}),
    ("apart_from_switching", MOVE | {"crosses_switch": True}),
]


@pytest.mark.parametrize(("check", "claim"), DOUBTFUL)
def test_a_doubtful_claim_meets_its_objection(check, claim):
    assert first_objection(CHECKS, SimpleNamespace(**CLEAR | claim)) == check


def test_every_check_has_such_a_claim():
    assert {check for check, _ in DOUBTFUL} == {check.__name__ for check in CHECKS}


@pytest.mark.parametrize(
    "claim",
    [
        {},
        MOVE,
        {"turn_sigmas": 5, "own_load": True},
        {"off_peak_nats": -1, "log_odds": 40},
        {"since_switching": 0},
        MOVE | {"since_switching": 0, "log_odds": 80},
    ],
)
def test_a_clear_claim_meets_none(claim):
    assert first_objection(CHECKS, SimpleNamespace(**CLEAR | claim)) == ""
