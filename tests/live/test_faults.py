"""One bad thing stops nothing else."""

import json
import re
import shutil
import sys
import time
from pathlib import Path

from confluent_kafka import Producer

from tests.live.broker import free_port, wait_until
from tests.live.case import QUICK, Case, HeadEnd
from tests.live.registry import StandInRegistry
from tests.live.worker import Worker, read_topic
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import ensure_topics
from topowatch.live.decoding import MAX_MESSAGE_BYTES
from topowatch.live.formats import FORMAT_VERSION
from topowatch.live.publisher import json_readings
from topowatch_core import Readings
from topowatch_core.alerts import iso_time

WITH_A_BUG = """
import os, sys
from topowatch.cli import main
from topowatch_core import AreaMonitor

def update(self, readings, *more, sound=AreaMonitor.update):
    alerts = sound(self, readings, *more)
    if self.records.area == {area!r} and self.status().readings > 30_000 and os.path.exists({flag!r}):
        raise ZeroDivisionError
    return alerts

AreaMonitor.update = update
sys.exit(main())
"""


def test_bad_messages_are_rejected_with_a_reason_and_their_neighbours_are_used(
    broker: str, prefix: str, case: Case
) -> None:
    head_end, good = HeadEnd(broker, prefix), json_readings(case.readings.take(slice(4))).to_list()
    stranger = json.loads(good[0]) | {"meter_id": "stranger"}
    early = json.loads(good[0]) | {"timestamp": iso_time(int(time.time()) + 26 * 3600)}
    array = json.dumps([stranger, json.loads(good[1]), stranger, early])
    head_end.send_raw(good[0].encode(), b"<reading/>", None, array.encode())
    config = {
        "compression.type": "gzip",
        "message.max.bytes": 2 * MAX_MESSAGE_BYTES,
        "transactional.id": prefix,
    }
    producer = Producer({"bootstrap.servers": broker} | config)
    producer.init_transactions()
    producer.begin_transaction()
    for value in (b" " * (MAX_MESSAGE_BYTES + 1), good[2].encode()):
        producer.produce(head_end.topic, value, partition=0)
    producer.commit_transaction()

    with (
        StandInRegistry() as registry,
        Worker(broker, prefix, *case.record_files, [*QUICK, "--schema-registry", registry.url]) as worker,
    ):
        # A registry that is down holds messages back, and has none rejected.
        registry.is_down = True
        head_end.send_raw(registry.register({"type": "object"}, "JSON") + good[3].encode())
        wait_until(lambda: "until the schema registry answers" in worker.log, "the registry to be missed")
        assert worker.get("/readyz") is None
        registry.is_down = False
        wait_until(lambda: worker.metric("topowatch_readings_total") == 4, "the good readings")
        worker.wait_ready()
        # Time moves on only if the transaction's marker is not taken for an unread message.
        wait_until(lambda: worker.metric("topowatch_stream_time_seconds"), "their interval to be judged")
        assert worker.metric("topowatch_rejected_total", reason="unknown_meter") == 2
    rejected = sorted(
        read_topic(broker, f"{prefix}.rejected"), key=lambda one: (one["offset"], one["reason"])
    )
    assert [(one["offset"], one["reason"]) for one in rejected] == [
        (1, "malformed"),
        (2, "malformed"),
        (3, "unknown_meter"),
        (3, "unknown_meter"),
        (3, "wrong_clock"),
        (4, "oversized"),
    ]
    assert (rejected[0]["content"], json.loads(rejected[2]["content"])) == ("<reading/>", stranger)
    alerts = sorted((one["field"], one["subject"]) for one in read_topic(broker, f"{prefix}.alerts"))
    assert alerts == [("unknown_meter", "stranger"), ("wrong_clock", early["meter_id"])]


def test_an_area_whose_monitor_raises_is_set_aside_and_catches_up_once_that_is_fixed(
    broker: str, prefix: str, case: Case, tmp_path: Path
) -> None:
    head_end, (broken, *sound), flag = HeadEnd(broker, prefix), case.records, tmp_path / "bug"
    flag.touch()
    program = [sys.executable, "-c", WITH_A_BUG.format(area=broken, flag=str(flag))]
    options = [*QUICK, "--partitions", "1", "--idle-seconds", "4", "--checkpoint-seconds", "0.1"]
    head_end.send(case.readings.take(case.day < 3))
    with Worker(broker, prefix, *case.record_files, options, program) as worker:
        wait_until(lambda: worker.metric("topowatch_readings_total") == sum(case.day < 3), "the first days")
        head_end.send_at_once(case.readings.take(case.day >= 3))
        case.wait_until_judged([worker], sound)
        assert (
            worker.metric("topowatch_area_set_aside")
            == worker.metric("topowatch_area_set_aside", area=broken)
            == 1
        )
        assert worker.stop() == 0
        worker.start()
        wait_until(lambda: worker.metric("topowatch_area_set_aside"), "the retry to fail")
        assert worker.wait_ready().stop() == 0
        flag.unlink()
        case.wait_until_judged([worker.start()])
        assert worker.stop() == 0
    failures = [one for one in read_topic(broker, f"{prefix}.alerts") if one["field"] == "monitor_failed"]
    assert [(one["subject"], one["id"]) for one in failures] == [(broken, failures[0]["id"])] * 2
    case.assert_nothing_is_lost(broker, prefix)


def test_records_change_without_a_restart_and_a_bad_file_is_refused(
    broker: str, prefix: str, case: Case, tmp_path: Path
) -> None:
    meters, switches = (Path(shutil.copy(path, tmp_path)) for path in case.record_files)
    whole, head_end, (dropped, *_) = meters.read_text(), HeadEnd(broker, prefix), case.records
    first_days = case.readings.take(case.day < 5)
    head_end.send(first_days)

    def replace_records(text: str, says: str) -> None:
        before = worker.log.count(says)
        meters.write_text(text)
        wait_until(lambda: worker.log.count(says) > before, f"the log to say {says}")

    def areas() -> set[str]:
        return {one.labels["area"] for one in worker.samples("topowatch_stream_time_seconds")}

    with Worker(broker, prefix, meters, switches, QUICK) as worker:
        wait_until(lambda: worker.metric("topowatch_readings_total") == len(first_days), "the first days")
        wait_until(lambda: worker.metric("topowatch_stage_runs_total", stage="checkpoint"), "a checkpoint")
        replace_records("serial;colour\n", "the old ones stay in force")
        assert areas() == set(case.records)
        # Its meters leave with it, or their history would follow them.
        replace_records(
            re.sub(f"(?m)^(.*),{dropped},", r"other-\1,renamed,", whole), "New records are in force"
        )
        wait_until(lambda: dropped not in areas(), "the area to go")
        # This meter's readings come before its record, and wait for it.
        head_end.send(
            Readings.from_arrays("newcomer", [first_days.time[-1] - back for back in (900, 0)], 230)
        )
        wait_until(lambda: worker.metric("topowatch_rejected_total", reason="unknown_meter") == 2, "them")
        replace_records(f"{whole}newcomer,annex{',' * (whole.split()[0].count(',') - 1)}\n", "are in force")
        wait_until(lambda: worker.metric("topowatch_readings_total") == len(first_days) + 2, "their use")
        head_end.send_at_once(case.readings.take(case.day >= 5))
        case.wait_until_judged([worker])
        assert worker.stop() == 0
    told = [one["kind"] for one in read_topic(broker, f"{prefix}.alerts") if one["subject"] == "newcomer"]
    assert told[:2] == ["data_quality", "withdrawal"]
    case.assert_nothing_is_lost(broker, prefix)


def test_state_of_a_newer_version_ends_the_worker_with_one_clear_line(
    broker: str, prefix: str, case: Case
) -> None:
    settings = KafkaSettings(broker=broker, prefix=prefix, partitions=4)
    ensure_topics(settings, {settings.topic("state"): {"cleanup.policy": "compact"}})
    sender = Sender(settings)
    sender.send(settings.topic("state"), bytes([FORMAT_VERSION + 1]), "000000000007.a.manifest", partition=2)
    sender.flush()
    with Worker(broker, prefix, *case.record_files, QUICK) as worker:
        assert worker.process.wait(180) == 1
        assert "Traceback" not in worker.log
        assert worker.log.splitlines()[-1].startswith(
            f"topowatch: partition 2 of {prefix}.state has format version"
        )


def test_an_unreachable_broker_is_named(case: Case) -> None:
    address = f"127.0.0.1:{free_port()}"
    with Worker(address, "unused", *case.record_files, ["--connect-seconds", "1"]) as worker:
        assert worker.process.wait(180) == 1
        [line] = worker.log.splitlines()
    assert line.startswith(f"topowatch: cannot reach the Kafka broker at {address}")
    assert "Connection refused" in line
