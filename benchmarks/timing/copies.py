"""Makes a fleet's input cheaply: a few simulated towns under many names, in one file a day.

python -m benchmarks.timing.copies CASE COPIES DAYS OUT
"""

import sys
from pathlib import Path

import polars as pl

NAMES = {
    "meters": ("meter_id", "area", "transformer", "feeder"),
    "switches": ("switch_id", "from", "to"),
}


def copied(table: pl.DataFrame, names: tuple[str, ...], copies: int) -> pl.LazyFrame:
    """The rows keep their order, so readings in time order mix the areas, as a head-end's export does."""
    suffixes = pl.LazyFrame({"copy": [f"-{number}" for number in range(copies)]})
    repeated = table.lazy().join(suffixes, how="cross", maintain_order="left_right")
    return repeated.with_columns(pl.col(name) + pl.col("copy") for name in names).drop("copy")


def write_fleet(case: Path, copies: int, days: int, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    readings = pl.read_parquet(case / "readings.parquet").sort("timestamp", maintain_order=True)
    by_day = readings.group_by(pl.col("timestamp").dt.date().alias("day"), maintain_order=True)
    for number, (_, day) in zip(range(1, days + 1), by_day, strict=False):
        copied(day, ("meter_id",), copies).sink_parquet(out / f"day-{number:02}.parquet", statistics=False)
    for table, names in NAMES.items():
        records = pl.read_csv(case / f"{table}.csv", infer_schema=False)
        copied(records, names, copies).sink_csv(out / f"{table}.csv")


if __name__ == "__main__":
    write_fleet(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
