"""Do the workers keep up?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.generate import parts
from grafana.generate.queries import rate
from topowatch.metrics import catalogue as metrics

WORKER = "{{instance}}"


def build() -> Dashboard:
    stage_seconds = f"sum by (stage) ({rate(metrics.STAGE_SECONDS)})"
    lag, stream_time = metrics.STREAM_LAG.name, metrics.STREAM_TIME.name
    readings = f"round(sum(increase({metrics.READINGS.name}[$__range])))"
    speed = parts.graph("Stream speed", {"mean area": f"avg(deriv({stream_time}[$__rate_interval]))"})
    return parts.board(
        "service",
        "service health",
        parts.number("Workers up", 'sum(up{job="topowatch"})'),
        parts.number("Workers ready", f"sum({metrics.READY.name})"),
        parts.number("Areas set aside", f"sum({metrics.SET_ASIDE.name})"),
        parts.number("Longest silence of an area", f"time() - min({metrics.LAST_DELIVERY.name})", "s"),
        parts.number("Readings in this time range", readings, "short"),
        parts.number("Rejects since the workers started", f"sum({metrics.REJECTED.name})", "short"),
        parts.graph("Readings per second", {WORKER: rate(metrics.READINGS)}, "short"),
        parts.graph("Rejects per second", {"{{reason}}": f"sum by (reason) ({rate(metrics.REJECTED)})"}),
        parts.graph("Messages waiting", {"{{topic}}": f"sum by (topic) ({metrics.BACKLOG.name})"}, "short"),
        parts.graph("Areas per worker", {WORKER: f"count by (instance) ({metrics.SET_ASIDE.name})"}),
        parts.graph("Stream lag", {"worst area": f"max({lag})", "median area": f"quantile(0.5, {lag})"}, "s"),
        speed.description(
            "Seconds of readings per second: 1 on average, more in a catch-up or a simulation."
        ),
        parts.graph("Time per stage, as a share of one thread", {"{{stage}}": stage_seconds}, "percentunit"),
        parts.graph(
            "Mean time of one run of a stage",
            {"{{stage}}": f"{stage_seconds} / (sum by (stage) ({rate(metrics.STAGE_RUNS)}) > 0)"},
            "s",
        ),
        parts.graph(
            "CPU", {WORKER: "rate(topowatch_process_cpu_seconds_total[$__rate_interval])"}, "percentunit"
        ),
        parts.graph("Memory", {WORKER: "topowatch_process_resident_memory_bytes"}, "bytes"),
    ).link(parts.review_link("Areas on the review page", "/areas"))
