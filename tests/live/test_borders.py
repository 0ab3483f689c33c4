import subprocess
from pathlib import Path

import polars as pl

from tests.live.broker import wait_until
from tests.live.case import QUICK
from tests.live.worker import TOPOWATCH, Worker, read_topic
from topowatch.cases.writing import write_case
from topowatch.live.batches import partition_of
from topowatch_sim import SCENARIOS


def test_a_meter_recorded_in_another_workers_area_is_told_once(
    broker: str, prefix: str, tmp_path: Path
) -> None:
    write_case(tmp_path, SCENARIOS["small"].but(days=5), seed=2)
    truth = pl.read_csv(tmp_path / "truth/meters.csv", infer_schema=False).filter(channel="L1")
    meter, true = truth["meter_id"][0], truth["transformer"][0]
    (wrong,) = set(truth["transformer"]) - {true}
    in_partition = {partition_of(f"area-{n}", 2): f"area-{n}" for n in range(9)}
    records = truth.select("meter_id", transformer=truth["transformer"].scatter(0, wrong))
    records.with_columns(
        area=pl.col("transformer").replace({true: in_partition[0], wrong: in_partition[1]}),
        longitude=8 + pl.int_range(pl.len()) / 1e5,
        latitude=48,
    ).write_csv(meters := tmp_path / "points.csv")

    def claims() -> list[tuple]:
        alerts = read_topic(broker, f"{prefix}.alerts")
        return [(a["subject"], a["before"], a["after"]) for a in alerts if a["field"] == "transformer"]

    options = [*QUICK, "--partitions", "2"]
    with Worker(broker, prefix, meters, None, options) as first:
        first.wait_ready()
        with Worker(broker, prefix, meters, None, options) as second:
            wait_until(lambda: all("; areas: 1" in one.log for one in (first, second)), "an area each")
            publish = ["publish", tmp_path / "readings.parquet", "--broker", broker, "--prefix", prefix]
            subprocess.run([*TOPOWATCH, *publish, "--meters", meters], check=True)
            wait_until(claims, "the wrong record to be told")
            assert first.stop() == second.stop() == 0
            assert "Traceback" not in first.log + second.log
    assert claims() == [(meter, wrong, true)]
