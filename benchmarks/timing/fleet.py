"""A fleet of many copies of five towns, and replays of it."""

import json
import sys
from pathlib import Path

from benchmarks.timing.running import TOPOWATCH, Bench, Cost, timed

CASE, CASE_METERS = "five-areas-30-days", 1_500


class Fleet:
    def __init__(self, bench: Bench, meters: int, days: int) -> None:
        copies = -(-meters // CASE_METERS)
        self.meters, self.out = copies * CASE_METERS, bench.new_path()
        self.folder = bench.cases / f"fleet-{meters}"
        if not (self.folder / "switches.csv").exists():  # the last to be written
            timed(
                sys.executable, "-m", "benchmarks.timing.copies", bench.case(CASE), copies, days, self.folder
            )
        self.days = sorted(self.folder.glob("day-*.parquet"))

    def replay(self, days: list[Path], *options: object) -> Cost:
        records = "--meters", self.folder / "meters.csv", "--switches", self.folder / "switches.csv"
        return timed(*TOPOWATCH, "replay", *days, *records, "--out", self.out, *options)

    def readings(self) -> int:
        return json.loads((self.out / "summary.json").read_text())["readings"]
