"""A simulated case, what replay says about it, and ways to deliver it and to check the outcome."""

import json
import subprocess
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from confluent_kafka import Producer

from tests.live.broker import wait_until
from tests.live.worker import TOPOWATCH, Worker, read_messages, read_topic
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import ensure_topics
from topowatch.cases.writing import write_case
from topowatch.live.checkpoints import TablePartition
from topowatch.live.publisher import json_readings
from topowatch.live.records_watch import areas_of_meters
from topowatch_core import AreaMonitor, AreaRecords, Readings
from topowatch_sim import SCENARIOS, Event, Fleet, Scenario

QUICK = ["--idle-seconds", "2", "--partitions", "4", "--session-seconds", "6"]
"""For tests in which all of a delivery is on the topic at once."""
PATIENT = [*QUICK, "--idle-seconds", "3600"]
"""For deliveries in parts: no pause of a busy machine is taken for their end. See `Case.judge_the_rest`."""


@dataclass(frozen=True)
class Case:
    folder: Path
    records: dict[str, AreaRecords]
    readings: Readings  # in time order

    @classmethod
    def simulate(cls, folder: Path, areas: int, days: int, seed: int = 0) -> Self:
        """Each area has 60 meters, lost readings, changes of the grid and a faulty meter."""
        events = [
            Event(kind="phase", day=days * 0.55),
            Event(kind="transfer", day=days * 0.7),
            Event(kind="phase", day=days * 0.8),
            Event(kind="wrong_scale", day=days * 0.4),
        ]
        scenario = SCENARIOS["small"].but(areas=areas, days=days, events=events, meters={"lost": 0.01})
        return cls.of(scenario, folder, seed)

    @classmethod
    def of(cls, scenario: Scenario, folder: Path, seed: int = 0) -> Self:
        write_case(folder, scenario, seed)
        fleet = Fleet(scenario, seed)
        parts = [day.readings for day in fleet.days()]
        columns = ("meter", "terminal", "time", "voltage")
        whole = [np.concatenate([getattr(part, column) for part in parts]) for column in columns]
        return cls(folder, {one.area: one for one in fleet.records}, Readings(fleet.meter_ids, *whole))

    def with_readings(self, readings: Readings, folder: Path) -> "Case":
        folder.mkdir()
        for name in ("meters.csv", "switches.csv"):
            (folder / name).write_bytes((self.folder / name).read_bytes())
        (folder / "readings.jsonl").write_text("\n".join(json_readings(readings)))
        return Case(folder, self.records, readings)

    @property
    def readings_file(self) -> Path:
        return next(self.folder.glob("readings.*"))

    @property
    def record_files(self) -> tuple[Path, Path]:
        return self.folder / "meters.csv", self.folder / "switches.csv"

    @property
    def day(self) -> np.ndarray:
        """[readings], counted from the first."""
        return (self.readings.time - self.readings.time[0]) // 86_400

    def days(self) -> list[Readings]:
        starts = np.flatnonzero(np.diff(self.day, prepend=-1, append=-1))
        return [self.readings.take(slice(*rows)) for rows in pairwise(starts)]

    def area_rows(self, area: str) -> np.ndarray:
        area_of = areas_of_meters(self.records)
        return np.array([area_of[one] == area for one in self.readings.meter_ids])[self.readings.meter]

    @cached_property
    def replayed_alerts(self) -> dict[str, Any]:
        (meters, switches), out = self.record_files, self.folder / "replay"
        options = ["--meters", meters, "--switches", switches, "--out", out]
        subprocess.run([*TOPOWATCH, "replay", self.readings_file, *options], check=True, capture_output=True)
        alerts = by_id(map(json.loads, (out / "alerts.jsonl").read_text().splitlines()))
        assert alerts, "equal alerts would prove nothing"
        return alerts

    @cached_property
    def _ends(self) -> dict[str, int]:
        return {area: self.readings.time[self.area_rows(area)].max() for area in self.records}

    def is_judged(self, workers: Sequence[Worker], areas: Iterable[str] | None = None) -> bool:
        for worker in workers if areas is None else ():
            assert not worker.metric("topowatch_area_set_aside"), worker.log
        samples = [one for worker in workers for one in worker.samples("topowatch_stream_time_seconds")]
        reached = {one.labels["area"]: one.value for one in samples}
        return all(reached.get(area) == self._ends[area] for area in areas or self.records)

    def wait_until_judged(self, workers: Sequence[Worker], areas: Iterable[str] | None = None) -> None:
        wait_until(lambda: self.is_judged(workers, areas), "the last interval to be judged", 300)

    def judge_the_rest(self, patient: Worker, broker: str, prefix: str) -> None:
        """Hands over to a worker that soon takes the input for ended."""
        assert patient.stop() == 0
        with Worker(broker, prefix, *self.record_files, QUICK) as worker:
            self.wait_until_judged([worker])
            assert worker.stop() == 0

    def assert_nothing_is_lost(self, broker: str, prefix: str) -> None:
        """For workers that have stopped: they said what replay says, and saved every voltage."""
        live, replayed = alerts_on(broker, prefix), self.replayed_alerts
        pairs = [(live.get(key), replayed.get(key)) for key in live | replayed]
        assert live == replayed, "\n".join(
            f"live {one}\nreplay {other}" for one, other in pairs if one != other
        )
        stored = stored_pieces(broker, prefix)
        for area, records in self.records.items():
            expected, saved = AreaMonitor(records), AreaMonitor.restore(stored[area], records)
            expected.update(self.readings.take(self.area_rows(area)))
            expected.flush()
            assert saved.channels == expected.channels
            np.testing.assert_array_equal(saved.window.cells, expected.window.cells)


def by_id(alerts: Iterable[Any]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for alert in alerts:
        assert unique.setdefault(alert["id"], alert) == alert, f"{alert} differs from {unique[alert['id']]}"
    return unique


def alerts_on(broker: str, prefix: str) -> dict[str, Any]:
    """Without those that say something about the service, which replay cannot."""
    alerts = read_topic(broker, f"{prefix}.alerts")
    return by_id(one for one in alerts if one["field"] not in ("silent", "monitor_failed", "unknown_meter"))


def stored_tables(broker: str, prefix: str) -> list[TablePartition]:
    tables: dict[Any, TablePartition] = {}
    for message in read_messages(broker, f"{prefix}.state"):
        table = tables.setdefault(message.partition(), TablePartition("the state topic"))
        table.apply({message.key().decode(): message.value()})
    return list(tables.values())


def stored_pieces(broker: str, prefix: str) -> dict[str, Mapping[str, bytes]]:
    checkpoints = filter(None, (table.load() for table in stored_tables(broker, prefix)))
    return {area: pieces for checkpoint in checkpoints for area, pieces in checkpoint.pieces.items()}


class HeadEnd:
    """A utility's own producer: one reading per message, partitioned by meter."""

    def __init__(self, broker: str, prefix: str, partitions: int = 4) -> None:
        settings = KafkaSettings(broker=broker, prefix=prefix, partitions=partitions)
        self.topic = settings.topic("readings")
        self._partitions = ensure_topics(settings, {self.topic: {}})[self.topic]
        self._broker, self._sender, self._sent = broker, Sender(settings), 0

    def partitions_of(self, readings: Readings) -> np.ndarray:
        of_meter = [zlib.crc32(meter_id.encode()) % self._partitions for meter_id in readings.meter_ids]
        return np.array(of_meter)[readings.meter]

    def send(self, readings: Readings) -> None:
        for value, partition in self._messages(readings):
            self._sender.send(self.topic, value, partition=partition)
        self._sender.flush()

    def send_at_once(self, readings: Readings) -> None:
        """In one transaction, so that a running worker takes no pause of a busy machine for their end."""
        config = {"transactional.id": self.topic, "transaction.timeout.ms": 600_000}
        producer = Producer({"bootstrap.servers": self._broker, "queue.buffering.max.messages": 0} | config)
        producer.init_transactions()
        producer.begin_transaction()
        for value, partition in self._messages(readings):
            producer.produce(self.topic, value, partition=partition)
        producer.commit_transaction()

    def _messages(self, readings: Readings) -> Iterable[tuple[bytes, int]]:
        self._sent += len(readings)
        values = map(str.encode, json_readings(readings))
        return zip(values, self.partitions_of(readings).tolist(), strict=True)

    def wait_until_read(self, worker: Worker) -> None:
        """By the intake of a worker that has been the only one."""
        consumed = partial(worker.metric, "topowatch_consumed_messages_total", topic=self.topic)
        wait_until(lambda: consumed() >= self._sent, "the intake to read all that was sent")

    def send_raw(self, *values: bytes | None) -> None:
        for value in values:
            self._sender.send(self.topic, value, partition=0)
        self._sender.flush()
