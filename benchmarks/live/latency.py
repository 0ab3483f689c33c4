"""From the reading that completes an interval to that interval's alerts on the topic, at steady load."""

import json
import time
from datetime import datetime
from pathlib import Path

import numpy as np

from tests.live.case import Case, HeadEnd
from tests.live.worker import Worker, read_messages
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_sim import SCENARIOS, Event

AREAS, WARM_DAYS, LIVE_DAYS = 10, 7, 1
SECONDS_PER_INTERVAL = 1.0


def measure(broker: str, prefix: str, folder: Path) -> dict[str, float]:
    changes = [Event(kind="phase", day=WARM_DAYS + 0.06 * number) for number in range(1, 13)]
    scenario = SCENARIOS["town-winter"].but(
        areas=AREAS, days=WARM_DAYS + LIVE_DAYS, events=changes, meters={"lost": 0}
    )
    case, head_end = Case.of(scenario, folder), HeadEnd(broker, prefix, partitions=12)
    history, live = case.readings.take(case.day < WARM_DAYS), case.readings.take(case.day >= WARM_DAYS)
    intervals, sent_at = live.time // INTERVAL_SECONDS, {}
    with Worker(broker, prefix, *case.record_files) as worker:
        head_end.send(history)
        Case(folder, case.records, history).wait_until_judged([worker])
        for interval in np.unique(intervals).tolist():
            began = time.time()
            head_end.send(live.take(intervals == interval))
            sent_at[interval] = time.time()
            time.sleep(max(0.0, began + SECONDS_PER_INTERVAL - time.time()))
        case.wait_until_judged([worker])
    delays = []
    for message in read_messages(broker, f"{prefix}.alerts"):
        detected_at = datetime.fromisoformat(json.loads(message.value())["detected_at"]).timestamp()
        if sent := sent_at.get(int(detected_at // INTERVAL_SECONDS)):
            delays.append(message.timestamp()[1] / 1000 - sent)
    median, p99 = np.percentile(delays, [50, 99])
    rate = len(live) / len(sent_at) / SECONDS_PER_INTERVAL
    print(
        f"Latency of {len(delays)} alerts at {rate:,.0f} messages a second: "
        f"median {median:.1f} s, p99 {p99:.1f} s"
    )
    return {"median": median, "p99": p99, "alerts": len(delays), "rate": rate}
