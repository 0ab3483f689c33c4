"""A replay's metrics in stream time, as OpenMetrics text that `promtool` turns into Prometheus blocks."""

from array import array
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from topowatch.metrics.area import AreaSampler
from topowatch.metrics.catalogue import METRICS, Metric, Series
from topowatch_core import AreaMonitor, Readings
from topowatch_core.alerts import Alert

JOB = "topowatch-replay"
SAMPLE_SECONDS = 3600
"""Alerts take hours, so finer samples would only make the file larger. The dashboards hold each this long."""
LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

SeriesHistory = dict[Series, tuple["array[int]", "array[float]"]]
"""The times and the values of each series."""


class History:
    """Stands in for a monitor during a replay, and samples it after every hour of readings."""

    def __init__(self, monitor: AreaMonitor) -> None:
        self.series: SeriesHistory = {}
        self._monitor = monitor
        self._sampler = AreaSampler(monitor, now=0)
        self._hour_end = 0

    def update(self, readings: Readings) -> list[Alert]:
        """`readings` are sorted by time."""
        hour_starts = np.flatnonzero(np.diff(readings.time // SAMPLE_SECONDS)) + 1
        alerts: list[Alert] = []
        for start, stop in pairwise([0, *hour_starts.tolist(), len(readings)]):
            alerts += self._sample(self._monitor.update(readings.take(slice(start, stop))))
        return alerts

    def flush(self) -> list[Alert]:
        return self._sample(self._monitor.flush())

    def _sample(self, alerts: list[Alert]) -> list[Alert]:
        self._sampler.observe(self._monitor, alerts, now=self._hour_end + SAMPLE_SECONDS)
        if (stream_time := self._sampler.status.stream_time) is not None:
            self._hour_end = (stream_time // SAMPLE_SECONDS + 1) * SAMPLE_SECONDS
            for series, value in self._sampler.samples.items():
                times, values = self.series.setdefault(series, (array("q"), array("d")))
                if times and times[-1] == self._hour_end:
                    values[-1] = value
                else:
                    times.append(self._hour_end)
                    values.append(value)
        return alerts


def write_openmetrics(path: Path, histories: Sequence[SeriesHistory]) -> None:
    # The client library builds its whole text in memory, which a winter of a fleet would not fit in.
    families: dict[Metric, list] = {metric: [] for metric in METRICS}
    for history in histories:
        for (metric, labels), samples in history.items():
            families[metric].append((labels, *samples))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for metric, members in families.items():
            if members:
                family = metric.name.removesuffix("_total")
                file.write(f"# HELP {family} {metric.description}\n# TYPE {family} {metric.type}\n")
            for labels, times, values in members:
                name = _series_name(metric, labels)
                samples_in_order = zip(times, values, strict=True)
                file.writelines(f"{name} {value:.12g} {time}\n" for time, value in samples_in_order)
        file.write("# EOF\n")


def _series_name(metric: Metric, labels: Sequence[str]) -> str:
    pairs = [("job", JOB), *zip(metric.labels, labels, strict=True)]
    text = ",".join(f'{key}="{value.translate(LABEL_ESCAPES)}"' for key, value in pairs if value)
    return f"{metric.name}{{{text}}}"
