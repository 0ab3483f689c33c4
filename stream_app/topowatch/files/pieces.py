"""A part of a file's table, small enough to hold."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

HeaderScore = Callable[[Sequence[str]], int]
"""How many of the needed columns a row names. The best of the first rows is the header."""


@dataclass(frozen=True, slots=True)
class Piece:
    source: str
    """The file, and the sheet if it has sheets."""
    header: tuple[str, ...]
    frame: pl.DataFrame
    """Its columns stand in the header's order. Empty rows are left out."""
    lines: NDArray[np.integer]  # [rows], from 1
    line_word: str = "row"
    overfull: NDArray[np.bool_] | None = None  # [rows], has more cells than the header
    sheet: str = ""

    @classmethod
    def of(
        cls, source: str, header: Sequence[str], frame: pl.DataFrame, lines: NDArray, word: str = "row"
    ) -> "Piece":
        # Only a row whose first cell is empty, or starts with a space, can be empty.
        if set(frame.dtypes) == {pl.String} and (frame.to_series() < "!").fill_null(True).any():
            keep = frame.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()
            frame, lines = frame.filter(keep), lines[keep.to_numpy()]
        overfull = None
        if frame.width > len(header) and (extra := frame.to_series(-1)).null_count() < frame.height:
            overfull = (extra.str.strip_chars().fill_null("") != "").to_numpy()
        return cls(source, tuple(name.strip() for name in header), frame, lines, word, overfull)

    def with_constants(self, constants: dict[str, str]) -> "Piece":
        """With more columns, each of which says the same of every row."""
        if not constants:
            return self
        columns = self.frame.get_columns()[: len(self.header)]
        columns += (pl.repeat(text, self.frame.height, eager=True) for text in constants.values())
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        return replace(self, header=(*self.header, *constants), frame=frame)

    def place(self, row: int) -> str:
        return Places([self])[row]


class Places(Sequence[str]):
    """Where each row of these pieces stands, such as "meters.csv, line 7", worded when asked for."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = [(f"{piece.source}, {piece.line_word}", piece.lines) for piece in pieces]
        self._starts = [0, *accumulate(len(piece.lines) for piece in pieces)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: Any) -> Any:
        row = range(len(self))[row]
        number = bisect_right(self._starts, row) - 1
        words, lines = self._pieces[number]
        return f"{words} {lines[row - self._starts[number]]}"
