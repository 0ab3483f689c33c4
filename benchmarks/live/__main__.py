"""Measures `topowatch worker` on a real broker, which it starts unless TOPOWATCH_TEST_BROKER names one.

python -m benchmarks.live [throughput] [latency] [recovery] [memory]
"""

import argparse
import os
import tempfile
import uuid
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.live import latency, size, throughput
from tests.live.broker import Broker

PARTS = {
    "throughput": throughput.measure,
    "latency": latency.measure,
    "recovery": partial(size.measure, meters=10_000),
    "memory": partial(size.measure, meters=100_000),
}


def measure(parts: list[str]) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        named = os.environ.get("TOPOWATCH_TEST_BROKER")
        broker = named or stack.enter_context(Broker(scratch / "kafka")).address
        return {
            part: PARTS[part](broker, f"benchmark-{uuid.uuid4().hex[:8]}", scratch / part) for part in parts
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parts = parser.parse_args().parts
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"{min(unknown)} is not one of {', '.join(PARTS)}")
    measure(parts)


if __name__ == "__main__":
    main()
