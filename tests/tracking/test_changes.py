"""What the monitor says when the grid changes, and that it says nothing when only its use does."""

from statistics import median

import pytest

from tests.tracking.towns import town, watch
from topowatch_sim import SCENARIOS, simulate_area

HOUR = 3600


def test_moved_meters_are_found_within_hours_and_dated():
    outcome = watch(town({"kind": "phase", "count": 8}, {"kind": "feeder", "count": 3}, days=21))
    pairs = list(zip(outcome.found(), outcome.score.detections, strict=True))
    assert median(found.delay_hours for _, found in pairs) <= 4
    assert median(abs(alert.changed_at - found.change.changed_at) for alert, found in pairs) <= HOUR
    assert outcome.score.false_changes == []


def test_coarse_meters_show_most_changes_within_a_day():
    outcome = watch(town({"kind": "phase", "count": 12}, kind="town-coarse", days=28))
    delays = [found.delay_hours for found in outcome.score.detections if found.alert]
    assert len(delays) >= 10
    assert median(delays) <= 18
    assert outcome.score.false_changes == []


def test_service_transformers_are_found_where_phases_hardly_differ():
    events, sparse = {"kind": "service_transformer", "count": 10}, {"homes": 420}
    outcome = watch(town(events, kind="us-feeder", days=28, meters={"metered": 1}, grid=sparse))
    assert outcome.figures["changes_found"] >= 40
    assert outcome.score.false_changes == []


def test_an_alert_names_the_meters_it_left_and_those_it_joined():
    outcome = watch(town({"kind": "phase", "day": 10}))
    (alert,) = outcome.found()
    phases = {}
    for channel in outcome.area.truth().channels:
        phases.setdefault(channel.meter_id, set()).add(channel.phase)
    assert alert.evidence.followed
    assert alert.evidence.follows
    assert all(alert.before in phases[meter_id] for meter_id in alert.evidence.followed)
    assert all(alert.after in phases[meter_id] for meter_id in alert.evidence.follows)
    assert alert.evidence.scores["log_odds"] > 0
    assert set(alert.evidence.trace.series) == {"meter", "before", "after"}


@pytest.mark.parametrize(
    ("event", "grid"),
    [
        ({"kind": "phase", "undo_after_hours": 24}, {}),
        ({"kind": "phase", "at_once": 2}, {}),
        ({"kind": "phase", "outage_hours": 3}, {}),
        ({"kind": "rewire"}, {}),
        ({"kind": "transfer"}, {}),
        ({"kind": "transfer", "undo_after_hours": 24}, {}),
        ({"kind": "transfer", "outage_hours": 3}, {}),
        ({"kind": "transfer_across"}, {}),
        ({"kind": "transfer_across"}, {"phase_names_differ": True}),
        ({"kind": "ring_then_open"}, {}),
        ({"kind": "bar"}, {"bars": [3], "ties": 0}),
        ({"kind": "bar"}, {"bars": [5], "ties": 0}),
    ],
    ids=lambda value: "-".join(f"{key}={item}" for key, item in value.items()),
)
def test_a_hard_event_is_found_and_nothing_else(event, grid):
    outcome = watch(town(event | {"day": 10.4}, days=15, grid=grid))
    assert outcome.found()
    assert outcome.score.false_changes == []
    assert outcome.figures["switches_wrong"] == 0


@pytest.mark.parametrize("kind", ["lateral", "transfer"])
def test_the_alerts_of_one_event_share_a_group(kind):
    outcome = watch(town({"kind": kind, "day": 10.4}, days=16, seed=2))
    alerts = outcome.found()
    assert len(alerts) > 1
    assert len({alert.to_dict()["group"] for alert in alerts}) == 1
    assert outcome.score.false_changes == []


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_feeder_fed_from_its_far_end_shows_its_tie_and_its_head(seed):
    outcome = watch(town({"kind": "backfeed", "day": 10.4}, days=14, seed=seed))
    assert {alert.after for alert in outcome.found()} == {"open", "closed"}
    assert outcome.score.false_changes == []
    assert outcome.figures["switches_wrong"] == 0


@pytest.mark.parametrize("seed", [101, 102, 103])
def test_a_transferred_section_takes_its_new_transformer_s_phase_names(seed):
    event, grid = {"kind": "transfer_across", "day": 8.4}, {"phase_names_differ": True}
    outcome = watch(town(event, days=12, seed=seed, grid=grid))
    assert outcome.found()
    assert outcome.score.false_changes == []
    assert outcome.figures["phase"] >= 99.5


def test_meters_that_round_alike_are_not_taken_for_neighbours():
    exact = {"noise_percent": 0.01, "accuracy_class": 0.2, "metered": 1}
    assert watch(town(kind="town-coarse", days=21, meters=exact)).score.false_changes == []


@pytest.mark.parametrize("seed", [7, 100, 101, 103])
def test_wrong_switch_records_are_mismatches_and_not_changes(seed):
    outcome = watch(town(days=10, seed=seed, records={"switches_wrong": 4}))
    assert len([alert for alert in outcome.of_kind("record_mismatch") if alert.field == "state"]) == 4
    assert outcome.of_kind("switch_change") == []
    assert outcome.figures["switches_wrong"] == 0


@pytest.mark.parametrize("kind", ["town-winter", "town-summer"])
def test_everyday_disturbances_are_no_changes(kind):
    everyday = ("tap", "outage", "pv", "charger", "heat_pump", "replace", "gap", "leave", "blown_fuse")
    outcome = watch(town(*({"kind": name, "count": 4} for name in everyday), kind=kind, days=24))
    assert outcome.score.false_changes == []
    assert outcome.figures["phase"] >= 99


@pytest.mark.parametrize("day", [12.4, 14.4])
def test_a_pass_on_mixed_history_leaves_a_transferred_section_with_its_new_transformer(day):
    events = {"kind": "tap", "day": 9}, {"kind": "transfer_across", "day": day}
    outcome = watch(town(*events, days=18, seed=3, records={"feeder_blank": 0.5}))
    assert outcome.found()
    assert outcome.figures["transformer"] >= 99


def test_a_move_onto_a_section_that_was_just_switched_names_that_section():
    outcome = watch(simulate_area(SCENARIOS["town-winter"], 0))
    assert len(outcome.found()) == 22
    assert outcome.score.false_changes == []
