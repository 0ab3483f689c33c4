"""Checks the rows of the meter and switch tables, and merges those that repeat an id."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.cells import read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import YES
from topowatch.files.limits import MAX_ID_LENGTH
from topowatch.files.names import id_key, rounded_ids
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import RecordTable, read_table
from topowatch.files.service_transformers import with_true_roles
from topowatch.files.spelling import BLANKS, PhaseColumn, read_phase_count, read_state
from topowatch.files.stamps import read_stamp_column
from topowatch_core.methods import RECORD_FEATURES

_BLANK_NAMES = BLANKS - {"na"}
"""What exports write for "no feeder". NA is a name like any other."""
_NO = {"0", "0.0", "false", "f", "no", "n", "nein", "falsch", *BLANKS}
_METER_NAMES = (
    *("area", "transformer", "feeder", "service_transformer", "connection_point"),
    *("substation", "node", "load_id", "corrected_transformer", "corrected_feeder"),
)
_FREE_TO_DIFFER = ("address", "longitude", "latitude")
ALL_METER_ROLES = {
    **METER_ROLES,
    **{role: (role,) for role in RECORD_FEATURES},
    # A shapefile cuts headers at ten characters.
    **{
        f"corrected_{role}": (f"corrected_{role}", f"corrected_{role[0]}")
        for role in ("transformer", "feeder")
    },
}


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    values: dict[str, Any]
    """By role. What the record leaves blank is absent."""


def read_meter_table(path: Path, form: ReadingFormat, needs_area: bool = True) -> RecordTable:
    required = ["meter_id", ("transformer", "area", "service_transformer")]
    return with_true_roles(read_table(path, ALL_METER_ROLES, required[: 1 + needs_area], form), form)


def read_switch_table(path: Path, form: ReadingFormat) -> RecordTable:
    return read_table(path, SWITCH_ROLES, ["switch_id", "from", "to"], form)


def meter_rows(table: RecordTable, form: ReadingFormat, problems: list[str]) -> dict[str, Row]:
    return _by_id(table, "meter_id", meter_values(table, form, problems), problems)


def switch_rows(table: RecordTable, form: ReadingFormat, problems: list[str]) -> dict[str, Row]:
    return _by_id(table, "switch_id", switch_values(table, form, problems), problems)


def phase_column(table: RecordTable, form: ReadingFormat) -> PhaseColumn:
    return PhaseColumn(table.header_of("phase"), table.column("phase"), form.phases)


def meter_values(table: RecordTable, form: ReadingFormat, problems: list[str]) -> list[dict[str, Any]]:
    """Each row's cells by role, but for its id."""
    columns: dict[str, Sequence] = {
        role: _names(table, role, problems) for role in _METER_NAMES if role in table.position
    }
    if not (phases := phase_column(table, form)).counts_phases:
        good = "A, B or C, or one per terminal such as ABC (or map it with --phases)"
        columns["phase"] = _parsed(table, "phase", phases.read, good, problems)
    columns["phase_confirmed"] = _parsed(table, "phase_confirmed", _read_flag, "yes or no", problems)
    columns["transformer_phases"] = _parsed(
        table, "transformer_phases", read_phase_count, "1, 2 or 3", problems
    )
    columns["valid_from"] = _stamps(table, "valid_from", form, problems)
    columns["address"] = names_in(table, "address").to_list()
    # A GIS may have a "power" column of its own, with "11 kW" in it. That is no fault.
    numbers = {
        role: read_numbers(table.series(role))[0]
        for role in (*RECORD_FEATURES, "longitude", "latitude")
        if role in table.position
    }
    east, north = (
        numbers.pop(role, np.full(len(table.places), np.nan)) for role in ("longitude", "latitude")
    )
    on_earth = (abs(east) <= 180) & (abs(north) <= 90) & ((east != 0) | (north != 0))
    numbers |= {"longitude": np.where(on_earth, east, np.nan), "latitude": np.where(on_earth, north, np.nan)}
    columns |= {role: np.where(np.isfinite(n), n.astype(object), "").tolist() for role, n in numbers.items()}
    return _values(table, columns)


def switch_values(table: RecordTable, form: ReadingFormat, problems: list[str]) -> list[dict[str, Any]]:
    columns: dict[str, Sequence] = {role: _names(table, role, problems) for role in ("area", "from", "to")}
    state = partial(read_state, header=table.header_of("state"))
    columns["state"] = _parsed(table, "state", state, "open or closed", problems)
    columns |= {role: _stamps(table, role, form, problems) for role in ("confirmed_at", "valid_from")}
    return _values(table, columns)


def names_in(table: RecordTable, role: str) -> pl.Series:
    names = table.series(role)
    return names.set(names.str.to_lowercase().is_in(_BLANK_NAMES), "")


def ids_in(table: RecordTable, role: str, problems: list[str]) -> list[str]:
    ids = _names(table, role, problems)
    if advice := rounded_ids(ids):
        raise BadInput(f"{table.source}: {advice}")
    return ids


def merged(named: Iterable[tuple[str, Row]], problems: list[str]) -> dict[str, Row]:
    """Of an id's rows the latest holds. Those of one date must agree wherever both say something."""
    rows: dict[str, Row] = {}
    filled_at: dict[tuple[str, str], str] = {}
    for name, row in sorted(named, key=lambda pair: -pair[1].values.get("valid_from", -math.inf)):
        first = rows.setdefault(name, row)
        if first is row or first.values.get("valid_from") != row.values.get("valid_from"):
            continue
        for role, value in row.values.items():
            if role not in first.values:
                first.values[role], filled_at[name, role] = value, row.place
            elif role not in _FREE_TO_DIFFER and not _same(first.values[role], value):
                other = filled_at.get((name, role), first.place).rpartition(", ")[2]
                problems.append(
                    f"{row.place}: {name!r} has the {role} {value!r}, but {first.values[role]!r} on {other}; "
                    "correct or remove one of the two rows"
                )
    return rows


def _same(first: object, second: object) -> bool:
    return id_key(str(first)) == id_key(str(second))


def _values(table: RecordTable, columns: dict[str, Sequence]) -> list[dict[str, Any]]:
    columns = {role: column for role, column in columns.items() if role in table.position}
    return [
        {role: cell for role, cell in zip(columns, cells, strict=True) if cell != ""}
        for _, *cells in zip(table.places, *columns.values(), strict=True)
    ]


def _by_id(table: RecordTable, role: str, values: list[dict], problems: list[str]) -> dict[str, Row]:
    rows = list(zip(ids_in(table, role, problems), map(Row, table.places, values), strict=True))
    problems += [
        f"{row.place}: the {role} is empty; fill it in or remove the row"
        for name, row in rows
        if row.values and not name
    ]
    return merged(((name, row) for name, row in rows if name), problems)


def _stamps(table: RecordTable, role: str, form: ReadingFormat, problems: list[str]) -> list:
    dated = {row: text for row, text in enumerate(names_in(table, role)) if text}
    try:
        times = (
            read_stamp_column(list(dated.values()), [table.places[row] for row in dated], form)
            if dated
            else []
        )
    except BadInput as error:
        problems += error.problems
        times = []
    by_row = dict(zip(dated, times, strict=False))
    return [by_row.get(row, "") for row in range(len(table.places))]


def _read_flag(text: str) -> bool | str | None:
    return True if text.casefold() in YES else "" if text.casefold() in _NO else None


def _names(table: RecordTable, role: str, problems: list[str]) -> list[str]:
    names = table.series(role).replace("<Null>", "") if role.endswith("_id") else names_in(table, role)
    for row in (names.str.len_chars() > MAX_ID_LENGTH).arg_true():
        problems.append(f"{table.places[row]}: the {role} has over {MAX_ID_LENGTH} characters; shorten it")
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
