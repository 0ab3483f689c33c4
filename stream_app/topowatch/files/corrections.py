"""Writes the records back in the file's own columns and spellings, with some cells corrected.

Of an id's dated rows only the latest is written.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from topowatch.files.cells import NO_VALUE, clean_ids
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import positions_named
from topowatch.files.record_cells import phase_column
from topowatch.files.record_rows import read_meter_table, read_switch_table
from topowatch.files.record_table import RecordTable
from topowatch.files.safe_csv import csv_of_columns
from topowatch.files.spelling import state_spelling_of
from topowatch.files.stamps import read_stamp_column
from topowatch_core.records import CLOSED

Corrections = Mapping[str, Mapping[str, str]]
"""Id -> role -> new text. A role that the file has no column for gets a new one."""


def corrected_meters(path: Path, corrections: Corrections, form: ReadingFormat = DEFAULT_FORMAT) -> bytes:
    table = read_meter_table(path, form, needs_area=False)
    phases = phase_column(table, form)
    if not (phases.counts_phases and any(cells.get("phase") for cells in corrections.values())):
        return _corrected(table, "meter_id", corrections, {"phase": phases.write}, form)
    # The column says how many phases a meter has. With a 2 in it, it would be read as saying which.
    header, position = list(table.header), dict(table.position)
    header[position.pop("phase")] = "phase_count"
    return _corrected(
        replace(table, header=tuple(header), position=position), "meter_id", corrections, {}, form
    )


def corrected_switches(path: Path, corrections: Corrections, form: ReadingFormat = DEFAULT_FORMAT) -> bytes:
    table = read_switch_table(path, form)
    words = state_spelling_of(table.column("state"), table.header[table.position.get("state", 0)])
    return _corrected(
        table, "switch_id", corrections, {"state": lambda state: state and words[state == CLOSED]}, form
    )


def _corrected(
    table: RecordTable,
    id_role: str,
    corrections: Corrections,
    spell: Mapping[str, Callable[[str], str]],
    form: ReadingFormat,
) -> bytes:
    roles = set[str]().union(*corrections.values())
    new_cells = {role: [cells.get(role) for cells in corrections.values()] for role in roles}
    # Without a column of their own, areas follow from the transformers.
    filled = {role for role in roles if any(new_cells[role])} - {"area"}
    header, position = list(table.header), dict(table.position)
    for role in sorted(roles - position.keys()):
        if role in filled and not positions_named(header, role):
            header.append(role)
        if named := positions_named(header, role):
            position[role] = named[0]
    # The writer escapes cells again where they need it, so an earlier export's escapes come off first.
    columns = [clean_ids(column) for column in table.frame]
    columns += [pl.repeat("", table.frame.height, eager=True) for _ in header[len(columns) :]]

    ids, dates = table.series(id_role), _dates(table, form)
    is_latest = _is_latest(ids, dates)
    if "valid_from" in table.position and ("valid_from" in filled or not is_latest.all()):
        # One spelling for the whole column, or day and month might no longer be told apart.
        columns[position["valid_from"]] = dates
    names = pl.Series([*corrections], dtype=pl.String)
    correction = ids.replace_strict(names, pl.int_range(len(names), eager=True), default=None)
    for role in roles & position.keys():
        written = {text: spell.get(role, str)(text) for text in set(new_cells[role]) if text is not None}
        new = pl.Series(new_cells[role], dtype=pl.String).replace(written).gather(correction)
        if role == "valid_from":
            new = dates.zip_with((dates > new).fill_null(False), new)
        columns[position[role]] = new.zip_with(new.is_not_null(), columns[position[role]])
    return csv_of_columns(header, [column.filter(is_latest) for column in columns])


def _dates(table: RecordTable, form: ReadingFormat) -> pl.Series:
    """[rows], in the spelling that sorts by time; or empty."""
    texts = table.series("valid_from")
    rows = texts.arg_unique()
    rows = rows.filter(~texts.gather(rows).str.to_lowercase().is_in(NO_VALUE))
    if rows.is_empty():
        return pl.repeat("", len(texts), eager=True)
    known = texts.gather(rows)
    times = read_stamp_column(known.to_list(), [table.places[row] for row in rows], form)
    return texts.replace_strict(known, pl.from_epoch(pl.Series(times)).dt.strftime("%FT%TZ"), default="")


def _is_latest(ids: pl.Series, dates: pl.Series) -> pl.Series:
    """[rows]: no other row of its id has a later date."""
    if ids.n_unique() == len(ids):
        return pl.repeat(True, len(ids), eager=True)
    is_latest = pl.col("rank") == pl.col("rank").max().over("id")
    return pl.DataFrame({"id": ids, "rank": dates.rank("dense")}).select(is_latest).to_series()
