"""Turns a column of stamps into epoch seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from topowatch.errors import BadInput
from topowatch.files.cells import as_text, distinct
from topowatch.files.dates import read_dates
from topowatch.files.form import DateOrder, ReadingFormat
from topowatch.files.meter_stamps import in_usual_form, season_offsets
from topowatch.files.skips import ADVICE, Skip

LATEST = 7_258_118_400
"""2200-01-01. A later stamp, or one before 1970, is no clock's reading, not even a wrong one's."""
SERIAL_DAYS = (20_000, 80_000)
"""Numbers in this range are a spreadsheet's days since 1899-12-30: the years 1954 to 2119."""
SERIAL_EPOCH = 25_569
COMPACT = r"^(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(?:[0-5]\d)?$"
"""202601311415. As epoch milliseconds these would fall in the 1970s or after 2500."""
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True, slots=True)
class Stamps:
    time: NDArray[np.int64]  # [rows], epoch seconds; in a repeated hour, its first pass
    skip: NDArray[np.uint8]  # [rows], a Skip
    fold: NDArray[np.int64] | None = None  # [rows], seconds from there to the second pass

    def later(self, seconds: ArrayLike, unknown: ArrayLike = False) -> "Stamps":
        """`unknown` marks the stamps for which it cannot be said how much later."""
        time = self.time + np.asarray(seconds)
        skip = np.where((time < 0) | (time >= LATEST), np.maximum(self.skip, Skip.BAD_TIMESTAMP), self.skip)
        skip = np.where(self.time <= 0, self.skip, skip)  # these keep the reason that they have
        return Stamps(time, np.where(unknown, Skip.NO_INTERVAL, skip).astype(np.uint8), self.fold)


@dataclass(frozen=True, slots=True)
class Written:
    """Stamps before the time zone is applied."""

    time: NDArray[np.int64]  # seconds since 1970, in UTC or on the local clock
    local: NDArray[np.bool_]
    skip: NDArray[np.uint8]

    def take(self, rows: NDArray) -> "Written":
        return Written(self.time.take(rows), self.local.take(rows), self.skip.take(rows))

    def later(self, seconds: ArrayLike, impossible: ArrayLike = False) -> "Written":
        skip = np.where(impossible, np.uint8(Skip.BAD_TIMESTAMP), self.skip)
        return Written(self.time + np.asarray(seconds), self.local, skip)

    def has_times_of_day(self) -> bool:
        """Midnights that were given in UTC fall at two times of day at most."""
        second = self.time[self.skip == Skip.NONE] % 86_400
        return bool(second[self.local[self.skip == Skip.NONE]].any()) or len(np.unique(second)) > 2

    def placed(self, form: ReadingFormat) -> Stamps:
        arrays = np.broadcast_arrays(self.time, self.local, self.skip)
        time, local, skip = (array.flatten() for array in arrays)
        stamps, shape = _placed(time, local, skip, form), arrays[0].shape
        fold = None if stamps.fold is None else stamps.fold.reshape(shape)
        return Stamps(stamps.time.reshape(shape), stamps.skip.reshape(shape), fold)


def read_stamps(column: pl.Series, form: ReadingFormat) -> Stamps:
    if isinstance(column.dtype, pl.Datetime):
        written = read_written(column, form)
        return _placed(written.time, written.local, written.skip, form)
    values, index = distinct(as_text(column))
    stamps = _read_text(values, form).placed(form)
    fold = None if stamps.fold is None else stamps.fold.take(index)
    return Stamps(stamps.time.take(index), stamps.skip.take(index), fold)


def read_written(column: pl.Series, form: ReadingFormat) -> Written:
    """For dates to which a time is yet to be added. Only here is 20260131 a date."""
    if isinstance(column.dtype, pl.Datetime):
        ticks = _TICKS_PER_SECOND[column.dtype.time_unit]
        time = column.to_physical().fill_null(-2 * ticks).to_numpy() + ticks // 2
        time //= ticks
        return Written(
            time, np.full(len(time), column.dtype.time_zone is None), np.zeros(len(time), np.uint8)
        )
    values, index = distinct(as_text(column))
    dates = values if form.date_format else values.str.replace(r"^\s*(20\d\d)(\d\d)(\d\d)\s*$", "$1-$2-$3")
    return _read_text(dates, form).take(index)


def possible_date_orders(column: pl.Series) -> set[DateOrder]:
    """The orders that some date in the column proves, as 31/01/2026 proves day-first."""
    values = as_text(column).unique().str.strip_chars()
    day_first, month_first = (
        read_dates(values, order)[2] == Skip.NONE for order in ("day-first", "month-first")
    )
    proofs: dict[DateOrder, NDArray] = {
        "day-first": day_first & ~month_first,
        "month-first": month_first & ~day_first,
    }
    return {order for order, proof in proofs.items() if proof.any()}


def read_stamp_column(
    texts: Sequence[str] | pl.Series,
    places: Sequence[str],
    form: ReadingFormat,
    rows: pl.Series | None = None,
) -> list[int]:
    """For tables in which every stamp must be good. A repeated hour is taken as its first pass.

    Texts from only some of the `places` come with their `rows`.
    """
    column = pl.Series(texts, dtype=pl.String)
    if form.date_order is None and len(orders := possible_date_orders(column)) == 1:
        form = replace(form, date_order=orders.pop())
    stamps = read_stamps(column, form)
    bad = np.flatnonzero((stamps.skip != Skip.NONE) & (stamps.skip != Skip.REPEATED_HOUR)).tolist()
    if bad:
        at = range(len(places)) if rows is None else rows
        raise BadInput(*(f"{places[at[n]]}: {texts[n]!r}: {ADVICE[Skip(stamps.skip[n])]}" for n in bad))
    return stamps.time.tolist()


def _read_text(text: pl.Series, form: ReadingFormat) -> Written:
    text = text.str.strip_chars()
    usual, season = in_usual_form(text)
    time, local, skip = _read_usual(usual, form.date_order)
    if form.timezone and (rows := np.flatnonzero(local & (season > 0))).size:
        time[rows] -= season_offsets(time[rows], season[rows], form.timezone)
        local[rows] = False
    if form.date_format:
        codes = form.date_format.replace(".%f", "%.f")
        own = text.str.to_datetime(codes, time_unit="ms", time_zone="UTC", strict=False, cache=False)
        fits = own.is_not_null().to_numpy()
        time[fits] = (own.drop_nulls().to_physical().to_numpy() + 500) // 1000
        local[fits], skip[fits] = "%z" not in codes and not codes.endswith("Z"), Skip.NONE
    skip[((time < 0) | (time >= LATEST)) & (skip == Skip.NONE)] = Skip.BAD_TIMESTAMP
    return Written(time, local, skip)


def _read_usual(text: pl.Series, order: DateOrder | None) -> tuple[NDArray, NDArray, NDArray]:
    """Seconds, whether they are local time, and the reason to skip."""
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy().copy()
    if not np.isnan(number).all():
        number[text.str.contains(COMPACT).to_numpy()] = np.nan
    written = np.isnan(number)
    local = (number > SERIAL_DAYS[0]) & (number < SERIAL_DAYS[1])
    # Seconds, milli-, micro- and nanoseconds since 1970 do not overlap between 1973 and 5138.
    unit = np.select([number >= 1e17, number >= 1e14, number >= 1e11], [1e9, 1e6, 1e3], 1.0)
    seconds = np.where(local, (number - SERIAL_EPOCH) * 86_400, number / unit)
    plausible = (seconds < LATEST) & (local | (number >= 1e8))
    time = np.floor(np.where(plausible, seconds, -1) + 0.5).astype(np.int64)
    skip = np.zeros(len(text), np.uint8)
    if written.any():
        time[written], local[written], skip[written] = read_dates(text.filter(written), order)
    return time, local, skip


def _placed(time: NDArray, local: NDArray, skip: NDArray, form: ReadingFormat) -> Stamps:
    """Moves the local stamps to UTC."""
    skip[((time < 0) | (time >= LATEST)) & (skip == Skip.NONE)] = Skip.BAD_TIMESTAMP
    rows = np.flatnonzero(local & (skip == Skip.NONE))
    if not len(rows):
        return Stamps(time, skip)
    if form.timezone is None:
        skip[rows] = Skip.NO_TIMEZONE
        return Stamps(time, skip)
    walls, index = np.unique(time[rows], return_inverse=True)
    clock = pl.Series(walls * 1000).cast(pl.Datetime("ms")).dt
    first, second = (
        clock.replace_time_zone(form.timezone, ambiguous=which, non_existent="null").dt.epoch("s")
        for which in ("earliest", "latest")
    )
    fold = np.zeros(len(time), np.int64)
    time[rows], fold[rows] = (
        first.fill_null(0).to_numpy()[index],
        (second - first).fill_null(0).to_numpy()[index],
    )
    skip[rows[first.is_null().to_numpy()[index]]] = Skip.NONEXISTENT_HOUR
    skip[fold > 0] = Skip.REPEATED_HOUR
    return Stamps(time, skip, fold if fold.any() else None)
