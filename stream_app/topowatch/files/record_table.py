"""A table that is small enough to hold as text, with its columns found by role."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from topowatch.errors import BadInput
from topowatch.files.cells import as_text, clean_ids
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import Roles, doubled_column, find_roles, missing_column
from topowatch.files.limits import MAX_RECORDS
from topowatch.files.skips import ADVICE, Skip
from topowatch.files.tables import read_pieces


@dataclass(frozen=True, slots=True)
class RecordTable:
    header: tuple[str, ...]
    position: dict[str, int]  # by role
    frame: pl.DataFrame
    """The cells as they stand in the file, as text."""
    places: list[str]  # [rows], such as "meters.csv, line 7"

    def series(self, role: str) -> pl.Series:
        """Without padding. A column that the file lacks is empty."""
        if role not in self.position:
            return pl.repeat("", len(self.places), eager=True)
        return clean_ids(self.frame.to_series(self.position[role]))

    def column(self, role: str) -> list[str]:
        return self.series(role).to_list()


def read_table(
    path: Path, roles: Roles, required: Sequence[str | Sequence[str]], form: ReadingFormat = DEFAULT_FORMAT
) -> RecordTable:
    """Each of `required` is a role, or several of which one will do."""
    choices = [[need] if isinstance(need, str) else need for need in required]

    def missing(header: Sequence[str]) -> list[str]:
        found = find_roles(header, roles, form.columns)
        return [choice[0] for choice in choices if found.keys().isdisjoint(choice)]

    header: tuple[str, ...] = ()
    source, problems = str(path), []
    frames: list[pl.DataFrame] = []
    places: list[str] = []
    for piece in read_pieces(path, lambda row: -len(missing(row)), form.encoding):
        if frames and piece.header != header:
            raise BadInput(f"{piece.source}: has other columns than {source}; keep one table in the file")
        source, header = piece.source, piece.header
        columns = piece.frame.get_columns()[: len(header)]
        frames.append(pl.DataFrame([as_text(column).alias(str(at)) for at, column in enumerate(columns)]))
        places += piece.places()
        if piece.overfull is not None:
            problems += [
                f"{piece.place(row)}: {ADVICE[Skip.EXTRA_CELLS]}"
                for row in piece.overfull.nonzero()[0].tolist()
            ]
        if len(places) > MAX_RECORDS:
            raise BadInput(f"{path}: has over {MAX_RECORDS:,} rows; split it by area")
    found = find_roles(header, roles, form.columns)
    of_header = [missing_column(role, header) for role in missing(header)]
    of_header += [doubled_column(role, header, at) for role, at in found.items() if len(at) > 1]
    if of_header or problems:
        raise BadInput(*[f"{source}, header: {problem}" for problem in of_header] or problems)
    return RecordTable(header, {role: at[0] for role, at in found.items()}, pl.concat(frames), places)
