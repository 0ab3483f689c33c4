"""What head-ends really send, through a real broker."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pytest
from confluent_kafka import Producer

from tests.files import shapes
from tests.live.broker import wait_until
from tests.live.case import QUICK, Case, HeadEnd
from tests.live.registry import READING, StandInRegistry
from tests.live.worker import Worker, read_topic
from topowatch.cli import main
from topowatch_core.readings import TERMINALS

COLUMNS = ",".join(f"{path}={role}" for path, role in shapes.DLMS_SETTINGS["columns"].items())


def kinds_of_message(registry: StandInRegistry) -> list:
    """Each turns a meter's rows into the arguments of some messages."""
    avro, framed = registry.register(READING), registry.register({"type": "object"}, "JSON")

    def as_json(shape, meter, rows, frame=b"") -> list[dict]:
        return [{"value": frame + json.dumps(one).encode()} for one in shape(meter, rows)]

    def as_avro(meter, rows) -> list[dict]:
        values = (
            {"timestamp": 1000 * time, "meter_id": meter, "channel": t, "voltage": v} for time, t, v in rows
        )
        return [{"value": registry.avro(avro, value)} for value in values]

    def nameless(rows) -> bytes:
        return json.dumps([{"time": time, "channel": t, "voltage": v} for time, t, v in rows]).encode()

    return [
        as_avro,
        partial(as_json, shapes.flat, frame=framed),
        lambda meter, rows: [{"value": nameless(rows), "key": meter}],
        lambda meter, rows: [{"value": nameless(rows), "headers": {"deviceId": meter}}],
        lambda meter, rows: as_json(shapes.flat, meter.lower(), rows),
        partial(as_json, partial(shapes.dlms_buffer, value=float)),
        *(partial(as_json, shape) for shape in shapes.WITHOUT_SETTINGS),
    ]


def messages(case: Case, kinds: list) -> Iterator[dict]:
    """Every half hour, each meter sends its readings in its own kind of message."""
    readings, rows = case.readings, defaultdict(list)
    columns = (readings.time, readings.meter, readings.terminal, readings.voltage)
    for time, meter, terminal, volts in zip(*(column.tolist() for column in columns), strict=True):
        rows[time // 1800, meter].append((time, TERMINALS[terminal], volts))
    for (_, meter), own in rows.items():
        yield from kinds[meter % len(kinds)](readings.meter_ids[meter], own)


def send(broker: str, prefix: str, all_messages: Iterator[dict]) -> None:
    topic = HeadEnd(broker, prefix, partitions=1).topic
    producer = Producer({"bootstrap.servers": broker, "queue.buffering.max.messages": 0})
    for message in all_messages:
        producer.produce(topic, **message)
    assert producer.flush(60) == 0


@pytest.fixture(scope="module")
def one_area(tmp_path_factory: pytest.TempPathFactory) -> Case:
    return Case.simulate(tmp_path_factory.mktemp("shapes") / "case", areas=1, days=8)


def test_every_shape_gives_the_alerts_and_voltages_of_the_flat_form(
    broker: str, prefix: str, one_area: Case, capsys: pytest.CaptureFixture
) -> None:
    with StandInRegistry() as registry:
        kinds = kinds_of_message(registry)
        assert len(kinds) <= len(one_area.readings.meter_ids)
        send(broker, prefix, messages(one_area, kinds))
        options = ["--schema-registry", registry.url, "--columns", COLUMNS]

        meters = ["--meters", str(one_area.record_files[0])]
        assert (
            main(["inspect", "--broker", broker, "--prefix", prefix, "--sample", "500", *meters, *options])
            == 0
        )
        printed = capsys.readouterr().out
        assert f"from 500 of the newest messages of topic {prefix}.readings" in printed
        assert "Meters without records: 0" in printed

        registry.is_down = True
        with Worker(broker, prefix, *one_area.record_files, [*QUICK, *options]) as worker:
            wait_until(lambda: "schema registry" in worker.log, "the worker to miss the registry")
            registry.is_down = False
            one_area.wait_until_judged([worker])
            assert worker.stop() == 0
    one_area.assert_nothing_is_lost(broker, prefix)
    assert read_topic(broker, f"{prefix}.rejected") == []


def test_inspect_says_why_a_topic_cannot_be_read(
    broker: str, prefix: str, capsys: pytest.CaptureFixture
) -> None:
    command = ["inspect", "--broker", broker, "--prefix", prefix]
    assert main(command) == 2
    assert "--topics readings=NAME" in capsys.readouterr().err
    send(broker, prefix, iter([{"value": b'{"time": 1769868900, "wer": "M1", "voltage": 230}'}]))
    assert main(command) == 2
    assert "offset 0" in (said := capsys.readouterr().err)
    assert "no meter_id column among 'time', 'wer', 'voltage'" in said
    assert main([*command, "--columns", "wer=meter_id"]) == 0
