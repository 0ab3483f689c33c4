"""Checks the rows of the meter and switch tables, and merges those that repeat an id."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.names import id_key, rounded_ids
from topowatch.files.record_cells import COLUMN_TYPES, meter_cells, short_names, switch_cells
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import RecordTable, read_table
from topowatch.files.service_transformers import with_true_roles
from topowatch_core.methods import RECORD_FEATURES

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
    count: int = 1
    """The meters that it stands for."""


def read_meter_table(path: Path, form: ReadingFormat, needs_area: bool = True) -> RecordTable:
    required = ["meter_id", ("transformer", "area", "service_transformer")]
    return with_true_roles(read_table(path, ALL_METER_ROLES, required[: 1 + needs_area], form), form)


def read_switch_table(path: Path, form: ReadingFormat) -> RecordTable:
    return read_table(path, SWITCH_ROLES, ["switch_id", "from", "to"], form)


def meter_frame(table: RecordTable, form: ReadingFormat, problems: list[str]) -> pl.DataFrame:
    """One row for each id, with the columns of COLUMN_TYPES that the table has."""
    frame = _with_ids(table, "meter_id", meter_cells(table, form, problems), problems)
    if "valid_from" in frame.columns:  # older rows go here, so that few are left to merge one by one
        frame = frame.sort("valid_from", descending=True, nulls_last=True, maintain_order=True)
        frame = frame.filter(pl.col("valid_from").eq_missing(pl.col("valid_from").first().over("meter_id")))
    if frame["meter_id"].hash().n_unique() == len(
        frame
    ):  # in a quarter of the memory that the ids would need
        return frame
    is_first, is_repeated = frame["meter_id"].is_first_distinct(), frame["meter_id"].is_duplicated()
    repeated = frame_of(merged(named_rows(frame.filter(is_repeated), "meter_id", table.places), problems))
    return frame.filter(is_first).update(repeated.drop("row"), on="meter_id")


def switch_rows(table: RecordTable, form: ReadingFormat, problems: list[str]) -> dict[str, Row]:
    frame = _with_ids(table, "switch_id", switch_cells(table, form, problems), problems)
    return merged(named_rows(frame, "switch_id", table.places), problems)


def named_rows(frame: pl.DataFrame, id_role: str, places: Sequence[str]) -> Iterator[tuple[str, Row]]:
    return ((values.pop(id_role), Row(places[values.pop("row")], values)) for values in values_of(frame))


def frame_of(meters: Mapping[str, Row]) -> pl.DataFrame:
    """Its `row` counts the meters."""
    used = {role for row in meters.values() for role in row.values}
    columns = (
        pl.Series(role, [row.values.get(role) for row in meters.values()], kind)
        for role, kind in COLUMN_TYPES.items()
        if role in used
    )
    return pl.DataFrame([pl.Series("meter_id", list(meters), pl.String), *columns]).with_row_index("row")


def values_of(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row's cells by role, without the blank ones."""
    roles = frame.columns
    for cells in frame.iter_rows():
        yield {role: cell for role, cell in zip(roles, cells, strict=True) if cell is not None}


def meter_values(table: RecordTable, form: ReadingFormat, problems: list[str]) -> list[dict[str, Any]]:
    """Each row's cells by role, but for its id."""
    return _values(table, meter_cells(table, form, problems))


def switch_values(table: RecordTable, form: ReadingFormat, problems: list[str]) -> list[dict[str, Any]]:
    return _values(table, switch_cells(table, form, problems))


def ids_in(table: RecordTable, role: str, problems: list[str]) -> pl.Series:
    ids = short_names(table, role, problems).fill_null("")
    if advice := rounded_ids(ids):
        raise BadInput(f"{table.source}: {advice}")
    return ids


def counted(rows: Iterable[Row], role: str) -> Counter[str]:
    """How many meters have each value."""
    counts: Counter[str] = Counter()
    for row in rows:
        if role in row.values:
            counts[row.values[role]] += row.count
    return counts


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


def _values(table: RecordTable, cells: pl.DataFrame) -> list[dict[str, Any]]:
    return list(values_of(cells)) if cells.width else [{} for _ in range(len(table.places))]


def _with_ids(table: RecordTable, role: str, cells: pl.DataFrame, problems: list[str]) -> pl.DataFrame:
    """The rows that have an id."""
    frame = pl.DataFrame([ids_in(table, role, problems).alias(role), *cells]).with_row_index("row")
    if (is_nameless := frame[role] == "").any():
        problems += [
            f"{row.place}: the {role} is empty; fill it in or remove the row"
            for _, row in named_rows(frame.filter(is_nameless), role, table.places)
            if row.values
        ]
    return frame.filter(~is_nameless)
