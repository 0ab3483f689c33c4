import gzip
from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.files.reading import HEADER, epoch, read, refusal, write
from topowatch.errors import BadInput
from topowatch.files import sources, spool
from topowatch.files.cells import read_numbers
from topowatch.files.form import DEFAULT_FORMAT
from topowatch.files.labels import meaning_of
from topowatch.files.limits import MAX_DAYS, MAX_ID_LENGTH, MAX_LINE_LENGTH
from topowatch.files.meter_numbers import BAD, MeterNumbers
from topowatch.files.normalise import normalise
from topowatch_core import Readings

quick = settings(
    derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
T = "2026-01-31T14:15:00Z"
GOOD = f"{T},M,L1,230.1\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("r.csv", "", "is empty"),
        ("r.csv", HEADER, "no usable voltage reading"),
        ("r.csv", f"timestamp,channel,voltage\n{T},L1,230\n", "--columns HEADER=meter_id"),
        ("r.csv", f"timestamp,V_A,V_B\n{T},230,230\n", "no meter_id column"),
        ("r.csv", f"timestamp,meter_id,channel\n{T},M,L1\n", "no voltage column"),
        ("r.csv", f"timestamp,meter_id,Vmax\n{T},M,240\n", "no voltage column"),
        ("r.csv", f"timestamp,meter_id,Va,V1\n{T},M,230,231\n", "columns 3 ('Va') and 4 ('V1') both give L1"),
        ("r.csv", f"time,M1,M1\n{T},230,231\n", "both give"),
        ("r.csv", HEADER + f"{T},M,rot,230\n", "--channels"),
        ("r.csv", HEADER + f"{T},M,L1,230,1\n" * 3 + GOOD, "line 2"),
        ("r.csv", f'title\n{HEADER}{T},"a\nb",L1,230\n\n' + "noon,M,L1,230\n" * 2, "line 6"),
        ("r.csv", f'{HEADER}{T},"M,L1,230\n{GOOD}', "quote is never closed"),
        ("r.jsonl", '{"time": 1769865300, "meter": 1, "voltage": 230}\n{"time": 17', "row 2"),
        ("r.parquet", HEADER + GOOD, "cannot be read"),
        ("r.xlsx", HEADER + GOOD, "cannot be read"),
        ("r.csv.gz", HEADER + GOOD, "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(tmp_path, name, content, words):
    message = refusal(write(tmp_path, content, name))
    assert name in message
    assert words in message


def test_each_missing_file_and_column_gets_its_own_line(tmp_path):
    assert len(refusal(tmp_path / "a.csv", tmp_path / "b.csv", tmp_path).splitlines()) == 3
    assert len(refusal(write(tmp_path, "when,who,voltage\n1,2,3\n")).splitlines()) == 2


def test_a_cut_off_archive_is_refused_rather_than_read_in_part(tmp_path):
    (tmp_path / "r.csv.gz").write_bytes(gzip.compress((HEADER + GOOD * 100).encode())[:-10])
    assert "cannot be read" in refusal(tmp_path / "r.csv.gz")


def test_text_in_another_encoding_names_the_setting(tmp_path):
    assert "--encoding" in refusal(write(tmp_path, f"{HEADER}{T},Süd,L1,230\n", encoding="cp1252"))


def test_a_few_bad_rows_are_counted_and_their_neighbours_read(tmp_path):
    bad = [f"{T},M,L1,high", f"{T},M,L1,", f"{T},,L1,230", f"{T},{'x' * (MAX_ID_LENGTH + 1)},L1,230"]
    bad += ["noon,M,L1,230", f"{T},M,L1,230,7"]
    readings, skipped = read(write(tmp_path, HEADER + "\n".join(bad) + "\n" + GOOD * 10))
    assert readings == [(epoch(T), "M", "L1", 230.1)]
    assert skipped == {
        "bad_value": 1,
        "missing_value": 1,
        "bad_meter_id": 2,
        "bad_timestamp": 1,
        "extra_cells": 1,
    }


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    assert "a line of over" in refusal(write(tmp_path, HEADER + GOOD + "x" * (MAX_LINE_LENGTH + 1) + "\n"))
    days = "".join(f"{epoch(T) + 86_400 * day},M,L1,230\n" for day in range(MAX_DAYS + 1))
    assert "7,305 days" in refusal(write(tmp_path, HEADER + days))
    monkeypatch.setattr(sources, "MAX_WHOLE_FILE_BYTES", 1000)
    pl.DataFrame({"time": [T]}).write_excel(tmp_path / "r.xlsx")
    assert "unpacks to over" in refusal(tmp_path / "r.xlsx")


def test_a_frame_from_kafka_tells_which_rows_were_refused_and_why():
    frame = pl.DataFrame(
        {
            "Time": [T, "31.01.2026 14:15", T, T],
            "Device": list("abcd"),
            "V_A": [230, 1, None, 3],
            "V_B": [231, None, None, 4],
        }
    )
    result = normalise(frame, DEFAULT_FORMAT)
    assert result.rows.tolist() == [0, 3, 0, 3]
    assert result.readings.voltage.tolist() == [230, 3, 231, 4]
    assert {reason: rows.tolist() for reason, rows in result.refused.items()} == {
        "missing_value": [2],
        "no_timezone": [1],
    }


@quick
@given(
    st.sampled_from(["r.csv", "r.jsonl"]),
    st.lists(
        st.sampled_from([HEADER, GOOD, *',;"\n\r\0{}[]: ', "time", "meter", "230", '"time":', T]), max_size=14
    ),
)
def test_any_text_is_read_or_refused_with_a_message(tmp_path, name, parts):
    try:
        assert read(write(tmp_path, "".join(parts), name))[0]
    except BadInput as error:
        assert name in str(error)


@quick
@given(st.lists(st.floats(-1e6, 1e6), min_size=1), st.sampled_from(".,"), st.sampled_from(["", " ", " V"]))
def test_a_written_number_reads_back(numbers, point, suffix):
    values, malformed = read_numbers(
        pl.Series([repr(number).replace(".", point) + suffix for number in numbers])
    )
    assert values.tolist() == numbers
    assert not malformed.any()


@quick
@given(
    st.lists(st.sampled_from(["V", "L1", "b", "avg", "Voltage", "phase"]) | st.text(max_size=4)),
    st.sampled_from(["kWh", "max"]),
)
def test_no_name_with_an_energy_or_a_maximum_in_it_passes_as_a_voltage(words, word):
    meaning = meaning_of(" ".join([word, *words]), DEFAULT_FORMAT)
    assert meaning.other_quantity or meaning.statistic == "extreme" or not meaning.known


@quick
@given(st.lists(st.lists(st.integers(0, 20_000), max_size=30), max_size=6), st.integers(0, 2))
def test_the_scratch_file_returns_every_reading_in_time_order(tmp_path, monkeypatch, pieces, orderliness):
    if orderliness == 1:
        pieces = [sorted(piece) for piece in pieces]
    elif orderliness == 2:
        pieces = np.array_split(sorted(time for piece in pieces for time in piece), 4)
    monkeypatch.setattr(spool, "BUFFER_ROWS", 20)
    monkeypatch.setattr(spool, "BATCH_ROWS", 7)

    def packed(time):
        readings = Readings(
            (), time.astype(np.int32), (time % 3).astype(np.int8), time, time.astype(np.float32)
        )
        return spool.pack(readings, readings.meter, np.zeros(len(time), bool))

    keyed = ((np.zeros(len(piece), int), packed(np.array(piece, np.int64))) for piece in pieces)
    batches = list(spool.sorted_batches(spool.spool(keyed, tmp_path / "areas"), (), Counter()))
    assert all(one.time[-1] // 3600 < other.time[0] // 3600 for one, other in pairwise(batches))
    rows = [row for b in batches for row in zip(b.time, b.meter, b.terminal, b.voltage, strict=True)]
    assert rows == sorted((time, time, time % 3, time) for piece in pieces for time in piece)


def test_every_id_keeps_its_own_number_while_the_table_grows():
    known = MeterNumbers(list)
    for size in (0, 5, 15_000, 40_000, 3):
        ids = [f"M{number}" for number in range(size, 0, -1)]
        numbers = known.of(pl.Series([*ids, *(f" {one}" for one in ids[:3]), ""]))
        assert [known.ids[number] for number in numbers[:-1]] == ids + ids[:3]
        assert (numbers[-1], len(known.ids)) == (BAD, len(set(known.ids)))
