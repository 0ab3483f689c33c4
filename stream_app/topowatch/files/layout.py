"""Works out from a header where a table keeps its stamps, meters, channels and voltages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from topowatch.errors import BadInput
from topowatch.files.codes import Meaning
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import doubled_column, key_of, missing_column
from topowatch.files.label_columns import LABEL_ROLES, LabelColumn, label_columns
from topowatch.files.paths import segments
from topowatch.files.roles import Candidate, best, candidates
from topowatch.files.skips import ADVICE, Skip
from topowatch.files.voltage_columns import VoltageColumn, day_columns, meter_columns, reading_columns
from topowatch_core.readings import TERMINALS

POSITION = "#"
"""Heads the place of each value in a list of values that has only one stamp."""


class NoMeterColumn(BadInput):
    """The meter may yet be named outside the table: by a file's name, or by a message's key."""


@dataclass(frozen=True, slots=True)
class Layout:
    header: tuple[str, ...]
    timestamp: int
    date: int | None
    """Set if the date stands apart from the time of day, or from the number of a period."""
    meter: int | None
    voltages: tuple[VoltageColumn, ...]
    labels: tuple[tuple[LabelColumn, ...], ...]  # by voltage column
    is_period: bool = False
    """The column beside the date is headed as a period, and not as a time."""
    is_end: bool = False
    """The stamps are the ends of intervals."""
    length: int | None = None
    place_in_list: int | None = None
    has_only_dates: bool = False
    minute: int | None = None
    """Set if the number beside the date is the hour, and this column has its minutes."""
    terminal: int = 0
    """Of the voltages for which neither header nor row names one."""

    @property
    def is_utc(self) -> bool:
        """Whether the header itself gives the zone, as "Time (UTC)" does."""
        names = " ".join(self.header[at] for at in (self.timestamp, self.date) if at is not None)
        return bool(re.search(r"(?:(?<![A-Za-z])(?i:utc|gmt)|Utc|UTC)(?![a-z]|\s*[+-]\s*\d)", names))

    @property
    def has_day_rows(self) -> bool:
        return self.voltages[0].second is not None

    def roles(self) -> dict[int, str]:
        """Position -> role, of the columns that are used."""
        stamp = "period" if self.is_period else "interval_end" if self.is_end else "timestamp"
        roles = {self.length: "length", self.timestamp: stamp, self.date: "date", self.meter: "meter_id"}
        roles |= {self.minute: "minute"}
        roles |= {label.position: label.role for labels in set(self.labels) for label in labels}
        roles |= {column.quality: "quality" for column in self.voltages}
        roles |= {column.position: _role_of(column.meaning) for column in self.voltages}
        return {position: role for position, role in roles.items() if position is not None}


def header_score(header: Sequence[str], form: ReadingFormat) -> int:
    """How many of stamp, meter and voltage a row names."""
    found = candidates(header, form.columns)
    roles = {one.role for one in found}
    has_time = "timestamp" in roles or "date" in roles
    has_voltage = has_time and bool(day_columns(header, form) or reading_columns(header, found, form))
    return has_time + ("meter_id" in roles) + has_voltage


def reading_signs(header: Sequence[str], form: ReadingFormat) -> tuple[bool, bool, bool]:
    """Whether columns hold values that may be voltages; if so, whether also stamps, and voltages by name."""
    found = candidates(header, form.columns)
    voltages = day_columns(header, form) or reading_columns(header, found, form)
    has_time = any(one.role in ("timestamp", "date") for one in found)
    return bool(voltages), bool(voltages) and has_time, any(column.meaning.voltage for column in voltages)


def find_layout(header: Sequence[str], form: ReadingFormat, allow_wide: bool = False) -> Layout:
    found = candidates(header, form.columns)
    voltages, is_wide = _voltages(header, found, form, allow_wide)
    near = segments(header[voltages[0].position])[:-1] if voltages and not is_wide else ()
    chosen = _time_columns(found, near, bool(voltages) and voltages[0].second is not None)
    chosen |= {role: best(found, role, near) for role in ("meter_id", "length")}
    # Of a list of names, the first is taken.
    chosen["meter_id"] = [
        one for one in chosen["meter_id"] if not re.search(r"\[[1-9]\]\.", header[one.position])
    ]
    if not near:
        chosen |= {role: best(found, role, near) for role in LABEL_ROLES if role != "quality"}

    problems = [] if chosen["timestamp"] else [missing_column("timestamp", header)]
    lacks_meter = not is_wide and not chosen["meter_id"]
    problems += [missing_column("meter_id", header)] * lacks_meter
    problems += [] if voltages else [missing_column("voltage", header)]
    doubled = {(role, "", None): [one.position for one in same] for role, same in chosen.items()}
    by_channel: dict[tuple, list[int]] = {}
    for column in voltages:
        role = TERMINALS[column.meaning.terminal or 0] if is_wide else _role_of(column.meaning)
        by_channel.setdefault((role, column.meter_id, column.second), []).append(column.position)
    twice = {key[0]: at for key, at in reversed((doubled | by_channel).items()) if len(at) > 1}
    if voltages and voltages[0].is_numbered and voltages[0].second == voltages[1].second:
        problems.append(ADVICE[Skip.NO_INTERVAL])
    else:
        problems += [doubled_column(role, header, at) for role, at in twice.items()]
    if problems:
        raise (NoMeterColumn if lacks_meter and len(problems) == 1 else BadInput)(*problems)

    position = {role: same[0].position for role, same in chosen.items() if same}
    stamp, place_in_list = chosen["timestamp"][0], header.index(POSITION) if POSITION in header[1:] else None
    if place_in_list is not None and "length" not in position and stamp.role != "period":
        lengths = [
            at for at, name in enumerate(header) if key_of(segments(name)[-1]) in ("interval", "period")
        ]
        position |= {"length": lengths[0]} if lengths else {}
    return Layout(
        tuple(header),
        position["timestamp"],
        position.get("date"),
        position.get("meter_id"),
        tuple(voltages),
        _labels(header, found, voltages, form),
        stamp.role == "period" and "minute" not in position,
        stamp.edge == "end" and stamp.role != "period" and voltages[0].second is None,
        position.get("length"),
        place_in_list,
        stamp.role == "date",
        position.get("minute"),
    )


def _role_of(meaning: Meaning) -> str:
    return "voltage" if meaning.terminal is None else TERMINALS[meaning.terminal]


def _voltages(
    header: Sequence[str], found: Sequence[Candidate], form: ReadingFormat, allow_wide: bool
) -> tuple[list[VoltageColumn], bool]:
    """And whether each is another meter's."""
    roles = {one.role for one in found}
    days = day_columns(header, form) if roles & {"date", "timestamp"} else []
    is_wide = allow_wide and not roles & {"meter_id", "channel", "quantity", "voltage"}
    # Meters may be numbered 1, 2, 3, but they are not called "voltage", "L1" or "00:15".
    if days and not (is_wide and days[0].is_numbered and not days[0].meaning.voltage):
        return days, False
    voltages = reading_columns(header, found, form)
    if is_wide and not any(c.meaning.voltage or "l" in header[c.position].lower() for c in voltages):
        return meter_columns(header, {one.position for one in found}, form), True
    return voltages, False


def _time_columns(
    found: Sequence[Candidate], near: tuple[str, ...], has_day_rows: bool
) -> dict[str, list[Candidate]]:
    stamps, dates = best(found, "timestamp", near), best(found, "date", near)
    if has_day_rows or not stamps:
        periods = best(found, "period", near) if dates and not has_day_rows else []
        if not periods:
            return {"timestamp": dates or stamps}
        return {"timestamp": periods, "date": dates, "minute": best(found, "minute", near)}
    # "End date" goes with "End time", and "Date" with any time.
    alike = [one for one in found if one.edge == stamps[0].edge]
    return {"timestamp": stamps, "date": best(alike, "date", near) or [d for d in dates if not d.edge]}


def _labels(
    header: Sequence[str], found: Sequence[Candidate], voltages: Sequence[VoltageColumn], form: ReadingFormat
) -> tuple[tuple[LabelColumn, ...], ...]:
    if not voltages[0].meter_id and voltages[0].second is None:
        return tuple(label_columns(header, found, column, form) for column in voltages)
    # There may be thousands of columns, which differ only in their meaning.
    samples = {column.meaning: replace(column, meter_id="any") for column in voltages}
    by_meaning = {meaning: label_columns(header, found, one, form) for meaning, one in samples.items()}
    return tuple(by_meaning[column.meaning] for column in voltages)
