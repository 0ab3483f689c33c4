"""Records that are true at some moment of the run, dated or not."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.core.area import DAY, Table, every, feed, replay, standing
from topowatch_core import AreaMonitor
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_sim import Event, small_area

PLAN = ("phase", 5.4), ("transfer_across", 6.5), ("phase", 7.3), ("feeder", 8.4), ("phase", 9.4)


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


def outcome(area, truth):
    """The confidence of each right answer, the wrong answers, the true changes found, the other alerts that
    stand, and the subjects whose changes were found within a day."""
    monitor, alerts = replay(area)
    topology, true = monitor.topology(), {(c.meter_id, c.channel): c for c in truth.channels}
    states = {switch.switch_id: switch.state for switch in truth.switches}
    answers = {s.switch_id: (s.state, states[s.switch_id], s.confidence) for s in topology.switches}
    for c, name in product(topology.channels, ("transformer", "feeder", "phase")):
        values = (
            getattr(c, name),
            getattr(true[c.meter_id, c.channel], name),
            getattr(c, f"{name}_confidence"),
        )
        answers[c.meter_id, c.channel, name] = values
    right = {key: confidence for key, (given, value, confidence) in answers.items() if given == value}
    wrong = {key for key, (given, value, _) in answers.items() if given not in ("", value)}
    changes = {(change.kind, change.subject, change.after) for change in truth.changes}
    claims = {(alert.kind, alert.subject, alert.after) for alert in standing(alerts)}
    prompt = {(a.kind, a.subject, a.after) for a in alerts if a.detected_at - a.changed_at < DAY}
    return right, wrong, claims & changes, claims - changes, {subject for _, subject, _ in prompt & changes}


@cache
def as_first_recorded(seed):
    return outcome(*town(seed))


@settings(max_examples=16, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.integers(0, 3), st.lists(st.booleans(), min_size=6, max_size=6), st.booleans(), st.booleans())
def test_true_records_never_make_a_result_worse(seed, left_out, is_dated, is_confirmed):
    """A confirmation is always dated, as in the exports. Without a date it claims the whole run."""
    area, truth = town(seed)
    records = area.records
    for change, is_left_out in zip(truth.changes, left_out, strict=True):
        if not is_left_out:
            date = change.changed_at if is_dated else None
            records = with_change(records, change, valid_from=date, phase_confirmed=is_confirmed and is_dated)
    right, wrong, found, others, _ = outcome(replace(area, records=records), truth)
    before = as_first_recorded(seed)
    # Whether a faint change is found at all depends on the days on which the passes fall.
    faint = {change.subject for change in truth.changes} - before[4]
    assert right.keys() >= {
        key for key, chance in before[0].items() if chance >= 0.99 and key[0] not in faint
    }
    assert {key for key in wrong if key[0] not in faint} <= before[1]
    # An undated record may be taken for the meter's place from the start, or be called wrong until it moves.
    excused = faint if is_dated else {change.subject for change in truth.changes}
    assert {claim for claim in before[2] if claim[1] not in excused} <= found
    assert {claim for claim in others if claim[1] not in excused} <= before[3]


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
