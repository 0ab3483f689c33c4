"""Readings per CPU-second of a whole worker, for each shape of message, beside flat JSON's.

python -m benchmarks.live.shapes
"""

import json
import tempfile
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path

from benchmarks.live.throughput import worker_rate
from tests.files import shapes
from tests.live.broker import Broker
from tests.live.case import Case
from tests.live.registry import MILLISECONDS, TENTHS, StandInRegistry, record
from tests.live.test_shapes import kinds_of_message, messages, send
from topowatch_sim import SCENARIOS

DAYS = 28
DECIMAL = record("Exact", time=MILLISECONDS, meter="string", channel="string", voltage=TENTHS)
EITHER = record("Either", time=MILLISECONDS, meter="string", channel="string", voltage=["string", "double"])
MAPPED = record("Mapped", time=MILLISECONDS, meter="string", voltage={"type": "map", "values": "double"})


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
            "Avro with a decimal": partial(_as_avro, registry, registry.register(DECIMAL), _with_decimal),
            "Avro with a map of terminals": partial(_as_avro, registry, registry.register(MAPPED), _with_map),
            "Avro with a union of types": partial(_as_avro, registry, registry.register(EITHER), _with_float),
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


def _as_avro(registry: StandInRegistry, frame: bytes, shape: Callable, meter: str, rows: list) -> list[dict]:
    return [{"value": registry.avro(frame, one | {"meter": meter})} for one in shape(rows)]


def _with_float(rows: list) -> list[dict]:
    return [{"time": 1000 * time, "channel": t, "voltage": v} for time, t, v in rows]


def _with_decimal(rows: list) -> list[dict]:
    return [one | {"voltage": Decimal(f"{one['voltage']:.1f}")} for one in _with_float(rows)]


def _with_map(rows: list) -> list[dict]:
    return [{"time": 1000 * time, "voltage": volts} for time, volts in shapes.by_stamp(rows)]


if __name__ == "__main__":
    main()
