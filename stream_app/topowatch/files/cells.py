"""Reads columns of ids and numbers, whatever type the file gave them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

NO_VALUE = ["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
FEW_VALUES, FIRST_ROWS = 4, 1024
"""With so few values, as of channels and units, comparing their hashes is far faster than a table."""


def as_text(column: pl.Series) -> pl.Series:
    """Empty cells become "", and a number that a tool turned into 123.0 becomes "123" again."""
    if column.dtype.is_nested():
        return pl.repeat("", len(column), eager=True)
    text = column if column.dtype == pl.String else column.cast(pl.String, strict=False)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0").replace("NaN", "")
    return text.fill_null("") if text.has_nulls() else text


def distinct(text: pl.Series) -> tuple[pl.Series, NDArray[np.intp]]:
    """The different values, and for each row its index into them, so that each is parsed once.

    They are told apart by their 64-bit hashes, which is three times as fast as a cast to an Enum.
    """
    hashes = text.hash().to_numpy().view(np.int64)
    values = text.head(FIRST_ROWS).unique(maintain_order=True)
    if len(values) <= FEW_VALUES:
        index, found = np.zeros(len(text), np.uint8), 0
        for number, value in enumerate(values.hash().to_numpy().view(np.int64)):
            matches = hashes == value
            index += matches * np.uint8(number)
            found += int(np.count_nonzero(matches))
        if found == len(text):
            return values, index.astype(np.intp)
    first, place = _first_equal(hashes), np.arange(len(text))
    rows = np.flatnonzero(first == place)
    place[rows] = np.arange(len(rows))
    return text.gather(rows), place.take(first)


def _first_equal(hashes: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each row, the first one with the same hash. Those that find another in their slot try again."""
    first, rows, own = np.empty(len(hashes), np.intp), np.arange(len(hashes)), hashes
    while len(rows):
        table = np.full(1 << len(rows).bit_length(), len(hashes))
        slot = own & (len(table) - 1)
        np.minimum.at(table, slot, rows)
        first[rows] = found = table.take(slot)
        displaced = np.flatnonzero(hashes.take(found) != own)
        rows, own = rows.take(displaced), own.take(displaced)
    return first


def clean_ids(text: pl.Series) -> pl.Series:
    """Takes off padding, and the two wrappings that keep an id text in a spreadsheet: ="007" and '=7."""
    text = text.str.strip_chars()
    if text.str.starts_with("=").any() or text.str.starts_with("'").any():
        text = text.str.replace(r"""^="([^"]*)"$|^'('*[=+\-@].*)$""", "${1}${2}")
    return text


def read_numbers(column: pl.Series) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The numbers, NaN where there is none, and which cells hold something that is not a number."""
    malformed = np.zeros(len(column), bool)
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy(), malformed
    text = column if column.dtype == pl.String else as_text(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers.to_numpy(), malformed
    values, index = distinct(text.fill_null(""))
    values = values.str.strip_chars().str.to_lowercase()
    digits = values.str.replace(r"\s*(?:v|volts?|p\.?u\.?)$", "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)
    return numbers.to_numpy()[index], (numbers.is_null() & ~values.is_in(NO_VALUE)).to_numpy()[index]
