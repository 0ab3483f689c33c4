"""The recorded meters in columns, so that a fleet's take little memory."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.record_cells import COLUMN_TYPES
from topowatch.files.record_rows import Row, values_of
from topowatch_core.methods import RECORD_FEATURES
from topowatch_core.records import MeterRecord

SHARED_ROLES = ("area", "transformer", "feeder", "service_transformer")
_OWN_ROLES = ("meter_id", "phase", "phase_confirmed", "connection_point", "transformer_phases", "valid_from")
_HAS_NO_AREA = pl.col("area").is_null() & pl.col("transformer").is_null()


class MeterTable:
    """Meters with the same SHARED_ROLES have one of the `rows`, in which those names may be corrected."""

    def __init__(self, frame: pl.DataFrame, places: Sequence[str], apart: Collection[str] = ()) -> None:
        """`frame` has the meters by role, and the `row` of `places`. Those named in `apart` share no row."""
        blank = (pl.lit(None, pl.String).alias(role) for role in SHARED_ROLES if role not in frame.columns)
        frame = _with_areas_from_feeders(frame.with_columns(blank), places)
        is_apart = pl.col("meter_id").is_in(list(apart)) | _HAS_NO_AREA
        groups = frame.with_row_index().group_by(
            *SHARED_ROLES, apart=pl.when(is_apart).then("row"), maintain_order=True
        )
        shared = groups.agg("index", pl.first("meter_id", "row"), count=pl.len())
        self.rows = {
            values.pop("meter_id"): Row(places[values.pop("row")], values, values.pop("count"))
            for values in values_of(shared.drop("index", "apart"))
        }
        """By the id of the first meter that has each."""
        self._values = [row.values for row in self.rows.values()]
        number = np.empty(len(frame), np.uint32)
        number[shared["index"].explode()] = np.arange(len(shared)).repeat(shared["count"])
        self._frame = frame.drop(*SHARED_ROLES, "row").with_columns(shared=number)

    def __len__(self) -> int:
        return len(self._frame)

    def select(self, *roles: str) -> pl.DataFrame:
        """Null where a record does not say."""
        return pl.DataFrame([self._column(role) for role in roles])

    def records(self) -> Iterator[tuple[str, tuple[MeterRecord, ...]]]:
        """Area by area. Both are sorted, so that the order of the rows changes no result."""
        areas = rows_by_area(self.select("area"))
        roles = [role for role in (*_OWN_ROLES, *RECORD_FEATURES, "shared") if role in self._frame.columns]
        frame = self._frame.select(roles)
        for area in sorted(areas):
            yield area, tuple(map(self._record, values_of(frame[areas[area]].sort("meter_id"))))

    def _record(self, values: dict[str, Any]) -> MeterRecord:
        features = {feature: values.pop(feature) for feature in RECORD_FEATURES if feature in values}
        values |= self._values[values.pop("shared")]
        del values["area"]
        return MeterRecord(**values, features=features)

    def _column(self, role: str) -> pl.Series:
        if role in SHARED_ROLES:
            return pl.Series(role, [values.get(role) for values in self._values], pl.String).gather(
                self._frame["shared"]
            )
        return self._frame.get_column(
            role, default=pl.Series(role, dtype=COLUMN_TYPES[role]).clear(len(self))
        )


def rows_by_area(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Both in the frame's order."""
    areas = frame.select("area").with_row_index().group_by("area", maintain_order=True).agg("index")
    return dict(zip(areas["area"], areas["index"], strict=True))


def _with_areas_from_feeders(frame: pl.DataFrame, places: Sequence[str]) -> pl.DataFrame:
    """Behind service transformers, a medium-voltage feeder is the least that can be watched."""
    is_behind = _HAS_NO_AREA & pl.col("service_transformer").is_not_null()
    behind = frame.filter(is_behind)
    if behind.is_empty():
        return frame
    if behind["feeder"].null_count() == len(behind) > len(frame) / 2:
        count = behind["service_transformer"].n_unique()
        raise BadInput(
            f"{places[behind['row'][0]]}: {len(behind):,} meters on {count:,} transformers: "
            "these are service transformers, too small to be watched one by one; "
            "add a column with each meter's feeder or substation"
        )
    of_transformer = pl.col("feeder").filter(is_behind).drop_nulls().last().over("service_transformer")
    return frame.with_columns(
        area=pl.when(is_behind).then(pl.coalesce("feeder", of_transformer)).otherwise("area")
    )
