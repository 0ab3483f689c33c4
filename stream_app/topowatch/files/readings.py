"""Reads files and folders of readings, and keeps account of what it leaves out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from topowatch.errors import BadInput
from topowatch.files.ahead import ahead
from topowatch.files.cell_times import date_column, day_numbers, meter_texts
from topowatch.files.cells import as_text
from topowatch.files.form import DEFAULT_FORMAT, DateOrder, ReadingFormat
from topowatch.files.held_ends import HeldEnds
from topowatch.files.layout import Layout, NoMeterColumn, find_layout, header_score
from topowatch.files.limits import MAX_DAYS
from topowatch.files.listing import list_files
from topowatch.files.meter_numbers import MeterNumbers
from topowatch.files.names import IdMatcher
from topowatch.files.normalise import Cells, read_cells
from topowatch.files.path_facts import folder_columns, meter_in_name, terminal_in_name
from topowatch.files.periods import DayNumbers
from topowatch.files.pieces import Piece
from topowatch.files.repeated_hour import RepeatedHour
from topowatch.files.scratch import scratch_folder
from topowatch.files.skips import ADVICE, Skip
from topowatch.files.sources import Source
from topowatch.files.spool import Batch, Numbering, by_hour, in_time_order, pack
from topowatch.files.stamps import LATEST, possible_date_orders
from topowatch.files.tables import is_workbook, read_source, tables_in
from topowatch.files.tally import Tally
from topowatch_core.readings import Readings

_NEEDS_A_SETTING = (Skip.NO_TIMEZONE, Skip.AMBIGUOUS_DATE, Skip.NO_INTERVAL)
_MALFORMED = (Skip.EXTRA_CELLS, Skip.BAD_TIMESTAMP, Skip.BAD_METER_ID, Skip.BAD_VALUE)


def read_in_time_order(
    paths: Sequence[Path],
    form: ReadingFormat = DEFAULT_FORMAT,
    skipped: Counter[str] | None = None,
    listed: Iterable[str] = (),
    unread: list[str] | None = None,
) -> Iterator[Readings]:
    """All batches share one `meter_ids`. Nothing is yielded before every file has been checked.

    `listed` are the recorded meters. `skipped` gains the rows, and `unread` the files, that were not used.
    """
    files = ReadingFiles(paths, form, listed=listed)
    numbering = Numbering()
    rows = (pack(readings, numbering.of(readings), snapshot) for readings, snapshot in files.read())
    with scratch_folder() as scratch:
        hours = by_hour(rows, scratch / "hours")
        yield from in_time_order(hours, list(numbering.numbers), files.tally.skipped)
    if skipped is not None:
        skipped.update(files.tally.skipped)
    if unread is not None:
        unread += files.tally.unread


class ReadingFiles:
    def __init__(
        self,
        paths: Sequence[Path],
        form: ReadingFormat,
        ignored: Collection[Path] = (),
        threaded: bool = False,
        listed: Iterable[str] = (),
    ) -> None:
        """`ignored` are files and folders that may lie among the readings, such as the records."""
        self.files, self._others = list_files(paths, {path.resolve() for path in ignored})
        self.form = form
        others = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
        self.tally = Tally(f"{self.files[0]}{others}", IdMatcher(listed))
        self._meters = MeterNumbers(self.tally.spelled)
        self._stage: Callable[[Iterator], Iterator] = ahead if threaded else iter
        self._numbers: dict[tuple[str, ...], DayNumbers] | None = None  # by header
        self._has_readings = np.zeros(LATEST // 86_400 + 2, bool)  # [days]

    def extent(self) -> str:
        return f"{len(self.files):,} file{'s' * (len(self.files) != 1)}"

    def check_first_header(self) -> None:
        """A workbook is left out: it would have to be read whole, twice."""
        for source in tables_in(self.files[0], []):
            if not is_workbook(source):
                next(self._pieces(source), None)
            break

    def read(self) -> Iterator[Batch]:
        """The usable readings, with ids as the records write them. Absurd input is refused at the end."""
        for readings, snapshot in self._stage(self._batches()):
            self.tally.add(readings)
            yield readings, snapshot
        self.tally.unread += map(str, self._others)
        self.tally.refuse_if_absurd(self.form)

    def _batches(self) -> Iterator[Batch]:
        with HeldEnds() as ends:
            for path in self.files:
                for source in tables_in(path, self._others):
                    for batch, are_ends in self._read_file(source):
                        if are_ends:
                            ends.hold(*batch)
                        else:
                            yield batch
            yield from ends.as_starts()

    def _read_file(self, source: Source) -> Iterator[tuple[Batch, bool]]:
        """And whether the stamps are still the ends of intervals."""
        repeated_hour, are_ends = RepeatedHour(), False
        counts = np.zeros(len(Skip), np.int64)
        examples: dict[Skip, str] = {}
        for piece, layout in self._stage(self._pieces(source)):
            cells = self._cells(piece, layout)
            are_ends = cells.are_ends
            repeated_hour.hold(cells)
            if cells.skip.any():
                found = np.bincount(cells.skip, minlength=len(Skip))
                counts[1:] += found[1:]
                for skip in ADVICE.keys() - examples.keys():
                    if found[skip]:
                        examples[skip] = _example(piece, layout, cells, skip)
                if open_questions := [examples[skip] for skip in _NEEDS_A_SETTING if found[skip]]:
                    raise BadInput(*open_questions)
                cells = cells.take(cells.skip == Skip.NONE)
            counts[Skip.NONE] += len(cells.readings)
            self._check_span(source, cells.readings)
            yield (cells.readings, cells.snapshot), are_ends
        if resolved := repeated_hour.resolve():
            counts[Skip.REPEATED_HOUR] -= len(resolved[0])
            counts[Skip.NONE] += len(resolved[0])
            yield resolved, are_ends
        # A few bad rows are a footer or a glitch. Mostly bad rows mean that the file is misread.
        if counts.take(_MALFORMED).sum() > max(counts[Skip.NONE], 1):
            raise BadInput(*(f"{examples[s]} ({counts[s]:,} like this)" for s in _MALFORMED if counts[s]))
        self.tally.skipped.update({skip.reason: int(counts[skip]) for skip in Skip if skip and counts[skip]})
        self.tally.show({skip.reason: text for skip, text in sorted(examples.items()) if counts[skip]})
        if not counts[Skip.NONE]:
            self.tally.without_readings.append(str(source))

    def _pieces(self, source: Source) -> Iterator[tuple[Piece, Layout]]:
        for piece in read_source(source, partial(header_score, form=self.form), self.form):
            if not piece.header:  # of empty objects
                continue
            piece = piece.with_constants(folder_columns(source, piece.header, self.form))
            try:
                piece, layout = self._with_names(source, piece)
            except BadInput as error:
                raise BadInput(*(f"{piece.source}, header: {line}" for line in error.problems)) from None
            if piece.frame.height:
                yield piece, layout

    def _with_names(self, source: Source, piece: Piece) -> tuple[Piece, Layout]:
        """The name of a file or a sheet counts where the table names no meter, or no terminal."""
        meter = ""
        try:
            layout = self._layout(piece.header)
        except NoMeterColumn as error:
            if not (meter := meter_in_name(source, piece.sheet, self.tally.ids) or ""):
                raise BadInput(f"{error}, or name the file for a meter that the records list") from None
            piece = piece.with_constants({"meter_id (from the file's name)": meter})
            layout = self._layout(piece.header)
        return piece, replace(layout, terminal=terminal_in_name(source, piece.sheet, meter, self.form))

    def _layout(self, header: tuple[str, ...]) -> Layout:
        if header not in self.tally.layouts:
            self.tally.layouts[header] = find_layout(header, self.form, allow_wide=True)
        return self.tally.layouts[header]

    def _cells(self, piece: Piece, layout: Layout) -> Cells:
        is_numbered = day_numbers(piece.frame.get_columns(), layout) is not None
        numbers = self._day_numbers()[layout.header] if is_numbered else DayNumbers()
        cells = read_cells(piece.frame, layout, self.form, numbers, self._meters)
        if self.form.date_order is None and (cells.skip == np.uint8(Skip.AMBIGUOUS_DATE)).any():
            self.form = replace(self.form, date_order=self._proven_date_order())
            cells = read_cells(piece.frame, layout, self.form, numbers, self._meters)
        if piece.overfull is not None:
            cells = replace(
                cells, skip=np.where(piece.overfull[cells.rows], np.uint8(Skip.EXTRA_CELLS), cells.skip)
            )
        return cells

    def _proven_date_order(self) -> DateOrder | None:
        """One date past the 12th settles it for a whole folder of daily files."""
        orders: set[DateOrder] = set()
        for piece, layout in self._all_pieces():
            orders |= possible_date_orders(date_column(piece.frame.get_columns(), layout))
        return orders.pop() if len(orders) == 1 else None

    def _day_numbers(self) -> dict[tuple[str, ...], DayNumbers]:
        """A piece may hold only the first periods of a day, so all files are read for this once more."""
        if self._numbers is None:
            self._numbers = {}
            for piece, layout in self._all_pieces():
                columns = piece.frame.get_columns()
                if layout.date is not None and (numbers := day_numbers(columns, layout)) is not None:
                    known = self._numbers.setdefault(layout.header, DayNumbers())
                    known.add(numbers, as_text(columns[layout.date]), meter_texts(columns, layout))
        return self._numbers

    def _all_pieces(self) -> Iterator[tuple[Piece, Layout]]:
        return (one for path in self.files for source in tables_in(path, []) for one in self._pieces(source))

    def _check_span(self, source: Source, readings: Readings) -> None:
        if not len(readings):
            return
        first, last = readings.time.min() // 86_400, readings.time.max() // 86_400
        # Within a month the days between are taken to have readings, which spares a division for each.
        self._has_readings[slice(first, last + 1) if last - first <= 31 else readings.time // 86_400] = True
        if np.count_nonzero(self._has_readings) > MAX_DAYS:
            raise BadInput(
                f"{source}: the readings cover over {MAX_DAYS:,} days; check the stamps, or split them"
            )


def _example(piece: Piece, layout: Layout, cells: Cells, skip: Skip) -> str:
    row = int(cells.rows[np.argmax(cells.skip == skip)])
    used = piece.frame.row(row)
    shown = [str(used[at] if used[at] is not None else "")[:40] for at in sorted(layout.roles())[:6]]
    return f"{piece.place(row)} ({' | '.join(shown)!r}): {ADVICE[skip]}"
