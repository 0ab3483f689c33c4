import json
from pathlib import Path

import numpy as np

from tests.live.broker import wait_until
from tests.live.case import HeadEnd, stored_pieces
from tests.live.stored_sample import OPTIONS, Sample
from tests.live.worker import Worker, read_topic
from topowatch.broker.settings import KafkaSettings
from topowatch.files.records import load_records
from topowatch.live.batches import readings_of
from topowatch_core import AreaMonitor


def test_a_worker_goes_on_from_the_first_releases_topics_and_repeats_no_alert(
    broker: str, prefix: str, tmp_path: Path
) -> None:
    sample, files = Sample.read("release-1"), (tmp_path / "meters.csv", tmp_path / "switches.csv")
    sample.put_back(KafkaSettings(broker=broker, prefix=prefix, partitions=1), tmp_path)
    earlier, later = [json.loads(value) for _, value in sample.topics["alerts"]], readings_of([sample.later])
    assert {alert["kind"] for alert in earlier} == {"phase_change", "record_mismatch", "data_quality"}

    HeadEnd(broker, prefix).send(later)
    with Worker(broker, prefix, *files, OPTIONS) as worker:
        wait_until(lambda: worker.metric("topowatch_stream_time_seconds") == later.time[-1], "the readings")
        page = worker.get("/api/alerts?status=all")
        assert [alert["id"] for alert in earlier if alert["id"] not in page] == []
        assert worker.stop() == 0

    new = read_topic(broker, f"{prefix}.alerts")[len(earlier) :]
    assert [(one["kind"], one["subject"]) for one in new if one["kind"].endswith("_change")] == sample.changes
    assert sample.changes
    told = {(one["kind"], one["subject"], one["after"]) for one in earlier}
    assert [one for one in new if (one["kind"], one["subject"], one["after"]) in told] == []
    # Only the meter that moves may lose its mismatch, and then under the id that it had.
    moved = {one["id"] for one in earlier if ("phase_change", one["subject"]) in sample.changes}
    assert {one["withdraws"] for one in new if one["kind"] == "withdrawal"} <= moved

    # What it has saved in its turn is whole, and has the voltages of both.
    [(area, records)] = load_records(*files).items()
    window = AreaMonitor.restore(stored_pieces(broker, prefix)[area], records).window
    assert np.isfinite(window.read(window.stop - 12 * 96, window.stop)).any(axis=1).all()
