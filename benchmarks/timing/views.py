"""Serves a replay's results, and times each view of the review page and its API."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

from benchmarks.timing.running import TOPOWATCH, Row, megabytes

REPEATS = 5
LONGEST_VIEW_SECONDS = 0.3


class Subjects(NamedTuple):
    """What the views show, as written in an address."""

    alerts: list[str]
    area: str
    transformer: str
    meter: str
    switch: str
    search: str


def time_views(url: str, shown: Subjects) -> dict[str, float]:
    """Each view's seconds by the wall clock: its first request's, or the median if that is longer."""

    def decision(count: int) -> bytes:
        return json.dumps({"alerts": shown.alerts[:count], "action": "accept", "name": "x"}).encode()

    views = {
        "queue": ("/", None),
        "queue, searched": (f"/?status=all&q={shown.meter[-6:-1]}+phase", None),
        "queue, last page": (f"/?offset={len(shown.alerts) - 1}", None),
        "alert": (f"/alerts/{shown.alerts[0]}", None),
        "areas": ("/areas", None),
        "area": (f"/area?area={shown.area}", None),
        "transformer": (f"/transformer?id={shown.transformer}", None),
        "meter": (f"/meter?id={shown.meter}", None),
        "switch": (f"/switch?id={shown.switch}", None),
        "search": (f"/search?q={shown.search}", None),
        "visits": (f"/visits?area={shown.area}", None),
        "API: updates": ("/api/updates", None),
        "API: decide on 1": ("/api/decisions", decision(1)),
        "API: decide on 50": ("/api/decisions", decision(50)),
        "export page": ("/export", None),
        "API: alerts": ("/api/alerts", None),
        "API: 1,000 alerts": ("/api/alerts?limit=1000", None),
        "API: alert": (f"/api/alerts/{shown.alerts[0]}", None),
        "API: areas": ("/api/areas", None),
        "API: area": (f"/api/area?area={shown.area}", None),
        "download: corrections": ("/api/export/corrections.csv", None),
        "download: visit plan": ("/api/export/visits.csv", None),
        "download: all records": ("/api/export/meters.csv?blanks=observed", None),
    }
    seconds = {}
    for name, (path, body) in views.items():
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            with urlopen(Request(url + path, body, {"Content-Type": "application/json"})) as answer:
                answer.read()
            times.append(time.perf_counter() - started)
        seconds[name] = max(times[0], statistics.median(times))
    return seconds


def served(out: Path, shown: Subjects, meters: int, has_target: bool = True) -> Iterator[Row]:
    began = time.perf_counter()
    with subprocess.Popen(
        [*TOPOWATCH, "serve", out, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stdout.readline().split()[2].rstrip("/")
            start = time.perf_counter() - began
            views = time_views(url, shown)
        finally:
            server.terminate()
        peak = megabytes(os.wait4(server.pid, 0)[2])
    if not has_target:
        yield Row(f"`serve`, {meters:,} meters", f"ready in {start:.0f} s, {peak:,.0f} MB")
    downloads = {name.partition(": ")[2]: views.pop(name) for name in list(views) if "download" in name}
    for kind, times in (("views", views), ("downloads", downloads)):
        slowest = max(times, key=times.__getitem__)
        what, seconds = f"Slowest of {len(times)} {kind} ({slowest})", times[slowest]
        target = ("≤ 300 ms", seconds <= LONGEST_VIEW_SECONDS) if has_target else ()
        yield Row(f"{what}, {meters:,} meters", f"{seconds * 1000:,.0f} ms", *target)
