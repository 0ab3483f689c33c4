"""Feeds a simulated area to a monitor, and its findings to the page, the metrics and the terminal."""

import asyncio
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from aiohttp import web

from topowatch.cases.layers import draw, geography
from topowatch.cases.writing import write_records
from topowatch.demo.commentary import Commentary, say
from topowatch.demo.scenario import WARM_UP_DAYS, demo_scenario
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch.metrics.routes import add_routes
from topowatch.review.settings import WebSettings
from topowatch.review.snapshot import Snapshot
from topowatch.review.store import ReviewStore
from topowatch.review.web import add_review, listening
from topowatch_core import AreaMonitor, Readings
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.scoring.truth import Change
from topowatch_sim import Fleet

STEP_SECONDS = 3600


class Demo:
    def __init__(self, folder: Path, seed: int, days: int | None) -> None:
        """`folder` takes the record files, from which the page exports corrected ones."""
        scenario = demo_scenario()
        fleet = Fleet(scenario, seed)
        write_records(folder, fleet, scenario, seed)
        (area,) = fleet.areas
        self._days = islice(area.days(), days and WARM_UP_DAYS + days)
        self._records = area.records
        self._monitor = AreaMonitor(area.records)
        self._store = ReviewStore(folder / "meters.csv", folder / "switches.csv")
        self._store.set_geography(
            {name: geography(features) for name, features in draw([area], seed).items()}
        )
        self._confirmations = self._store.confirmations(area.records.area)
        # Simulated time is the present here, whatever its date, so no change counts as history.
        self._metrics = Metrics(INTERVAL_SECONDS, News(math.inf), self._store.open_counts)
        self._metrics.adopt(self._monitor)
        self.commentary = Commentary()

    async def serve(self, settings: WebSettings, speed: float) -> None:
        app = web.Application()
        add_routes(app, self._metrics, lambda: True, settings)
        add_review(app, self._store, settings)
        async with listening(app, settings) as url:
            say(f"Review page: {url}/\nMetrics:     {url}/metrics\n")
            say(f"A simulated grid of {len(self._records.meters)} meters, with blank and wrong records.")
            say(f"Learning it from {WARM_UP_DAYS} days of voltages. Ctrl-C stops the demo.\n")
            for day in islice(self._days, WARM_UP_DAYS):
                await asyncio.to_thread(self._step, day.readings, [])
            say(f"\nNow changes are planted, and a day takes {86_400 / speed:.3g} seconds.\n")
            for readings, planted in self._steps():
                pause = asyncio.sleep(STEP_SECONDS / speed)
                await asyncio.gather(asyncio.to_thread(self._step, readings, planted), pause)

    def _steps(self) -> Iterator[tuple[Readings, list[Change]]]:
        for day in self._days:
            for start in range(day.times[0], day.times[-1] + 1, STEP_SECONDS):
                stop = start + STEP_SECONDS
                readings = day.readings.take((day.taken_at >= start) & (day.taken_at < stop))
                yield readings, [change for change in day.changes if start <= change.changed_at < stop]

    def _step(self, readings: Readings, planted: list[Change]) -> None:
        store, monitor = self._store, self._monitor
        if (confirmations := store.confirmations(self._records.area)) != self._confirmations:
            self._confirmations = confirmations
            monitor.set_records(store.confirmed(self._records))
        with self._metrics.stage("monitor"):
            alerts = monitor.update(readings)
        self._metrics.observe(monitor, alerts)
        store.add_snapshot(
            Snapshot.taken(self._records, monitor.topology(), monitor.status(), monitor.voltages())
        )
        store.add_alerts(alerts)
        self.commentary.tell(planted, alerts)
