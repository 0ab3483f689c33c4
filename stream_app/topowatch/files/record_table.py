"""A table that is small enough to hold as text, with its columns found by role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.cells import as_text, clean_ids
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import Roles, doubled_column, find_roles, missing_column
from topowatch.files.layers import is_layer_file, read_layers
from topowatch.files.limits import MAX_RECORDS
from topowatch.files.names import listed
from topowatch.files.pieces import Places
from topowatch.files.skips import ADVICE, Skip
from topowatch.files.tables import HeaderScore, Piece, read_pieces


@dataclass(frozen=True, slots=True)
class RecordTable:
    header: tuple[str, ...]
    position: dict[str, int]  # by role
    frame: pl.DataFrame
    """The cells as they stand in the file, as text."""
    places: Sequence[str]  # [rows], such as "meters.csv, line 7"
    source: str = ""
    notes: tuple[str, ...] = ()

    def series(self, role: str) -> pl.Series:
        """Without padding. A column that the file lacks is empty."""
        if role not in self.position:
            return pl.repeat("", len(self.places), eager=True)
        cleaned = clean_ids(written := self.frame.to_series(self.position[role]))
        return written if cleaned.equals(written) else cleaned  # a copy would take as much memory again

    def column(self, role: str) -> list[str]:
        return self.series(role).to_list()

    def header_of(self, role: str) -> str:
        return self.header[self.position[role]] if role in self.position else role

    def unused_columns(self) -> list[str]:
        """A line for the summary, if there are any."""
        unused = [name for at, name in enumerate(self.header) if name and at not in self.position.values()]
        return [f"{self.source}: columns not used: {listed(unused, 20)}"] if unused else []


def read_table(
    path: Path, roles: Roles, required: Sequence[str | Sequence[str]], form: ReadingFormat = DEFAULT_FORMAT
) -> RecordTable:
    """Each of `required` is a role, or several of which one will do."""
    choices = [[need] if isinstance(need, str) else need for need in required]
    needed = {role: roles[role] for choice in choices for role in choice}

    def missing(header: Sequence[str]) -> list[str]:
        found = find_roles(header, needed, form.columns)
        return [choice[0] for choice in choices if found.keys().isdisjoint(choice)]

    header: tuple[str, ...] = ()
    source, problems = str(path), []
    pieces: list[Piece] = []
    rows = 0
    for piece in (_layer_pieces if is_layer_file(path) else read_pieces)(
        path, lambda row: -len(missing(row)), form.encoding
    ):
        if pieces and piece.header != header:
            raise BadInput(f"{piece.source}: has other columns than {source}; keep one table in the file")
        source, header = piece.source, piece.header
        pieces.append(replace(piece, frame=_as_text(piece.frame.get_columns()[: len(header)])))
        rows += len(piece.lines)
        if piece.overfull is not None:
            problems += [
                f"{piece.place(row)}: {ADVICE[Skip.EXTRA_CELLS]}"
                for row in piece.overfull.nonzero()[0].tolist()
            ]
        if rows > MAX_RECORDS:
            raise BadInput(f"{path}: has over {MAX_RECORDS:,} rows; split it by area")
    found = find_roles(header, roles, form.columns)
    of_header = [missing_column(role, header) for role in missing(header)]
    of_header += [doubled_column(role, header, at) for role, at in found.items() if len(at) > 1]
    if of_header or problems:
        raise BadInput(*[f"{source}, header: {problem}" for problem in of_header] or problems)
    frame = pl.concat([piece.frame for piece in pieces])
    return RecordTable(header, {role: at[0] for role, at in found.items()}, frame, Places(pieces), source)


def table_of_frame(
    source: str, frame: pl.DataFrame, places: list[str], roles: Roles, form: ReadingFormat = DEFAULT_FORMAT
) -> RecordTable:
    position = {role: at[0] for role, at in find_roles(frame.columns, roles, form.columns).items()}
    return RecordTable(tuple(frame.columns), position, _as_text(frame.get_columns()), places, source)


def _as_text(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([as_text(column).alias(str(at)) for at, column in enumerate(columns)])


def _layer_pieces(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    """The layer that fits best as a table, with its points as longitude and latitude."""
    layers = list(read_layers(path, encoding))
    import shapely

    for layer in sorted(layers, key=lambda layer: -score(layer.frame.columns))[:1]:
        frame, points = layer.frame, shapely.centroid(layer.in_degrees())
        if not shapely.is_missing(points).all():
            frame = frame.with_columns(longitude=shapely.get_x(points), latitude=shapely.get_y(points))
        yield Piece(layer.source, tuple(frame.columns), frame, np.array(layer.fids), "feature")
