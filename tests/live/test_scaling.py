"""More workers, large areas, and input that outruns the monitors."""

import sys
from pathlib import Path

import numpy as np

from tests.live.broker import wait_until
from tests.live.case import PATIENT, QUICK, Case, HeadEnd, stored_pieces
from tests.live.worker import Worker
from topowatch.broker.settings import KafkaSettings
from topowatch.live.publisher import publish
from topowatch_core import Readings

START = 20_458 * 86_400
WITH_LITTLE_ROOM = """
import sys
from topowatch.cli import main
from topowatch.live import intake

intake.MAX_READINGS_AHEAD, intake.POLL_MESSAGES, intake.POLL_BYTES = 5_000, 1_000, 100_000
sys.exit(main())
"""


def flat_readings(meter_ids: list[str], first_interval: int, intervals: int) -> Readings:
    rows = np.arange(len(meter_ids) * intervals)
    voltage = np.random.default_rng(first_interval).normal(230, 1, len(rows)).round(1).astype(np.float32)
    time = START + 900 * (first_interval + rows // len(meter_ids))
    return Readings(
        meter_ids, (rows % len(meter_ids)).astype(np.int32), np.zeros(len(rows), np.int8), time, voltage
    )


def write_meters(path: Path, meter_ids: list[str]) -> Path:
    rows = (f"{meter_id},town,T{number // 250}\n" for number, meter_id in enumerate(meter_ids))
    path.write_text("meter_id,area,transformer\n" + "".join(rows))
    return path


def test_areas_move_with_their_state_and_each_is_shown_by_one_worker(
    broker: str, prefix: str, case: Case
) -> None:
    def areas(worker: Worker) -> set[str]:
        return {one.labels["area"] for one in worker.samples("topowatch_stream_time_seconds")}

    head_end, early = HeadEnd(broker, prefix), case.day < 5
    head_end.send(case.readings.take(early))
    with Worker(broker, prefix, *case.record_files, [*QUICK, "--idle-seconds", "4"]) as first:
        wait_until(lambda: areas(first) == set(case.records), "the first days")
        with Worker(broker, prefix, *case.record_files, [*QUICK, "--idle-seconds", "4"]) as second:
            moved, kept = areas(second.wait_ready()), areas(first.wait_ready())
            assert moved and kept and sorted([*moved, *kept]) == sorted(case.records)
            head_end.send_at_once(case.readings.take(~early))
            case.wait_until_judged([first, second])
            assert second.stop() == 0
        wait_until(lambda: areas(first) == set(case.records), "the areas to come back")
        assert first.wait_ready().stop() == 0
    case.assert_nothing_is_lost(broker, prefix)


def test_a_worker_without_a_partition_is_ready_as_a_spare(broker: str, prefix: str, case: Case) -> None:
    first, second = (Worker(broker, prefix, *case.record_files, ["--partitions", "1"]) for _ in range(2))

    def areas_of_the_ready() -> list[int]:
        ready = (worker for worker in (first, second) if worker.get("/readyz"))
        return sorted(len(worker.samples("topowatch_area_set_aside")) for worker in ready)

    with first, second:
        wait_until(lambda: areas_of_the_ready() == [0, len(case.records)], "one with all areas, and a spare")


def test_an_area_of_5000_channels_is_saved_and_restored_under_kafkas_default_limit(
    broker: str, prefix: str, tmp_path: Path
) -> None:
    meter_ids = [f"meter-{number:05d}" for number in range(5000)]
    readings = flat_readings(meter_ids, 0, 120)
    publish([readings], KafkaSettings(broker=broker, prefix=prefix), {})
    with Worker(broker, prefix, write_meters(tmp_path / "meters.csv", meter_ids), options=QUICK) as worker:
        wait_until(
            lambda: worker.metric("topowatch_stream_time_seconds") == readings.time[-1], "the last interval"
        )
        assert worker.stop() == 0
        assert sum(map(len, stored_pieces(broker, prefix)["town"].values())) > 2**20
        assert worker.start().wait_ready().metric("topowatch_stream_time_seconds") == readings.time[-1]
        assert worker.metric("topowatch_readings_total") == 0


def test_readings_far_ahead_of_the_slowest_partition_wait_in_kafka(
    broker: str, prefix: str, case: Case
) -> None:
    head_end = HeadEnd(broker, prefix)
    slow = head_end.partitions_of(case.readings) == 0
    first_hour = case.readings.take(slow & (case.readings.time < case.readings.time[0] + 3600))
    head_end.send(case.readings.take(~slow))
    head_end.send(first_hour)
    backlogs = [0.0]

    def rests() -> bool:
        head_end.send(first_hour)  # sets off a mark, with which the monitors are fed
        backlog = worker.metric("topowatch_backlog_messages", topic=head_end.topic)
        backlogs.append(backlog // 10_000 if worker.metric("topowatch_readings_total") else len(backlogs))
        return len(backlogs) > 10 and len(set(backlogs[-10:])) == 1

    with Worker(
        broker, prefix, *case.record_files, PATIENT, [sys.executable, "-c", WITH_LITTLE_ROOM]
    ) as worker:
        wait_until(rests, "the intake to come to rest")
        assert backlogs[-1] > 0
        head_end.send(case.readings.take(slow))
        head_end.wait_until_read(worker)
        case.judge_the_rest(worker, broker, prefix)
    case.assert_nothing_is_lost(broker, prefix)
