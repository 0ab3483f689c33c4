"""The values that many objects have under one key, whether Python's or a typed column's."""

from itertools import chain
from operator import is_
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.fixed_keys import FixedKeys
from topowatch.files.json_text import parse_json

NESTED = dict, list, FixedKeys
_DTYPES = {str: pl.String, float: pl.Float64, int: pl.Int64}

Values = list[Any] | pl.Series
"""Parsed JSON, or a column of Avro or Parquet."""


def cells_at(columns: dict[str, pl.Series], rows: NDArray[np.intp]) -> dict[str, pl.Series]:
    """Polars takes longer to accept the rows than to gather them, so they are converted once."""
    index = pl.Series(rows.astype(np.uint32))
    return {path: column[index] for path, column in columns.items()}


def is_repeated(values: list) -> bool:
    """One text or container many times, as where a constant part of many messages was parsed once."""
    is_likely = len(values) > 1 and values[0] is values[-1] and isinstance(values[0], str | dict | list)
    return is_likely and values.count(values[0]) == len(values)


def types_of(values: list) -> set[type]:
    is_uniform = values and (isinstance(values[0], FixedKeys) or is_repeated(values))
    return set(map(type, values[:1] if is_uniform else values))


def all_items(lists: Values) -> tuple[Values, NDArray[np.intp]]:
    """Of all the lists, end to end, and how many each has."""
    if isinstance(lists, pl.Series):
        return lists.explode(empty_as_null=False), lists.list.len().to_numpy().astype(np.intp)
    if is_repeated(lists):
        return lists[0] * len(lists), np.full(len(lists), len(lists[0]))
    return list(chain.from_iterable(lists)), np.fromiter(map(len, lists), np.intp, len(lists))


def key_sets(maps: pl.Series) -> list[int]:
    """Equal for those that have the same keys."""
    return maps.map.keys().list.sort().hash().to_list()


def are_nested(items: Values) -> bool:
    if isinstance(items, pl.Series):
        return items.dtype.is_nested()
    return isinstance(next((item for item in items if item is not None), None), NESTED)


def places(sizes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Of each item in its own list."""
    return np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)


def with_json_opened(values: list) -> list | None:
    """With each text that is a JSON object or array parsed; None if there is none."""

    def opened(value: Any) -> Any:
        try:
            return parse_json(value) if isinstance(value, str) and value.startswith(("{", "[")) else value
        except ValueError:
            return value

    contents = list(map(opened, values))
    return None if all(map(is_, contents, values)) else contents


def column_of(values: list, types: set[type]) -> pl.Series:
    if types == {str} and is_repeated(values):
        return pl.Series(values[:1]).new_from_index(0, len(values))
    kinds = types - {NoneType}
    kind = float if kinds == {int, float} else next(iter(kinds), str) if len(kinds) < 2 else None
    if kind in _DTYPES:
        try:
            return pl.Series(values, dtype=_DTYPES[kind])
        except (TypeError, OverflowError):  # a number that 64 bits do not hold
            pass
    return pl.Series(list(map(_text, values)), dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, NESTED):
        return None
    if isinstance(value, bytes):
        return value.hex()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
