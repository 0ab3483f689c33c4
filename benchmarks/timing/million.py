"""A million meters: a replay of three days with `--jobs 2`, and the review page on its results."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing.fleet import Fleet
from benchmarks.timing.running import Bench, Row
from benchmarks.timing.views import Subjects, served

METERS, DAYS = 1_000_000, 3


def rows(bench: Bench) -> Iterator[Row]:
    fleet = Fleet(bench, METERS, DAYS)
    cost = fleet.replay(fleet.days, "--jobs", 2)
    yield Row(
        f"{DAYS} days of {fleet.meters:,} meters, `--jobs 2`",
        f"{fleet.readings() / 1e6:.0f} M readings in {cost.cpu:.0f} s ({cost.wall:.0f} s by the clock), "
        f"{cost.megabytes:,.0f} MB",
    )
    shown, size = _subjects(fleet), sum(path.stat().st_size for path in fleet.out.rglob("*"))
    yield Row("… its results", f"{len(shown.alerts):,} alerts, {size / 1e6:,.0f} MB")
    yield from served(fleet.out, shown, fleet.meters, has_target=False)


def _subjects(fleet: Fleet) -> Subjects:
    with (fleet.out / "alerts.jsonl").open() as lines:
        alerts = [json.loads(line)["id"] for line in lines]
    meter, switch = (_first_row(fleet.folder / f"{table}.csv") for table in ("meters", "switches"))
    names = meter["area"], meter["transformer"], meter["meter_id"], switch["switch_id"]
    return Subjects(alerts, *names, search=meter["meter_id"][:-2])


def _first_row(path: Path) -> dict[str, str]:
    with path.open() as file:
        return next(csv.DictReader(file))
