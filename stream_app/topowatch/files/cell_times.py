"""When each voltage of a table was read, wherever the layout keeps that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cells import as_text, distinct
from topowatch.files.form import ReadingFormat
from topowatch.files.layout import Layout
from topowatch.files.periods import DAY, DayNumbers, period_seconds, read_lengths, whole_numbers
from topowatch.files.skips import Skip
from topowatch.files.stamps import Stamps, Written, read_stamps, read_written


def cell_times(
    columns: Sequence[pl.Series], layout: Layout, form: ReadingFormat, known: DayNumbers, filled: NDArray
) -> tuple[Stamps, bool]:
    """[rows], or like `filled` [voltage columns, rows]; and whether they are still the ends of intervals."""
    form = replace(form, timezone="UTC") if layout.is_utc else form
    if layout.has_day_rows:
        return _of_day_rows(read_written(columns[layout.timestamp], form), layout, form, filled), False
    length = np.full(1, 60 * (form.interval_minutes or 0))
    if layout.length is not None:
        own = read_lengths(columns[layout.length], layout.header[layout.length])
        length = np.where(own > 0, own, length)
    stamps, is_end = _of_rows(columns, layout, form, known, length)
    if layout.place_in_list is not None:
        place = columns[layout.place_in_list].cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        if layout.has_only_dates and not length.any():  # then each list is a day
            sizes, index = np.unique(_list_sizes(place), return_inverse=True)
            length = np.array([period_seconds(size, form) or 0 for size in sizes.tolist()]).take(index)
        if is_end:  # the stamp is the end of the last value's interval
            place = place - _list_sizes(place)
        return stamps.later(place * length, unknown=length == 0), False
    if is_end and length.all():
        return stamps.later(-length), False
    return stamps, is_end


def date_column(columns: Sequence[pl.Series], layout: Layout) -> pl.Series:
    """What holds the dates."""
    if layout.date is None or isinstance(columns[layout.timestamp].dtype, pl.Datetime):
        return columns[layout.timestamp]
    return _joined(columns, layout) if day_numbers(columns, layout) is None else columns[layout.date]


def day_numbers(columns: Sequence[pl.Series], layout: Layout) -> pl.Series | None:
    """Where a number stands beside the date."""
    if layout.date is None or whole_numbers(columns[layout.timestamp].head(100)) is None:
        return None
    numbers = whole_numbers(columns[layout.timestamp])
    minutes = None if layout.minute is None else whole_numbers(columns[layout.minute])
    if numbers is None or minutes is None:
        return numbers
    return (100 * numbers + minutes).zip_with(numbers <= 24, numbers)  # the hour may be a whole 1415


def meter_texts(columns: Sequence[pl.Series], layout: Layout) -> pl.Series:
    return (
        pl.repeat("", len(columns[0]), eager=True) if layout.meter is None else as_text(columns[layout.meter])
    )


def _of_rows(
    columns: Sequence[pl.Series], layout: Layout, form: ReadingFormat, known: DayNumbers, length: NDArray
) -> tuple[Stamps, bool]:
    if layout.date is None or (written := day_numbers(columns, layout)) is None:
        return read_stamps(date_column(columns, layout), form), layout.is_end
    dates, numbers = read_written(columns[layout.date], form), written.fill_null(-1).to_numpy()
    if dates.has_times_of_day():  # then the number is something else, such as the interval's length
        return dates.placed(form), layout.is_end
    if (seconds := known.clock_seconds(np.maximum(numbers, 0), layout.is_period)) is not None:
        stamps = dates.later(seconds, impossible=(seconds < 0) | (numbers < 0)).placed(form)
        return stamps, layout.is_end or known.names_ends()
    length = np.where(length > 0, length, known.lengths(meter_texts(columns, layout), form))
    texts, date = distinct(as_text(columns[layout.date]))
    highest = np.array([known.highest_of_date.get(text, 0) for text in texts]).take(date)
    seconds = (numbers - known.first) * length
    dates = dates.later(0, impossible=(numbers < known.first) | (seconds >= DAY + 3600))
    stamps = _counted(dates, seconds, (highest + 1 - known.first) * length, form)
    return stamps.later(0, (length == 0) & (dates.skip == Skip.NONE)), False


def _of_day_rows(dates: Written, layout: Layout, form: ReadingFormat, filled: NDArray) -> Stamps:
    seconds = np.array([column.second for column in layout.voltages], np.int64)[:, None]
    if not layout.voltages[0].is_numbered:
        return dates.later(seconds).placed(form)
    days, day = np.unique(dates.time, return_inverse=True)
    latest = np.zeros(len(days), np.int64)
    np.maximum.at(latest, day, (filled * seconds).max(axis=0))
    return _counted(dates, seconds, latest.take(day) + np.unique(seconds)[1], form)


def _counted(dates: Written, seconds: NDArray, day_length: NDArray, form: ReadingFormat) -> Stamps:
    """Numbers count from midnight, unless they fill 24 hours even when the clocks change."""
    by_clock = (day_length > DAY - 3600) & (day_length <= DAY)
    return dates.later(seconds * by_clock).placed(form).later(seconds * ~by_clock)


def _list_sizes(place: NDArray[np.int64]) -> NDArray[np.int64]:
    lists = np.cumsum(place == 0)
    return np.bincount(lists).take(lists)


def _joined(columns: Sequence[pl.Series], layout: Layout) -> pl.Series:
    assert layout.date is not None
    # A workbook gives a time of day the date 1899-12-31, and a date the time 00:00.
    time = as_text(columns[layout.timestamp]).str.strip_chars().str.replace(r"^1899-12-3\d ", "")
    # 14:00-14:15 starts at 14:00. Under any other header, what follows a bare dash is the zone.
    time = time.str.replace(rf"^(\d\d?:\d\d)(?: - |{'-|' * layout.is_period} ?\u2013 ?)\d\d?:\d\d$", "$1")
    date = as_text(columns[layout.date]).str.strip_chars()
    is_whole_stamp = time.str.contains(r"^\d{9}|^\w+[-/ ]\w+[-/, ]|^\d+\.\d+\.\d+ ") | (time == "")
    joined = time.zip_with(is_whole_stamp, date.str.replace(r"[ T]00:00.*$", "") + " " + time)
    # Beside a whole stamp, a "period" that is no time of day says something else.
    is_stamp = date.str.contains(r":|^\d{9}") & ~time.str.contains(r"^\d\d?:\d\d") & layout.is_period
    return date.zip_with(is_stamp, joined)
