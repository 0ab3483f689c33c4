"""Puts a worker together, and runs it until it is told to stop or a part fails."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, Timer

from aiohttp import web

from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import COMPACTED, ensure_topics
from topowatch.errors import Failure
from topowatch.live.batches import RETENTION_SECONDS
from topowatch.live.border_exchange import BorderExchange
from topowatch.live.decoding import Decoder
from topowatch.live.faust_host import FaustHost
from topowatch.live.hosting import Hosting
from topowatch.live.intake import Intake
from topowatch.live.monitors import Monitors
from topowatch.live.outlets import Outlets
from topowatch.live.records_watch import RecordsWatch
from topowatch.live.settings import WorkerSettings
from topowatch.live.timekeeper import Timekeeper
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News, history_age
from topowatch.metrics.routes import add_routes
from topowatch.process import return_freed_memory
from topowatch.review.kafka import KafkaStore
from topowatch.review.web import add_review, listening

STOP_SECONDS = 25
"""Under the 30 s that Kubernetes allows. Only a broker that is away makes stopping take this long."""

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self._records = RecordsWatch(settings)
        self._records.load()
        form, factory = settings.reading_format(), settings.monitor_factory(self._records.areas.values())
        return_freed_memory()
        news = News(
            history_age(settings.patience_seconds, factory.settings.lateness), settings.switching_log, form
        )
        decoder, partitions = Decoder(form, settings.registry()), prepare_topics(settings)
        self._review = KafkaStore(settings, settings.meters, settings.switches, form, settings.grid_source())
        self._review.set_geography(self._records.geography)
        self._metrics = Metrics(settings.cadence_minutes * 60, news, self._review.open_counts)
        for role in ("readings", "batches"):
            self._metrics.expired(settings.topic(role), 0)
        self._timekeeper = Timekeeper(settings, partitions)
        outlets = Outlets(settings, self._metrics, self._review)
        self._intake = Intake(settings, decoder, lambda: self._records.areas, outlets, self._timekeeper)
        self._borders = BorderExchange(settings, lambda: self._records.borders)
        hosting = Hosting(
            factory, Outlets(settings, self._metrics, self._review), settings, self._borders, news.work
        )
        self._monitors = Monitors(settings, partitions, self._records, hosting)
        self._stopping = Event()

    async def run(self) -> None:
        told_to_stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
        faust = FaustHost(self._settings, self._monitors, self._metrics)
        app = web.Application()
        add_routes(
            app,
            self._metrics,
            lambda: all(part.ready for part in (faust, self._intake, self._timekeeper, self._review)),
            self._settings,
        )
        add_review(app, self._review, self._settings)
        async with listening(app, self._settings) as url:
            logger.info("Metrics and the review page are at %s", url)
            await asyncio.to_thread(self._review.start)
            threads = [
                self._in_thread("intake", self._intake.run),
                self._in_thread("borders", self._borders.run),
                self._in_thread("timekeeper", self._timekeeper.run),
                self._in_thread("records", partial(self._records.run, self._review)),
            ]
            parts: list[asyncio.Future] = [
                *threads,
                asyncio.create_task(self._host(faust)),
                asyncio.create_task(told_to_stop.wait()),
            ]
            ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            failure = next(filter(None, (part.exception() for part in ended)), None)
            _give_up_in(STOP_SECONDS, failure)
            self._stopping.set()
            await faust.stop(save=failure is None)
            await asyncio.wait(threads)
            await asyncio.to_thread(self._review.stop)
        if failure:
            raise failure
        logger.info("Stopped; the state is saved")

    async def _host(self, faust: FaustHost) -> None:
        # Monitors must know the field confirmations from their first reading on.
        while not self._review.ready:
            await asyncio.sleep(0.1)
        await faust.run()

    def _in_thread(self, name: str, work: Callable[[Event], None]) -> asyncio.Future[None]:
        return asyncio.wrap_future(ThreadPoolExecutor(1, name).submit(work, self._stopping))


def prepare_topics(settings: KafkaSettings) -> int:
    """The number of partitions that the inner topic and the state table share."""
    batches, state = settings.topic("batches"), settings.topic("state")
    configs: dict[str, dict[str, str]] = {
        settings.topic(role): {} for role in ("readings", "alerts", "rejected")
    }
    configs[batches] = {"retention.ms": str(RETENTION_SECONDS * 1000)}
    partitions = ensure_topics(settings, configs)[batches]
    if (found := ensure_topics(settings, {state: COMPACTED}, partitions)[state]) != partitions:
        raise Failure(f"topic {state} has {found} partitions and {batches} has {partitions}; make them equal")
    return partitions


def _give_up_in(seconds: float, failure: BaseException | None) -> None:
    """Threads that wait for Kafka cannot be interrupted. Ending without them is as safe as a crash."""

    def give_up() -> None:
        logger.error("Ending without a last checkpoint: %s", failure or "Kafka does not answer")
        os._exit(1)

    timer = Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
