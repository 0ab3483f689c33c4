"""Readings per CPU-second of a whole worker, for each shape of message, beside flat JSON's.

python -m benchmarks.live.shapes
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.live.throughput import worker_rate
from tests.files import shapes
from tests.live.broker import Broker
from tests.live.case import Case
from tests.live.registry import StandInRegistry
from tests.live.test_shapes import kinds_of_message, messages, send
from topowatch_sim import SCENARIOS

DAYS = 14


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        Broker(Path(name, "kafka")) as broker,
        StandInRegistry() as registry,
    ):
        case = Case.of(SCENARIOS["town-winter"].but(days=DAYS, events=[]), Path(name, "case"))
        kinds = {
            "flat JSON, one reading a message": partial(_as_json, shapes.flat),
            "Avro, one reading a message": kinds_of_message(registry)[0],
            "Kafka Connect's envelope": partial(_as_json, shapes.connect_envelope),
            "header and payload, with currents": partial(_as_json, shapes.terminals),
            "a list per meter and half hour": partial(_as_json, shapes.list_per_meter),
            "IEC 61968-9, per meter and half hour": partial(_as_json, shapes.cim_readings),
        }
        rates = []
        for number, (title, kind) in enumerate(kinds.items()):
            send(broker.address, prefix := f"shape-{number}", messages(case, [kind]))
            rates.append(worker_rate(broker.address, prefix, case, ["--schema-registry", registry.url]))
            print(f"{title:<40}{rates[-1]:>9,.0f} readings a CPU-second, {rates[-1] / rates[0]:.2f} of flat")


def _as_json(shape: Callable, meter: str, rows: list) -> list[dict]:
    return [{"value": json.dumps(one).encode()} for one in shape(meter, rows)]


if __name__ == "__main__":
    main()
