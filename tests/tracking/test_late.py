"""No change is lost to late readings, gaps or a longer reading interval, and none is made up."""

from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.core.area import DAY, HOUR, Table, every, replay, standing
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_sim import Event, small_area

PLAN = ("phase", 7.4), ("transfer_across", 8.5), ("phase", 9.3), ("phase", 12.4)


@cache
def town():
    """The table, its readings, their seconds from the start, and the changes."""
    events = (Event(kind=kind, day=day) for kind, day in PLAN)
    area = small_area(*events, days=16, records={"phase_wrong": 0.1})
    days = list(area.days())
    times, voltage = np.concatenate([d.times for d in days]), np.concatenate([d.voltage for d in days])
    table = Table(area.records, area.channels, times, voltage)
    readings = table.readings()
    return table, readings, readings.time - times[0], [change for day in days for change in day.changes]


def of_meters(meter_ids):
    readings = town()[1]
    return np.isin(readings.meter_ids, meter_ids)[readings.meter]


def arriving(arrival, kept=True):
    """In batches of six hours of `arrival`, which is [readings]."""
    order = np.flatnonzero(np.broadcast_to(kept, arrival.shape))
    order = order[np.argsort(arrival[order], kind="stable")]
    batches = np.split(order, np.flatnonzero(np.diff(arrival[order] // (6 * HOUR))) + 1)
    return replay(town()[0], map(town()[1].take, batches))


def matched(alerts):
    """Each change with its alert. There is no other change, and no meter fits nowhere."""
    found = [alert for alert in alerts if alert.kind in CHANGE_KINDS or alert.field == "fits_nowhere"]
    changes = sorted(town()[3], key=lambda change: change.subject)
    found.sort(key=lambda alert: alert.subject)
    assert [(a.kind, a.subject, a.after) for a in found] == [(c.kind, c.subject, c.after) for c in changes]
    for alert, change in zip(found, changes, strict=True):
        slack = 0 if alert.changed_from else 6 * HOUR
        assert (alert.changed_from or alert.changed_at) - slack <= change.changed_at
        assert change.changed_at <= (alert.changed_until or alert.changed_at) + slack
    return list(zip(changes, found, strict=True))


def movers():
    return [change.subject for change in town()[3] if change.kind == "phase_change"]


@pytest.mark.parametrize("days", [1, 3])
def test_late_meters_are_judged_when_they_come_and_the_others_on_time(days):
    late = [*movers()[:2], *town()[0].meters()[::15]]
    _, alerts = arriving(town()[2] + days * DAY * of_meters(late))
    for change, alert in matched(alerts):
        wait = days * DAY * (change.subject in late)
        assert wait - 6 * HOUR <= alert.detected_at - change.changed_at <= wait + 12 * HOUR


def test_a_backlog_that_is_resent_meter_by_meter_counts():
    _, readings, time, _ = town()
    resent = 13 * DAY + readings.meter * (DAY // len(readings.meter_ids))
    matched(arriving(np.where((time >= 6 * DAY) & (time < 10 * DAY), resent, time))[1])


@pytest.mark.parametrize(
    "order",
    [
        [*range(7), 10, 8, 9, 7, *range(11, 16)],
        [10, 11, 12, *range(10), 13, 14, 15],
        [13, 14, 15, *range(13)],
    ],
    ids=["files out of order", "history after live data", "history last"],
)
def test_days_count_in_any_order(order):
    days = every(DAY, town()[1])
    _, alerts = replay(town()[0], [days[day] for day in order])
    matched(alerts)

    def wrong_records(alerts):
        return {(a.subject, a.field) for a in standing(alerts) if a.kind == "record_mismatch"}

    assert wrong_records(alerts) == wrong_records(arriving(town()[2])[1])


def test_a_meter_that_is_silent_around_its_reconnection_is_dated_between_two_readings():
    readings, silent = town()[1], False
    for change in town()[3]:
        silent |= of_meters([change.subject]) & (np.abs(readings.time - change.changed_at) < DAY)
    for change, alert in matched(arriving(town()[2], ~silent)[1]):
        if change.kind == "phase_change":
            assert (alert.changed_from, alert.changed_until) == (
                change.changed_at - DAY,
                change.changed_at + DAY,
            )


def test_changes_in_a_gap_of_three_days_are_dated_to_that_gap():
    table, _, time, _ = town()
    start, stop = table.times[0] + 7 * DAY, table.times[0] + 10 * DAY
    for change, alert in matched(arriving(time, (time < 7 * DAY) | (time >= 10 * DAY))[1]):
        if change.changed_at < stop:
            assert (alert.changed_from, alert.changed_until) == pytest.approx((start, stop), abs=DAY / 2)


def test_changes_are_found_within_two_days_once_meters_are_read_only_hourly():
    time = town()[2]
    for change, alert in matched(arriving(time, (time < 5.4 * DAY) | (time % HOUR == 0))[1]):
        assert alert.detected_at - change.changed_at < 2 * DAY


@settings(max_examples=12, derandomize=True, deadline=None, phases=[Phase.generate])
@given(
    st.integers(8, 48), st.integers(1, 20), st.integers(0, 4), st.sampled_from([1, 2, 7]), st.integers(1, 20)
)
def test_a_sure_answer_differs_from_its_record_only_where_an_alert_says_so(start, length, late, share, rest):
    """From `start`, in quarter days, every so many meters lose their readings or send them `late` days."""
    table, readings, time, _ = town()
    quarter = time // (6 * HOUR)
    spoilt = (quarter >= start) & (quarter < start + length) & (readings.meter % share == 0)
    kept = (~spoilt | (late > 0)) & (quarter < start + length + rest)
    monitor, alerts = arriving(time + late * DAY * spoilt, kept)

    told, topology = {alert.subject for alert in standing(alerts)}, monitor.topology()
    meters = {meter.meter_id: meter for meter in table.records.meters}
    beside_switch = {
        n for s in table.records.switches if s.switch_id in told for n in (s.from_node, s.to_node)
    }
    for answer in (answer for answer in topology.channels if answer.meter_id not in told):
        record = meters[answer.meter_id]
        assert (
            answer.phase_confidence < 0.99
            or answer.phase == "ABC"[record.phase_of(int(answer.channel[1]) - 1)]
        )
        assert answer.feeder_confidence < 0.99 or answer.feeder == record.feeder
        is_transferred = answer.feeder in beside_switch
        assert (
            answer.transformer_confidence < 0.99 or answer.transformer == record.transformer or is_transferred
        )
    for answer, record in zip(topology.switches, table.records.switches, strict=True):
        assert answer.confidence < 0.99 or answer.state == record.state or record.switch_id in told
