"""A replay's metrics in stream time, as OpenMetrics text that `promtool` turns into Prometheus blocks."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from topowatch.metrics import catalogue
from topowatch.metrics.area import DAY_SECONDS, STATE_VALUES, AreaSampler
from topowatch.metrics.catalogue import METRICS, Metric, Series
from topowatch_core import AreaMonitor, Readings
from topowatch_core.alerts import Alert

JOB = "topowatch-replay"
SAMPLE_SECONDS = 3600
"""Alerts take hours, so finer samples would only make the file larger. The dashboards hold each this long."""
LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

MAX_HELD_HOURS = 31 * 24
"""A value is not written across a longer gap in the readings."""

Step = tuple[int, int, float]
"""The first hour, the hour after the last, and the value in between. Hours count from the epoch."""
SeriesHistory = dict[Series, list[Step]]


class History:
    """Stands in for a monitor during a replay. It samples once a day, and puts each alert at its hour."""

    def __init__(self, monitor: AreaMonitor) -> None:
        self.series: SeriesHistory = {}
        self._monitor = monitor
        self._clock = 0  # in place of the wall clock, by which the sampler paces its counts
        self._sampler = AreaSampler(monitor, self._clock)
        self._held = dict(self._sampler.samples)
        self._hour = _hour_of(self._sampler.status.stream_time)
        """The first for which `_held` holds, and which has not been added to the series."""
        self._alerts: list[Alert] = []
        self._day: int | None = None

    def update(self, readings: Readings) -> list[Alert]:
        """`readings` are sorted by time."""
        day_starts = np.flatnonzero(np.diff(readings.time // DAY_SECONDS)) + 1
        alerts: list[Alert] = []
        for start, stop in pairwise([0, *day_starts.tolist(), len(readings)] if len(readings) else []):
            day = int(readings.time[start]) // DAY_SECONDS
            if self._day not in (None, day):
                self._sample()
            self._day, found = day, self._monitor.update(readings.take(slice(start, stop)))
            self._alerts += found
            alerts += found
        return alerts

    def flush(self) -> list[Alert]:
        alerts = self._monitor.flush()
        self._alerts += alerts
        self._sample()
        if self._hour is not None:
            self._hold_until(self._hour + 1)
        return alerts

    def _sample(self) -> None:
        self._clock += DAY_SECONDS
        self._sampler.observe(self._monitor, self._alerts, self._clock)
        if (hour := _hour_of(self._sampler.status.stream_time)) is None:
            self._held, self._alerts = dict(self._sampler.samples), []
            return
        for alert in sorted(self._alerts, key=lambda alert: alert.detected_at):
            self._hold_until(min(hour, alert.detected_at // SAMPLE_SECONDS + 1))
            area = self._monitor.records.area
            self._held[catalogue.ALERTS, (area, alert.kind)] += 1
            if alert.kind == "switch_change":
                self._held[catalogue.SWITCH_STATE, (area, alert.subject)] = STATE_VALUES[alert.after]
        self._hold_until(hour)
        self._held, self._alerts = dict(self._sampler.samples), []

    def _hold_until(self, hour: int) -> None:
        start = hour if self._hour is None else self._hour
        self._hour, stop = max(start, hour), min(hour, start + MAX_HELD_HOURS)
        if start >= stop:
            return
        for series, value in self._held.items():
            steps = self.series.setdefault(series, [])
            if steps and steps[-1][1:] == (start, value):
                steps[-1] = (steps[-1][0], stop, value)
            else:
                steps.append((start, stop, value))


def _hour_of(stream_time: int | None) -> int | None:
    """The hour at whose start it has been reached."""
    return None if stream_time is None else stream_time // SAMPLE_SECONDS + 1


def write_openmetrics(path: Path, histories: Sequence[SeriesHistory]) -> None:
    # The client library builds its whole text in memory, which a winter of a fleet would not fit in.
    families: dict[Metric, list] = {metric: [] for metric in METRICS}
    for history in histories:
        for (metric, labels), steps in history.items():
            families[metric].append((labels, steps))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for metric, members in families.items():
            if members:
                family = metric.name.removesuffix("_total")
                file.write(f"# HELP {family} {metric.description}\n# TYPE {family} {metric.type}\n")
            for labels, steps in members:
                name = _series_name(metric, labels)
                for start, stop, value in steps:
                    opening = f"{name} {value:.12g} "
                    file.write(opening + opening.join(_line_ends(start, stop)))
        file.write("# EOF\n")


@lru_cache(256)
def _line_ends(start: int, stop: int) -> list[str]:
    return [f"{hour * SAMPLE_SECONDS}\n" for hour in range(start, stop)]


def _series_name(metric: Metric, labels: Sequence[str]) -> str:
    pairs = [("job", JOB), *zip(metric.labels, labels, strict=True)]
    text = ",".join(f'{key}="{value.translate(LABEL_ESCAPES)}"' for key, value in pairs if value)
    return f"{metric.name}{{{text}}}"
