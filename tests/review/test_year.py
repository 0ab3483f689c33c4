"""A year of daily replays from a state, while the grid, the GIS and the switching log change."""

from itertools import islice

import numpy as np

from tests.review.utility import Utility, values_of
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import iso_time
from topowatch_sim import Event, small_area

DAYS, QUIET_DAYS = 365, 9
KINDS = ("phase", "transfer", "phase", "feeder", "phase")


def test_the_records_end_right_and_no_stale_alert_is_open(tmp_path):
    days = range(6, DAYS - QUIET_DAYS, 9)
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

    alerts = utility.alerts()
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
