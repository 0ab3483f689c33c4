"""Switchings in simulated streets, judged by rates over several seeds."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from topowatch_core import AreaMonitor
from topowatch_core.scoring import Findings, score
from topowatch_sim import Event
from topowatch_sim.catalogue import small_area

DAY = 86_400
SEEDS = range(20, 24)
STREETS = {"feeders": 4, "homes": 60, "ties": 2}


def streets(seed, *events, days=8, grid=None, **changes):
    events = (Event(**event) for event in events)
    area = small_area(*events, seed=seed, days=days, grid=STREETS | (grid or {}), **changes)
    return area.records, [day.readings for day in area.days()], area.truth()


def follow(records, days, truth):
    monitor = AreaMonitor(records)
    alerts = [alert for readings in days for alert in monitor.update(readings)] + monitor.flush()
    return score(records, truth, Findings.of([monitor.topology()], alerts)), alerts, monitor.topology()


def without(days, start, stop, meters=None):
    """The readings of these meters, or of all, are lost for a while."""
    for readings in days:
        lost = (readings.time >= start) & (readings.time < stop)
        if meters is not None:
            lost &= np.isin(readings.meter_ids, meters)[readings.meter]
        yield readings.take(~lost)


@cache
def each_kind():
    kinds = dict.fromkeys(("transfer", "transfer_across", "ring", "backfeed", "ring_then_open"), None)
    kinds["bar"] = {"bars": [4], "ties": 0}
    return [
        follow(*streets(seed, {"kind": kind, "day": 4.3 + 0.2 * (seed % 4)}, grid=grid))
        for kind, grid in kinds.items()
        for seed in SEEDS[:3]
    ]


def test_every_kind_of_switching_is_found_within_hours():
    found = [detection for judged, *_ in each_kind() for detection in judged.detections]
    delays = [detection.delay_hours for detection in found if detection.alert]
    assert len(delays) >= 0.9 * len(found) > 25
    assert np.median(delays) <= 4
    assert sum(len(judged.false_changes) for judged, *_ in each_kind()) <= 1


def test_the_two_switches_of_a_transfer_are_one_event():
    transfers = [[a for a in alerts if a.kind == "switch_change"] for _, alerts, _ in each_kind()[:6]]
    assert sum(len(alerts) == 2 and alerts[0].group == alerts[1].group for alerts in transfers) >= 5


def test_a_ring_closed_in_the_morning_is_not_dated_into_the_quiet_night():
    outcomes = [follow(*streets(seed, {"kind": "ring", "day": 4.35}, days=6))[0] for seed in range(20, 26)]
    errors = [found.dating_error_hours for judged in outcomes for found in judged.detections if found.alert]
    assert len(errors) >= 5
    assert np.mean(errors) <= 1


@pytest.mark.parametrize("silent", ["all meters", "the section's meters"])
def test_a_transfer_during_two_silent_days_is_found_and_dated_between_them(silent):
    right = 0
    for seed in SEEDS:
        records, days, truth = streets(seed, {"kind": "transfer", "day": 5.5}, days=9)
        moment, moved = truth.changes[0].changed_at, {change.subject for change in truth.changes}
        ends = ({s.from_node, s.to_node} for s in records.switches if s.switch_id in moved)
        (section,) = set.intersection(*ends)
        meters = (
            None if silent == "all meters" else [m.meter_id for m in records.meters if m.feeder == section]
        )
        judged, *_ = follow(records, without(days, moment - DAY, moment + DAY, meters), truth)
        right += sum(found.dating_error_hours <= 24 for found in judged.detections if found.alert)
    assert right >= 6


def test_switches_keep_their_answers_while_most_meters_are_silent():
    records, days, truth = streets(20, days=18)
    silent = [meter.meter_id for number, meter in enumerate(records.meters) if number % 8]
    judged, alerts, _ = follow(records, without(days, days[5].time[0], np.inf, silent), truth)
    assert judged.figures()["switches_wrong"] == 0
    assert [alert for alert in alerts if alert.field == "state"] == []


def test_a_section_s_brief_swell_is_no_transfer():
    false = 0
    for seed in SEEDS:
        records, days, truth = streets(seed, days=6)
        tie = next(switch for switch in records.switches if switch.state == "open")
        section = [meter.meter_id for meter in records.meters if meter.feeder == tie.from_node]
        day = days[4]
        day.voltage[np.isin(day.meter_ids, section)[day.meter] & (day.time % DAY == DAY // 2)] += 9
        false += len(follow(records, days, truth)[0].false_changes)
    assert false == 0


def test_wrong_switch_records_are_mismatches_and_not_changes():
    outcomes = [follow(*streets(seed, days=6, records={"switches_wrong": 2}))[0] for seed in SEEDS]
    wrong = [record for judged in outcomes for record in judged.wrong_records]
    assert sum(record.reported for record in wrong) >= len(wrong) - 1 >= 7
    assert sum(len(judged.false_changes) + len(judged.false_mismatches) for judged in outcomes) == 0


def test_undated_records_of_the_final_states_do_not_hide_the_way_there():
    found = wrong = 0
    for seed in SEEDS:
        records, days, truth = streets(seed, {"kind": "transfer_across", "day": 5.4})
        supply = {channel.meter_id: channel.transformer for channel in truth.channels}
        meters = tuple(replace(meter, transformer=supply[meter.meter_id]) for meter in records.meters)
        judged, _, topology = follow(replace(records, meters=meters, switches=truth.switches), days, truth)
        states = {switch.switch_id: switch.state for switch in truth.switches}
        found += sum(bool(detection.alert) for detection in judged.detections)
        wrong += sum(switch.state != states[switch.switch_id] for switch in topology.switches)
    assert found >= 6
    assert wrong == 0


def test_a_transferred_section_takes_its_new_transformer_s_phase_names():
    event, grid = {"kind": "transfer_across", "day": 4.4}, {"phase_names_differ": True}
    outcomes = [follow(*streets(seed, event, grid=grid))[0] for seed in SEEDS]
    assert np.mean([judged.figures()["phase"] for judged in outcomes]) >= 99
    assert sum(len(judged.false_changes) for judged in outcomes) <= 1
