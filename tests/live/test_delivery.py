"""However readings are delivered, the worker says what replay says."""

import subprocess
import time
from pathlib import Path

import numpy as np

from tests.live.broker import wait_until
from tests.live.case import PATIENT, QUICK, Case, HeadEnd
from tests.live.worker import TOPOWATCH, Worker, read_messages, read_topic


def test_a_published_case_gives_the_alerts_of_its_replay(broker: str, prefix: str, case: Case) -> None:
    publish = [*TOPOWATCH, "publish", case.readings_file, "--broker", broker, "--prefix", prefix]
    subprocess.run(publish, check=True)
    assert {message.key().decode() for message in read_messages(broker, f"{prefix}.readings")} == set(
        case.records
    )
    with Worker(broker, prefix, *case.record_files, QUICK) as worker:
        case.wait_until_judged([worker])
        assert worker.metric("topowatch_readings_total") == len(case.readings)
        assert worker.stop() == 0
        assert not any(worker.folder.iterdir())
        assert "Traceback" not in worker.log
    case.assert_nothing_is_lost(broker, prefix)
    assert {"phase_change", "switch_change"} <= {alert["kind"] for alert in case.replayed_alerts.values()}
    assert not read_topic(broker, f"{prefix}.rejected")


def test_a_partition_that_is_days_behind_is_waited_for(broker: str, prefix: str, case: Case) -> None:
    head_end = HeadEnd(broker, prefix, partitions=8)
    arrival = case.day + 5 * (head_end.partitions_of(case.readings) == 3)
    with Worker(broker, prefix, *case.record_files, PATIENT) as worker:
        worker.wait_ready()
        for day in np.unique(arrival):
            head_end.send(case.readings.take(arrival == day))
            head_end.wait_until_read(worker)
        case.judge_the_rest(worker, broker, prefix)
    case.assert_nothing_is_lost(broker, prefix)


def test_a_day_per_meter_with_repeats_and_a_fifth_of_the_meters_falling_silent(
    broker: str, prefix: str, case: Case, tmp_path: Path
) -> None:
    case = case.with_readings(
        case.readings.take((case.readings.meter % 5 != 0) | (case.day < 4)), tmp_path / "c"
    )
    head_end, chance = HeadEnd(broker, prefix), np.random.default_rng(0)
    with Worker(broker, prefix, *case.record_files, PATIENT) as worker:
        worker.wait_ready()
        for night in case.days():
            turn = chance.permutation(len(night.meter_ids))[night.meter]
            rows = np.argsort(turn, kind="stable")
            for some in [*np.array_split(rows, 4), rows[: len(rows) // 10]]:
                head_end.send(night.take(some))
                head_end.wait_until_read(worker)
        wait_until(lambda: worker.metric("topowatch_rejected_total", reason="repeat"), "the repeats")
        case.judge_the_rest(worker, broker, prefix)
    case.assert_nothing_is_lost(broker, prefix)


def test_an_area_that_falls_silent_is_reported_once_by_the_wall_clock(
    broker: str, prefix: str, case: Case
) -> None:
    head_end, (lively, *quiet) = HeadEnd(broker, prefix), case.records
    readings = case.readings.take(case.area_rows(lively))
    intervals = iter(np.unique(readings.time))

    def silent_areas() -> list[str]:
        head_end.send(readings.take(readings.time == next(intervals)))
        silent = (one["area"] for one in read_topic(broker, f"{prefix}.alerts") if one["field"] == "silent")
        return sorted(area for area in silent if area != lively)  # a busy machine can hold that one up too

    with Worker(broker, prefix, *case.record_files, [*QUICK, "--cadence-minutes", "0.06"]) as worker:
        worker.wait_ready()
        wait_until(lambda: len(silent_areas()) >= len(quiet), "the alerts")
        for _ in range(5):
            time.sleep(0.3)
            assert silent_areas() == sorted(quiet)
