"""Simulates the cases, and times whole processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage
from typing import NamedTuple

TOPOWATCH = [sys.executable, "-m", "topowatch"]
_TOWN = 'base = "town-winter"\n'
_SIZED = _TOWN + "days = 14\ngrid = {{ transformers = {0}, ties = {0}, feeders = 6, homes = 100 }}"
_TEN_HOMES = "grid = { transformers = 1, feeders = 1, homes = 10, ties = 0 }"
FIELD_KINDS = ("field-british", "field-snapshots", "field-mixed-makes")
CASES = {
    "town": _TOWN,
    "large-area": 'base = "whole-town"',
    "five-areas": _TOWN + "areas = 5\ngrid = { homes = 150 }",
    "five-areas-30-days": _TOWN + "days = 30\nareas = 5\ngrid = { homes = 150 }",
    "ten-towns": _TOWN + "areas = 10",
    "ten-months": _TOWN + "days = 280",
    **{kind: f'base = "{kind}"\nareas = 5' for kind in FIELD_KINDS},
    "small-areas": _TOWN + "days = 3\nareas = 2000\nevents = []\n" + _TEN_HOMES,
    "500-channels": _SIZED.format(4),
    "5000-channels": _SIZED.format(40),
    "10000-channels": _SIZED.format(78),
}
"""As scenario files. They run for 28 days unless they say otherwise."""
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, with all children
    wall: float  # seconds
    megabytes: float  # at the peak, of the largest process


class Replay(NamedTuple):
    cost: Cost
    out: Path
    readings: int
    channels: int


def megabytes(usage: struct_rusage) -> float:
    return usage.ru_maxrss * 1024 / 1e6


def timed(*command: object) -> Cost:
    # An installed package has its bytecode, so a checkout should too.
    environment = os.environ | _ONE_THREAD | {"PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, megabytes(usage))


@dataclass
class Bench:
    scratch: Path
    cases: Path
    baseline: Sequence[str]
    runs: int = 0

    def new_path(self) -> Path:
        self.runs += 1
        return self.scratch / f"out-{self.runs}"

    def simulate(self, name: str, out: Path) -> Cost:
        scenario = self.scratch / f"{name}.toml"
        scenario.write_text(CASES[name])
        return timed(*TOPOWATCH, "simulate", "--scenario", scenario, "--out", out)

    def case(self, name: str) -> Path:
        if not (self.cases / name / "readings.parquet").exists():
            self.simulate(name, self.cases / name)
        return self.cases / name

    def run(self, command: str, name: str, *options: object, readings: Path | None = None) -> Cost:
        case = self.case(name)
        records = "--meters", case / "meters.csv", "--switches", case / "switches.csv"
        return timed(*TOPOWATCH, command, readings or case / "readings.parquet", *records, *options)

    def replay(self, name: str, *options: object, readings: Path | None = None) -> Replay:
        out = self.new_path()
        cost = self.run("replay", name, "--out", out, *options, readings=readings)
        count = json.loads((out / "summary.json").read_text())["readings"]
        return Replay(cost, out, count, len((out / "meters.csv").read_text().splitlines()) - 1)
