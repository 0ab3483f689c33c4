"""PromQL that reads the same from a live worker and from a backfilled replay."""

from topowatch.metrics.backfill import JOB, SAMPLE_SECONDS
from topowatch.metrics.catalogue import Metric

CHANGES = 'kind=~".+_change"'


def selector(metric: Metric, *matchers: str) -> str:
    return f"{metric.name}{{{', '.join(matchers)}}}" if matchers else metric.name


def current(metric: Metric, *matchers: str, offset: str = "") -> str:
    """One series per label set, whichever worker has the area. A replay's hourly samples are held."""
    replayed = selector(metric, *matchers, f'job="{JOB}"')
    return (
        f"max by ({', '.join(metric.labels)}) ({selector(metric, *matchers)}{offset}"
        f" or last_over_time({replayed}[{SAMPLE_SECONDS}s]{offset}))"
    )


def per_step(counter: Metric, *matchers: str) -> str:
    """What a counter gained in each step of a graph: whole numbers, where `increase` extrapolates."""
    earlier = current(counter, *matchers, offset=" offset $__interval")
    return f"clamp_min({current(counter, *matchers)} - {earlier}, 0)"


def in_range(counter: Metric, *matchers: str, by: str = "") -> str:
    return f"round(sum by ({by}) (increase({selector(counter, *matchers)}[$__range])))"


def rate(counter: Metric) -> str:
    return f"rate({counter.name}[$__rate_interval])"


def name_blank(query: str, label: str) -> str:
    return f'label_replace({query}, "{label}", "undecided", "{label}", "")'
