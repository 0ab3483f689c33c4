from dataclasses import replace

import pytest

from topowatch.errors import BadInput
from topowatch.metrics.news import News, event_of, is_announced
from topowatch_core.alerts import Alert, iso_time
from topowatch_core.records import Work

HOUR = 3600
CHANGED = 1_769_860_800
OPENED = Alert("switch_change", "north", "S1", "state", "closed", "open", CHANGED, CHANGED + 3 * HOUR, 0.99)
HEADER = "switch_id,timestamp,state\n"


@pytest.mark.parametrize(
    ("entries", "announced"),
    [
        pytest.param([("S1", 0, "open")], True, id="on time"),
        pytest.param([("S1", -8, "open")], True, id="done later than planned"),
        pytest.param([("S1", 2.5, "open")], True, id="dated early by the monitor"),
        pytest.param([("S1", 0, "open"), ("S1", 1, "closed")], True, id="undone before it was detected"),
        pytest.param([("S2", 0, "open")], False, id="another switch"),
        pytest.param([("S1", 0, "closed")], False, id="the other way"),
        pytest.param([("S1", -30, "open")], False, id="long ago"),
        pytest.param([("S1", 6, "open")], False, id="planned for later"),
        pytest.param([("S1", -8, "open"), ("S1", -4, "closed")], False, id="again after the work ended"),
    ],
)
def test_only_the_operation_in_the_log_is_announced(entries, announced):
    log = [Work(switch, CHANGED + int(hours * HOUR), "state", state) for switch, hours, state in entries]
    assert is_announced(OPENED, log) == announced


def test_news_is_recent_and_is_a_change_or_a_supply_fault():
    fault = replace(OPENED, kind="data_quality", field="supply_fault")
    alerts = [OPENED, fault, replace(fault, field="outage"), replace(OPENED, kind="record_mismatch")]
    assert News(HOUR).among(alerts, OPENED.detected_at + HOUR) == [OPENED, fault]
    assert News(HOUR).among(alerts, OPENED.detected_at + HOUR + 1) == []
    assert News(HOUR).among(alerts, OPENED.detected_at - 1000 * HOUR) == [OPENED, fault]


def test_the_log_can_grow_and_a_bad_one_leaves_the_last_in_force(tmp_path, caplog):
    log = tmp_path / "log.csv"
    log.write_text(HEADER)
    news = News(HOUR, log)
    assert news.among([OPENED], CHANGED) == [OPENED]
    log.write_text(f"{HEADER}S1,{iso_time(CHANGED)},open\n")
    assert news.among([OPENED], CHANGED) == []
    log.write_text(f"{HEADER}S1,half a li")
    assert news.among([OPENED], CHANGED) == []
    assert "log.csv, line 2" in caplog.text


def test_a_missing_log_is_refused_at_the_start(tmp_path):
    with pytest.raises(BadInput, match=r"log\.csv"):
        News(HOUR, tmp_path / "log.csv")


def test_only_a_changes_withdrawal_is_news_and_what_is_withdrawn_is_none():
    alerts = [
        OPENED,
        replace(OPENED, kind="data_quality", field="supply_fault"),
        replace(OPENED, kind="record_mismatch"),
    ]
    withdrawals = [alert.withdrawn(alert.detected_at) for alert in alerts]
    assert News(HOUR).among([*alerts, *withdrawals], OPENED.detected_at) == withdrawals[:1]
    assert event_of(withdrawals[0]) == "withdrawal"


@pytest.mark.parametrize(
    ("field", "value", "announced"),
    [("phase", "B", True), ("", "", True), ("phase", "C", False), ("feeder", "B", False)],
)
def test_work_on_a_meter_announces_its_move(field, value, announced):
    moved = replace(OPENED, kind="phase_change", subject="M1", field="phase", before="A", after="B")
    assert is_announced(moved, [Work("M1", CHANGED, field, value)]) == announced
    assert is_announced(replace(moved, expected=True), [])
