"""Finds a table's voltages: in one column, or in one per terminal, per meter or per interval of a day."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from topowatch.files.codes import Meaning
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import renamed
from topowatch.files.labels import meaning_of, meaning_of_header
from topowatch.files.paths import segments
from topowatch.files.periods import DAY, period_seconds
from topowatch.files.roles import Candidate

_PREFERENCE = {"average": 0, "": 1, "snapshot": 2}
_METER_HEADER = re.compile(
    r"(?is)(.+?)(?:[\s_.:/|-]+(L[123]|[VU]_?[ABC123]))?(?:[\s_]+voltage)?\s*(?:[(\[](V|kV|pu)[)\]])?"
)
_TIME_HEADER = re.compile(
    r"(?i)(?:(?:1899-12-3\d|1900-01-01) |(?P<name>.*?[^\d:])??)(?P<hour>\d\d?)[:.h_]?(?P<minute>\d\d)"
    r"(?::00(?:\.0+)?)? ?(?P<half>[ap]m)?(?: ?(?:-|\u2013|to) ?\d\d?:?\d\d(?: ?[ap]m)?)?\s*(?P<unit>\(.*\))?"
)
_NUMBER_HEADER = re.compile(r"(?P<name>.*?)(?P<number>\d{1,4})(?:\.0|\])?\s*(?P<unit>\(.*\))?")
_QUALITY_NAME = re.compile(r"(?i)^(?:q|f|st)[\W_]*$|qual|status|flag")
LEAST_INTERVALS = 23
"""In a day. Fewer numbered columns are terminals or meters."""


@dataclass(frozen=True, slots=True)
class VoltageColumn:
    position: int
    meaning: Meaning
    meter_id: str = ""
    """Only with one column per meter."""
    second: int | None = None
    """Only with a row per day: when in the day the column's interval starts."""
    is_numbered: bool = False
    """Its header counts intervals, and names no time of the clock."""
    quality: int | None = None
    """The position of the column that rates this interval alone."""


def reading_columns(
    header: Sequence[str], found: Sequence[Candidate], form: ReadingFormat
) -> list[VoltageColumn]:
    names = renamed(header, form.columns)
    columns = [VoltageColumn(at, meaning_of_header(name, form)) for at, name in enumerate(names)]
    values = [
        one for one in found if one.role == "voltage" and not columns[one.position].meaning.other_quantity
    ]
    plain = [columns[one.position] for one in values if one.rank == min(other.rank for other in values)]
    plain = [column if column.meaning.known else replace(column, meaning=Meaning()) for column in plain]
    named = [c for c in columns if c.meaning.voltage and names[c.position] != header[c.position]]
    with_terminal = [column for column in columns if column.meaning.terminal is not None]
    choices = (
        [column for column in with_terminal if column.meaning.voltage],
        [column for column in columns if column.meaning.voltage],
        plain,
        with_terminal,
    )
    usable = ([c for c in choice if c.meaning.statistic != "extreme"] for choice in choices)
    best = next(filter(None, usable), [])
    if named and named[0].meaning.terminal is None:
        best = named
    rank: dict[int | None, int] = defaultdict(lambda: len(_PREFERENCE))
    for column in best:
        rank[column.meaning.terminal] = min(
            rank[column.meaning.terminal], _PREFERENCE[column.meaning.statistic]
        )
    return [
        column for column in best if _PREFERENCE[column.meaning.statistic] == rank[column.meaning.terminal]
    ]


def meter_columns(header: Sequence[str], taken: Collection[int], form: ReadingFormat) -> list[VoltageColumn]:
    columns = []
    for position, name in enumerate(renamed(header, form.columns)):
        parts = _METER_HEADER.fullmatch(name.strip())
        if parts and position not in taken and not name.startswith(("__index_level_", "Unnamed: ")):
            meaning = meaning_of(f"{parts[2] or ''} {parts[3] or 'V'}", form)
            columns.append(VoltageColumn(position, meaning, parts[1]))
    return columns


def day_columns(header: Sequence[str], form: ReadingFormat) -> list[VoltageColumn]:
    """Of a row that holds a day. The headers are times, such as 00:15 to 24:00, or count: V1 to V96."""
    if len(header) <= LEAST_INTERVALS:
        return []
    names = [name[-60:] for name in renamed(header, form.columns)]
    runs = _runs_of_times(names) or _runs_of_numbers(names, form)
    is_quarters = list(map(str.lower, runs)) == ["q"]
    ratings = next((run for name, run in runs.items() if _QUALITY_NAME.search(name) and not is_quarters), [])
    quality = {column.second: column.position for column in ratings}
    columns: list[VoltageColumn] = []
    for name, run in runs.items():
        # Alone, I1 to I96, P1 to P48 and Q1 to Q96 count intervals, and are no currents or powers.
        is_counter = segments(name)[-1].strip(" _").lower() in ("i", "p", "q", "t", "r", "s")
        meaning = (
            Meaning() if is_counter and len(runs) - bool(ratings) == 1 else meaning_of_header(name, form)
        )
        if run is not ratings and not meaning.other_quantity and meaning.statistic != "extreme":
            meaning = meaning if meaning.known else Meaning()
            columns += (
                replace(column, meaning=meaning, quality=quality.get(column.second)) for column in run
            )
    return [column for column in columns if column.meaning.voltage] or columns


def _runs_of_times(names: Sequence[str]) -> dict[str, list[VoltageColumn]]:
    """By what stands around the time. Times that begin one step after midnight are intervals' ends."""
    runs = {}
    for name, matches in _by_name(names, _TIME_HEADER).items():
        seconds = [_second_of_day(match) for match in matches.values()]
        if seconds[-1] == 0 and seconds[0] < seconds[1]:
            seconds[-1] = DAY
        steps = {later - earlier for earlier, later in pairwise(sorted(seconds))}
        if len(steps) == 1 and 0 < (step := steps.pop()) <= 3600 and max(seconds) <= DAY:
            is_end = min(seconds) == step
            # 1 to 24 and 0001 to 0048 count intervals. They are not the first minutes of a day.
            if len(seconds) * step > DAY // 2:
                runs[name] = [
                    VoltageColumn(position, Meaning(), second=second - step * is_end)
                    for position, second in zip(matches, seconds, strict=True)
                ]
    return runs


def _runs_of_numbers(names: Sequence[str], form: ReadingFormat) -> dict[str, list[VoltageColumn]]:
    runs = {}
    for name, matches in _by_name(names, _NUMBER_HEADER).items():
        numbers = {position: int(match["number"]) for position, match in matches.items()}
        first = min(numbers.values())
        if first <= 1 and sorted(numbers.values()) == list(range(first, first + len(numbers))):
            step = period_seconds(len(numbers), form) or 0
            runs[name] = [
                VoltageColumn(position, Meaning(), second=(number - first) * step, is_numbered=True)
                for position, number in numbers.items()
            ]
    return runs


def _by_name(names: Sequence[str], pattern: re.Pattern[str]) -> dict[str, dict[int, re.Match[str]]]:
    by_name: dict[str, dict[int, re.Match[str]]] = defaultdict(dict)
    for position, name in enumerate(names):
        if match := pattern.fullmatch(name.strip()):
            by_name[f"{(match['name'] or '').rstrip('._[ ')} {match['unit'] or ''}".strip()][position] = match
    return {name: matches for name, matches in by_name.items() if len(matches) >= LEAST_INTERVALS}


def _second_of_day(match: re.Match[str]) -> int:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    return hour * 3600 + int(match["minute"]) * 60
