"""Every accepted form of a file gives the readings of the clean one."""

import gzip
import json
from datetime import UTC, date, datetime, time

import polars as pl
import pytest
import xlsxwriter

from tests.files.reading import HEADER, epoch, read, write
from topowatch.files import cells, tables, text

T1, T2 = "2026-01-31T14:15:00Z", "2026-01-31T14:30:00Z"
ROWS = [
    (T1, "007", "L1", 230.1),
    (T1, "NA", "L1", 231.2),
    (T1, "NA", "L2", 229.3),
    (T1, "NA", "L3", 228.4),
    (T2, "007", "L1", 230.5),
]
CLEAN = sorted((epoch(stamp), *rest) for stamp, *rest in ROWS)
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CSV = HEADER + BODY
FRAME = pl.DataFrame(ROWS, schema=HEADER.strip().split(","), orient="row")

TEXTS = {
    "clean": CSV,
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "bare CR": CSV.replace("\n", "\r"),
    "no final newline": CSV.strip(),
    "title": 'Voltage export, January\nDate,31.01.2026\n"two\nlines"\n\n' + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "empty rows": HEADER + "\n,,,\n" + BODY.replace("\n", "\n\n") + "  \n",
    "padding": CSV.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "units in cells": HEADER + BODY.replace("\n", " V\n"),
    "ids guarded from Excel": CSV.replace("007", '"=""007"""'),
    "reversed and repeated": HEADER + "".join(reversed(BODY.splitlines(keepends=True))) + BODY,
    "other headers": "Time,Device ID,type,value\n" + BODY,
    "upper case": HEADER.upper() + BODY.lower().replace("na", "NA"),
    "units in headers": "Timestamp (UTC),Meter No.,Phase,Voltage (V)\n" + BODY.replace("Z", ""),
    "blank channel": CSV.replace("007,L1", "007,"),
    "date and time apart": "Date,Time,Meter,Channel,Voltage\n" + BODY.replace("T", ","),
    "terminals": f"time,id,V_A,V_B,V_C\n{T1},007,230.1,,\n{T1},NA,231.2,229.3,228.4\n{T2},007,230.5,NaN,\n",
    "L1 to L3": f"time,meter,L3,L2,L1\n{T1},007,,,230.1\n{T1},NA,228.4,229.3,231.2\n{T2},007,,,230.5\n",
    "a column per meter": f"time,007,NA L1,NA_L2,NA:L3 (V)\n{T1},230.1,231.2,229.3,228.4\n{T2},230.5,,,\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_csv_in_any_usual_form_gives_the_clean_readings(tmp_path, name):
    assert read(write(tmp_path, TEXTS[name])) == (CLEAN, {})


@pytest.mark.parametrize(
    ("saved", "given"), [("utf-16", None), ("cp1252", "cp1252"), ("utf-8-sig", "cp1252")]
)
def test_text_is_decoded_by_its_mark_or_as_the_user_says(tmp_path, saved, given):
    path = write(tmp_path, "Zeit,Zähler,Kanal,Wert\n" + BODY, encoding=saved)
    assert read(path, encoding=given) == (CLEAN, {})


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_parquet_stamps_of_any_unit_and_zone_are_read(tmp_path, unit):
    stamps = pl.col("timestamp").str.to_datetime("%+", time_unit=unit).dt.convert_time_zone("Asia/Tokyo")
    FRAME.with_columns(stamps, pl.col("meter_id").cast(pl.Categorical)).write_parquet(tmp_path / "r.parquet")
    assert read(tmp_path / "r.parquet") == (CLEAN, {})


def test_a_folder_may_mix_formats_and_hold_other_files(tmp_path):
    (tmp_path / "01").mkdir()
    (tmp_path / "01" / "a,[1].CSV.GZ").write_bytes(gzip.compress(FRAME[:1].write_csv().encode()))
    FRAME[1:2].write_ndjson(tmp_path / "b.jsonl")
    FRAME[2:3].write_json(tmp_path / "c.json")
    FRAME[3:4].write_excel(tmp_path / "d.xlsx")
    with (tmp_path / "e[1].parquet").open("wb") as file:
        FRAME[4:].write_parquet(file)
    write(tmp_path, HEADER, "quiet-day.csv")
    for name in ("README.txt", "~$d.xlsx", ".hidden.csv", "plot.png"):
        write(tmp_path, "not readings", name)
    assert read(tmp_path) == (CLEAN, {})


def test_json_lines_may_mix_types_and_leave_the_channel_out(tmp_path):
    lines = [
        {"timestamp": epoch(T1), "meter_id": 12, "voltage": 230},
        {"timestamp": T2, "meter_id": "007", "voltage": "230,5", "channel": 2, "extra": {"a": [1]}},
        {"timestamp": T2, "meter_id": 12, "voltage": float("nan")},
    ]
    path = write(tmp_path, "\n\n".join(map(json.dumps, lines)), "r.jsonl")
    assert read(path) == (
        [(epoch(T1), "12", "L1", 230), (epoch(T2), "007", "L2", 230.5)],
        {"missing_value": 1},
    )


def test_a_workbook_may_have_notes_a_title_typed_cells_and_several_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx", {"default_date_format": "dd.mm.yyyy hh:mm"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Date", "exported yesterday"])
        for name, rows in (("One", ROWS[:4]), ("Two", ROWS[4:])):
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, "Voltage export")
            sheet.write_row(2, 1, ["time", "device_id", "type", "value"])
            for row, (stamp, *rest) in enumerate(rows, 4):
                sheet.write_row(row, 1, [datetime.fromisoformat(stamp[:-1]), *rest])
    assert read(tmp_path / "r.xlsx", timezone="UTC") == (CLEAN, {})


@pytest.mark.parametrize("name", ["r.xlsx", "r.parquet"])
def test_typed_dates_times_and_ids_are_read(tmp_path, name):
    frame = pl.DataFrame({"Date": date(2026, 1, 31), "Time": time(14, 15), "Meter": 123.0, "Volts": 230})
    (frame.write_excel if name.endswith("xlsx") else frame.write_parquet)(tmp_path / name)
    assert read(tmp_path / name, timezone="UTC") == ([(epoch(T1), "123", "L1", 230)], {})


@pytest.mark.parametrize(
    "names",
    [
        ("Va", "Vb", "Vc"),
        ("A", "b", "C"),
        ("1", "2", "3"),
        ("R", "S", "T"),
        ("U_L1", "UL2", "Voltage L3-N (V)"),
        ("32.7.0", "52.7.0", "72.7.0"),
        ("1-0:32.24.0*255", "1.0.52.24.0.255", "72.25.0"),
        ("Phase A Average Voltage", "VbnAvg", "V3 (10 min mean)"),
    ],
)
def test_the_usual_channel_names_are_known(tmp_path, names):
    body = BODY.replace("L3", "{2}").replace("L2", "{1}").replace("L1", "{0}").format(*names)
    assert read(write(tmp_path, HEADER + body)) == (CLEAN, {})


def test_any_other_header_or_channel_name_can_be_mapped(tmp_path):
    path = write(tmp_path, "wann,id,Gerät,was,wieviel\n" + BODY.replace("Z,", "Z,1,").replace("L2", "gelb"))
    columns = {"wann": "timestamp", "gerät": "meter_id", "was": "channel", "wieviel": "voltage"}
    assert read(path, columns=columns, channels={"Gelb": "L2"}) == (CLEAN, {})


def test_other_quantities_extremes_and_unknown_channels_are_skipped_and_counted(tmp_path):
    others = [
        "kWh",
        "Ia",
        "I_L1",
        "Current (A)",
        "1.8.0",
        "31.7.0",
        "32.7.124",
        "A+",
        "Vab",
        "L1-L2",
        "Va THD",
    ]
    extremes = ["Va_min", "Max voltage L1", "32.3.0", "52.26.0", "Vmax"]
    rows = "".join(f"{T1},007,{name},5\n" for name in [*others, *extremes, "register 99"])
    skipped = {"other_quantity": 11, "minimum_or_maximum": 5, "unknown_channel": 1}
    assert read(write(tmp_path, CSV + rows)) == (CLEAN, skipped)


def test_quantity_unit_and_statistic_columns_qualify_the_channel(tmp_path):
    rows = ["B,Voltage,kV,avg,0.23", "B,Voltage,V,min,200", "B,Current,A,avg,5", "B,,A,,5", "B,A,,,5"]
    header = "time,meter,phase,type,unit,statistic,value\n"
    path = write(tmp_path, header + "".join(f"{T1},M,{row}\n" for row in rows))
    assert read(path) == ([(epoch(T1), "M", "L2", 230)], {"other_quantity": 3, "minimum_or_maximum": 1})


def test_of_several_columns_for_a_terminal_the_average_is_taken(tmp_path):
    header = "time,meter,type,Va min,Va inst,Va avg,Va max,Ia,kWh,Nominal voltage\n"
    path = write(tmp_path, f"{header}{T1},M,household,220,229,230,240,5,1,230\n")
    assert read(path) == ([(epoch(T1), "M", "L1", 230)], {})


def test_a_snapshot_is_used_only_where_its_channel_has_no_average(tmp_path):
    path = write(tmp_path, f"{HEADER}{T1},M,32.7.0,233\n{T1},N,32.7.0,231\n{T1},M,32.24.0,230\n")
    expected = [(epoch(T1), "M", "L1", 230), (epoch(T1), "N", "L1", 231)]
    assert read(path) == (expected, {"snapshot_beside_average": 1})


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("quality", "actual", "Estimated"),
        ("Status", "A", "E"),
        ("flag", "NOT_ESTIMATED", "SUBSTITUTED"),
        ("estimated", "false", "true"),
        ("quality", "0", "67"),
    ],
)
def test_estimated_rows_are_skipped_and_counted(tmp_path, column, good, bad):
    content = f"{HEADER.strip()},{column}\n" + BODY.replace("\n", f",{good}\n") + f"{T2},NA,L1,230,{bad}\n"
    assert read(write(tmp_path, content), estimated_marks=("67",)) == (CLEAN, {"estimated": 1})


def test_a_quality_column_of_one_terminal_skips_only_that_one(tmp_path):
    path = write(tmp_path, f"time,meter,V_A,V_B,Quality A,Quality B\n{T1},M,230,231,E,ok\n")
    assert read(path) == ([(epoch(T1), "M", "L2", 231)], {"estimated": 1})


def test_a_line_may_be_longer_than_the_csv_modules_own_limit(tmp_path):
    ids = [f"{number:0200}" for number in range(700)]
    readings, _ = read(write(tmp_path, f"time,{','.join(ids)}\n{T1}{',230' * len(ids)}\n"))
    assert [reading[1] for reading in readings] == ids


def test_meters_numbered_from_one_may_head_columns(tmp_path):
    readings, _ = read(write(tmp_path, f"time,1,2\n{T1},1.001,0.998\n"))
    assert readings == [(epoch(T1), "1", "L1", 1.001), (epoch(T1), "2", "L1", 0.998)]


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl", "r.parquet"])
def test_a_file_read_in_many_pieces_loses_no_row(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 200)
    monkeypatch.setattr(tables, "PARQUET_CELLS", 35)
    monkeypatch.setattr(tables, "PARQUET_ROWS", 25)
    times = [epoch(T1) + 900 * step for step in range(60)]
    frame = pl.DataFrame({"time": [datetime.fromtimestamp(t, UTC) for t in times]}).with_columns(
        meter=pl.lit("M"), note=pl.lit('a\n"b",\nc'), voltage=230
    )
    {"r.csv": frame.write_csv, "r.jsonl": frame.write_ndjson, "r.parquet": frame.write_parquet}[name](
        tmp_path / name
    )
    assert read(tmp_path / name) == ([(t, "M", "L1", 230) for t in times], {})


def test_a_channel_that_first_comes_after_many_rows_is_told_from_the_others(tmp_path):
    rows = [f"2026-01-05T00:00Z,m{number},L1,230\n" for number in range(cells.FIRST_ROWS)]
    readings, _ = read(write(tmp_path, HEADER + "".join(rows) + "2026-01-05T00:15Z,m0,L3,231\n"))
    assert readings[-1][1:] == ("m0", "L3", 231)
