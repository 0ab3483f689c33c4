"""Readings per CPU-second of the intake and the monitors together, beside a plain Faust agent's."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.live import plain_agent
from tests.live.broker import wait_until
from tests.live.case import Case, HeadEnd
from tests.live.worker import Worker
from topowatch.broker.settings import KafkaSettings
from topowatch.live.publisher import publish
from topowatch.live.records_watch import areas_of_meters
from topowatch_sim import SCENARIOS

AREAS, PLAIN_MESSAGES = 5, 150_000
CPU = "topowatch_process_cpu_seconds_total"


def measure(broker: str, prefix: str, folder: Path) -> dict[str, float]:
    case = Case.of(SCENARIOS["town-winter"].but(areas=AREAS), folder)
    print(f"Throughput on {len(case.readings):,} readings of {len(case.readings.meter_ids):,} meters")
    singles, arrays = f"{prefix}-singles", f"{prefix}-arrays"
    head_end, days = HeadEnd(broker, singles, partitions=12), case.days()
    for day in days:
        head_end.send(day)
    publish(days, KafkaSettings(broker=broker, prefix=arrays), areas_of_meters(case.records))

    command = [sys.executable, plain_agent.__file__, broker, head_end.topic, str(PLAIN_MESSAGES)]
    plain = float(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
    print(f"  plain Faust agent, one reading a message  {plain:>9,.0f} readings a CPU-second")
    figures = {"plain": plain}
    for name, topics in {"singles": singles, "arrays": arrays}.items():
        figures[name] = rate = worker_rate(broker, topics, case)
        print(f"  worker, {name:<33} {rate:>9,.0f} readings a CPU-second, {rate / plain:.1f} times")
    return figures


def worker_rate(broker: str, prefix: str, case: Case, options: Sequence[str] = ()) -> float:
    """From the end of its imports until every interval is judged and the state is saved."""
    with Worker(broker, prefix, *case.record_files, options) as worker:
        started = wait_until(lambda: worker.metric(CPU), "the web server")
        wait_until(lambda: case.is_judged([worker]), "the last interval", 900, pause=2)
        time.sleep(2)  # the checkpoint follows within a second
        return len(case.readings) / (worker.metric(CPU) - started)
