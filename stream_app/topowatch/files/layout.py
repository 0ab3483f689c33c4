"""Works out from a header where a table keeps its stamps, meters, channels and voltages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import (
    READING_ROLES,
    doubled_column,
    find_roles,
    key_of,
    missing_column,
    renamed,
)
from topowatch.files.labels import Meaning, meaning_of, split_words
from topowatch_core.readings import TERMINALS

_LABEL_ROLES = ("channel", "quantity", "statistic", "unit", "quality", "estimated")
_PREFERENCE = {"average": 0, "": 1, "snapshot": 2}
_METER_HEADER = re.compile(
    r"(?is)(.+?)(?:[\s_.:/|-]+(L[123]|[VU]_?[ABC123]))?(?:[\s_]+voltage)?\s*(?:[(\[](V|kV|pu)[)\]])?"
)


@dataclass(frozen=True, slots=True)
class VoltageColumn:
    position: int
    meaning: Meaning
    meter_id: str = ""
    """Only with one column per meter."""


@dataclass(frozen=True, slots=True)
class LabelColumn:
    """A column that says what the row's voltages are, or how good."""

    position: int
    role: str
    terminal: int | None = None
    """Set if it speaks of one terminal only, as "Quality L2" does."""


@dataclass(frozen=True, slots=True)
class Layout:
    header: tuple[str, ...]
    timestamp: int
    date: int | None
    """Set if the date stands apart from the time of day."""
    meter: int | None
    voltages: tuple[VoltageColumn, ...]
    labels: tuple[LabelColumn, ...]

    @property
    def is_utc(self) -> bool:
        """Whether the header itself gives the zone, as "Time (UTC)" does."""
        return bool(
            re.search(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]|\s*[+-]\s*\d)", self.header[self.timestamp])
        )

    def roles(self) -> dict[int, str]:
        """Position -> role, of the columns that are used."""
        roles = {self.timestamp: "timestamp", self.date: "date", self.meter: "meter_id"}
        roles |= {label.position: label.role for label in self.labels}
        roles |= {column.position: _role_of(column.meaning) for column in self.voltages}
        return {position: role for position, role in roles.items() if position is not None}


def header_score(header: Sequence[str], form: ReadingFormat) -> int:
    """How many of stamp, meter and voltage a row names."""
    found = find_roles(header, READING_ROLES, form.columns)
    has_time = "timestamp" in found or "date" in found
    return has_time + ("meter_id" in found) + (has_time and bool(_voltage_columns(header, found, form)))


def find_layout(header: Sequence[str], form: ReadingFormat, allow_wide: bool = False) -> Layout:
    found = find_roles(header, READING_ROLES, form.columns)
    if "timestamp" not in found and "date" in found:
        found["timestamp"] = found.pop("date")
    voltages = _voltage_columns(header, found, form)
    # Meters may be numbered 1, 2, 3, but they are not called "voltage" or "L1".
    is_wide = allow_wide and not found.keys() & {"meter_id", "channel", "quantity", "voltage"}
    is_wide &= not any(c.meaning.voltage or "l" in header[c.position].lower() for c in voltages)
    if is_wide:
        voltages = _meter_columns(header, found, form)

    missing = {"timestamp": "timestamp" not in found, "meter_id": not is_wide and "meter_id" not in found}
    problems = [missing_column(role, header) for role, is_missing in missing.items() if is_missing]
    problems += [] if voltages else [missing_column("voltage", header)]
    problems += [doubled_column(role, header, at) for role, at in found.items() if len(at) > 1]
    by_channel: dict[tuple[str, str], list[int]] = {}
    for column in voltages:
        by_channel.setdefault((column.meter_id, _role_of(column.meaning)), []).append(column.position)
    problems += [doubled_column(role, header, at) for (_, role), at in by_channel.items() if len(at) > 1]
    if problems:
        raise BadInput(*problems)

    position = {role: positions[0] for role, positions in found.items()}
    labels = [LabelColumn(position[role], role) for role in _LABEL_ROLES if role in position]
    if not is_wide:
        labels += _terminal_quality_columns(header, form)
    return Layout(
        tuple(header),
        position["timestamp"],
        position.get("date"),
        position.get("meter_id"),
        tuple(voltages),
        tuple(labels),
    )


def _role_of(meaning: Meaning) -> str:
    return "voltage" if meaning.terminal is None else TERMINALS[meaning.terminal]


def _voltage_columns(
    header: Sequence[str], found: dict[str, list[int]], form: ReadingFormat
) -> list[VoltageColumn]:
    columns = [
        VoltageColumn(at, meaning_of(name, form)) for at, name in enumerate(renamed(header, form.columns))
    ]
    plain = [columns[position] for position in found.get("voltage", ())]
    columns = [column for column in columns if column.meaning.statistic != "extreme"]
    with_terminal = [column for column in columns if column.meaning.terminal is not None]
    best = (
        [column for column in with_terminal if column.meaning.voltage]
        or [column for column in columns if column.meaning.voltage]
        or [
            VoltageColumn(column.position, column.meaning if column.meaning.known else Meaning())
            for column in plain
            if not column.meaning.other_quantity
        ]
        or with_terminal
    )
    rank = {column: _PREFERENCE[column.meaning.statistic] for column in best}
    return [
        column
        for column in best
        if not any(
            other.meaning.terminal == column.meaning.terminal and rank[other] < rank[column] for other in best
        )
    ]


def _meter_columns(
    header: Sequence[str], found: dict[str, list[int]], form: ReadingFormat
) -> list[VoltageColumn]:
    taken = {position for positions in found.values() for position in positions}
    columns = []
    for position, name in enumerate(renamed(header, form.columns)):
        parts = _METER_HEADER.fullmatch(name.strip())
        if parts and position not in taken and not name.startswith(("__index_level_", "Unnamed: ")):
            meaning = meaning_of(f"{parts[2] or 'L1'} {parts[3] or 'V'}", form)
            columns.append(VoltageColumn(position, meaning, parts[1]))
    return columns


def _terminal_quality_columns(header: Sequence[str], form: ReadingFormat) -> list[LabelColumn]:
    quality = {key_of(name) for name in READING_ROLES["quality"]}
    columns = []
    for position, name in enumerate(header):
        words = split_words(name)
        terminal = meaning_of(" ".join(word for word in words if word not in quality), form).terminal
        if quality.intersection(words) and terminal is not None:
            columns.append(LabelColumn(position, "quality", terminal))
    return columns
