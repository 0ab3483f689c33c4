"""The metrics of a running process. A scrape reads only what was left for it, never a monitor."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from topowatch.metrics import catalogue
from topowatch.metrics.area import KINDS, AreaSampler
from topowatch.metrics.catalogue import Samples, Series
from topowatch.metrics.news import News, event_of
from topowatch_core import AreaMonitor, Status, Topology
from topowatch_core.alerts import Alert

FAMILIES: dict[str, type[CounterMetricFamily | GaugeMetricFamily]] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
}


class Pace(NamedTuple):
    """How an area's readings are being delivered."""

    cadence_seconds: float
    delivered_from: int | None = None
    """The area's stream time when its last delivery began."""


@dataclass(slots=True)
class _Area:
    sampler: AreaSampler
    pace: Pace
    adopted_at: float
    last_delivery: float
    news: dict[Series, tuple[int, float]] = field(default_factory=dict)
    """The newest `detected_at` of each series, and the wall-clock time until which it is shown."""


class Metrics:
    """Safe to use from any thread, as long as each monitor is passed in by the thread that owns it."""

    def __init__(
        self,
        cadence_seconds: float,
        news: News,
        open_alerts: Callable[[], Mapping[str, Mapping[str, int]]] = dict,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._news, self._open_alerts, self._clock = news, open_alerts, clock
        self._lock = threading.Lock()
        self._areas: dict[str, _Area] = {}
        self._set_aside: set[str] = set()
        self._process: Samples = defaultdict(float)
        self._process[catalogue.READINGS, ()] = 0
        self._process[catalogue.CADENCE, ()] = cadence_seconds
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="topowatch", registry=self._registry)

    def adopt(
        self, monitor: AreaMonitor, earlier_alerts: Sequence[Alert] = (), pace: Pace | None = None
    ) -> Status:
        """Start showing an area. Its earlier alerts may be news that no scrape has seen yet."""
        now = self._clock()
        sampler = AreaSampler(monitor, now)
        pace = pace or Pace(self._process[catalogue.CADENCE, ()])
        # Starting from stream time keeps a restart from hiding an area's silence.
        area = _Area(sampler, pace, now, last_delivery=min(now, sampler.status.stream_time or math.inf))
        self._note_news(area, earlier_alerts, now)
        with self._lock:
            self._areas[monitor.records.area] = area
        return sampler.status

    def pace(self, area: str, pace: Pace) -> None:
        if adopted := self._areas.get(area):
            adopted.pace = pace

    def release(self, area: str) -> None:
        with self._lock:
            self._areas.pop(area, None)
            self._set_aside.discard(area)

    def observe(self, monitor: AreaMonitor, alerts: Sequence[Alert]) -> Status:
        """Call after everything that changes an adopted monitor, with the alerts that it gave."""
        area = self._areas.get(monitor.records.area)
        if area is None:  # released while its last batch was being judged
            return monitor.status()
        now, before = self._clock(), area.sampler.status
        area.sampler.observe(monitor, alerts, now)
        after = area.sampler.status
        if after.readings > before.readings:
            area.last_delivery = now
            self._add((catalogue.READINGS, ()), after.readings - before.readings)
        for reason, count in after.unused.items():
            if (added := count - before.unused.get(reason, 0)) > 0:
                self.reject(reason, added)
        self._note_news(area, alerts, now)
        return after

    def settle(self, monitor: AreaMonitor, topology: Topology | None = None) -> None:
        if area := self._areas.get(monitor.records.area):
            area.sampler.settle(monitor, self._clock(), topology)

    def set_aside(self, area: str, aside: bool) -> None:
        with self._lock:
            self._set_aside = self._set_aside | {area} if aside else self._set_aside - {area}

    def reject(self, reason: str, count: int) -> None:
        self._add((catalogue.REJECTED, (reason,)), count)

    def expired(self, topic: str, messages: int) -> None:
        self._add((catalogue.EXPIRED, (topic,)), messages)

    def consumed(self, topic: str, messages: int, waiting: int) -> None:
        with self._lock:
            self._process[catalogue.CONSUMED, (topic,)] += messages
            self._process[catalogue.BACKLOG, (topic,)] = waiting

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._add((catalogue.STAGE_SECONDS, (name,)), time.perf_counter() - started)
            self._add((catalogue.STAGE_RUNS, (name,)), 1)

    def text(self, ready: bool) -> bytes:
        with self._lock:
            self._process[catalogue.READY, ()] = ready
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        with self._lock:
            samples, areas, set_aside = dict(self._process), dict(self._areas), set(self._set_aside)
        now, open_alerts = self._clock(), self._open_alerts()
        for name, area in areas.items():
            samples |= area.sampler.samples
            samples |= _live_samples(name, area, open_alerts.get(name, {}), now)
        # An area whose monitor cannot be built is set aside without ever being adopted.
        for name in areas.keys() | set_aside:
            samples[catalogue.SET_ASIDE, (name,)] = name in set_aside

        families = {
            metric: FAMILIES[metric.type](metric.name, metric.description, labels=metric.labels)
            for metric in catalogue.METRICS
        }
        for (metric, labels), value in samples.items():
            families[metric].add_metric(labels, value)
        return list(families.values())

    def _note_news(self, area: _Area, alerts: Sequence[Alert], now: float) -> None:
        # The value is stream time, so it is the same in every run. That lets the rules tell an alert
        # that a restart or a rebalance repeats from a new one.
        news = dict(area.news)
        recent = self._news.among(alerts, now, area.pace.delivered_from)
        for alert in sorted(recent, key=lambda alert: alert.detected_at):
            switch = (alert.subject, alert.after) if alert.kind == "switch_change" else ("", "")
            series = (catalogue.NEWS, (alert.area, event_of(alert), *switch))
            news[series] = (alert.detected_at, now + self._news.max_age_seconds)
        area.news = news

    def _add(self, series: Series, amount: float) -> None:
        with self._lock:
            self._process[series] += amount


def _live_samples(name: str, area: _Area, open_alerts: Mapping[str, int], now: float) -> Samples:
    samples: Samples = {series: value for series, (value, until) in area.news.items() if now < until}
    samples[catalogue.LAST_DELIVERY, (name,)] = area.last_delivery
    samples[catalogue.AREA_CADENCE, (name,)] = area.pace.cadence_seconds
    samples[catalogue.ADOPTED, (name,)] = area.adopted_at
    if (stream_time := area.sampler.status.stream_time) is not None:
        samples[catalogue.STREAM_LAG, (name,)] = max(now - stream_time, 0)
    return samples | {(catalogue.OPEN_ALERTS, (name, kind)): open_alerts.get(kind, 0) for kind in KINDS}
