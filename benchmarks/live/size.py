"""Recovery, memory and changelog traffic of one worker whose areas have full windows.

Filling them through Kafka would take 340 million readings for 100,000 meters. So one town is watched for
four weeks, and its state is written to the changelog under many names. The next day then comes as usual.
"""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.live.throughput import CPU
from tests.live.broker import wait_until
from tests.live.case import Case
from tests.live.worker import Worker, read_messages
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.files.records import load_records
from topowatch.live.batches import partition_of
from topowatch.live.checkpoints import AreaNote, Checkpoint, TablePartition
from topowatch.live.hosted_partition import UNSAVED_READINGS_PER_CHANNEL
from topowatch.live.publisher import publish
from topowatch.live.service import prepare_topics
from topowatch_core import AreaMonitor, AreaRecords, Readings
from topowatch_core.network.layout import Layout
from topowatch_core.state.pieces import Group, from_pieces, to_pieces
from topowatch_sim import SCENARIOS

WARM_DAYS, SESSION_SECONDS = 29, 10
SAVED_INTERVALS = UNSAVED_READINGS_PER_CHANNEL + 1
TOWN = "area-1"
IDS = re.compile(rf"\b({TOWN}|M\d|T\d)")
"""The town's name, and the start of its meters' and transformers' ids."""


def measure(broker: str, prefix: str, folder: Path, meters: int) -> dict[str, float]:
    case = Case.of(SCENARIOS["town-winter"].but(days=WARM_DAYS + 2), folder)
    monitor = AreaMonitor(case.records[TOWN])
    monitor.update(case.readings.take(case.day < WARM_DAYS))
    names = [f"{number}_{TOWN}" for number in range(-(-meters // len(case.readings.meter_ids)))]
    settings, pieces = KafkaSettings(broker=broker, prefix=prefix), monitor.export()
    for path in case.record_files:
        header, rows = path.read_text().split("\n", 1)
        path.write_text(header + "\n" + "".join(_as_in(name, rows) for name in names))
    _store(settings, pieces, load_records(*case.record_files))
    channels = len(monitor.channels) * len(names)
    state_bytes = sum(map(len, pieces.values())) * len(names)
    figures: dict[str, float] = {"meters": len(case.readings.meter_ids) * len(names), "channels": channels}
    print(f"{figures['meters']:,} meters, {channels:,} channels, {len(names)} areas")

    day, next_day = (case.readings.take(case.day == WARM_DAYS + ahead) for ahead in (0, 1))
    hours = next_day.take(next_day.time <= np.unique(next_day.time)[SAVED_INTERVALS - 1])
    options = ["--session-seconds", str(SESSION_SECONDS), "--idle-seconds", "3"]
    with Worker(broker, prefix, *case.record_files, options) as worker:
        worker.wait_ready()
        # The second span lasts from one checkpoint to the next.
        for span, readings in {"day": day, "hours": hours}.items():
            started, began = worker.metric(CPU), time.time()
            _deliver(readings, names, settings, worker)
            _wait_for_checkpoints(worker)
            spent, count = worker.metric(CPU) - started, len(readings) * len(names)
            figures |= {f"{span}_cpu_seconds": spent, f"{span}_readings": count}
            figures[f"{span}_changelog_bytes"] = written = _changelog_bytes(settings, began)
            print(f"  {span}, {count:,} readings: {spent:.1f} CPU-seconds, changelog {written / 1e6:.0f} MB")
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        figures["peak_bytes"] = peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
        print(f"  state {state_bytes / channels:,.0f} B a channel; peak memory {peak / 1e9:.2f} GB")

        # At the worst moment, just before the next checkpoint.
        unsaved = np.isin(next_day.time, np.unique(next_day.time)[SAVED_INTERVALS : 2 * SAVED_INTERVALS - 2])
        _deliver(next_day.take(unsaved), names, settings, worker)
        worker.kill()
        time.sleep(SESSION_SECONDS + 1)
        began = time.monotonic()
        worker.start().wait_ready()
        figures["ready_seconds"] = waited = time.monotonic() - began
        figures["ready_cpu_seconds"] = spent = worker.metric(CPU)
        print(f"  ready {waited:.1f} s after a restart from kill -9 ({spent:.1f} CPU-seconds)")
        _wait_until_judged(next_day.time[unsaved][-1], worker)
        figures["caught_up_seconds"] = waited = time.monotonic() - began
        print(f"  caught up after {waited:.1f} s ({worker.metric(CPU):.1f} CPU-seconds)")
    return figures


def _store(settings: KafkaSettings, pieces: Mapping[str, bytes], areas: Mapping[str, AreaRecords]) -> None:
    partitions, sender, groups = prepare_topics(settings), Sender(settings), from_pieces(TOWN, pieces)

    def write(number: int, entries: Mapping[str, bytes | None]) -> None:
        for key, value in entries.items():
            sender.send(settings.topic("state"), value, key, number)
        sender.flush()

    for number in range(partitions):
        own = [name for name in areas if partition_of(name, partitions) == number]
        renamed = {
            name: to_pieces(name, {key: _renamed(one, areas[name]) for key, one in groups.items()})
            for name in own
        }
        checkpoint = Checkpoint(0, partitions, {name: AreaNote(0) for name in own}, renamed)
        TablePartition("").save(checkpoint, sender.flush, partial(write, number), lambda _: True)


def _as_in(area: str, text: str) -> str:
    return IDS.sub(area.removesuffix(TOWN) + r"\1", text)


def _renamed(group: Group, records: AreaRecords) -> Group:
    if group.deflated:  # voltages
        return group
    arrays, rename = group.arrays(), partial(_as_in, records.area)
    for key, array in arrays.items():
        if key == "tracker.links.graph":
            arrays[key] = np.asarray(Layout(records).digest)
        elif array.dtype.kind == "U" and array.size:
            arrays[key] = np.vectorize(rename, [object])(array).astype(str)
        elif array.dtype == np.uint8 and array.tobytes().startswith((b'{"', b"[")):
            arrays[key] = np.frombuffer(rename(array.tobytes().decode()).encode(), np.uint8)
    return Group.of(arrays)


def _deliver(readings: Readings, names: list[str], settings: KafkaSettings, worker: Worker) -> None:
    area_of = {_as_in(name, one): name for name in names for one in readings.meter_ids}
    firsts = np.arange(len(names), dtype=np.int32)[:, None] * len(readings.meter_ids)

    def in_every_area(hour: Readings) -> Readings:
        repeated = hour.take(np.tile(np.arange(len(hour)), len(names)))
        return replace(repeated, meter_ids=list(area_of), meter=(firsts + hour.meter).ravel())

    hours = (readings.take(readings.time // 3600 == hour) for hour in np.unique(readings.time // 3600))
    publish(map(in_every_area, hours), settings, area_of)
    _wait_until_judged(readings.time[-1], worker)


def _wait_until_judged(stamp: int, worker: Worker) -> None:
    def is_judged() -> bool:
        assert "is set aside" not in worker.log, worker.log
        return {one.value for one in worker.samples("topowatch_stream_time_seconds")} == {stamp}

    wait_until(is_judged, "the readings to be judged", 1800, pause=4)


def _wait_for_checkpoints(worker: Worker) -> None:
    saves = [-1.0]
    while saves[-1] != (count := worker.metric("topowatch_stage_runs_total", stage="checkpoint")):
        saves.append(count)
        time.sleep(12)


def _changelog_bytes(settings: KafkaSettings, since: float) -> int:
    """By the messages' stamps, because compaction shrinks the topic meanwhile."""
    messages = read_messages(settings.broker, settings.topic("state"))
    return sum(len(message.value() or b"") for message in messages if message.timestamp()[1] >= 1000 * since)
