"""Meaning outside the cells, rows of a day, codes and archives give the readings of the plain table."""

import gzip
import lzma
import zipfile
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.reading import HEADER, epoch, read, refusal, write
from topowatch.files import sources
from topowatch.files.interval_ends import RecentEnds, interval_lengths
from topowatch_core import Readings

T = "2026-01-31T14:15:00Z"
ONE = ([(epoch(T), "M7", "L2", 230.1)], {})
ROW = f"{HEADER}{T},M7,L2,230.1\n"
MIDNIGHT = epoch("2026-01-31T00:00+01:00")


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def clock(minutes, joint=":"):
    return f"{minutes // 60:02}{joint}{minutes % 60:02}"


def a_day(minutes, meter="M", start=MIDNIGHT, hours=24):
    return [(start + 60 * minutes * n, meter, "L1", 200 + n % 50) for n in range(hours * 60 // minutes)]


@pytest.mark.parametrize(
    ("minutes", "label"),
    [
        (15, lambda n: clock(15 * n)),
        (15, lambda n: clock(15 * n + 15)),
        (15, lambda n: clock((15 * n + 15) % 1440) + ":00"),
        (15, lambda n: f"{clock(15 * n)} - {clock(15 * n + 15)}"),
        (15, lambda n: "V_" + clock(15 * n + 15, "")),
        (15, lambda n: clock(15 * n, "")),
        (30, lambda n: f"{(n // 2 - 1) % 12 + 1}:{n % 2 * 30:02} {'AM' if n < 24 else 'PM'}"),
        (15, lambda n: f"V{n + 1}"),
        (15, lambda n: f"{n + 1:03}"),
        (15, lambda n: f"Q{n + 1}"),
        (5, lambda n: f"Interval {n + 1}"),
        (30, lambda n: f"P{n + 1}"),
        (30, lambda n: f"hh_{n}"),
        (60, lambda n: f"HE{n + 1:02}"),
        (10, lambda n: f"Value {n + 1} (V)"),
    ],
)
def test_a_row_may_hold_a_day(tmp_path, minutes, label):
    day = a_day(minutes)
    header = ["Meter", "Date", *map(label, range(len(day))), "Total"]
    path = write(tmp_path, table(header, [["M", "20260131", *(row[3] for row in day), 9]]))
    assert read(path, timezone="Europe/Berlin") == (day, {})


def test_a_workbooks_day_may_have_typed_times_as_headers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx", {"default_date_format": "hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Meter", "Date", *(time(hour % 24) for hour in range(1, 25))])
        sheet.write_row(1, 0, ["M", date(2026, 1, 31), *(row[3] for row in a_day(60))])
    assert read(tmp_path / "r.xlsx", timezone="Europe/Berlin") == (a_day(60), {})


def test_each_interval_of_a_day_may_have_its_own_quality(tmp_path):
    header = ["Meter", "Date", *(f"{name}{n}" for n in range(1, 25) for name in "VQ")]
    cells = [cell for n, row in enumerate(a_day(60)) for cell in (row[3], "A" if n else "S14")]
    path = write(tmp_path, table(header, [["M", "2026-01-31", *cells]]))
    assert read(path, timezone="Europe/Berlin") == (a_day(60)[1:], {"estimated": 1})


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29T00:00+01:00", 23), ("2026-10-25T00:00+02:00", 25)])
def test_periods_count_from_midnight_when_the_clocks_change(tmp_path, day, hours):
    rows = a_day(30, start=epoch(day), hours=hours)
    wide = table(["Meter", "Date", *range(1, 51)], [["M", day[:10], *(row[3] for row in rows)]])
    long = table(
        ["Meter", "Date", "Period", "Volts"], [["M", day[:10], n, r[3]] for n, r in enumerate(rows, 1)]
    )
    for text in (wide, long):
        assert read(write(tmp_path, text), timezone="Europe/Berlin") == (rows, {})


def test_numbers_that_fill_24_hours_in_spring_follow_the_clock(tmp_path):
    rows = a_day(60, start=epoch("2026-03-29T00:00+01:00"), hours=23)
    cells = [row[3] for row in rows]
    text = table(["Meter", "Date", *range(1, 25)], [["M", "2026-03-29", *cells[:2], "", *cells[2:]]])
    assert read(write(tmp_path, text), timezone="Europe/Berlin") == (rows, {})


@pytest.mark.parametrize(
    ("minutes", "header", "number"),
    [
        (15, "Period", lambda n: n + 1),
        (30, "Settlement period", lambda n: n + 1),
        (5, "Interval", lambda n: n),
        (30, "Period", lambda n: n + 1.0),
        (30, "Period", lambda n: f"HH{n + 1:02}"),
        (60, "Hour", lambda n: n),
        (60, "Hour ending", lambda n: n + 1),
        (15, "Time", lambda n: n + 1),
        (15, "Time", lambda n: int(clock(15 * n, ""))),
        (15, "HHMM", lambda n: clock(15 * n + 15, "")),
        (60, "Period", lambda n: 100 * n),
        (15, "Time", lambda n: clock(15 * n, "") + "00"),
        (15, "Time", lambda n: 15 * n),
        (30, "Period", lambda n: f"{clock(30 * n)}-{clock(30 * n + 30)}"),
        (30, "End time", lambda n: clock(30 * n + 30)),
    ],
)
def test_a_date_may_stand_beside_a_period_or_a_time_without_colon(tmp_path, minutes, header, number):
    rows = [["M", "31.01.2026", number(n), row[3]] for n, row in enumerate(a_day(minutes))]
    for name, part in (("a.csv", rows[:3]), ("b.csv", rows[3:])):
        write(tmp_path, table(["Meter", "Date", header, "Voltage"], part), name)
    assert read(tmp_path, timezone="Europe/Berlin") == (a_day(minutes), {})


def test_a_row_of_totals_and_the_order_of_columns_change_nothing(tmp_path):
    rows = [["M", "2026-01-31", n, row[3]] for n, row in enumerate(a_day(60), 1)]
    path = write(tmp_path, table(["Meter", "Date", "Period", "Volts"], [*rows, ["Total", "", 300, 5076]]))
    assert read(path, timezone="Europe/Berlin") == (a_day(60), {"bad_timestamp": 1})
    header, cells = (
        ["Meter", "Date", *(clock(60 * r[2]) for r in rows)],
        [*rows[0][:2], *(r[3] for r in rows)],
    )
    assert read(write(tmp_path, table(header[::-1], [cells[::-1]])), timezone="Europe/Berlin") == (
        a_day(60),
        {},
    )


def test_a_period_that_cannot_be_read_is_not_midnight(tmp_path):
    path = write(tmp_path, "Meter,Date,Period,Voltage\n" + "M,2026-01-31,morning,230\n" * 2)
    assert "not a date and time" in refusal(path, timezone="UTC")


def test_a_list_beside_a_date_is_that_day(tmp_path):
    line = f'{{"meter": "M", "date": "2026-01-31", "values": {[row[3] for row in a_day(30)]}}}'
    assert read(write(tmp_path, line, "r.jsonl"), timezone="Europe/Berlin") == (a_day(30), {})


def test_meters_may_differ_in_their_periods(tmp_path):
    days = [(m, day, a_day(m, f"M{m}", MIDNIGHT - 86_400 * (31 - day))) for m in (15, 30) for day in (30, 31)]
    rows = [[r[1], f"2026-01-{day}", n, r[3]] for _, day, one in days for n, r in enumerate(one, 1)]
    path = write(tmp_path, table(["Meter", "Date", "Period", "Voltage"], rows))
    assert read(path, timezone="Europe/Berlin")[0] == sorted(row for *_, one in days for row in one)


def test_periods_of_a_part_of_a_day_need_their_length(tmp_path):
    path = write(tmp_path, "Meter,Date,Period,Voltage\nM,2026-01-31,1,200\nM,2026-01-31,2,201\n")
    assert "--interval-minutes" in refusal(path, timezone="Europe/Berlin")
    assert read(path, timezone="Europe/Berlin", interval_minutes=30) == (a_day(30, hours=1), {})


def test_beside_a_whole_stamp_an_interval_is_no_period(tmp_path):
    path = write(tmp_path, "Date,Interval,Meter,Phase,Voltage\n2026-01-31 14:15,15,M7,B,230.1\n")
    assert read(path, timezone="UTC") == ONE


@pytest.mark.parametrize(
    "header", ["Interval end", "period_ending", "Timestamp (interval end)", "endTime", "Bis"]
)
def test_an_intervals_end_becomes_its_start_whatever_the_interval_and_the_order(tmp_path, header):
    days = {minutes: a_day(minutes, f"M{minutes}") for minutes in (5, 15, 60)}
    days[15] = [row for n, row in enumerate(days[15]) if n % 7 != 1]
    rows = [
        [time + 60 * minutes, meter, volts] for minutes, day in days.items() for time, meter, _, volts in day
    ]
    path = write(tmp_path, table([header, "Meter", "Voltage"], rows[::2] + rows[1::2]))
    assert read(path) == (sorted(row for day in days.values() for row in day), {})


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.sampled_from([1, 5, 10, 15, 30, 60]), st.integers(1, 5))
def test_a_stream_learns_each_meters_interval_from_its_second_reading(minutes, at_a_time):
    ends = MIDNIGHT + 60 * minutes * np.array([n for n in range(40) if n % 5 != 3])
    recent = RecentEnds()
    parts = np.split(ends, range(at_a_time, len(ends), at_a_time))
    starts = np.concatenate([recent.starts(Readings.from_arrays("M", part, 230)).time for part in parts])
    assert set((ends - starts)[1:]) == set(interval_lengths(np.zeros(len(ends), int), ends)) == {60 * minutes}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time,channel,value,scaler,unit", f"{T},1-0:52.7.0,2301,-1,35"),
        ("time,channel,value,Scale factor,unit", f"{T},0100340700FF,23010,0.01,V"),
        ("time,channel,value,multiplier", f"{T},L2,230.1,40"),
        ("time,channel,value,multiplier", f"{T},L2,0.2301,k"),
        ("time,channel,value,uom,powerOfTenMultiplier", f"{T},BN,230100,29,-3"),
        ("time,channel,value,unit", f"{T},L2,2301,0.1 V"),
        ("time,Voltage L2 [dV]", f"{T},2301"),
        ("time,U_L2,U_L2_scaler,I_L2,I_L2_scaler", f"{T},2301,-1,5,-3"),
        ("time,channel,value,scaler", f"{T},L2,2301,255"),
        ("time,channel,value,scaler_unit", f'{T},L2,2301,"{{-1, 35}}"'),
        ("INTERVAL_END_DTTM,duration,Vb", "2026-01-31T14:45Z,30,230.1"),
        ("Settlement Date,Hour (UTC),Minute,Vb", "2026-01-31,14,15,230.1"),
        ("time,phases,voltage", f"{T},64,230.1"),
        ("time,phase,voltage", f"{T},PhaseCode.BN,230.1"),
        ("time,ReadingType,value", f"{T},0.0.0.12.0.1.54.0.0.0.0.0.0.0.64.-3.29.0,230100"),
        ("meta.time,payload.voltage.L2,payload.current.L2", f"{T},230.1,5"),
        ("Interval start,Interval end,Vb", f"{T},2026-01-31T14:45Z,230.1"),
        ("Interval end,Interval length,Vb", "2026-01-31T14:45Z,1800,230.1"),
        ("End date,End time,Start date,Start time (UTC),Vb", "2026-02-01,00:00,2026-01-31,14:15,230.1"),
    ],
)
def test_codes_and_columns_say_what_a_value_is(tmp_path, header, cells):
    assert read(write(tmp_path, f"meter,{header}\nM7,{cells}\n")) == ONE


def test_other_reading_types_and_dlms_units_are_left_out(tmp_path):
    kinds = [
        "0.8.2.0.0.1.54.0.0.0.0.0.0.0.64.0.29.0,",
        "0.16.2.0.0.1.54.0.0.0.0.0.0.0.64.0.29.0,",  # the second maximum
        "0.11.0.0.0.1.54.0.0.0.0.0.0.0.64.0.29.0,",  # the nominal voltage
        "0.7.0.0.0.1.54.0.0.0.0.0.0.0.64.0.29.0,",  # a low threshold
        "0.2.2.0.0.1.54.0.0.0.0.0.0.0.132.0.29.0,",
        "L2,33",
        "L2,29",
    ]
    text = f"time,meter,type,unit,value\n{T},M7,L2,35,230.1\n" + "".join(
        f"{T},M7,{kind},9\n" for kind in kinds
    )
    assert read(write(tmp_path, text)) == (ONE[0], {"minimum_or_maximum": 2, "other_quantity": 5})


@pytest.mark.parametrize(
    ("stamp", "form"),
    [
        ("260131151500W", {}),
        ("260131161500S", {}),
        ("2026-01-31 16:15:00 S", {}),
        ("260131151500", {}),
        ("07EA011F060F0F0000FFC400", {"timezone": None}),
        ("07ea011fff0f0f00ff8000ff", {}),
        ("2026|031|1515", {"date_format": "%Y|%j|%H%M"}),
        ("2601311515", {"date_format": "%y%m%d%H%M"}),
        ("01.31.2026 09:15 -0500", {"date_format": "%m.%d.%Y %H:%M %z"}),
    ],
)
def test_meters_own_stamps_are_read(tmp_path, stamp, form):
    assert read(write(tmp_path, ROW.replace(T, stamp)), **{"timezone": "Europe/Amsterdam"} | form) == ONE


def test_the_letter_tells_the_repeated_hour_apart(tmp_path):
    path = write(tmp_path, f"{HEADER}261025023000W,M,L1,231\n261025023000S,M,L1,230\n")
    times = [datetime.fromtimestamp(row[0], UTC).hour for row in read(path, timezone="Europe/Amsterdam")[0]]
    assert times == [0, 1]
    assert "--timezone" in refusal(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("meter_id=M7/channel=L2/day=31/0.csv", f"time,voltage\n{T},230.1\n"),
        ("year=2026/month=1/day=31/meter=M%37/0.csv", "time (UTC),Vb\n14:15,230.1\n"),
        ("channel=L3/type=raw/0.csv", ROW),
        ("m7.csv", f"time,Vb\n{T},230.1\n"),
        ("M7_L2.csv", f"time,voltage\n{T},230.1\n"),
        ("Phase B/M7 v3.csv", f"time,voltage\n{T},230.1\n"),
        ("voltage-Vb.csv", f"time,M7\n{T},230.1\n"),
        ("L3.csv", ROW),
        ("M7/2026-01-31.csv", f"time,Vb\n{T},230.1\n"),
        ("voltage_M7_20260131_1.csv", f"time,Vb\n{T},230.1\n"),
    ],
)
def test_a_path_may_say_what_the_table_does_not(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    write(tmp_path, text, name)
    assert read(tmp_path, listed=["M7", "1", "31", "2026"]) == ONE


def test_a_sheet_may_name_the_meter_and_the_terminal(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        for name in ("M7 L2", "L3-01"):
            pl.DataFrame({"time": T, "voltage": 230.1}).write_excel(book, name)
    readings, _ = read(tmp_path, listed=["M7", "L3-01"])
    assert [row[1:3] for row in readings] == [("L3-01", "L1"), ("M7", "L2")]


def test_a_name_that_the_records_do_not_list_is_no_meter(tmp_path):
    path = write(tmp_path, f"time,Vb\n{T},230.1\n", "2026-01-31_1.csv")
    assert "name the file for a meter that the records list" in refusal(path, listed=["M7", "1", "31"])


def test_ids_are_written_as_the_records_do_where_that_is_certain(tmp_path):
    ids = ["7", "m\u00fc", "8", "08"]
    path = write(tmp_path, HEADER + "".join(f"{T},{one},L1,230\n" for one in ids))
    readings, _ = read(path, listed=["007", "MU\u0308", "08", "008"])
    assert [row[1] for row in readings] == ["007", "08", "8", "MU\u0308"]


def test_an_archive_may_hold_any_format(tmp_path):
    frames = [pl.DataFrame({"time": epoch(T) + n, "meter": "M", "voltage": 230}) for n in range(4)]
    frames[2].write_excel(tmp_path / "c.xlsx")
    frames[3].write_parquet(tmp_path / "d.parquet")
    with zipfile.ZipFile(tmp_path / "r.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../days/a.csv.gz", gzip.compress(frames[0].write_csv().encode()))
        archive.writestr("b.jsonl.xz", lzma.compress(frames[1].write_ndjson().encode()))
        archive.writestr("__MACOSX/._a.csv", "not readings")
        for name in ("c.xlsx", "d.parquet"):
            archive.write(tmp_path / name, name)
    assert read(tmp_path / "r.zip") == ([(epoch(T) + n, "M", "L1", 230) for n in range(4)], {})


def test_an_archive_that_unpacks_past_the_limit_or_is_cut_off_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "r.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", ROW + "\n" * 10**6)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "r.zip").read_bytes()[:-30])
    assert "cannot be read" in refusal(tmp_path / "cut.zip")
    monkeypatch.setattr(sources, "MAX_WHOLE_FILE_BYTES", 1000)
    assert "unpacks to" in refusal(tmp_path / "r.zip")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("r.csv", "100,NEM12,202601010000,A,B\n200,1,E1\n", "is NEM12"),
        ("r.dat", "MEPMD01,20080501,A,B\n", "is CMEP"),
        ("r.txt", '\ufeff<?xml version="1.0"?><a/>', "is XML"),
        ("r.xml", "<a/>", "is XML"),
        ("r.csv", ROW.replace("M7", "1.2E+12"), "spreadsheet"),
        ("r.csv", ROW.replace("230.1", "23010"), "--scale 0.01"),
        ("r.csv", ROW.replace("230.1", "0.2301"), "--scale 1000"),
    ],
)
def test_what_cannot_be_meant_is_named_in_one_line(tmp_path, name, text, words):
    [line] = refusal(write(tmp_path, text, name)).splitlines()
    assert words in line
