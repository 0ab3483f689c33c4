"""What a number beside a date is: the count of a period, or a time of day such as 1415."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cells import as_text, distinct
from topowatch.files.form import ReadingFormat

DAY = 86_400
USUAL_SECONDS = (3600, 1800, 1200, 900, 720, 600, 360, 300, 180, 120, 60)
_LENGTH = re.compile(r"(?:pt)?(\d{1,4})(?:\.0)?[ -]?([hms]?)[a-z]*|(\d\d?):(\d\d)(?::00)?")


def period_seconds(count: int, form: ReadingFormat) -> int | None:
    """The length of periods of which a day has so many. Where clocks change, a day has 23 to 25 hours."""
    if form.interval_minutes:
        return 60 * form.interval_minutes
    return next((length for length in USUAL_SECONDS if abs(count * length - DAY) <= 3600), None)


def read_lengths(column: pl.Series, header: str) -> NDArray[np.int64]:
    """Seconds, from the likes of 15, 900, PT15M and 00:15; 0 where there is no interval's length."""

    def seconds(text: str) -> int:
        if not (parts := _LENGTH.fullmatch(text.strip().lower())):
            return 0
        if parts[3]:
            return int(parts[3]) * 3600 + int(parts[4]) * 60
        unit = parts[2] or ("s" if int(parts[1]) > 60 or re.search("(?i)sec|capture", header) else "m")
        return int(parts[1]) * {"h": 3600, "m": 60, "s": 1}[unit]

    values, index = distinct(as_text(column))
    lengths = np.array([seconds(text) for text in values], np.int64)
    return np.where(lengths <= DAY, lengths, 0).take(index)


def whole_numbers(column: pl.Series) -> pl.Series | None:
    """None unless most of the column's values are numbers that a day can have."""
    text = as_text(column).str.strip_chars().str.replace(r"^(?:[A-Za-z]{1,2} ?)?(\d+)(?:\.0)?$", "$1")
    numbers = text.cast(pl.UInt32, strict=False).cast(pl.Int64).set(text.str.len_bytes() > 6, None)
    return numbers if 2 * numbers.count() > (text != "").sum() else None


@dataclass(slots=True)
class DayNumbers:
    """The numbers that stand beside the dates in all of the files. Of messages, none are known."""

    seen: set[int] = field(default_factory=set)
    highest_of_date: dict[str, int] = field(default_factory=dict)
    of_meter: dict[str, tuple[int, set[str]]] = field(default_factory=dict)
    """Its highest number, and up to three of its dates."""

    def add(self, numbers: pl.Series, dates: pl.Series, meters: pl.Series) -> None:
        frame = pl.DataFrame({"number": numbers, "date": dates, "meter": meters}).drop_nulls()
        frame = frame.filter(pl.col("date").str.contains(r"\d"))  # a row of totals has no date
        self.seen.update(frame["number"].unique())
        for date, highest in frame.group_by("date").agg(pl.max("number")).iter_rows():
            self.highest_of_date[date] = max(highest, self.highest_of_date.get(date, 0))
        by_meter = frame.group_by("meter").agg(pl.max("number"), pl.col("date").unique().head(3))
        for meter, highest, own_dates in by_meter.iter_rows():
            before, known = self.of_meter.get(meter, (0, set()))
            self.of_meter[meter] = max(highest, before), set([*known, *own_dates][:6])

    @property
    def first(self) -> int:
        return 0 if 0 in self.seen else 1

    def names_ends(self) -> bool:
        """Whether times of day run from after midnight up to 24:00."""
        return 0 not in self.seen and max(self.seen, default=0) in (1440, 2400, 240_000)

    def clock_seconds(self, numbers: NDArray[np.int64], is_period: bool) -> NDArray[np.int64] | None:
        """Since midnight, and -1 for no time of day. None if the numbers count periods."""
        seen: Collection[int] = self.seen or (() if is_period else np.unique(numbers).tolist())
        highest, fits_a_clock = max(seen, default=0), all(number % 100 < 60 for number in seen)
        is_spaced = len(seen) > 1 and all(number % 5 == 0 for number in seen)
        if is_spaced and not fits_a_clock and highest <= 1440:  # minutes since midnight
            return numbers * 60
        is_count = len(seen) > 1 and highest <= 1500 and sum(n + 1 in seen for n in seen) > len(seen) / 2
        if not seen or (is_count and (highest < 100 or not fits_a_clock)):
            return None
        if is_period and highest < 1500 and not is_spaced:
            return None
        digits = numbers if highest > 2400 else numbers * 100
        hour, minute, second = digits // 10_000, digits // 100 % 100, digits % 100
        seconds = hour * 3600 + minute * 60 + second
        return np.where((minute < 60) & (second < 60) & (seconds <= DAY), seconds, -1)

    def lengths(self, meters: pl.Series, form: ReadingFormat) -> NDArray[np.int64]:
        """Of each row's period; 0 if it is not known. Only several days show a meter's own to differ."""
        usual = period_seconds(max(self.seen, default=0) + 1 - self.first, form) or 0
        values, index = distinct(meters)
        known = (self.of_meter.get(meter, (0, ())) for meter in values)
        own = [len(dates) > 1 and period_seconds(highest + 1 - self.first, form) for highest, dates in known]
        return np.array([length or usual for length in own], np.int64).take(index)
