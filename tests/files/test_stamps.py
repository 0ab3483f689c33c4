import random
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.reading import HEADER, epoch, read, refusal, write
from topowatch.files.form import ReadingFormat
from topowatch.files.skips import Skip
from topowatch.files.stamps import read_stamps

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
BERLIN = ReadingFormat(timezone="Europe/Berlin")
moments = st.lists(
    st.integers(epoch("2000-01-02T00:00Z"), epoch("2069-01-01T00:00Z")), min_size=1, max_size=20
)


def parsed(texts, form=BERLIN):
    stamps = read_stamps(pl.Series(texts), form)
    return [Skip(skip) or time for time, skip in zip(stamps.time.tolist(), stamps.skip, strict=True)]


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-31T13:15:00Z",
        "2026-01-31 13:15:00 UTC",
        "2026-01-31 14:15:00+01",
        "2026-01-31T18:45+0530",
        "2026-01-31T08:15:00.000-05:00",
        "2026-01-31T14:15:00+01:00[Europe/Berlin]",
        "2026-01-31 14:14:59.999",
        "2026/1/31 14:15",
        "31.01.2026 14:15",
        "31.1.26, 14:15:00 CET",
        "31-JAN-26 02.15.00 PM",
        "January 31, 2026 2:15\u202fpm",
        "202601311415",
        "20260131T131500Z",
        "1769865300",
        "1769865300000",
        "46053,59375",
        1769865300,
        1769865300000,
        1769865300000000000,
        1769865300.0,
        20260131141500,
        datetime(2026, 1, 31, 14, 15),
    ],
)
def test_each_way_of_writing_a_moment_gives_that_moment(stamp):
    assert parsed([stamp]) == [epoch("2026-01-31T13:15Z")]


def test_midnight_may_be_a_bare_date_or_the_end_of_the_day_before():
    assert (
        parsed(["01.02.2026", "31.01.2026 24:00", "2026-02-01 12:00 AM"]) == [epoch("2026-01-31T23:00Z")] * 3
    )


@pytest.mark.parametrize(
    "stamp",
    [
        *("", "soon", "nan", "inf", "-5", "17", "1e30", "14:15", "2026-02-30T10:00:00Z", "2026-01-31 25:00"),
        *(
            "2026-01-31 14:61",
            "2026-01-31 14:15 AM",
            "0001-01-01T00:00:00Z",
            "9999-12-31T00:00:00Z",
            "20260131",
        ),
        None,
    ],
)
def test_what_is_no_moment_is_refused(stamp):
    assert parsed([stamp]) == [Skip.BAD_TIMESTAMP]


@quick
@given(
    moments,
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S %z", ""]),
)
def test_a_stamp_with_any_offset_reads_back(times, quarters, pattern):
    written = [datetime.fromtimestamp(time, timezone(timedelta(minutes=15 * quarters))) for time in times]
    assert parsed([stamp.strftime(pattern) or stamp.isoformat() for stamp in written]) == times


@quick
@given(
    moments,
    st.sampled_from(["Asia/Tokyo", "UTC", "Etc/GMT+5"]),
    st.sampled_from(
        [("%d/%m/%Y %H:%M:%S", "day-first"), ("%m/%d/%y %I:%M:%S %p", "month-first"), ("%Y%m%d%H%M%S", None)]
    ),
)
def test_a_local_stamp_reads_back(times, zone, style):
    texts = [datetime.fromtimestamp(time, ZoneInfo(zone)).strftime(style[0]) for time in times]
    assert parsed(texts, ReadingFormat(zone, style[1])) == times


@quick
@given(st.lists(st.text("0123456789-./:+TZ ape٣", max_size=28) | st.text(), min_size=1, max_size=20))
def test_any_text_is_a_plausible_moment_or_refused_whatever_its_neighbours(texts):
    results = parsed(texts)
    assert all(isinstance(result, Skip) or 0 <= result < epoch("2200-01-02T00:00Z") for result in results)
    assert results[0] == parsed(texts[:1])[0]


def test_a_stamp_without_a_zone_names_the_setting(tmp_path):
    message = refusal(write(tmp_path, f"{HEADER}2026-01-31T10:00Z,M,L1,230\n31.01.2026 14:15,M,L1,230\n"))
    assert "readings.csv, line 3" in message
    assert "--timezone" in message


def test_dates_that_could_be_either_way_round_name_the_setting(tmp_path):
    path = write(tmp_path, f"{HEADER}01/02/2026 14:15,M,L1,230\n")
    assert "--date-order" in refusal(path, timezone="UTC")
    assert read(path, timezone="UTC", date_order="month-first")[0][0][0] == epoch("2026-01-02T14:15Z")


def test_one_date_past_the_twelfth_settles_the_order_for_a_whole_folder(tmp_path):
    write(tmp_path, f"{HEADER}01/02/2026 14:15,M,L1,230\n", "a.csv")
    write(tmp_path, f"{HEADER}13/02/2026 14:15,M,L1,230\n", "b.csv")
    assert read(tmp_path, timezone="UTC")[0][0][0] == epoch("2026-02-01T14:15Z")
    write(tmp_path, f"{HEADER}02/14/2026 14:15,M,L1,230\n", "c.csv")
    assert "--date-order" in refusal(tmp_path, timezone="UTC")


def around_a_clock_change(day, minutes):
    times = range(epoch(f"{day}T00:00Z") - 4 * 3600, epoch(f"{day}T06:00Z"), minutes * 60)
    return [(time, meter, "L1", 220 + step / 8) for step, time in enumerate(times) for meter in "MNO"]


def local(time):
    return datetime.fromtimestamp(time, UTC).astimezone(ZoneInfo("Europe/Berlin")).strftime("%Y-%m-%d %H:%M")


def read_local(folder, rows):
    lines = (f"{local(time)},{meter},{channel},{voltage}\n" for time, meter, channel, voltage in rows)
    return read(write(folder, HEADER + "".join(lines)), timezone="Europe/Berlin")


ORDERS = {
    "by time": sorted,
    "newest first": lambda rows: sorted(rows, reverse=True),
    "by meter": lambda rows: sorted(rows, key=lambda row: row[1]),
    "by local time": lambda rows: sorted(rows, key=lambda row: local(row[0])),
    "each row twice": lambda rows: sorted(rows * 2),
    "the whole file twice": lambda rows: rows * 2,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_local_time_is_right_across_both_clock_changes(tmp_path, day, minutes, order):
    rows = around_a_clock_change(day, minutes)
    assert read_local(tmp_path, ORDERS[order](rows))[0] == rows


def test_lost_readings_never_put_the_repeated_hour_in_the_wrong_pass(tmp_path):
    rows = around_a_clock_change("2026-10-25", 15)
    for seed in range(10):
        kept = sorted(random.Random(seed).sample(rows, len(rows) // 2))
        readings, skipped = read_local(tmp_path, kept)
        assert set(readings) <= set(kept)
        assert len(readings) + skipped.get("repeated_hour", 0) == len(kept)


def test_the_repeated_hour_of_a_shuffled_file_is_counted_and_not_guessed(tmp_path):
    rows = around_a_clock_change("2026-10-25", 15)
    readings, skipped = read_local(tmp_path, random.Random(0).sample(rows, len(rows)))
    assert readings == [row for row in rows if " 02:" not in local(row[0])]
    assert skipped == {"repeated_hour": 24}


def test_an_hour_that_the_clocks_skipped_is_refused():
    assert parsed(["29.03.2026 02:30"]) == [Skip.NONEXISTENT_HOUR]


def test_a_file_of_only_the_repeated_hour_is_taken_to_be_in_time_order(tmp_path):
    rows = [(epoch("2026-10-25T00:30Z"), "M", "L1", 231), (epoch("2026-10-25T01:30Z"), "M", "L1", 229)]
    assert read_local(tmp_path, rows) == (rows, {})
