"""What the metrics of 100,000 meters cost one process: `python benchmarks/scrape.py`."""

import time
from dataclasses import replace
from timeit import repeat

from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch_core import AreaMonitor
from topowatch_sim import SCENARIOS, simulate_area

METERS = 100_000


def main() -> None:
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
    observe = min(repeat(lambda: metrics.observe(monitor, []), timer=time.process_time, number=100)) / 100
    print(f"{areas} areas of {len(area.records.meters)} meters and {len(area.records.switches)} switches")
    print(f"a scrape: {series:,} series, {len(text) / 1e6:.1f} MB, {scrape:.2f} CPU-seconds")
    print(f"after each batch of an area: {observe * 1000:.2f} CPU-milliseconds")


if __name__ == "__main__":
    main()
