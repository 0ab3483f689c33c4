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
from topowatch.review.decisions import DecisionRequest
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import CHANGE_KINDS, iso_time
from topowatch_core.network.layout import Layout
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

    def review(self):
        """Crews confirm the changes of phase, the desk accepts the rest, and the exports become the GIS."""
        store = FolderStore(self.folder / "out")
        for standing in [s for s in store.queue() if s.status == "open" and s.alert.kind != "data_quality"]:
            action = "confirm" if standing.alert.kind == "phase_change" else "accept"
            store.decide(DecisionRequest([standing.id], action, "Tester", value=standing.proposal))
        self.meters, self.switches = (
            rows(records_csv(store, t, RecordsQuery())) for t in ("meters", "switches")
        )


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
            never_done = {"timestamp": iso_time(int(day.times[40])), "meter_id": newcomer["meter_id"]}
            utility.log.append(never_done)
        if number == 15:
            utility.log.remove(never_done)
        if number % 120 == 16:
            utility.rename(f"district {number}", utility.names.get("T1", "T1"), f"North {number}")
        utility.replay(day.readings)
        if (DAYS - number) % 7 == 3:
            utility.review()

    # Voltage cannot tell on which of two sections in series a meter has been reconnected.
    true, circuit = {}, Layout(area.records).circuits(s.state == "closed" for s in area.truth().switches)
    for channel in area.truth().channels:
        true[channel.meter_id] = (
            circuit[channel.feeder],
            true.get(channel.meter_id, ("", ""))[1] + channel.phase,
        )
    assert {row["meter_id"]: (circuit[row["feeder"]], row["phase"]) for row in utility.meters} == true
    assert {row["switch_id"]: row["state"] for row in utility.switches} == {
        switch.switch_id: switch.state for switch in area.truth().switches
    }
    assert [
        standing.alert for standing in FolderStore(tmp_path / "out").queue() if standing.status == "open"
    ] == []

    alerts = [json.loads(line) for line in (tmp_path / "out/alerts.jsonl").read_text().splitlines()]
    found = [
        (a["kind"], a["subject"], circuit.get(a["after"], a["after"]))
        for a in alerts
        if a["kind"] in CHANGE_KINDS
    ]
    assert sorted(found) == sorted((c.kind, c.subject, circuit.get(c.after, c.after)) for c in changes)
    assert [a["field"] for a in alerts if a["kind"] == "data_quality"] == ["unknown_meter", "work_not_seen"]
    withdrawn = {alert.get("withdraws") for alert in alerts}
    assert [a for a in alerts if not (a["id"] in withdrawn or "withdraws" in a or a.get("expected"))] == []
