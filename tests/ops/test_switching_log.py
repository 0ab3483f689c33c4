import pytest

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.switching_log import Switching, read_switching_log, read_work
from topowatch_core import Work

NOON = 1_769_860_800  # 2026-01-31 12:00 UTC


@pytest.mark.parametrize(
    "text",
    [
        "switch_id,timestamp,state\n007,2026-01-31T13:00Z,closed\n007,2026-01-31T12:00Z,open\n",
        "\ufeffSwitch;Time;Status\r\n007;31.01.2026 13:00;OPEN\r\n\r\n007 ;31.01.2026 14:00;Closed\r\n",
        "Date,Time,Switch,State\n2026-01-31,13:00,007,0\n2026-01-31,14:00,007,1\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text.encode())
    log = read_switching_log(tmp_path / "log.csv", ReadingFormat(timezone="Europe/Berlin"))
    assert log == [Switching("007", NOON, "open"), Switching("007", NOON + 3600, "closed")]


def test_a_log_may_be_empty(tmp_path):
    (tmp_path / "log.csv").write_text("switch_id,timestamp,state\n")
    assert read_switching_log(tmp_path / "log.csv") == []


def test_every_bad_row_is_named_at_once(tmp_path):
    rows = [
        "switch_id,timestamp,state",
        ",2026-01-31T12:00Z,open",
        "S1,2026-01-31T12:00Z,ajar",
        "S1,soon,open",
    ]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    with pytest.raises(BadInput) as refusal:
        read_switching_log(tmp_path / "log.csv")
    blank, state, stamp = refusal.value.problems
    assert "line 2: switch_id is blank" in blank
    assert "line 3: state 'ajar'" in state
    assert "line 4: 'soon'" in stamp


def test_a_log_may_announce_work_on_meters(tmp_path):
    rows = "S1,,,open,,F9", ",007,b,,,", ",007,,,,F2", ",008,,,,"
    lines = (f"2026-01-31T12:00Z,{row}" for row in rows)
    (tmp_path / "log.csv").write_text("\n".join(["time,switch,meter,phase,state,note,feeder", *lines]))
    assert read_work(tmp_path / "log.csv") == [
        Work("S1", NOON, "state", "open"),
        Work("007", NOON, "phase", "B"),
        Work("007", NOON, "feeder", "F2"),
        Work("008", NOON),
    ]
    assert read_switching_log(tmp_path / "log.csv") == [Switching("S1", NOON, "open")]
    (tmp_path / "log.csv").write_text("meter_id,timestamp,phase\n007,2026-01-31T12:00Z,left\n")
    with pytest.raises(BadInput, match="line 2: phase 'left' is not understood"):
        read_work(tmp_path / "log.csv")
