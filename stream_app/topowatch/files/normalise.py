"""Turns a table in any accepted layout into readings. File and Kafka input share this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cells import as_text, clean_ids, distinct, read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import YES, Meaning, is_estimated, meaning_of, meaning_of_unit
from topowatch.files.layout import LabelColumn, Layout, find_layout
from topowatch.files.limits import MAX_ID_LENGTH
from topowatch.files.skips import Skip
from topowatch.files.stamps import read_stamps
from topowatch_core.readings import Readings

_JOINER = "\x1f"
_USE = np.dtype([("terminal", np.int8), ("skip", np.uint8), ("snapshot", bool), ("scale", float)], align=True)


@dataclass(frozen=True, slots=True)
class Cells:
    """Every voltage cell of a table, usable or not, one voltage column after another."""

    readings: Readings
    rows: NDArray[np.intp]  # [cells], the row of the table
    skip: NDArray[np.uint8]  # [cells], a Skip
    snapshot: NDArray[np.bool_]  # [cells], named as an instantaneous value
    fold: NDArray[np.int64] | None  # [cells], in a repeated hour the seconds to its second pass

    def take(self, cells: NDArray) -> "Cells":
        fold = None if self.fold is None else self.fold[cells]
        return Cells(
            self.readings.take(cells), self.rows[cells], self.skip[cells], self.snapshot[cells], fold
        )


@dataclass(frozen=True, slots=True)
class Normalised:
    readings: Readings
    rows: NDArray[np.intp]  # [readings], the row that each came from
    refused: dict[str, NDArray[np.intp]]  # reason -> rows


def normalise(frame: pl.DataFrame, form: ReadingFormat) -> Normalised:
    """Bad rows are refused with a reason. Only a frame that lacks a needed column raises BadInput."""
    cells = read_cells(frame, find_layout(frame.columns, form), form)
    if not cells.skip.any():
        return Normalised(cells.readings, cells.rows, {})
    refused = {Skip(skip).reason: cells.rows[cells.skip == skip] for skip in np.unique(cells.skip) if skip}
    usable = cells.take(cells.skip == Skip.NONE)
    return Normalised(usable.readings, usable.rows, refused)


def read_cells(frame: pl.DataFrame, layout: Layout, form: ReadingFormat) -> Cells:
    columns = frame.get_columns()
    shape = len(layout.voltages), frame.height
    stamps = read_stamps(
        stamp_column(columns, layout), replace(form, timezone="UTC") if layout.is_utc else form
    )
    meter_ids, meter, bad_id = _meters(columns, layout)
    uses, use = _uses(columns, layout, form)
    voltage, malformed = _voltages([columns[column.position] for column in layout.voltages])
    if (uses["scale"] != 1).any():
        voltage = voltage * uses["scale"].take(use, axis=1)

    empty = np.isnan(voltage) & ~malformed
    skip = np.maximum(uses["skip"].take(use, axis=1), stamps.skip)
    for where, reason in (
        (empty, Skip.MISSING_VALUE),
        (malformed, Skip.BAD_VALUE),
        (bad_id, Skip.BAD_METER_ID),
    ):
        if where.any():
            skip = np.maximum(skip, where * np.uint8(reason))

    def flat(values: NDArray) -> NDArray:
        return values.reshape(-1) if values.size == skip.size else np.broadcast_to(values, shape).reshape(-1)

    terminal, snapshot = uses["terminal"].take(use, axis=1), uses["snapshot"].take(use, axis=1)
    with np.errstate(over="ignore"):
        readings = Readings(
            meter_ids, flat(meter), flat(terminal), flat(stamps.time), flat(voltage).astype("f4")
        )
    fold = None if stamps.fold is None else flat(stamps.fold)
    cells = Cells(readings, flat(np.arange(frame.height)), flat(skip), flat(snapshot), fold)
    if len(layout.voltages) > 1 and empty.any():
        # A single-phase meter's empty L2 is no lost reading. A row without any voltage counts once.
        empty[0] &= ~empty.all(axis=0)
        cells = cells.take(~flat(empty))
    return cells


def stamp_column(columns: Sequence[pl.Series], layout: Layout) -> pl.Series:
    stamps = columns[layout.timestamp]
    if layout.date is None or isinstance(stamps.dtype, pl.Datetime):
        return stamps
    # A workbook gives a time of day the date 1899-12-31, and a date the time 00:00.
    time = as_text(stamps).str.strip_chars().str.replace(r"^1899-12-3\d ", "")
    date = as_text(columns[layout.date]).str.strip_chars().str.replace(r"[ T]00:00.*$", "")
    is_whole_stamp = time.str.contains(r"^\d{9}|^\w+[-/ ]\w+[-/, ]|^\d+\.\d+\.\d+ ") | (time == "")
    return time.zip_with(is_whole_stamp, date + " " + time)


def _meters(columns: Sequence[pl.Series], layout: Layout) -> tuple[list[str], NDArray[np.int32], NDArray]:
    """The ids; and per row, or per voltage column, the index into them and whether the id is bad."""
    if layout.meter is None:
        written = pl.Series([column.meter_id for column in layout.voltages])
        index: NDArray = np.arange(len(written))[:, None]
    else:
        written, index = distinct(as_text(columns[layout.meter]))
    ids = clean_ids(written)
    bad = (ids == "") | (ids.str.len_chars() > MAX_ID_LENGTH)
    meter = index
    if bad.any() or layout.meter is None or not ids.equals(written):
        ids, merged = distinct(ids.str.head(MAX_ID_LENGTH))
        meter = merged.take(index)
    return (
        ids.to_list(),
        meter.astype(np.int32),
        bad.to_numpy()[index] if bad.any() else np.zeros(1, bool),
    )


def _voltages(columns: Sequence[pl.Series]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Both [voltage columns, rows]."""
    if len({column.dtype for column in columns}) > 1:
        columns = [as_text(column) for column in columns]
    voltage, malformed = read_numbers(pl.concat(columns))
    return voltage.reshape(len(columns), -1), malformed.reshape(len(columns), -1)


def _uses(columns: Sequence[pl.Series], layout: Layout, form: ReadingFormat) -> tuple[NDArray, NDArray]:
    """[voltage columns, combinations of labels] of _USE, and each row's combination."""
    texts = [as_text(columns[label.position]) for label in layout.labels]
    if texts:
        joined = texts[0]
        for text in texts[1:]:
            joined = joined + _JOINER + text
        values, index = distinct(joined)
        combinations = [value.split(_JOINER, len(texts) - 1) for value in values]
    else:
        combinations, index = [[]], np.zeros(len(columns[0]), np.intp)
    by_meaning = {
        meaning: [
            _use(meaning, list(zip(layout.labels, labels, strict=True)), form) for labels in combinations
        ]
        for meaning in {column.meaning for column in layout.voltages}
    }
    return np.array([by_meaning[column.meaning] for column in layout.voltages], _USE), index


def _use(header: Meaning, labels: Sequence[tuple[LabelColumn, str]], form: ReadingFormat) -> tuple:
    """What a voltage column's header and a row's labels together say of a cell, as a _USE."""
    meanings, marks, unknown = [header], [], False
    has_channel = any(column.role == "channel" for column, _ in labels)
    for column, text in labels:
        if column.role == "estimated":
            marks.append(text.strip().casefold() in YES or is_estimated(text, form))
        elif column.role == "quality":
            marks.append(column.terminal in (None, header.terminal) and is_estimated(text, form))
        elif column.role == "unit" or (column.role == "quantity" and text == "A" and has_channel):
            meanings.append(meaning_of_unit(text, form))
        elif column.role != "channel" or header.terminal is None:
            meanings.append(meaning_of(text, form))
            # Beside a column headed "voltage", a "type" may as well be the type of customer.
            unknown |= not meanings[-1].known and (column.role == "channel" or not header.voltage)
    terminal = next((meaning.terminal for meaning in meanings if meaning.terminal is not None), None)
    statistics = {meaning.statistic for meaning in meanings}
    reasons = {
        Skip.OTHER_QUANTITY: any(meaning.other_quantity for meaning in meanings),
        Skip.MINIMUM_OR_MAXIMUM: "extreme" in statistics,
        Skip.ESTIMATED: any(marks),
        Skip.UNKNOWN_CHANNEL: unknown and (terminal is None or not any(m.voltage for m in meanings)),
    }
    skip = max((reason for reason, applies in reasons.items() if applies), default=Skip.NONE)
    scale = next((meaning.scale for meaning in meanings if meaning.scale != 1), 1.0)
    return terminal or 0, skip, "snapshot" in statistics, scale
