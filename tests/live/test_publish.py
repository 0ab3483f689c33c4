import json
from types import SimpleNamespace

import numpy as np
import pytest

from tests.live.worker import read_messages
from topowatch.broker.settings import KafkaSettings
from topowatch.live import publisher
from topowatch_core import Readings


def readings_at(times: list[int]) -> Readings:
    count = len(times)
    meter = np.arange(count, dtype=np.int32) % 2
    return Readings(
        ['0"7', "ø"], meter, meter.astype(np.int8), np.array(times), np.full(count, 230.1, np.float32)
    )


def test_readings_go_out_in_the_documented_form_keyed_by_area(broker: str, prefix: str) -> None:
    settings = KafkaSettings(broker=broker, prefix=prefix, partitions=2)
    assert publisher.publish([readings_at([900, 1800])], settings, {"ø": "north"}) == 2
    sent = {
        message.key(): json.loads(message.value()) for message in read_messages(broker, f"{prefix}.readings")
    }
    assert sent == {
        b"": [{"timestamp": "1970-01-01T00:15:00Z", "meter_id": '0"7', "channel": "L1", "voltage": 230.1}],
        b"north": [{"timestamp": "1970-01-01T00:30:00Z", "meter_id": "ø", "channel": "L2", "voltage": 230.1}],
    }


def test_a_paced_stream_follows_the_stamps_but_does_not_wait_for_a_wrong_clock(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda seconds: now.insert(0, now[0] + seconds))
    monkeypatch.setattr(publisher, "time", clock)
    batches = [readings_at([900, 900, 1800]), readings_at([3600, 3_000_000_000])]
    sent = [(now[0], len(readings)) for readings in publisher._paced(batches, speed=900)]
    assert sent == [(0, 2), (1, 1), (3, 1), (3 + 96, 1)]
