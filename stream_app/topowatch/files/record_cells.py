"""Reads the cells of the meter and switch tables, a column at a time. A blank cell becomes null."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.cells import distinct, read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import YES
from topowatch.files.limits import MAX_ID_LENGTH
from topowatch.files.record_table import RecordTable
from topowatch.files.spelling import BLANKS, METERS_ON_ALL_PHASES, PhaseColumn, read_phase_count, read_state
from topowatch.files.stamps import read_stamp_column
from topowatch_core.methods import RECORD_FEATURES

_BLANK_NAMES = BLANKS - {"na"}
"""What exports write for "no feeder". NA is a name like any other."""
_NO = {"0", "0.0", "false", "f", "no", "n", "nein", "falsch", *BLANKS}
_METER_NAMES = (
    *("area", "transformer", "feeder", "service_transformer", "connection_point"),
    *("substation", "node", "load_id", "corrected_transformer", "corrected_feeder"),
)
COLUMN_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(("meter_id", *_METER_NAMES, "phase", "address"), pl.String),
    "phase_confirmed": pl.Boolean,
    **dict.fromkeys(("transformer_phases", "valid_from", "row"), pl.Int64),
    **dict.fromkeys((*RECORD_FEATURES, "longitude", "latitude"), pl.Float64),
}
"""Of a frame of meters, in which a blank is null. Its `row` says where each was read."""


def meter_cells(table: RecordTable, form: ReadingFormat, problems: list[str]) -> pl.DataFrame:
    """The roles that the table has, but for the id."""
    readers: dict[str, Callable[[RecordTable, str], pl.Series]] = dict.fromkeys(
        _METER_NAMES, partial(short_names, problems=problems)
    )
    if not (phases := phase_column(table, form)).counts_phases:
        good = "A, B or C, or one per terminal such as ABC (or map it with --phases)"
        readers["phase"] = partial(_parsed, phases.read, good, problems)
    readers["phase_confirmed"] = partial(_parsed, _read_flag, "yes or no", problems)
    readers["transformer_phases"] = partial(_parsed, read_phase_count, "1, 2 or 3", problems)
    readers["valid_from"] = partial(_stamps, form, problems)
    readers["address"] = names_in
    readers |= dict.fromkeys(RECORD_FEATURES, _numbers)
    readers |= dict.fromkeys(("longitude", "latitude"), _degrees)
    return pl.DataFrame(
        {
            role: read(table, role).cast(COLUMN_TYPES[role])
            for role, read in readers.items()
            if role in table.position
        }
    )


def switch_cells(table: RecordTable, form: ReadingFormat, problems: list[str]) -> pl.DataFrame:
    state = partial(read_state, header=table.header_of("state"))
    readers: dict[str, Callable[[RecordTable, str], pl.Series]] = {
        **dict.fromkeys(("area", "from", "to"), partial(short_names, problems=problems)),
        "state": partial(_parsed, state, "open or closed", problems),
        **dict.fromkeys(("confirmed_at", "valid_from"), partial(_stamps, form, problems)),
    }
    return pl.DataFrame({role: read(table, role) for role, read in readers.items() if role in table.position})


def phase_column(table: RecordTable, form: ReadingFormat) -> PhaseColumn:
    # Enough of each text to tell a column of phases from one that counts them.
    counts = table.series("phase").value_counts().iter_rows()
    texts = [text for text, count in counts for _ in range(min(count, METERS_ON_ALL_PHASES))]
    return PhaseColumn(table.header_of("phase"), texts, form.phases)


def names_in(table: RecordTable, role: str) -> pl.Series:
    names = table.series(role)
    is_blank = names == "" if role.endswith("_id") else names.str.to_lowercase().is_in(_BLANK_NAMES)
    is_blank |= names == "<Null>"
    return names.set(is_blank, None) if is_blank.any() else names


def short_names(table: RecordTable, role: str, problems: list[str]) -> pl.Series:
    names = names_in(table, role)
    too_long = (names.str.len_chars() > MAX_ID_LENGTH).arg_true()
    problems += [
        f"{table.places[row]}: the {role} has over {MAX_ID_LENGTH} characters; shorten it" for row in too_long
    ]
    return names.str.head(MAX_ID_LENGTH) if len(too_long) else names


def _numbers(table: RecordTable, role: str) -> pl.Series:
    """A GIS may have a "power" column of its own, with "11 kW" in it. That is no fault."""
    numbers = read_numbers(table.series(role))[0]
    return pl.Series(np.where(np.isfinite(numbers), numbers, np.nan), nan_to_null=True)


def _degrees(table: RecordTable, role: str) -> pl.Series:
    east, north = _numbers(table, "longitude"), _numbers(table, "latitude")
    on_earth = (east.abs() <= 180) & (north.abs() <= 90) & ((east != 0) | (north != 0))
    return (east if role == "longitude" else north).set(~on_earth.fill_null(False), None)


def _stamps(form: ReadingFormat, problems: list[str], table: RecordTable, role: str) -> pl.Series:
    texts = names_in(table, role)
    times, dated = pl.Series(dtype=pl.Int64).clear(len(texts)), texts.is_not_null().arg_true()
    try:
        if len(dated):
            times.scatter(dated, read_stamp_column(texts.drop_nulls(), table.places, form, dated))
    except BadInput as error:
        problems += error.problems
    return times


def _read_flag(text: str) -> bool | str | None:
    return True if text.casefold() in YES else "" if text.casefold() in _NO else None


def _parsed(
    parse: Callable[[str], Any], good: str, problems: list[str], table: RecordTable, role: str
) -> pl.Series:
    texts, index = distinct(table.series(role))
    values = list(map(parse, texts))
    for row in np.flatnonzero(np.array([value is None for value in values], bool).take(index)).tolist():
        text = texts[int(index[row])]
        problems.append(
            f"{table.places[row]}: {text[:40]!r} is not a {role}; write {good}, or leave it blank"
        )
    return pl.Series([value or None for value in values]).gather(index)
