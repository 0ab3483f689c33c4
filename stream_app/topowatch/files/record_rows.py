"""Checks the rows of the meter and switch tables, and merges those that repeat an id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from topowatch.errors import BadInput
from topowatch.files.cells import NO_VALUE, read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import YES
from topowatch.files.limits import MAX_ID_LENGTH
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import RecordTable, read_table
from topowatch.files.spelling import counts_phases, phase_spellings, read_phase, read_phase_count, read_state
from topowatch.files.stamps import read_stamp_column
from topowatch_core.methods import RECORD_FEATURES

_BLANK_NAMES = {*NO_VALUE, "unknown"} - {"na"}
"""What exports write for "no feeder". NA is a name like any other."""
_NO = {"0", "0.0", "false", "f", "no", "n", "nein", "falsch", *NO_VALUE}
_METER_NAMES = ("area", "transformer", "feeder", "service_transformer", "connection_point")


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    values: dict[str, Any]
    """By role. What the record leaves blank is absent."""


def read_meter_table(path: Path, form: ReadingFormat, needs_area: bool = True) -> RecordTable:
    roles = {**METER_ROLES, **{feature: (feature,) for feature in RECORD_FEATURES}}
    return read_table(path, roles, ["meter_id", ("transformer", "area")][: 1 + needs_area], form)


def read_switch_table(path: Path, form: ReadingFormat) -> RecordTable:
    return read_table(path, SWITCH_ROLES, ["switch_id", "from", "to"], form)


def meter_rows(table: RecordTable, problems: list[str]) -> dict[str, Row]:
    columns: dict[str, Sequence] = {role: _names(table, role, problems) for role in _METER_NAMES}
    phase = partial(read_phase, spellings=phase_spellings(table.column("phase")))
    columns["phase"] = _parsed(table, "phase", phase, "A, B or C, or one per terminal such as ABC", problems)
    if counts_phases(table.column("phase")):
        del columns["phase"]
    columns["phase_confirmed"] = _parsed(table, "phase_confirmed", _read_flag, "yes or no", problems)
    columns["transformer_phases"] = _parsed(
        table, "transformer_phases", read_phase_count, "1, 2 or 3", problems
    )
    for feature in RECORD_FEATURES:
        if feature in table.position:
            # A GIS may have a "power" column of its own, with "11 kW" in it. That is no fault.
            numbers = read_numbers(table.series(feature))[0]
            columns[feature] = np.where(np.isfinite(numbers), numbers.astype(object), "").tolist()
    return _merged(table, "meter_id", columns, problems)


def switch_rows(table: RecordTable, form: ReadingFormat, problems: list[str]) -> dict[str, Row]:
    columns: dict[str, Sequence] = {role: _names(table, role, problems) for role in ("area", "from", "to")}
    state = partial(read_state, header=table.header[table.position.get("state", 0)])
    columns["state"] = _parsed(table, "state", state, "open or closed", problems)
    dated = {row: text for row, text in enumerate(table.column("confirmed_at")) if text}
    try:
        times = (
            read_stamp_column(list(dated.values()), [table.places[row] for row in dated], form)
            if dated
            else []
        )
        by_row = dict(zip(dated, times, strict=True))
        columns["confirmed_at"] = [by_row.get(row, "") for row in range(len(table.places))]
    except BadInput as error:
        problems += error.problems
    return _merged(table, "switch_id", columns, problems)


def _read_flag(text: str) -> bool | str | None:
    return True if text.casefold() in YES else "" if text.casefold() in _NO else None


def _names(table: RecordTable, role: str, problems: list[str]) -> list[str]:
    names = table.series(role)
    for row in (names.str.len_chars() > MAX_ID_LENGTH).arg_true():
        problems.append(f"{table.places[row]}: the {role} has over {MAX_ID_LENGTH} characters; shorten it")
    if not role.endswith("_id"):
        names = names.set(names.str.to_lowercase().is_in(_BLANK_NAMES), "")
    return names.str.head(MAX_ID_LENGTH).to_list()


def _parsed(
    table: RecordTable, role: str, parse: Callable[[str], Any], good: str, problems: list[str]
) -> list:
    texts = table.column(role)
    values = {text: parse(text) for text in set(texts)}
    problems += [
        f"{place}: {text[:40]!r} is not a {role}; write {good}, or leave it blank"
        for place, text in zip(table.places, texts, strict=True)
        if values[text] is None
    ]
    return [values[text] or "" for text in texts]


def _merged(
    table: RecordTable, id_role: str, columns: dict[str, Sequence], problems: list[str]
) -> dict[str, Row]:
    """A repeated id is fine as long as its rows agree wherever both say something."""
    columns = {role: column for role, column in columns.items() if role in table.position}
    rows: dict[str, Row] = {}
    filled_at: dict[tuple[str, str], str] = {}
    for place, name, *cells in zip(
        table.places, _names(table, id_role, problems), *columns.values(), strict=True
    ):
        values = {role: cell for role, cell in zip(columns, cells, strict=True) if cell != ""}
        if not name:
            if values:
                problems.append(f"{place}: the {id_role} is empty; fill it in or remove the row")
        elif name not in rows:
            rows[name] = Row(place, values)
        else:
            first = rows[name]
            for role, value in values.items():
                if role not in first.values:
                    first.values[role], filled_at[name, role] = value, place
                elif first.values[role] != value:
                    other = filled_at.get((name, role), first.place).rpartition(", ")[2]
                    problems.append(
                        f"{place}: {name!r} has the {role} {value!r}, but {first.values[role]!r} on {other}; "
                        "correct or remove one of the two rows"
                    )
    return rows
