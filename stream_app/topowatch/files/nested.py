"""Lays nested objects out as flat tables. Files and messages share this.

    {"meter": {"id": "M1"}, "readings": [{"time": 1, "v": 230}, {"time": 2, "v": 231}]}

    meter.id  readings.time  readings.v
    M1        1              230
    M1        2              231

It works a column at a time, since a Python call for each object would cost more than the monitor does.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from types import NoneType

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.fixed_keys import FixedKeys
from topowatch.files.form import ReadingFormat
from topowatch.files.labels import meaning_of_header
from topowatch.files.layout import POSITION, reading_signs
from topowatch.files.limits import MAX_DEPTH, MAX_KEYS, MAX_NESTED_CELLS, MAX_SHAPES
from topowatch.files.nested_tables import Group, Table
from topowatch.files.nested_values import (
    NESTED,
    Values,
    all_items,
    are_nested,
    cells_at,
    column_of,
    is_repeated,
    key_sets,
    places,
    types_of,
    with_json_opened,
)
from topowatch.files.paths import segments
from topowatch.files.roles import candidates
from topowatch_core.readings import TERMINALS

_DESCRIBING = re.compile(r"(?i)(?:names|qualities|quality|flags)$")
"""Lists that say more about their object, and so become its columns."""
_DESCRIPTIONS = 4
_MAY_HOLD_JSON = re.compile(r"(?i)(?:^|\.)(?:payload|body|data|message)$")
"""A wrapper may hold its content as JSON in a text."""
_NO_READINGS = re.compile(r"(?i)(?:events|alarms|tags|attributes|properties|headers)$")


class TooComplex(Exception):
    """Past a limit. The text says which."""


def flatten(items: Values, form: ReadingFormat, by_keys: bool) -> list[Table]:
    """`by_keys` gives objects with other keys a table of their own, so that none changes how another is
    read. Otherwise a key that an object lacks is an empty cell."""
    return _Flattening(form, by_keys).tables(items, "", 0)


class _Flattening:
    def __init__(self, form: ReadingFormat, by_keys: bool) -> None:
        self._form, self._by_keys = form, by_keys
        self._splits = self._cells = 0

    def tables(self, items: Values, path: str, depth: int) -> list[Table]:
        groups = self._groups(Group(np.arange(len(items)), waiting=[(path, depth, items)]), path)
        return [table for group in groups for table in self._with_lists(group)] if len(items) else []

    def _groups(self, group: Group, root: str) -> Iterator[Group]:
        """Takes objects apart until only plain values and lists are left."""
        while group.waiting:
            path, depth, values = group.waiting[-1]
            if isinstance(values, pl.Series):
                if self._is_map(values) and len(alike := self._split(key_sets(values))) > 1:
                    for rows in alike:
                        yield from self._groups(group.take(rows), root)
                    return
                self._take_apart(group, is_item=path == root)
                continue
            types = types_of(values)
            if str in types and _MAY_HOLD_JSON.search(path) and (opened := with_json_opened(values)):
                values, types = opened, set(map(type, opened))
                group.waiting[-1] = path, depth, values
            if not any(issubclass(kind, NESTED) for kind in types) or depth >= MAX_DEPTH:
                group.columns[path] = column_of(values, types)
                group.waiting.pop()
                continue
            if NoneType in types and not self._by_keys and len(types) == 2:
                types.remove(NoneType)
                values = [(dict if dict in types else list)() if one is None else one for one in values]
            fields = self._fields(values, types, is_item=path == root)
            if fields is None:
                for rows in self._alike(values):
                    yield from self._groups(group.take(rows), root)
                return
            group.waiting.pop()
            if list in types and path != root:
                group.lists[path] = depth, values
            joint = "." if path and list not in types else ""
            group.waiting += [(f"{path}{joint}{key}", depth + 1, fields[key]) for key in reversed(fields)]
        yield group

    def _take_apart(self, group: Group, is_item: bool) -> None:
        """A typed column needs no look at its values, unless some objects are missing."""
        path, depth, column = group.waiting.pop()
        assert isinstance(column, pl.Series)
        if not column.dtype.is_nested() and column.dtype != pl.Binary:
            group.columns[path] = column
        elif column.dtype == pl.Struct and not column.has_nulls():
            fields = reversed(column.struct.unnest().get_columns())
            group.waiting += [(f"{path}{'.' * bool(path)}{one.name}", depth + 1, one) for one in fields]
        elif self._is_map(column):
            self._count(len(column), len(keys := column.head(1).map.keys()[0].to_list()))
            group.waiting += [
                (f"{path}{'.' * bool(path)}{key}", depth + 1, column.map.get(key)) for key in keys[::-1]
            ]
        elif column.dtype == pl.List and not column.has_nulls() and not is_item:
            group.lists[path] = depth, column
        else:
            group.waiting.append((path, depth, column.to_list()))

    def _fields(self, values: list, types: set[type], is_item: bool) -> dict[str, list] | None:
        """None if the values differ in shape. A list that is a list's item is a row, as in a DLMS buffer."""
        if len(types) > 1:
            return None
        if list in types:
            lengths = set(map(len, values)) if is_item else {0}
            self._count(len(values), max(lengths))
            if len(lengths) > 1:
                return None
            return {f"[{at}]": list(map(itemgetter(at), values)) for at in range(lengths.pop())}
        if isinstance(values[0], FixedKeys):
            self._count(len(values), len(values[0].__struct_fields__))
            return values[0].columns(values)
        keys = list(values[0])
        if all("schema" in one and "payload" in one for one in values):  # Kafka Connect's envelope
            return {"payload": [one["payload"] for one in values]}
        self._count(len(values), len(keys))
        if is_repeated(values):
            return {key: [value] * len(values) for key, value in values[0].items()}
        try:
            if sum(map(len, values)) == len(keys) * len(values):
                return {key: list(map(itemgetter(key), values)) for key in keys}
        except KeyError:
            pass
        if self._by_keys:
            return None
        keys = list(dict.fromkeys(chain.from_iterable(values)))
        self._count(len(values), len(keys))
        return {key: [one.get(key) for one in values] for key in keys}

    def _alike(self, values: list) -> list[list[int]]:
        if len(set(map(type, values))) > 1:
            kinds: list = [kind if kind in (dict, list) else None for kind in map(type, values)]
        elif len(set(kinds := list(map(len, values)))) == 1:  # the quicker test comes first
            kinds = list(map(frozenset, values))
        return self._split(kinds)

    def _is_map(self, column: pl.Series) -> bool:
        return self._by_keys and column.dtype == pl.Map and not column.has_nulls()

    def _split(self, kinds: list) -> list[list[int]]:
        rows: dict[object, list[int]] = defaultdict(list)
        for row, kind in enumerate(kinds):
            rows[kind].append(row)
        self._splits += len(rows) - 1
        if self._splits >= MAX_SHAPES:
            raise TooComplex(f"its objects have over {MAX_SHAPES} different shapes")
        return list(rows.values())

    def _count(self, rows: int, keys: int) -> None:
        self._cells += rows * keys
        if keys > MAX_KEYS or self._cells > MAX_NESTED_CELLS:
            raise TooComplex(
                f"its objects have over {MAX_KEYS:,} keys, or {MAX_NESTED_CELLS:,} values in all"
            )

    def _with_lists(self, group: Group) -> Iterator[Table]:
        """A list of readings gives a row for each. Any other list must not multiply the rows."""
        inner: list[list[Table]] = []
        of_values: dict[str, tuple[Values, NDArray]] = {}
        for path, (depth, lists) in group.lists.items():
            if _NO_READINGS.search(path):
                continue
            items, sizes = all_items(lists)
            if _DESCRIBING.search(path):
                self._describe(group, path, self.tables(items, path, depth + 1), sizes)
            if not are_nested(items):
                of_values[path] = items, sizes
            elif not _DESCRIBING.search(path):
                owner = np.arange(len(lists)).repeat(sizes)
                tables = self.tables(items, path, depth + 1)
                inner.append([Table(owner.take(table.origin), table.columns) for table in tables])
        inner += self._side_by_side(group, of_values)
        own = reading_signs(list(group.columns), self._form) if inner else ()
        readings = [
            tables
            for tables in inner
            if any((signs := reading_signs(list(t.columns), self._form))[0] and signs >= own for t in tables)
        ]
        # Without a list of readings, the others are laid out so that a message can name their columns.
        tables = list(chain.from_iterable(readings or (() if own and own[0] else inner[:1])))
        if not tables:
            yield group
            return
        outer = {p: one for p, one in group.columns.items() if not meaning_of_header(p, self._form).voltage}
        for table in tables:
            self._count(len(table.origin), len(outer))
            yield Table(group.origin.take(table.origin), cells_at(outer, table.origin) | table.columns)

    def _describe(self, group: Group, path: str, tables: list[Table], sizes: NDArray) -> None:
        owner, place = np.arange(len(sizes)).repeat(sizes), places(sizes)
        for table in tables:
            for at in range(min(_DESCRIPTIONS, sizes.max())):
                rows = np.flatnonzero(place.take(table.origin) == at)
                owners = owner.take(table.origin.take(rows))
                for name, column in table.columns.items() if len(rows) else ():
                    name = f"{path}[{at}]{name.removeprefix(path)}"
                    cells = column if len(rows) == len(column) else column[rows]
                    if len(rows) < len(sizes):
                        whole = group.columns.get(name, pl.Series(dtype=pl.String).clear(len(sizes)))
                        cells = whole.scatter(owners, cells.cast(pl.String))
                    group.columns[name] = cells

    def _side_by_side(self, group: Group, lists: dict[str, tuple[Values, NDArray]]) -> list[list[Table]]:
        """Lists of plain values. Those as long as the first list of voltages are its other columns."""
        first = next((path for path in lists if reading_signs([path], self._form)[0]), None)
        if first is None or not (sizes := lists[first][1]).any():
            return []
        columns = {
            path: items if isinstance(items, pl.Series) else column_of(items, set(map(type, items)))
            for path, (items, own_sizes) in lists.items()
            if np.array_equal(own_sizes, sizes)
        }
        owner, place = np.arange(len(sizes)).repeat(sizes), places(sizes)
        if reading_signs(list(columns), self._form)[1]:
            return [[Table(owner, columns)]]
        roles = {one.role for one in candidates(list(group.columns), self._form.columns)}
        meaning = meaning_of_header(first, self._form)
        is_series = self._form.interval_minutes or roles & {"channel", "length", "period"}
        if is_series or not meaning.voltage or meaning.terminal is not None or sizes.max() > len(TERMINALS):
            return [[Table(owner, columns | {POSITION: pl.Series(place)})]]
        # One for each terminal. A single-phase meter's empty L2 is no lost reading.
        columns[".".join([*segments(first)[:-1], "channel"])] = pl.Series(TERMINALS).gather(place)
        rows = np.flatnonzero(columns[first].is_not_null().to_numpy())
        return [[Table(owner.take(rows), cells_at(columns, rows))]]
