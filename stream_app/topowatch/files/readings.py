"""Reads files and folders of readings, and keeps account of what it leaves out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.ahead import ahead
from topowatch.files.form import DEFAULT_FORMAT, DateOrder, ReadingFormat
from topowatch.files.layout import Layout, find_layout, header_score
from topowatch.files.limits import MAX_DAYS
from topowatch.files.normalise import Cells, read_cells, stamp_column
from topowatch.files.repeated_hour import RepeatedHour
from topowatch.files.scratch import scratch_folder
from topowatch.files.skips import ADVICE, Skip
from topowatch.files.spool import by_hour, in_time_order, pack
from topowatch.files.stamps import LATEST, possible_date_orders
from topowatch.files.tables import Piece, is_table, is_workbook, read_pieces
from topowatch_core.readings import Readings

_NEEDS_A_SETTING = (Skip.NO_TIMEZONE, Skip.AMBIGUOUS_DATE)
_MALFORMED = (Skip.EXTRA_CELLS, Skip.BAD_TIMESTAMP, Skip.BAD_METER_ID, Skip.BAD_VALUE)


def read_in_time_order(
    paths: Sequence[Path], form: ReadingFormat = DEFAULT_FORMAT, skipped: Counter[str] | None = None
) -> Iterator[Readings]:
    """All batches share one `meter_ids`. Nothing is yielded before every file has been checked."""
    files = ReadingFiles(paths, form)
    numbers: dict[str, int] = {}
    rows = (pack(readings, numbered(readings, numbers), snapshot) for readings, snapshot in files.read())
    with scratch_folder() as scratch:
        hours = by_hour(rows, scratch / "hours")
        yield from in_time_order(hours, list(numbers), files.skipped)
    if skipped is not None:
        skipped.update(files.skipped)


def numbered(readings: Readings, numbers: dict[str, int]) -> NDArray[np.int32]:
    """Each reading's meter as its number in `numbers`, to which new meters are added."""
    own = list(map(numbers.get, readings.meter_ids))
    if None in own:
        own = [numbers.setdefault(meter_id, len(numbers)) for meter_id in readings.meter_ids]
    return np.array(own, np.int32).take(readings.meter)


class ReadingFiles:
    def __init__(
        self,
        paths: Sequence[Path],
        form: ReadingFormat,
        ignored: Collection[Path] = (),
        threaded: bool = False,
    ) -> None:
        """`ignored` are files and folders that may lie among the readings, such as the records."""
        self.files = _list_files(paths, {path.resolve() for path in ignored})
        self.form = form
        self._stage: Callable[[Iterator], Iterator] = ahead if threaded else iter
        self.usable = 0
        self.skipped: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        """Reason -> the first place where it applied, and the fix. Only for faults of the files."""
        self.layouts: dict[tuple[str, ...], Layout] = {}
        self._has_readings = np.zeros(LATEST // 86_400 + 2, bool)  # [days]

    def check_first_header(self) -> None:
        """A workbook is left out: it would have to be read whole, twice."""
        if not is_workbook(self.files[0]):
            next(self._pieces(self.files[0]), None)

    def read(self) -> Iterator[tuple[Readings, NDArray[np.bool_]]]:
        """The usable readings as the files hold them, and which of them are snapshots."""
        yield from self._stage(batch for path in self.files for batch in self._read_file(path))
        if not self.usable:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
            problem = f"has no usable voltage reading ({counts or 'no rows'}); export voltages"
            hint = ", or map a channel with --channels NAME=L1" if counts else ""
            others = f" and {len(self.files) - 1} more" if len(self.files) > 1 else ""
            raise BadInput(*self.examples.values() or [f"{self.files[0]}{others}: {problem}{hint}"])

    def _read_file(self, path: Path) -> Iterator[tuple[Readings, NDArray[np.bool_]]]:
        repeated_hour = RepeatedHour()
        counts = np.zeros(len(Skip), np.int64)
        examples: dict[Skip, str] = {}
        for piece, layout in self._stage(self._pieces(path)):
            cells = self._cells(piece, layout)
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
            self._check_span(path, cells.readings)
            yield cells.readings, cells.snapshot
        if resolved := repeated_hour.resolve():
            counts[Skip.REPEATED_HOUR] -= len(resolved[0])
            counts[Skip.NONE] += len(resolved[0])
            yield resolved
        # A few bad rows are a footer or a glitch. Mostly bad rows mean that the file is misread.
        if counts.take(_MALFORMED).sum() > max(counts[Skip.NONE], 1):
            raise BadInput(*(f"{examples[s]} ({counts[s]:,} like this)" for s in _MALFORMED if counts[s]))
        self.usable += int(counts[Skip.NONE])
        self.skipped.update({skip.reason: int(counts[skip]) for skip in Skip if skip and counts[skip]})
        self.examples = {s.reason: text for s, text in sorted(examples.items()) if counts[s]} | self.examples

    def _pieces(self, path: Path) -> Iterator[tuple[Piece, Layout]]:
        for piece in read_pieces(path, partial(header_score, form=self.form), self.form.encoding):
            if piece.header not in self.layouts:
                try:
                    self.layouts[piece.header] = find_layout(piece.header, self.form, allow_wide=True)
                except BadInput as error:
                    raise BadInput(*(f"{piece.source}, header: {line}" for line in error.problems)) from None
            if piece.frame.height:
                yield piece, self.layouts[piece.header]

    def _cells(self, piece: Piece, layout: Layout) -> Cells:
        cells = read_cells(piece.frame, layout, self.form)
        if self.form.date_order is None and (cells.skip == np.uint8(Skip.AMBIGUOUS_DATE)).any():
            self.form = replace(self.form, date_order=self._proven_date_order())
            cells = read_cells(piece.frame, layout, self.form)
        if piece.overfull is not None:
            cells = replace(
                cells, skip=np.where(piece.overfull[cells.rows], np.uint8(Skip.EXTRA_CELLS), cells.skip)
            )
        return cells

    def _proven_date_order(self) -> DateOrder | None:
        """One date past the 12th settles it for a whole folder of daily files."""
        orders: set[DateOrder] = set()
        for path in self.files:
            for piece, layout in self._pieces(path):
                orders |= possible_date_orders(stamp_column(piece.frame.get_columns(), layout))
        return orders.pop() if len(orders) == 1 else None

    def _check_span(self, path: Path, readings: Readings) -> None:
        self._has_readings[readings.time // 86_400] = True
        if np.count_nonzero(self._has_readings) > MAX_DAYS:
            raise BadInput(
                f"{path}: the readings cover over {MAX_DAYS:,} days; check the stamps, or split them"
            )


def _list_files(paths: Sequence[Path], ignored: set[Path]) -> list[Path]:
    files: list[Path] = []
    problems = [] if paths else ["READINGS is missing; give a file or a folder of readings"]
    for path in paths:
        if not path.exists():
            problems.append(f"{path}: no such file or folder; check the path")
        elif not path.is_dir():
            files.append(path)
        elif inside := list(_tables_in(path, ignored)):
            files += inside
        else:
            problems.append(f"{path}: holds no CSV, Parquet, JSON Lines or xlsx file; check the path")
    if problems:
        raise BadInput(*problems)
    return files


def _tables_in(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        # Hidden files, Excel's locks, Spark's markers, and notes such as README.txt hold no readings.
        if path.name.lower().startswith((".", "~$", "_", "readme", "licen")) or path.resolve() in ignored:
            continue
        if path.is_dir():
            yield from _tables_in(path, ignored | {folder.resolve()})
        elif is_table(path):
            yield path


def _example(piece: Piece, layout: Layout, cells: Cells, skip: Skip) -> str:
    row = int(cells.rows[np.argmax(cells.skip == skip)])
    used = piece.frame.row(row)
    shown = [str(used[at] if used[at] is not None else "")[:40] for at in sorted(layout.roles())[:6]]
    return f"{piece.place(row)} ({' | '.join(shown)!r}): {ADVICE[skip]}"
