"""Parses written dates and times. No library parser says when day and month are ambiguous."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.form import DateOrder
from topowatch.files.skips import Skip

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ISO = r"(?-u)^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?"
_QUICK_FORMS = (
    (_ISO + r"(?:Z|[+-]\d\d:\d\d)$", "%+", False),
    (_ISO + "$", "%Y-%m-%dT%H:%M:%S%.f", True),
)
"""Pattern, format and whether it is local time. Polled meters' stamps all differ, so each one counts."""
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)?"
_COMPACT_DATE = r"^(\d{4})(\d\d)(\d\d) "
_WRITTEN = r"""(?x-u) ^
    (?P<first>\d{1,4}|[a-z]{3,9}) (?P<mark>[-./\ ]) \ ? (?P<middle>\d{1,2}|[a-z]{3,9}) [-./,\ ]{1,2}
    (?P<last>\d{1,4})
    (?: (?:t|,?\ +|_) (?P<hour>\d{1,2}) [:.] (?P<minute>\d\d) (?: [:.] (?P<second>\d\d(?:[.,]\d+)?)? )?
        \ ? (?P<half>am|pm)?
        \ ? (?P<zone>z|utc|gmt|ces?t|mes?z)?
        \ ? (?: (?P<sign>[+-]) (?P<zone_hour>\d{1,2}?) (?: :? (?P<zone_minute>\d\d) )? )?
        (?: \[ [a-z_/+\-0-9]+ \] )?
    )? $"""


def read_dates(
    text: pl.Series, order: DateOrder | None
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.uint8]]:
    """Seconds since 1970, whether they are local time rather than UTC, and the reason to skip."""
    for pattern, written, is_local in _QUICK_FORMS:
        if text.str.contains(pattern).all():
            iso = text.str.replace(" ", "T", literal=True).str
            parsed = iso.to_datetime(written, time_unit="ms", time_zone="UTC", strict=False, cache=False)
            if not parsed.has_nulls():
                time = (parsed.to_physical().to_numpy() + 500) // 1000
                return time, np.full(len(time), is_local), np.zeros(len(time), np.uint8)
    text = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
    parts = text.str.replace(_COMPACT_DATE, "$1-$2-$3 ").str.extract_groups(_WRITTEN).struct.unnest()
    day, ambiguous = _day(parts, order)
    seconds = day * 86_400 + _second_of_day(parts)
    offset = _offset(parts)
    local = np.isnan(offset)
    skip = np.select([ambiguous, np.isnan(seconds)], [Skip.AMBIGUOUS_DATE, Skip.BAD_TIMESTAMP], Skip.NONE)
    time = np.floor(np.nan_to_num(seconds) - np.nan_to_num(offset) + 0.5)
    return time.astype(np.int64), local, skip.astype(np.uint8)


def _day(parts: pl.DataFrame, order: DateOrder | None) -> tuple[NDArray, NDArray]:
    """Days since 1970, NaN for an impossible date, and where the order of day and month is needed."""
    first, middle, last = (_number(parts[name]) for name in ("first", "middle", "last"))
    first_named, middle_named = _month(parts["first"]), _month(parts["middle"])
    year_first = first >= 1000
    open_order = ~year_first & ~np.isnan(first + middle)
    month_first = ~np.isnan(first_named) | (open_order & (order == "month-first"))
    year = np.where(year_first, first, np.where(last < 100, last + 2000, last))
    month = np.where(month_first, np.fmax(first, first_named), np.fmax(middle, middle_named))
    day = np.select([year_first, month_first], [last, middle], first)

    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, stop = (edge.astype("datetime64[D]").astype(np.int64) for edge in (months, months + 1))
    possible = (year >= 1970) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= stop - start)
    # Nobody who writes dates with dots puts the month first.
    ambiguous = open_order & (order is None) & (parts["mark"] != ".").fill_null(False).to_numpy()
    return np.where(possible, start + day - 1, np.nan), ambiguous


def _second_of_day(parts: pl.DataFrame) -> NDArray:
    """A date alone is midnight, as spreadsheets write it, and 24:00 is the end of the day."""
    hour, minute = (np.nan_to_num(_number(parts[name])) for name in ("hour", "minute"))
    second = np.nan_to_num(_number(parts["second"].str.replace(",", ".", literal=True)))
    half = _number(parts["half"].replace({"am": "0", "pm": "12"}))
    total = np.where(np.isnan(half), hour, hour % 12 + half) * 3600 + minute * 60 + second
    return np.where(
        (total <= 86_400) & (minute < 60) & (second < 61) & ~(half + hour > half + 12), total, np.nan
    )


def _offset(parts: pl.DataFrame) -> NDArray:
    """Seconds ahead of UTC; NaN where the stamp has no zone."""
    named = _number(parts["zone"].replace({name: str(hours) for name, hours in _ZONE_HOURS.items()})) * 3600
    size = _number(parts["zone_hour"]) * 3600 + np.nan_to_num(_number(parts["zone_minute"])) * 60
    return np.where(np.isnan(size), named, size * _number(parts["sign"] + "1"))


def _number(text: pl.Series) -> NDArray:
    return text.cast(pl.Float64, strict=False).to_numpy()


def _month(text: pl.Series) -> NDArray:
    index = text.str.head(3).cast(pl.Enum(_MONTHS), strict=False).to_physical()
    return _number(index) + 1
