"""What the metrics of 100,000 meters cost one process."""

import time
from collections.abc import Iterator
from dataclasses import replace
from timeit import repeat

from benchmarks.timing.running import Bench, Row
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch_core import AreaMonitor
from topowatch_sim import SCENARIOS, simulate_area

METERS = 100_000


def rows(bench: Bench) -> Iterator[Row]:
    area = simulate_area(SCENARIOS["town-winter"].but(days=3, events=[]))
    monitor, metrics = AreaMonitor(area.records), Metrics(900, News(3600))
    for day in area.days():
        monitor.update(day.readings)
    # A scrape reads no monitor, so one can stand for every area under different names.
    areas = round(METERS / len(area.records.meters))
    for number in range(areas):
        monitor.records = replace(area.records, area=f"area-{number}")
        metrics.adopt(monitor)

    text = metrics.text(ready=True)
    series = sum(not line.startswith(b"#") for line in text.splitlines())
    scrape = min(repeat(lambda: metrics.text(ready=True), timer=time.process_time, number=1))
    yield Row(f"A scrape, {METERS:,} meters", f"{scrape:.2f} s, {series:,} series, {len(text) / 1e6:.1f} MB")
