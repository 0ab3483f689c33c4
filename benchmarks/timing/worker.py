"""The worker on a real broker. `python -m benchmarks.live` makes one of these measurements at a time."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout

import polars as pl

from benchmarks.live.__main__ import PARTS, measure
from benchmarks.live.size import SAVED_INTERVALS
from benchmarks.timing.running import Bench, Row


def rows(bench: Bench) -> Iterator[Row]:
    with redirect_stdout(sys.stderr):
        figures = measure(list(PARTS))
    case = bench.new_path()
    seconds = bench.simulate("five-areas", case).cpu
    simulated = pl.scan_parquet(case / "readings.parquet").select(pl.len()).collect().item() / seconds
    yield from _speed(figures["throughput"], simulated)
    yield from _waits(figures["latency"], figures["recovery"])
    yield from _size(figures["memory"])


def _speed(rates: Mapping[str, float], simulated: float) -> Iterator[Row]:
    yield Row("A plain Faust agent that only decodes", _rate(rates["plain"]))
    for what, name, least in (("One reading a message", "singles", 30), ("Arrays of readings", "arrays", 50)):
        factor = rates[name] / rates["plain"]
        yield Row(what, f"{_rate(rates[name])}, {factor:.0f}× the agent", f"≥ {least}×", factor >= least)
    yield Row("`simulate`", _rate(simulated), "≥ the worker", simulated >= rates["arrays"])


def _waits(latency: Mapping[str, float], recovery: Mapping[str, float]) -> Iterator[Row]:
    yield Row(
        f"From reading to alert, {latency['alerts']:.0f} alerts at {latency['rate']:,.0f} messages a second",
        f"median {latency['median']:.1f} s, p99 {latency['p99']:.1f} s",
        "p99 ≤ 5 s",
        bool(latency["p99"] <= 5),
    )
    seconds = recovery["ready_seconds"]
    what = f"Ready again after `kill -9`, {recovery['meters']:,.0f} meters"
    yield Row(what, f"{seconds:.0f} s", "≤ 30 s", seconds <= 30)


def _size(size: Mapping[str, float]) -> Iterator[Row]:
    gigabytes = size["peak_bytes"] / 1e9
    what = f"Peak memory, {size['meters']:,.0f} meters with {size['channels']:,.0f} channels"
    yield Row(what, f"{gigabytes:.2f} GB", "< 1.5 GB", gigabytes < 1.5)
    for what, span in (
        ("… a day's readings, hour after hour without a pause", "day"),
        (f"… {SAVED_INTERVALS} intervals, with their checkpoint", "hours"),
    ):
        cpu, changelog = size[f"{span}_cpu_seconds"], size[f"{span}_changelog_bytes"]
        yield Row(what, f"{cpu:.1f} s, {changelog / 1e6:.0f} MB of changelog")
    # A whole day's readings also write what changes only at midnight.
    daily = (size["day_changelog_bytes"] + size["hours_changelog_bytes"] * 96 / SAVED_INTERVALS) / 1e9
    yield Row("… changelog of a day, from those two", f"{daily:.2f} GB", "≤ 1 GB", daily <= 1)
    ready, caught_up = size["ready_seconds"], size["caught_up_seconds"]
    cpu = size["ready_cpu_seconds"]
    waits = f"{ready:.0f} s ({cpu:.0f} s of CPU); {caught_up:.0f} s with the unsaved readings"
    yield Row("… ready again after `kill -9`", waits, "≤ 30 s", ready <= 30)


def _rate(readings: float) -> str:
    return f"{round(readings, -3):,.0f} readings a second"
