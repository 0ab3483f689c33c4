"""Two workers and their brokers are killed, frozen and restarted while readings flow. Nothing may be lost.

python -m tests.live.chaos [--areas 20] [--brokers 3] [--faults 36] [--seed 0]
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.live.broker import Broker, cluster, wait_until
from tests.live.case import Case, HeadEnd, alerts_on
from tests.live.worker import Worker
from topowatch_core.readings import INTERVAL_SECONDS

FAULTS = ("kill", "broker restart", "freeze", "leave and join", "broker freeze", "kill", "kill both")
SESSION_SECONDS = 4
FAILOVER_SECONDS = 10
"""Long enough for the other brokers to take over the partitions and the groups."""
OPTIONS = ["--partitions", "6", "--session-seconds", str(SESSION_SECONDS), "--checkpoint-seconds", "0.1"]
"""Checkpoints follow each other closely, so that faults strike in the middle of some."""
BROKER_SETTINGS = ["group.min.session.timeout.ms=1000", "log.cleaner.backoff.ms=1000"]


def run(case: Case, brokers: list[Broker], prefix: str, faults: int, seed: int = 0) -> Counter[str]:
    """Returns how often each fault struck."""
    chance, struck = random.Random(seed), Counter[str]()
    address = address_of(brokers)
    head_end = HeadEnd(address, prefix, partitions=6)
    # Whole intervals: a long pause in the middle of one would have it judged without the rest.
    interval = case.readings.time // INTERVAL_SECONDS
    shares = np.array_split(np.unique(interval), max(faults, 1))

    def deliver(intervals: np.ndarray) -> None:
        for some in np.array_split(intervals, 20):
            head_end.send(case.readings.take(np.isin(interval, some)))
            time.sleep(0.2)

    first, second = workers = [Worker(address, prefix, *case.record_files, OPTIONS) for _ in range(2)]
    with first, second, ThreadPoolExecutor(1) as producer:
        for number, share in enumerate(shares):
            # After the first round, one fault in three may strike during the recovery from the last.
            if number < len(FAULTS) or chance.random() < 2 / 3:
                for worker in workers:
                    worker.wait_ready()
            delivery = producer.submit(deliver, share)
            if faults:
                time.sleep(chance.uniform(0.5, 4))
                fault = FAULTS[number % len(FAULTS)]
                _strike(fault, chance.sample(brokers, len(brokers)), chance.sample(workers, 2))
                struck[fault] += 1
            delivery.result()
        case.wait_until_judged(workers)
        for worker in workers:
            assert worker.wait_ready().stop() == 0
        case.assert_nothing_is_lost(address, prefix)
    return struck


def address_of(brokers: list[Broker]) -> str:
    return ",".join(broker.address for broker in brokers)


def _strike(fault: str, brokers: list[Broker], workers: list[Worker]) -> None:
    broker, *others = brokers
    if fault == "broker restart":
        broker.kill()
        time.sleep(FAILOVER_SECONDS if others else 0)
        broker.start()
    elif fault == "broker freeze":
        with broker.frozen():
            if others:
                time.sleep(FAILOVER_SECONDS)
            else:
                wait_until(lambda: not any(one.get("/readyz") for one in workers), "/readyz to fail")
    elif fault == "freeze":
        # It wakes up believing that it still has its areas.
        workers[0].process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS * 2.5)
        workers[0].process.send_signal(signal.SIGCONT)
    elif fault == "leave and join":
        assert workers[0].wait_ready().stop() == 0
        workers[0].start()
    else:
        for worker in workers if fault == "kill both" else workers[:1]:
            assert worker.process.poll() is None, worker.log
            worker.kill()
            worker.start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"areas": 20, "brokers": 1, "faults": 36, "days": 14, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        cluster(Path(scratch), options.brokers, BROKER_SETTINGS) as brokers,
    ):
        case = Case.simulate(Path(scratch, "case"), options.areas, options.days, options.seed)
        run(case, brokers, "undisturbed", 0)
        struck = run(case, brokers, "chaos", options.faults, options.seed)
        alerts = alerts_on(address_of(brokers), "chaos")
        assert alerts == alerts_on(address_of(brokers), "undisturbed")
    print(f"{len(case.readings):,} readings in {options.areas} areas; faults: {dict(struck)}")
    kinds = dict(Counter(alert["kind"] for alert in alerts.values()))
    print(f"The {len(alerts)} alerts equal those of an undisturbed run and of replay: {kinds}")


if __name__ == "__main__":
    main()
