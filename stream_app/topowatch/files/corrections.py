"""Writes the records back in the file's own columns and spellings, with some cells corrected.

Of an id's dated rows only the latest is written.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from topowatch.files.cells import NO_VALUE, clean_ids
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import positions_named
from topowatch.files.record_rows import phase_column, read_meter_table, read_switch_table
from topowatch.files.record_table import RecordTable
from topowatch.files.safe_csv import csv_of_columns
from topowatch.files.spelling import state_spelling_of
from topowatch.files.stamps import read_stamp_column
from topowatch_core.alerts import iso_time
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
    header, position = list(table.header), dict(table.position)
    # Without a column of their own, areas follow from the transformers.
    filled = {role for cells in corrections.values() for role, text in cells.items() if text} - {"area"}
    for role in sorted({role for cells in corrections.values() for role in cells} - position.keys()):
        if role in filled and not positions_named(header, role):
            header.append(role)
        if named := positions_named(header, role):
            position[role] = named[0]
    # The writer escapes cells again where they need it, so an earlier export's escapes come off first.
    columns = [clean_ids(column) for column in table.frame]
    columns += [pl.repeat("", table.frame.height, eager=True) for _ in header[len(columns) :]]
    new_cells: dict[int, dict[int, str]] = defaultdict(dict)  # by column, then row
    ids, dates = table.column(id_role), _dates(table, form) if "valid_from" in table.position else {}
    latest = {ids[row]: date for row, date in sorted(dates.items(), key=lambda pair: pair[1])}
    is_kept = [dates.get(row) == latest.get(name) for row, name in enumerate(ids)] if dates else []
    if dates and ("valid_from" in filled or not all(is_kept)):
        # One spelling for the whole column, or day and month might no longer be told apart.
        new_cells[position["valid_from"]] |= dates
    for row, name in enumerate(ids):
        for role, text in corrections.get(name, {}).items():
            if role == "valid_from":
                text = max(text, dates.get(row, ""))
            if role in position:
                new_cells[position[role]][row] = spell.get(role, str)(text)
    for at, cells in new_cells.items():
        columns[at] = columns[at].scatter(list(cells), list(cells.values()))
    return csv_of_columns(header, [column.filter(is_kept) for column in columns] if dates else columns)


def _dates(table: RecordTable, form: ReadingFormat) -> dict[int, str]:
    """By row, in the spelling that sorts by time."""
    texts = {
        row: text for row, text in enumerate(table.column("valid_from")) if text.casefold() not in NO_VALUE
    }
    times = read_stamp_column([*texts.values()], [table.places[row] for row in texts], form) if texts else []
    return dict(zip(texts, map(iso_time, times), strict=True))
