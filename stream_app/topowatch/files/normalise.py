"""Turns a table in any accepted layout into readings. File and Kafka input share this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cell_times import cell_times, meter_texts
from topowatch.files.cells import as_text, distinct, read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import is_estimated
from topowatch.files.layout import Layout, find_layout
from topowatch.files.limits import MAX_ID_LENGTH
from topowatch.files.meter_numbers import BAD, MeterNumbers, usable_ids
from topowatch.files.periods import DayNumbers
from topowatch.files.skips import Skip
from topowatch.files.uses import cell_uses
from topowatch_core.readings import Readings


@dataclass(frozen=True, slots=True)
class Cells:
    """Every voltage cell of a table, usable or not, one voltage column after another."""

    readings: Readings
    rows: NDArray[np.intp]  # [cells], the row of the table
    skip: NDArray[np.uint8]  # [cells], a Skip
    snapshot: NDArray[np.bool_]  # [cells], named as an instantaneous value
    fold: NDArray[np.int64] | None  # [cells], in a repeated hour the seconds to its second pass
    are_ends: bool = False
    """The stamps are the ends of intervals whose length the table does not give."""

    def take(self, cells: NDArray) -> "Cells":
        fold = None if self.fold is None else self.fold[cells]
        return Cells(
            self.readings.take(cells),
            self.rows[cells],
            self.skip[cells],
            self.snapshot[cells],
            fold,
            self.are_ends,
        )


@dataclass(frozen=True, slots=True)
class Normalised:
    readings: Readings
    rows: NDArray[np.intp]  # [readings], the row that each came from
    snapshot: NDArray[np.bool_]  # [readings]
    refused: dict[str, NDArray[np.intp]]  # reason -> rows
    are_ends: bool


def normalise(frame: pl.DataFrame, form: ReadingFormat, layout: Layout | None = None) -> Normalised:
    """Bad rows are refused with a reason. Only a frame that lacks a needed column raises BadInput."""
    cells = read_cells(frame, layout or find_layout(frame.columns, form), form, DayNumbers())
    if not cells.skip.any():
        return Normalised(cells.readings, cells.rows, cells.snapshot, {}, cells.are_ends)
    refused = {Skip(skip).reason: cells.rows[cells.skip == skip] for skip in np.unique(cells.skip) if skip}
    usable = cells.take(cells.skip == Skip.NONE)
    return Normalised(usable.readings.compacted(), usable.rows, usable.snapshot, refused, cells.are_ends)


def read_cells(
    frame: pl.DataFrame,
    layout: Layout,
    form: ReadingFormat,
    numbers: DayNumbers,
    known: MeterNumbers | None = None,
) -> Cells:
    columns = frame.get_columns()
    shape = len(layout.voltages), frame.height
    meter_ids, meter, bad_id = _meters(columns, layout, known)
    uses, use = cell_uses(columns, layout, form)
    voltage, malformed = _voltages([columns[column.position] for column in layout.voltages])
    empty = np.isnan(voltage) & ~malformed
    if (uses["scale"] != 1).any():
        with np.errstate(over="ignore"):
            voltage = voltage * uses["scale"].take(use, axis=1)
    stamps, are_ends = cell_times(columns, layout, form, numbers, ~empty)

    skip = np.maximum(uses["skip"].take(use, axis=1), stamps.skip)
    for where, reason in (
        (empty, Skip.MISSING_VALUE),
        (malformed, Skip.BAD_VALUE),
        (bad_id, Skip.BAD_METER_ID),
        (_estimated_intervals(columns, layout, form), Skip.ESTIMATED),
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
    cells = Cells(readings, flat(np.arange(frame.height)), flat(skip), flat(snapshot), fold, are_ends)
    if len(layout.voltages) > 1 and empty.any():
        # A single-phase meter's empty L2 is no lost reading. A row without any voltage counts once.
        empty[0] &= ~empty.all(axis=0)
        cells = cells.take(~flat(empty))
    return cells


def _estimated_intervals(columns: Sequence[pl.Series], layout: Layout, form: ReadingFormat) -> NDArray:
    """Where a day's row rates each interval in a column of its own."""
    positions = [column.quality for column in layout.voltages if column.quality is not None]
    if len(positions) < len(layout.voltages):
        return np.zeros(1, bool)
    marks, index = distinct(pl.concat([as_text(columns[position]) for position in positions]))
    return np.array([is_estimated(mark, form) for mark in marks]).take(index).reshape(len(positions), -1)


def _meters(
    columns: Sequence[pl.Series], layout: Layout, known: MeterNumbers | None
) -> tuple[list[str], NDArray[np.int32], NDArray]:
    """The ids; and per row, or per voltage column, the index into them and whether the id is bad."""
    is_wide = layout.meter is None
    text = pl.Series([one.meter_id for one in layout.voltages]) if is_wide else meter_texts(columns, layout)
    if known is not None:
        numbers = known.of(text).reshape((-1, 1) if is_wide else -1)
        return known.ids, numbers, numbers == BAD
    written, index = distinct(text)
    ids, bad = usable_ids(written)
    meter = index
    if bad.any() or not ids.equals(written):
        ids, merged = distinct(ids.str.head(MAX_ID_LENGTH))
        meter = merged.take(index)
    return ids.to_list(), meter.astype(np.int32), bad[index] if bad.any() else np.zeros(1, bool)


def _voltages(columns: Sequence[pl.Series]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Both [voltage columns, rows]."""
    if len({column.dtype for column in columns}) > 1:
        columns = [as_text(column) for column in columns]
    voltage, malformed = read_numbers(pl.concat(columns))
    return voltage.reshape(len(columns), -1), malformed.reshape(len(columns), -1)
