"""Writes a simulated case folder."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from tqdm import tqdm

from topowatch.cases.layers import LAYERS, draw, geography, write_layers
from topowatch.errors import BadInput
from topowatch.files.outputs import write_file
from topowatch.files.safe_csv import csv_bytes
from topowatch.gis.geography import Point
from topowatch_core.alerts import iso_time
from topowatch_core.readings import TERMINALS, Readings
from topowatch_core.records import AreaRecords, SwitchRecord
from topowatch_core.scoring import Truth
from topowatch_sim import Fleet, Scenario
from topowatch_sim.fleet import FleetDay

MARK = "simulation.json"
"""Says what made the folder, and that its files are nobody's own data."""
RECORD_FILES = ("meters.csv", "switches.csv")
CASE_FILES = (
    *RECORD_FILES,
    "readings.parquet",
    "power.csv",
    "switching-log.csv",
    *(f"truth/{name}.csv" for name in ("meters", "switches", "events", "happenings")),
    *(f"gis/{layer}.geojson" for layer in LAYERS),
)


def write_case(folder: Path, scenario: Scenario, seed: int = 0, gis: bool = False) -> tuple[Fleet, int]:
    """Returns the areas and the number of readings. A run that fails leaves the folder as it was."""
    _check_free(folder)
    fleet = Fleet(scenario, seed)
    switches_at_start = fleet.truth().switches
    features = [feature for area in draw(fleet.areas, seed).values() for feature in area] if gis else []
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", suffix=".part", dir=folder) as scratch:
        draft = Path(scratch)
        (draft / "truth").mkdir()
        readings = _write_days(draft, fleet, scenario)
        _write_records(draft, fleet.records, geography(features).meters)
        if gis:
            write_layers(draft / "gis", features)
        _write_truth(draft / "truth", truth := fleet.truth())
        if truth.switches:
            log = [(s.switch_id, iso_time(scenario.start_time), s.state) for s in switches_at_start]
            moves = (change for change in truth.changes or () if change.kind == "switch_change")
            log += [(move.subject, iso_time(move.changed_at), move.after) for move in moves]
            _write_csv(draft / "switching-log.csv", "switch_id,timestamp,state", log)
        _mark(folder, scenario, seed)
        for name in CASE_FILES:
            if (draft / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.move(draft / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        if (folder / "gis").is_dir() and not any((folder / "gis").iterdir()):
            (folder / "gis").rmdir()
    return fleet, readings


def write_records(folder: Path, fleet: Fleet, scenario: Scenario, seed: int) -> None:
    """Only what a worker needs before the readings flow."""
    _check_free(folder)
    if (folder / "readings.parquet").exists():
        raise BadInput(f"{folder}: holds a case, whose records would be overwritten; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    _mark(folder, scenario, seed)
    _write_records(folder, fleet.records, {})


def _check_free(folder: Path) -> None:
    if not (folder / MARK).exists() and (taken := [name for name in CASE_FILES if (folder / name).exists()]):
        raise BadInput(f"{folder}: holds {taken[0]}, which no simulation wrote; choose another folder")


def _mark(folder: Path, scenario: Scenario, seed: int) -> None:
    write_file(folder / MARK, f'{{"seed": {seed}, "scenario": {scenario.model_dump_json()}}}\n'.encode())


def _write_days(draft: Path, fleet: Fleet, scenario: Scenario) -> int:
    """Each day goes to disk as it comes, so that memory does not grow with the days."""
    meter_ids, count, happenings = pl.Series(fleet.meter_ids), 0, []
    parts: list[Path] = []
    with (draft / "power.csv").open("wb") as power:
        for day in tqdm(fleet.days(), total=scenario.days, unit="day", leave=False, disable=None):
            _power_table(day, fleet.records).write_csv(
                power, include_header=not parts, datetime_format="%FT%TZ"
            )
            parts.append(draft / f"{len(parts)}.arrow")
            _columns(day.readings).write_ipc(parts[-1])
            happenings += [happening for area in day.areas for happening in area.happenings]
            count += len(day.readings)
    pl.scan_ipc(parts, glob=False).select(
        _timestamps(pl.col("time")),
        meter_id=pl.lit(meter_ids).gather(pl.col("meter")),
        channel=pl.lit(pl.Series(TERMINALS)).gather(pl.col("terminal")),
        voltage=pl.col("voltage").cast(pl.Float64).round(3),
    ).sink_parquet(draft / "readings.parquet")
    rows = [(iso_time(h.time), h.kind, h.subject) for h in sorted(happenings, key=lambda h: h.time)]
    _write_csv(draft / "truth/happenings.csv", "timestamp,kind,subject", rows)
    return count


def _columns(readings: Readings) -> pl.DataFrame:
    return pl.DataFrame({name: getattr(readings, name) for name in ("time", "meter", "terminal", "voltage")})


def _timestamps(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1000).cast(pl.Datetime("ms", "UTC")).alias("timestamp")


def _power_table(day: FleetDay, records: Sequence[AreaRecords]) -> pl.DataFrame:
    """Each area's PV and load, in kW."""
    times = day.areas[0].times
    columns = {
        "timestamp": np.repeat(times, len(records)),
        "area": [area.area for area in records] * len(times),
        "pv": (np.ravel([area.pv for area in day.areas], "F") / 1000).round(2),
        "load": (np.ravel([area.load for area in day.areas], "F") / 1000).round(2),
    }
    return pl.DataFrame(columns).with_columns(_timestamps(pl.col("timestamp")))


def _write_records(folder: Path, records: Sequence[AreaRecords], positions: Mapping[str, Point]) -> None:
    rows = [
        {"meter_id": m.meter_id, "area": area.area, "transformer": m.transformer}
        | {"feeder": m.feeder, "phase": m.phase}
        | ({"phase_confirmed": "yes"} if m.phase_confirmed else {})
        | ({"service_transformer": m.service_transformer} if m.service_transformer else {})
        | ({"transformer_phases": str(m.transformer_phases)} if m.transformer_phases else {})
        | dict(
            zip(("longitude", "latitude"), map("{:.8f}".format, positions.get(m.meter_id, ())), strict=False)
        )
        | {name: str(value) for name, value in m.features.items()}
        for area in records
        for m in area.meters
    ]
    header = list(dict.fromkeys(name for row in rows for name in row))
    # Whoever waits for the records waits for meters.csv, so it comes last.
    _write_switches(folder, [switch for area in records for switch in area.switches])
    write_file(folder / "meters.csv", csv_bytes(header, ([row.get(name) for name in header] for row in rows)))


def _write_truth(folder: Path, truth: Truth) -> None:
    names = ["meter_id", "channel", "transformer", "feeder", "phase"]
    names += ["service_transformer"] * any(channel.service_transformer for channel in truth.channels)
    _write_csv(folder / "meters.csv", ",".join(names), map(attrgetter(*names), truth.channels))
    changes = [(iso_time(c.changed_at), c.kind, c.subject, c.before, c.after) for c in truth.changes or ()]
    _write_csv(folder / "events.csv", "changed_at,kind,subject,before,after", changes)
    _write_switches(folder, truth.switches)


def _write_switches(folder: Path, switches: Sequence[SwitchRecord]) -> None:
    if switches:
        rows = [(s.switch_id, s.from_node, s.to_node, s.state) for s in switches]
        _write_csv(folder / "switches.csv", "switch_id,from,to,state", rows)
    else:
        (folder / "switches.csv").unlink(missing_ok=True)


def _write_csv(path: Path, header: str, rows: Iterable[Sequence[str]]) -> None:
    write_file(path, csv_bytes(header.split(","), rows))
