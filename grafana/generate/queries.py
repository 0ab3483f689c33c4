"""PromQL that reads the same from a live worker and from a backfilled replay."""

from topowatch.metrics.backfill import JOB, SAMPLE_SECONDS
from topowatch.metrics.catalogue import ADOPTED, Metric

CHANGES = 'kind=~".+_change"'
OFFSETS = ("", " offset $__interval")


def selector(metric: Metric, *matchers: str) -> str:
    return f"{metric.name}{{{', '.join(matchers)}}}" if matchers else metric.name


def current(metric: Metric, *matchers: str) -> str:
    """One series per label set, whichever worker has the area. A replay's hourly samples are held."""
    replayed = selector(metric, *matchers, f'job="{JOB}"')
    return (
        f"max by ({', '.join(metric.labels)}) ({selector(metric, *matchers)}"
        f" or last_over_time({replayed}[{SAMPLE_SECONDS}s]))"
    )


def per_step(counter: Metric, *matchers: str) -> str:
    """What an area's counter gained in each step of a graph.

    `increase` extrapolates, and misses all that a worker raised before its first scrape. Here a count that
    is new, or that began again when its worker took the area over anew, is all gain.
    """
    now, before = (_held(selector(counter, *matchers), offset) for offset in OFFSETS)
    adopted_anew = " != ".join(_held(ADOPTED.name, offset) for offset in OFFSETS)
    gain = f"({now} - {before} >= 0 unless on (job, instance, area) {adopted_anew}) or {now}"
    return f"sum by ({', '.join(counter.labels)}) ({gain})"


def in_range(counter: Metric, *matchers: str, by: str = "") -> str:
    return f"sum by ({by}) (sum_over_time({per_step(counter, *matchers)}[$__range:$__interval]))"


def _held(series: str, offset: str) -> str:
    """Across a failed scrape, and between a replay's samples."""
    return f"last_over_time({series}[{SAMPLE_SECONDS}s]{offset})"


def rate(counter: Metric) -> str:
    return f"rate({counter.name}[$__rate_interval])"


def name_blank(query: str, label: str) -> str:
    return f'label_replace({query}, "{label}", "undecided", "{label}", "")'
