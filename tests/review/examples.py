"""A small area and its alerts.

T1 ─S1─ F1 (m1 A, m2 B, m3 C, m4 ABC) ─S3 (open)─ F2 (m5 A, m6 blank) ─S2─ T2
"""

import csv
import io
import math
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from topowatch.gis.geography import Cable, Geography
from topowatch.review.decisions import Decision, DecisionRequest, Sighting, SightingsRequest
from topowatch.review.folder import write_review
from topowatch.review.snapshot import Snapshot
from topowatch.review.store import ReviewStore
from topowatch_core.alerts import Alert, Evidence, Trace
from topowatch_core.channels import Channels
from topowatch_core.readings import TERMINALS
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology
from topowatch_core.voltages import Voltages
from topowatch_core.window import Window

START = 1_767_225_600  # 2026-01-01 00:00 UTC
HOUR, DAY = 3_600, 86_400

RECORDS = AreaRecords(
    "north",
    (
        MeterRecord("m1", "T1", "F1", "A"),
        MeterRecord("m2", "T1", "F1", "B"),
        MeterRecord("m3", "T1", "F1", "C"),
        MeterRecord("m4", "T1", "F1", "ABC"),
        MeterRecord("m5", "T2", "F2", "A"),
        MeterRecord("m6", "T2", "F2", ""),
    ),
    (
        SwitchRecord("S1", "T1", "F1", "closed"),
        SwitchRecord("S2", "T2", "F2", "closed"),
        SwitchRecord("S3", "F1", "F2", "open"),
    ),
)


def topology(records: AreaRecords = RECORDS, names: Any = "majority", **seen: str) -> Topology:
    """The monitor sees what is recorded, except for the phases and states given by id."""
    channels = tuple(
        ChannelAnswer(m.meter_id, terminal, m.transformer, m.feeder, phase, 1.0, 1.0, 0.995, names)
        for m in records.meters
        for terminal, phase in zip(TERMINALS, seen.get(m.meter_id, m.phase or "B"), strict=False)
    )
    switches = tuple(SwitchAnswer(s.switch_id, seen.get(s.switch_id, s.state), 1.0) for s in records.switches)
    supply = {meter.feeder: meter.transformer for meter in records.meters}
    return Topology(records.area, channels, switches, dict.fromkeys(supply.values(), names), supply)


def snapshot(records: AreaRecords = RECORDS, names: Any = "majority", day: int = 30, **seen: str) -> Snapshot:
    return Snapshot.of(records, topology(records, names, **seen), START + day * DAY)


def with_phase(meter_id: str, phase: str) -> AreaRecords:
    meters = (replace(m, phase=phase) if m.meter_id == meter_id else m for m in RECORDS.meters)
    return replace(RECORDS, meters=tuple(meters))


def change(subject: str = "m1", before: str = "A", after: str = "B", day: float = 5, **others: Any) -> Alert:
    """The subject follows one sine until the change and another after it."""
    field = "state" if after in ("open", "closed") else "feeder" if after.startswith("F") else "phase"
    changed_at = int(START + day * DAY)
    steps = range(-48, 13)
    old, new = [math.sin(step / 3) for step in steps], [math.cos(step / 5) for step in steps]
    own = old[:48] + new[48:]
    series: Any = (
        {"from": own, "to": old} if field == "state" else {"meter": own, "before": old, "after": new}
    )
    trace = Trace([changed_at + 900 * step for step in steps], series)
    evidence = Evidence(("m7", "m8"), ("m2", "m9"), {"log_likelihood_ratio": 31.5, "intervals": 12}, trace)
    kind: Any = "switch_change" if field == "state" else f"{field}_change"
    alert = Alert(kind, "north", subject, field, before, after, changed_at, changed_at + 3 * HOUR, 0.9995)
    return replace(alert, **{"evidence": evidence} | others)


def mismatch(subject: str = "m1", before: str = "A", after: str = "B", day: float = 2) -> Alert:
    return change(subject, before, after, day, kind="record_mismatch")


def fault(subject: str = "m3", cause: str = "stuck_value", day: int = 1) -> Alert:
    return Alert(
        "data_quality", "north", subject, cause, "", "", START + day * DAY, START + day * DAY + HOUR, 1.0
    )


def withdrawal(alert: Alert, day: float) -> Alert:
    return replace(alert, kind="withdrawal", withdraws=alert.id, detected_at=int(START + day * DAY))


def voltages(silent: tuple[str, ...] = (), day: int = 30) -> Voltages:
    """Three days in which each phase follows its own sine. The `silent` meters send on the first only."""
    answers, steps = topology().channels, np.arange(3 * 96)[:, None]
    phases = np.array(["ABC".index(answer.phase) for answer in answers])
    deviation = (0.01 * np.sin(steps / (5 + 4 * phases)) + 0.01 * phases).astype(np.float32)
    deviation[96:, [answer.meter_id in silent for answer in answers]] = np.nan
    window = Window(5 * 96)
    window.append((START + (day - 3) * DAY) // 900, deviation)
    channels = Channels([a.meter_id for a in answers], [TERMINALS.index(a.channel) for a in answers])
    return Voltages.of(window, channels, np.full(len(answers), 230), topology())


GEOGRAPHY = Geography(
    meters={f"m{n}": (8 + n / 1000, 48 + n % 2 / 2000) for n in range(1, 7)},
    transformers={"T1": (8.0, 48.0)},
    switches={"S3": (8.0045, 48.0)},
    cables=[Cable("F1", [(8.0, 48.0), (8.0045, 48.0)]), Cable("F2", [(8.0045, 48.0), (8.007, 48.0)])],
    addresses={f"m{n}": f"{n} Mill Lane" for n in range(1, 7)},
)


def rows(content: bytes) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def see(store: ReviewStore, subject: str, field: Any, value: str, day: float | None = None) -> Decision:
    seen_at = None if day is None else datetime.fromtimestamp(START + day * DAY, UTC)
    return store.confirm(SightingsRequest([Sighting(subject, field, value, seen_at)], "Crew"))[0]


def store_with(*alerts: Alert, area: Snapshot | None = None, folder: Path | None = None) -> ReviewStore:
    store = ReviewStore(*record_files(folder)) if folder else ReviewStore()
    store.add_snapshot(area or snapshot(m1="B"))
    store.add_alerts(alerts)
    return store


def record_files(folder: Path) -> tuple[Path, Path]:
    meters, switches = folder / "meters.csv", folder / "switches.csv"
    rows = (f"{m.meter_id},north,{m.transformer},{m.feeder},{m.phase},Mill Lane\n" for m in RECORDS.meters)
    meters.write_text("Meter ID,Area,Transformer,Feeder,Phase,Street\n" + "".join(rows))
    rows = (f"{s.switch_id},{s.from_node},{s.to_node},{s.state}\n" for s in RECORDS.switches)
    switches.write_text("switch_id,from,to,state\n" + "".join(rows))
    return meters, switches


def decide(store: ReviewStore, alert: Alert, action: Any, value: str = "", note: str = "") -> None:
    store.decide(DecisionRequest([alert.id], action, "Tester", note, value))


def statuses(store: ReviewStore, *alerts: Alert) -> list[str]:
    return [store.standing(alert.id).status for alert in alerts]


def write_replay(folder: Path, *alerts: Alert, area: Snapshot | None = None, **others: Any) -> Path:
    meters, switches = record_files(folder)
    write_review(
        folder / "out",
        [area or snapshot(m1="B")],
        alerts,
        meters=meters,
        switches=switches,
        readings_used=23_040,
        rejected={"stuck_value": 96},
        **others,
    )
    return folder / "out"
