"""Times the report, and each view of the review page and its API, on a made-up fleet."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing.running import Bench, Row
from benchmarks.timing.views import Subjects, served
from topowatch.gis.geography import Cable, Geography
from topowatch_core.alerts import Alert, Evidence, Trace
from topowatch_core.channels import Channels
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology
from topowatch_core.voltages import Voltages
from topowatch_core.window import Window

START, DAYS = 1_767_225_600, 28
FEEDER_METERS, TRANSFORMER_FEEDERS = 20, 5
TRACE_POINTS = 192
AREA_METERS = 300


def made_up_area(name: str, size: int, random: np.random.Generator) -> tuple[AreaRecords, Topology]:
    """30% of the phase records are blank and a seventh wrong; a fifth of the meters have three channels."""
    meters, channels, supply = [], [], {}
    for number in range(size):
        transformer = f"{name}-T{number // (FEEDER_METERS * TRANSFORMER_FEEDERS)}"
        feeder = f"{name}-F{number // FEEDER_METERS}"
        supply[feeder] = transformer
        recorded = "ABC" if number % 5 == 0 else "ABC"[random.integers(3)]
        observed = (recorded[1:] + recorded[0] if len(recorded) > 1 else "B") if number % 7 == 0 else recorded
        meters.append(
            MeterRecord(f"{name}-M{number:05}", transformer, feeder, "" if number % 10 > 6 else recorded)
        )
        channels += [
            ChannelAnswer(
                meters[-1].meter_id,
                f"L{at}",
                transformer,
                feeder,
                phase,
                *(1 - random.random(3) / 90).tolist(),
                "majority",
            )
            for at, phase in enumerate(observed, 1)
        ]
    switches = [SwitchRecord(f"S-{feeder}", source, feeder, "closed") for feeder, source in supply.items()]
    answers = tuple(SwitchAnswer(switch.switch_id, "closed", 1.0) for switch in switches)
    topology = Topology(name, tuple(channels), answers, dict.fromkeys(supply.values(), "majority"), supply)
    return AreaRecords(name, tuple(meters), tuple(switches)), topology


def made_up_alert(records: AreaRecords, random: np.random.Generator) -> Alert:
    meters = [records.meters[at].meter_id for at in random.integers(len(records.meters), size=11)]
    changed_at = START + 900 * int(random.integers(DAYS * 96))
    times = changed_at + 900 * np.arange(-TRACE_POINTS * 3 // 4, TRACE_POINTS // 4)
    old, new, noise = random.normal(size=(3, TRACE_POINTS))
    series = {"meter": np.where(times < changed_at, old, new) + noise / 10, "before": old, "after": new}
    trace = Trace(times.tolist(), {name: values.round(3).tolist() for name, values in series.items()})
    evidence = Evidence(tuple(meters[1:6]), tuple(meters[6:]), {"log_likelihood_ratio": 30.0}, trace)
    detected_at = int(times[-1])
    return Alert(
        "phase_change",
        records.area,
        meters[0],
        "phase",
        "A",
        "B",
        changed_at,
        detected_at,
        0.999,
        "",
        evidence,
    )


def made_up_voltages(topology: Topology, random: np.random.Generator) -> Voltages:
    window, answers = Window(14 * 96), topology.channels
    window.append(START // 900 + (DAYS - 14) * 96, random.normal(0, 0.01, (14 * 96, len(answers))))
    channels = Channels([a.meter_id for a in answers], [int(a.channel[1]) - 1 for a in answers])
    return Voltages.of(window, channels, np.full(len(answers), 230), topology)


def made_up_geography(records: AreaRecords, random: np.random.Generator) -> Geography:
    """Each meter has an address and a cable of its own."""
    ids = [meter.meter_id for meter in records.meters]
    points = [(x, y) for x, y in (random.random((len(ids), 2)) / 100 + (8, 48)).tolist()]
    cables = [
        Cable(m.feeder, [(x, y), (x + 1e-4, y)]) for m, (x, y) in zip(records.meters, points, strict=True)
    ]
    addresses = {name: f"{number} {records.area} Street" for number, name in enumerate(ids)}
    return Geography(dict(zip(ids, points, strict=True)), cables=cables, addresses=addresses)


def write_folder(out: Path, meters: int, area_meters: int, alert_count: int) -> tuple[list[Alert], float]:
    """The alerts, and the CPU-seconds that the report and the review folder took, with their imports."""
    random = np.random.default_rng(0)
    areas = [made_up_area(f"a{n}", area_meters, random) for n in range(max(1, round(meters / area_meters)))]
    alerts = [made_up_alert(areas[n % len(areas)][0], random) for n in range(alert_count)]
    rows = (
        f"{m.meter_id},{r.area},{m.transformer},{m.feeder},{m.phase}\n" for r, _ in areas for m in r.meters
    )
    (out / "records.csv").write_text("meter_id,area,transformer,feeder,phase\n" + "".join(rows))

    voltages = [made_up_voltages(topology, random) for _, topology in areas]
    geography = {records.area: made_up_geography(records, random) for records, _ in areas}

    started = time.process_time()
    from topowatch.review.folder import write_review
    from topowatch.review.snapshot import Snapshot

    snapshots = [
        Snapshot.of(*area, START + DAYS * 86_400).with_voltages(one)
        for area, one in zip(areas, voltages, strict=True)
    ]
    write_review(
        out,
        snapshots,
        alerts,
        meters=out / "records.csv",
        switches=None,
        readings_used=0,
        rejected={},
        geography=geography,
    )
    return alerts, time.process_time() - started


def rows(bench: Bench) -> Iterator[Row]:
    for meters in (1_200, 100_000):
        out = bench.scratch / f"review-{meters}"
        out.mkdir()
        alerts, seconds = write_folder(out, meters, AREA_METERS, meters // 10)
        yield Row(f"Report, {meters:,} meters and {len(alerts):,} alerts", f"{seconds:.2f} s")
        shown = Subjects([alert.id for alert in alerts], "a0", "a0-T0", "a0-M00001", "S-a0-F0", "a1+street")
        yield from served(out, shown, meters)
