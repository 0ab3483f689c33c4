"""A replay in one call, from pandas or polars frames to frames."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from topowatch.errors import BadInput
from topowatch.files.scratch import scratch_folder
from topowatch.replay.pool import area_runner
from topowatch.replay.run import replay
from topowatch.replay.settings import ReplaySettings
from topowatch.replay.typed_outputs import TABLES

Table = Any
"""A pandas or polars frame, or the path of a file."""


@dataclass(frozen=True, slots=True)
class Results:
    """The frames are pandas' if the readings were, and otherwise polars'."""

    meters: Any
    switches: Any
    alerts: Any
    summary: str


def analyse(readings: Table, meters: Table = None, switches: Table = None, **settings: Any) -> Results:
    """What `topowatch replay` finds. `settings` are its options, such as timezone="UTC" or grid="gis/".

    Raises BadInput, with one line a problem, for input that cannot be read.
    """
    if unknown := settings.keys() - (ReplaySettings.model_fields.keys() - {"jobs", "config"}):
        raise TypeError(f"analyse() has no setting {min(unknown)!r}")
    with scratch_folder() as scratch, area_runner(1) as run_areas:
        tables = {"readings": readings, "meters": meters, "switches": switches}
        files: dict[str, Any] = {
            name: _file(table, scratch / f"{name}.parquet") for name, table in tables.items()
        }
        chosen = ReplaySettings(
            **{"out": scratch / "out", **settings, **files, "readings": [files["readings"]]}
        )

        def without_scratch(line: str) -> str:
            for name in tables:
                line = line.replace(str(scratch / f"{name}.parquet"), name)
            return line

        try:
            lines = [without_scratch(line) for line in replay(chosen, run_areas)]
        except BadInput as error:
            raise BadInput(*map(without_scratch, error.problems)) from None
        frames = [pl.read_parquet((chosen.out / f"{table}.parquet").read_bytes()) for table in TABLES]
    found = [_to_pandas(frame) if _is_pandas(readings) else frame for frame in frames]
    return Results(
        found[0], found[1], found[2], "\n".join(line for line in lines if str(scratch) not in line).strip()
    )


def _file(table: Table, path: Path) -> Path | None:
    """Frames go through a file, so that they are read by the very rules of files."""
    if table is None or isinstance(table, str | os.PathLike):
        return None if table is None else Path(table)
    if _is_pandas(table):
        table = _from_pandas(table)
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        raise TypeError(f"{path.stem} must be a pandas or polars frame or a path, not {type(table).__name__}")
    table.lazy().sink_parquet(path, compression="lz4")
    return path


def _is_pandas(table: Table) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column: polars' own conversion needs pyarrow, and refuses text mixed with numbers."""
    if frame.index.dtype.kind == "M" and not frame.index.name:
        frame = frame.rename_axis("timestamp")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    columns = []
    for header, column in frame.items():
        if getattr(column.dtype, "tz", None):
            series = pl.Series(column.dt.tz_convert(None).dt.as_unit("us").to_numpy()).dt.replace_time_zone(
                "UTC"
            )
        elif column.dtype.kind == "M":
            series = pl.Series(column.dt.as_unit("us").to_numpy())
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
            series = pl.Series(column.to_numpy(), nan_to_null=True)
        else:
            codes, values = column.factorize()
            series = pl.Series([*map(str, values), None], dtype=pl.String).gather(codes)
        columns.append(series.alias(" ".join(map(str, header)) if isinstance(header, tuple) else str(header)))
    return pl.DataFrame(columns)


def _to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    result = pd.DataFrame({column.name: column.to_numpy() for column in frame})
    for name in frame.select(pl.selectors.datetime()).columns:
        result[name] = result[name].dt.tz_localize("UTC")
    return result
