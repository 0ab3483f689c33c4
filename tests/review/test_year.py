"""Daily replays from a state, while the grid, the GIS and the switching log change and people review.

The suite runs the first weeks. For the whole year: SIMULATED_DAYS=365 pytest tests/review/test_year.py
"""

import csv
import json
import os
from itertools import islice

import numpy as np
import polars as pl

from tests.review.examples import rows
from topowatch.cli import main
from topowatch.review.decisions import DecisionRequest, Sighting, SightingsRequest
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import iso_time
from topowatch_sim import Event, small_area

DAYS, QUIET_DAYS = int(os.environ.get("SIMULATED_DAYS", 28)), 9
KINDS = ("phase", "transfer", "phase", "feeder", "phase")


def write(path, table, columns=()):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(columns or table[0]))
        writer.writeheader()
        writer.writerows(table)


class Utility:
    def __init__(self, folder, records):
        self.folder, self.log, self.names = folder, [], {}
        columns = ("meter_id", "transformer", "feeder", "phase")
        self.meters = [{"area": records.area} | {c: getattr(m, c) for c in columns} for m in records.meters]
        self.switches = [
            {"switch_id": s.switch_id, "from": s.from_node, "to": s.to_node, "state": s.state}
            for s in records.switches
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


def test_the_records_end_right_and_no_stale_alert_is_open(tmp_path):
    days = range(6, DAYS - QUIET_DAYS, 4 if DAYS < 100 else 9)
    events = (Event(kind=KINDS[n % len(KINDS)], day=day + 0.4) for n, day in enumerate(days))
    area = small_area(*events, days=DAYS, records={"phase_wrong": 0.1})
    utility, changes = Utility(tmp_path, area.records), []
    newcomer = utility.meters.pop()
    for number, day in enumerate(islice(area.days(), DAYS)):
        for change in day.changes:
            changes.append(change)
            utility.announce(change)
            if change.kind == "phase_change" and len(changes) % 3 == 1:
                utility.edit(change.subject, phase=change.after)
        if number == 3:
            utility.meters.append(newcomer)
        if number == 8:
            utility.log.append({"timestamp": iso_time(int(day.times[40])), "meter_id": newcomer["meter_id"]})
        if number % 120 == 16:
            utility.rename(f"district {number}", utility.names.get("T1", "T1"), f"North {number}")
        utility.replay(day.readings)
        if (DAYS - number) % 7 == 3:
            utility.review(area.truth())

    recorded = {
        (row["meter_id"], field): row[field] for row in utility.meters for field in ("feeder", "phase")
    }
    recorded |= {(row["switch_id"], "state"): row["state"] for row in utility.switches}
    assert recorded == values_of(area.truth())
    assert [
        standing.alert for standing in FolderStore(tmp_path / "out").queue() if standing.status == "open"
    ] == []

    alerts = [json.loads(line) for line in (tmp_path / "out/alerts.jsonl").read_text().splitlines()]
    found = {(alert["kind"], alert["subject"]) for alert in alerts}
    assert np.mean([(change.kind, change.subject) in found for change in changes]) > 0.8
    assert {"unknown_meter", "work_not_seen"} <= {alert["field"] for alert in alerts}
    # Where a crew found the record right after all, nothing tells the monitor so.
    refuted = {
        standing.id for standing in FolderStore(tmp_path / "out").queue() if "outranks" in standing.reason
    }
    withdrawn = {alert.get("withdraws") for alert in alerts} | refuted
    latest = {(alert["subject"], alert["field"]): alert for alert in alerts if "withdraws" not in alert}
    assert [a for a in latest.values() if a["id"] not in withdrawn and not a.get("expected")] == []
