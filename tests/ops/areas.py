"""Small simulated areas with names and dates of a test's choosing."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topowatch_core import AreaRecords, Readings
from topowatch_sim import SCENARIOS, Event, simulate_area

DAYS = 11


class Area:
    """Its readings stop at the midnight `end`, and one of its phases is recorded wrongly."""

    def __init__(self, name: str, index: int, end: int, *events: Event) -> None:
        scenario = SCENARIOS["small"].but(days=DAYS, events=events)
        simulation = simulate_area(scenario, index=index)
        days = list(simulation.days())
        self.start = end - DAYS * 86_400
        shift = self.start - scenario.start_time
        self.days: list[Readings] = [replace(day.readings, time=day.readings.time + shift) for day in days]
        self.changes = [
            replace(one, changed_at=one.changed_at + shift) for day in days for one in day.changes
        ]
        meters = list(simulation.records.meters)
        wrong = next(at for at, meter in enumerate(meters) if meter.phase == "A")
        meters[wrong] = replace(meters[wrong], phase="B")
        self.records = AreaRecords(name, tuple(meters), simulation.records.switches)
        for readings in self.days:
            readings.voltage[-1] = np.float32(65535)  # a sentinel, so that something is rejected

    def switchings(self) -> set[tuple[str, str]]:
        return {(change.subject, change.after) for change in self.changes if change.kind == "switch_change"}


def write_csv(path: Path, header: str, rows: Sequence[Sequence[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def write_records(folder: Path, areas: Sequence[Area]) -> tuple[Path, Path]:
    records = [area.records for area in areas]
    meters = [(m.meter_id, one.area, m.transformer, m.feeder, m.phase) for one in records for m in one.meters]
    switches = [(s.switch_id, s.from_node, s.to_node, s.state) for one in records for s in one.switches]
    return (
        write_csv(folder / "meters.csv", "meter_id,area,transformer,feeder,phase", meters),
        write_csv(folder / "switches.csv", "switch_id,from,to,state", switches),
    )
