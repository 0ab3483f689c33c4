"""Where the monitor puts meters when nothing changes, whatever the records say."""

from dataclasses import replace
from itertools import islice
from statistics import mean

import pytest

from tests.tracking.towns import town, watch
from topowatch_core import AreaMonitor
from topowatch_core.scoring import Findings, calibrate, score
from topowatch_sim import SCENARIOS, simulate_area

ALL_RECORDED = {"phase_blank": 0, "phase_wrong": 0}


@pytest.mark.parametrize(
    ("kind", "days", "phase", "feeder"),
    [
        ("town-winter", 10, 99.5, 99),
        ("town-summer", 10, 99, 98),
        ("town-coarse", 18, 98, 96),
        ("town-no-records", 10, 99.5, 98),
        ("town-single-phase", 14, 99, 90),
        ("town-polled", 28, 98, 96),
        ("us-feeder", 18, 99.5, 99),
    ],
)
def test_each_kind_of_grid_is_placed_right_and_in_silence(kind, days, phase, feeder):
    outcome = watch(town(kind=kind, days=days))
    assert outcome.figures["phase"] >= phase
    assert outcome.figures["feeder"] >= feeder
    assert outcome.score.false_changes == []
    calibration = calibrate(outcome.score.confidences())
    assert calibration.error <= 0.03
    assert calibration.right_when_sure >= 0.99


def test_one_day_gives_most_phases_and_two_days_nearly_all():
    assert watch(town(days=1)).figures["phase"] >= 80
    assert watch(town(days=2)).figures["phase"] >= 95


@pytest.mark.parametrize("errors", [{"phase_blank": 0.95}, {"phase_wrong": 0.3, "feeder_wrong": 0.3}])
def test_the_grouping_holds_with_few_or_bad_records(errors):
    figures = watch(town(days=18, records=ALL_RECORDED | errors)).figures
    assert figures["phase_grouping"] >= 99
    assert figures["feeder"] >= 97


def test_wrong_records_are_reported_once_each():
    outcome = watch(town(days=10))
    wrong = outcome.score.wrong_records
    assert sum(record.reported for record in wrong) >= 0.9 * len(wrong) > 20
    assert outcome.score.false_mismatches == outcome.score.repeats == []
    assert set(outcome.topology.phase_names.values()) == {"majority"}


def test_phase_a_for_everyone_names_nothing_and_raises_no_flood():
    outcome = watch(town(days=6, records=ALL_RECORDED | {"all_phase_a": True}))
    assert set(outcome.topology.phase_names.values()) == {"nothing"}
    assert [alert for alert in outcome.of_kind("record_mismatch") if alert.field == "phase"] == []
    assert outcome.figures["phase_grouping"] >= 99.5


def test_a_few_confirmed_phases_outvote_a_wrong_majority():
    outcome = watch(town(days=6, records=ALL_RECORDED | {"phase_wrong": 0.7, "phase_confirmed": 0.05}))
    assert set(outcome.topology.phase_names.values()) == {"field"}
    assert outcome.figures["phase"] >= 99.5


def test_names_without_records_are_the_same_in_every_run_and_week():
    def names(days):
        channels = watch(town(kind="town-no-records", days=days)).topology.channels
        return {(channel.meter_id, channel.channel): (channel.phase, channel.feeder) for channel in channels}

    early, late = names(6), names(18)
    assert names(6) == early
    assert sum(early[key] == late[key] for key in early) >= 0.97 * len(early)


def test_a_meter_recorded_on_the_wrong_transformer_is_reported():
    outcome = watch(town(days=10, seed=1, records={"transformer_wrong": 3, "feeder_wrong": 0}))
    true = {channel.meter_id: channel.transformer for channel in outcome.area.truth().channels}
    misrecorded = {m.meter_id for m in outcome.area.records.meters if m.transformer != true[m.meter_id]}
    assert len(misrecorded) == 3
    assert misrecorded <= {alert.subject for alert in outcome.of_kind("record_mismatch")}
    assert all(
        c.transformer == true[c.meter_id] for c in outcome.topology.channels if c.meter_id in misrecorded
    )


def test_a_meter_of_another_area_fits_nowhere():
    outcome = watch(town(days=10, grid={"strays": 2}))
    grid = outcome.area.grid
    strays = {home.meter_id for home in grid.homes if grid.sections[home.node] in grid.outside} - {""}
    assert len(strays) == 2
    assert {alert.subject for alert in outcome.alerts if alert.field == "fits_nowhere"} == strays


def test_a_crowded_phase_is_seldom_taken_for_two():
    right = []
    for seed in range(4):
        area = town(kind="town-single-phase", days=9, seed=seed)
        days, truth = list(area.days()), area.truth()
        thinned = {c.meter_id for c in [c for c in truth.channels if c.phase != "A"][::2]}
        kept = tuple(meter for meter in area.records.meters if meter.meter_id not in thinned)
        monitor = AreaMonitor(records := replace(area.records, meters=kept))
        for day in days:
            monitor.update(day.readings)
        monitor.flush()
        truth = replace(truth, channels=tuple(c for c in truth.channels if c.meter_id not in thinned))
        right.append(score(records, truth, Findings.of([monitor.topology()], [])).figures()["phase"])
    assert mean(right) >= 88


def test_a_first_day_s_doubtful_phases_do_not_become_sure_through_switchings():
    area = simulate_area(SCENARIOS["town-winter"], 0)
    meters = tuple(replace(meter, phase="") for meter in area.records.meters)
    records = replace(area.records, meters=meters)
    monitor = AreaMonitor(records)
    for day in islice(area.days(), 14, None):
        monitor.update(day.readings)
    monitor.flush()
    assert score(records, area.truth(), Findings.of([monitor.topology()], [])).figures()["phase"] >= 97


@pytest.mark.parametrize(("kind", "days"), [("town-winter", 2), ("town-polled", 4), ("field-mixed-makes", 4)])
def test_a_newcomer_is_placed_within_days(kind, days):
    outcome = watch(town({"kind": "join", "day": 9, "at_once": 4}, kind=kind, days=9 + days))
    joined = {happening.subject for happening in outcome.happenings}

    def places(channels):
        return {(c.meter_id, c.channel): (c.phase, c.feeder) for c in channels if c.meter_id in joined}

    assert len(joined) == 4
    assert places(outcome.topology.channels) == places(outcome.area.truth().channels)
    assert outcome.score.false_changes == []


def test_without_a_switch_table_the_records_of_sections_in_series_stand():
    area = town(days=6, records={"feeder_wrong": 0})
    monitor = AreaMonitor(replace(area.records, switches=()))
    alerts = [alert for day in area.days() for alert in monitor.update(day.readings)] + monitor.flush()
    assert [alert for alert in alerts if alert.field == "feeder"] == []


def test_a_polled_village_gets_its_phases_and_no_polling_minutes_for_feeders():
    # About one run in fifty names some groups, unsurely, and the processor's rounding can decide which.
    outcomes = [watch(town(kind="field-weak-village", seed=seed)) for seed in range(1, 21)]
    channels = [channel for outcome in outcomes for channel in outcome.topology.channels]
    assert mean(outcome.figures["phase"] for outcome in outcomes) >= 97
    assert mean(channel.phase_confidence >= 0.99 for channel in channels) >= 0.5
    assert mean(bool(channel.feeder) for channel in channels) <= 0.05
    assert [channel for channel in channels if channel.feeder and channel.feeder_confidence >= 0.9] == []
