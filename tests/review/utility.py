"""A utility that replays each day from a state, reviews, and takes the exports into its GIS."""

import csv
import json

import numpy as np
import polars as pl

from tests.review.examples import rows
from topowatch.cli import main
from topowatch.review.decisions import DecisionRequest, Sighting, SightingsRequest
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import iso_time


def write(path, table, columns=()):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(columns or table[0]))
        writer.writeheader()
        writer.writerows(table)


class Utility:
    def __init__(self, folder, *areas):
        self.folder, self.log, self.names = folder, [], {}
        columns = ("meter_id", "transformer", "feeder", "phase")
        self.meters = [
            {"area": a.area} | {c: getattr(m, c) for c in columns} for a in areas for m in a.meters
        ]
        self.switches = [
            {"switch_id": s.switch_id, "from": s.from_node, "to": s.to_node, "state": s.state}
            for area in areas
            for s in area.switches
        ]

    def replay(self, readings):
        folder = self.folder
        table = {
            "timestamp": readings.time,
            "meter_id": np.array(readings.meter_ids)[readings.meter],
            "channel": np.array(["L1", "L2", "L3"])[readings.terminal],
            "voltage": readings.voltage,
        }
        pl.DataFrame(table).write_parquet(folder / "day.parquet")
        write(folder / "meters.csv", self.meters)
        write(folder / "switches.csv", self.switches)
        write(folder / "switching-log.csv", self.log, ("timestamp", "switch_id", "state", "meter_id"))
        files = [f"--{name}={folder / name}.csv" for name in ("meters", "switches", "switching-log")]
        state = f"--state={folder / 'state.zip'}"
        assert main(["replay", str(folder / "day.parquet"), *files, state, f"--out={folder / 'out'}"]) == 0

    def alerts(self):
        return [json.loads(line) for line in (self.folder / "out/alerts.jsonl").read_text().splitlines()]

    def announce(self, change):
        entry = {"switch_id": change.subject, "state": change.after}
        entry = entry if change.kind == "switch_change" else {"meter_id": change.subject}
        self.log.append(entry | {"timestamp": iso_time(change.changed_at)})

    def edit(self, meter_id, **values):
        next(row for row in self.meters if row["meter_id"] == meter_id).update(values)

    def rename(self, area, old, new):
        self.names = {key: new if name == old else name for key, name in self.names.items()} | {old: new}
        for row in (*self.meters, *self.switches):
            row.update({column: new for column, value in row.items() if value == old})
            row.update({"area": area} if "area" in row else {})

    def review(self, truth):
        """Crews visit what changed or was not seen, the desk accepts the rest, and the GIS takes it in."""
        store, true = FolderStore(self.folder / "out"), values_of(truth)
        visited = {
            s.alert.subject for s in store.queue() if s.status == "open" and s.alert.kind != "record_mismatch"
        }
        if seen := [Sighting(*key, value) for key, value in true.items() if key[0] in visited]:
            store.confirm(SightingsRequest(sightings=seen, name="Crew"))
        for standing in store.queue():
            if standing.status == "open" and standing.alert.kind == "record_mismatch":
                store.decide(DecisionRequest([standing.id], "accept", "Desk", value=standing.proposal))
        self.log = [
            entry for entry in self.log if entry.get("meter_id", entry.get("switch_id")) not in visited
        ]
        self.meters, self.switches = (
            rows(records_csv(store, t, RecordsQuery())) for t in ("meters", "switches")
        )


def values_of(truth):
    """By subject and field."""
    values = {(switch.switch_id, "state"): switch.state for switch in truth.switches}
    for channel in truth.channels:
        values[channel.meter_id, "feeder"] = channel.feeder
        values[channel.meter_id, "phase"] = values.get((channel.meter_id, "phase"), "") + channel.phase
    return values
