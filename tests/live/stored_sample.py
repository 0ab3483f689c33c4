"""What a worker of an earlier release left in Kafka, with the readings that came before and after.

python -m tests.live.stored_sample BROKER CHECKOUT NAME     has that checkout's worker write samples/NAME.zip
"""

import sys
import tempfile
import uuid
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

import msgspec

from tests.live.case import QUICK, Case, HeadEnd
from tests.live.worker import TOPOWATCH, Worker, read_messages
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import COMPACTED, ensure_topics
from topowatch.cases.reading import read_truth
from topowatch.files.form import DEFAULT_FORMAT
from topowatch.live.batches import Batch
from topowatch.live.service import prepare_topics
from topowatch_sim import SCENARIOS, Event

SAMPLES = Path(__file__).parent / "samples"
OPTIONS = [*QUICK, "--partitions", "1", "--idle-seconds", "0.5"]
STOPPED_AT_DAY = 8.5


class Sample(msgspec.Struct):
    topics: dict[str, list[tuple[bytes | None, bytes | None]]]
    """Keys and values by role. The inner topic has only its offsets' worth of messages, as all were used."""
    files: dict[str, bytes]
    later: Batch
    changes: list[tuple[str, str]]
    """The kind and the subject of those in the later readings."""

    @classmethod
    def read(cls, name: str) -> "Sample":
        with ZipFile(SAMPLES / f"{name}.zip") as archive:
            return msgspec.msgpack.decode(archive.read("sample.msgpack"), type=cls)

    def put_back(self, settings: KafkaSettings, folder: Path) -> None:
        prepare_topics(settings)
        ensure_topics(settings, {settings.topic("review"): COMPACTED})
        sender = Sender(settings)
        for role, messages in self.topics.items():
            for key, value in messages:
                sender.send(f"{settings.prefix}.{role}", value, key)
        sender.flush()
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def write_sample(broker: str, checkout: Path, name: str, folder: Path) -> None:
    events = [Event(kind="wrong_scale", day=3), *(Event(kind="phase", day=day) for day in (6.4, 9.4))]
    records = {"phase_wrong": 0.1}
    case = Case.of(
        SCENARIOS["small"].but(days=12, events=events, records=records, grid={"homes": 18}), folder
    )
    prefix, is_early = uuid.uuid4().hex, case.readings.time < case.readings.time[0] + STOPPED_AT_DAY * 86_400
    paths = ":".join(str(checkout / package) for package in ("core", "simulator", "stream_app"))
    program = ["env", f"PYTHONPATH={paths}", *TOPOWATCH]
    HeadEnd(broker, prefix, partitions=1).send(case.readings.take(is_early))
    with Worker(broker, prefix, *case.record_files, OPTIONS, program) as worker:
        Case(folder, case.records, case.readings.take(is_early)).wait_until_judged([worker])
        assert worker.stop() == 0
    topics = {
        role: [(message.key(), message.value()) for message in read_messages(broker, f"{prefix}.{role}")]
        for role in ("batches", "state", "review", "alerts")
    }
    topics["batches"] = [topics["batches"][-1]] * len(topics["batches"])
    topics["state"] = [(key, value) for key, value in dict(topics["state"]).items() if value is not None]
    topics["review"] = list(dict(topics["review"]).items())
    [area] = case.records
    later = case.readings.take(~is_early)
    changes = [
        (change.kind, change.subject)
        for change in read_truth(folder / "truth", [case.records[area]], DEFAULT_FORMAT).changes or ()
        if change.changed_at >= later.time[0]
    ]
    files = {path.name: path.read_bytes() for path in case.record_files}
    with ZipFile(SAMPLES / f"{name}.zip", "x", ZIP_LZMA) as archive:
        sample = Sample(topics, files, Batch.of(area, later), changes)
        archive.writestr("sample.msgpack", msgspec.msgpack.encode(sample))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3], Path(scratch, "case"))
