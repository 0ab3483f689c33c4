"""Records that are true at some moment of the run, dated or not."""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.core.area import DAY, Table, every, feed, replay, standing
from topowatch_core import AreaMonitor, AreaRecords
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_sim import Event, small_area

PLAN = ("phase", 5.4), ("transfer_across", 6.5), ("phase", 7.3), ("feeder", 8.4), ("phase", 9.4)
EDITS = "left out", "edited", "confirmed", "dated", "dated and confirmed"


@cache
def town(seed, blank=0.3):
    events = (Event(kind=kind, day=day) for kind, day in PLAN)
    area = small_area(*events, days=12, seed=seed, records={"phase_blank": blank})
    days = list(area.days())
    times, voltage = np.concatenate([d.times for d in days]), np.concatenate([d.voltage for d in days])
    return Table(area.records, area.channels, times, voltage), area.truth()


def with_change(records, change, **more):
    """The record of the change's subject is brought to its new value."""
    if change.kind == "switch_change":
        more.pop("phase_confirmed", None)
        switches = (
            replace(s, state=change.after, **more) if s.switch_id == change.subject else s
            for s in records.switches
        )
        return replace(records, switches=tuple(switches))
    values = {"phase": change.after}
    if change.kind == "feeder_change":
        home = next(meter.transformer for meter in records.meters if meter.feeder == change.after)
        values = {"feeder": change.after, "transformer": home, "phase_confirmed": False}
    meters = (replace(m, **more | values) if m.meter_id == change.subject else m for m in records.meters)
    return replace(records, meters=tuple(meters))


class Outcome(NamedTuple):
    """Sets of answers and of claims, each a tuple that begins with its subject."""

    right: set
    sure: set  # of those
    wrong: set
    found: set
    others: set
    """The alerts that stand, and tell no true change."""
    prompt: set
    """The subjects whose changes were found within a day."""


def outcome(area, truth):
    monitor, alerts = replay(area)
    topology, true = monitor.topology(), {(c.meter_id, c.channel): c for c in truth.channels}
    states = {switch.switch_id: switch.state for switch in truth.switches}
    answers = {(s.switch_id,): (s.state, states[s.switch_id], s.confidence) for s in topology.switches}
    for c, name in product(topology.channels, ("transformer", "feeder", "phase")):
        value = getattr(true[c.meter_id, c.channel], name)
        answers[c.meter_id, c.channel, name] = getattr(c, name), value, getattr(c, f"{name}_confidence")
    right = {key for key, (given, value, _) in answers.items() if given == value}
    changes = {(change.subject, change.kind, change.after) for change in truth.changes}
    claims = {(alert.subject, alert.kind, alert.after) for alert in standing(alerts)}
    prompt = {(a.subject, a.kind, a.after) for a in alerts if a.detected_at - a.changed_at < DAY}
    return Outcome(
        right=right,
        sure={key for key in right if answers[key][2] >= 0.99},
        wrong={key for key, (given, _, _) in answers.items() if given} - right,
        found=claims & changes,
        others=claims - changes,
        prompt={subject for subject, *_ in prompt & changes},
    )


@cache
def as_first_recorded(seed):
    return outcome(*town(seed))


@settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.integers(0, 3), st.lists(st.sampled_from(EDITS), min_size=6, max_size=6))
@example(0, ["confirmed"] * 6)
@example(1, ["dated and confirmed"] * 6)
def test_true_records_never_make_a_result_worse(seed, edits):
    area, truth = town(seed)
    records = area.records
    for change, edit in zip(truth.changes, edits, strict=True):
        if edit != "left out":
            date = change.changed_at if "dated" in edit else None
            records = with_change(records, change, valid_from=date, phase_confirmed="confirmed" in edit)
    before, after = as_first_recorded(seed), outcome(replace(area, records=records), truth)
    # A new row takes the place of the old, which was all that showed where a faint meter used to be.
    edited = {change.subject: edit for change, edit in zip(truth.changes, edits, strict=True)}
    faint = {subject for subject, edit in edited.items() if edit != "left out"} - before.prompt
    # With no date it may also be taken for the place all along, and then there is nothing to correct.
    undated = {subject for subject, edit in edited.items() if edit in ("edited", "confirmed")}
    assert {key[0] for key in before.sure - after.right} <= faint
    assert {key[0] for key in after.wrong - before.wrong} <= faint
    assert {subject for subject, *_ in after.others - before.others} <= faint
    assert {subject for subject, *_ in before.found - after.found} <= faint | undated


def test_undated_confirmations_overrule_the_other_records_once_their_meters_have_stayed():
    area, truth = town(0)
    moved, turn = {change.subject for change in truth.changes}, str.maketrans("ABC", "BCA")
    stayed = [m for m in area.records.meters if len(m.phase) == 1 and m.meter_id not in moved]
    seen = set([m.meter_id for m in stayed if m.transformer == "T2"][:3])
    meters = (
        replace(m, phase_confirmed=True)
        if m.meter_id in seen
        else replace(m, phase=m.phase.translate(turn) if m.transformer == "T2" else m.phase)
        for m in area.records.meters
    )
    monitor, alerts = replay(replace(area, records=replace(area.records, meters=tuple(meters))))
    found = {(c.meter_id, c.channel): c.phase for c in monitor.topology().channels}
    home = {m.meter_id for m in area.records.meters if m.transformer == "T2"} - moved
    assert all(found[c.meter_id, c.channel] == c.phase for c in truth.channels if c.meter_id in home)
    called_wrong = {alert.subject for alert in standing(alerts) if alert.kind != "phase_change"}
    assert not called_wrong & seen
    assert called_wrong & {"T2", *home}


def test_confirmations_of_one_phase_leave_the_names_open_and_no_alert_against_them():
    area, truth = town(0)
    moved, turn = {change.subject for change in truth.changes}, str.maketrans("ABC", "BCA")
    on_c = [m for m in area.records.meters if (m.transformer, m.phase) == ("T2", "C")]
    seen = set([m.meter_id for m in on_c if m.meter_id not in moved][:3])
    meters = (
        replace(m, phase_confirmed=True) if m.meter_id in seen else replace(m, phase=m.phase.translate(turn))
        for m in area.records.meters
    )
    monitor, alerts = replay(replace(area, records=replace(area.records, meters=tuple(meters))))
    assert monitor.topology().phase_names["T2"] == "nothing"
    assert [c.phase for c in monitor.topology().channels if c.meter_id in seen] == ["C"] * 3
    assert not {alert.subject for alert in standing(alerts)} & seen


def test_a_gis_that_dates_every_row_by_the_day_of_its_export_gives_the_same_alerts():
    area, _ = town(0)
    first = next(meter for meter in area.records.meters if meter.phase == "A")
    meters = tuple(replace(m, phase="B") if m is first else m for m in area.records.meters)
    area = replace(area, records=replace(area.records, meters=meters))

    def exported(at):
        dated = ([replace(row, valid_from=at) for row in rows] for rows in (meters, area.records.switches))
        return AreaRecords(area.records.area, *map(tuple, dated))

    monitor, alerts = AreaMonitor(exported(int(area.times[0]) + DAY)), []
    for day in every(DAY, area.readings()):
        monitor.set_records(exported(int(day.time[-1]) + DAY // 4))
        alerts += monitor.update(day)
    assert alerts + monitor.flush() == replay(area)[1]
    assert ("record_mismatch", first.meter_id) in {(alert.kind, alert.subject) for alert in alerts}


def test_a_record_edited_on_the_day_of_the_work_gives_only_the_expected_change():
    area, truth = town(0)
    monitor, records, alerts = AreaMonitor(area.records), area.records, []
    for day in every(DAY, area.readings()):
        for change in truth.changes:
            if change.changed_at // DAY == day.time[0] // DAY:
                monitor.set_records(records := with_change(records, change))
        alerts += monitor.update(day)
    assert sorted(alert.subject for alert in alerts) == sorted(change.subject for change in truth.changes)
    assert all(alert.kind in CHANGE_KINDS and alert.expected for alert in alerts)


@pytest.mark.parametrize("beforehand", [False, True])
def test_confirmations_valid_from_the_last_reading_name_the_phases(beforehand):
    area, truth = town(0, blank=1.0)
    true = {(c.meter_id, c.channel): c.phase for c in truth.channels}
    single = [c for c in truth.channels if (c.meter_id, "L2") not in true]
    seen = {c.meter_id: c.phase for c in {(c.transformer, c.phase): c for c in single}.values()}
    meters = (
        replace(m, phase=seen[m.meter_id], phase_confirmed=True, valid_from=int(area.times[-1]))
        if m.meter_id in seen
        else m
        for m in area.records.meters
    )
    confirmed = replace(area.records, meters=tuple(meters))
    monitor = AreaMonitor(confirmed if beforehand else area.records)
    feed(monitor, [area.readings()])
    assert set(monitor.topology().phase_names.values()) == {"nothing"}
    monitor.set_records(confirmed)
    monitor.flush()
    assert set(monitor.topology().phase_names.values()) == {"field"}
    assert {(c.meter_id, c.channel): c.phase for c in monitor.topology().channels} == true
