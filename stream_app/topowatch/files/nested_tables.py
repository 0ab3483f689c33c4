"""The tables that nested objects become, finished and part way through."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.nested_values import Values, cells_at


@dataclass(slots=True)
class Table:
    origin: NDArray[np.intp]  # [rows], the item that each came from, in rising order
    columns: dict[str, pl.Series] = field(default_factory=dict)

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.columns)


@dataclass(slots=True)
class Group(Table):
    """Items of one shape, part way through."""

    waiting: list[tuple[str, int, Values]] = field(default_factory=list)  # path, depth, values
    lists: dict[str, tuple[int, Values]] = field(default_factory=dict)  # path -> depth, values

    def take(self, rows: list[int]) -> "Group":
        index = np.array(rows, np.intp)

        def part(values: Values) -> Values:
            return values[index] if isinstance(values, pl.Series) else [values[row] for row in rows]

        return Group(
            self.origin.take(index),
            cells_at(self.columns, index),
            [(path, depth, part(values)) for path, depth, values in self.waiting],
            {path: (depth, part(values)) for path, (depth, values) in self.lists.items()},
        )
