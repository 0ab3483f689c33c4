"""A real `topowatch worker` process, and a look at what it has written to Kafka."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, build_opener

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from tests.live.broker import free_port, wait_until

TOPOWATCH = [sys.executable, "-m", "topowatch"]


class Worker:
    """Each start is in a new, empty working directory."""

    def __init__(
        self,
        broker: str,
        prefix: str,
        meters: Path,
        switches: Path | None = None,
        options: Sequence[str] = (),
        program: Sequence[str] = TOPOWATCH,
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*program, "worker", "--broker", broker, "--prefix", prefix, "--port", str(self.port)]
        self._command += [
            "--meters",
            str(meters),
            *(["--switches", str(switches)] if switches else []),
            *options,
        ]
        self._scratch = tempfile.TemporaryDirectory(prefix="worker-")
        self._log = Path(self._scratch.name, "log")

    def start(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(dir=self._scratch.name))
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=self.folder, stdout=log, stderr=log)
        return self

    @property
    def log(self) -> str:
        return self._log.read_text()

    def get(self, path: str) -> str | None:
        """None unless the answer is 200."""
        assert self.process.poll() is None, f"the worker has ended:\n{self.log}"
        try:
            with build_opener(ProxyHandler({})).open(self.url + path, timeout=30) as response:
                return response.read().decode()
        except OSError:
            return None

    def wait_ready(self) -> Self:
        wait_until(lambda: self.get("/readyz"), "a worker to be ready")
        return self

    def samples(self, name: str) -> list[Any]:
        lines = (line for line in (self.get("/metrics") or "").splitlines() if line.startswith(name))
        families = text_string_to_metric_families("\n".join(lines))
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(120)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill()
        if failure:
            print(self.log[-20_000:])
        self._scratch.cleanup()


def read_messages(broker: str, topic: str, config: Mapping[str, Any] = {}) -> list[Message]:
    settings = {"bootstrap.servers": broker, "group.id": "unused", "enable.partition.eof": True}
    consumer = Consumer(settings | {"enable.auto.commit": False, "fetch.wait.max.ms": 10, **config})
    try:
        unread = set(consumer.list_topics(topic, 60).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        messages = []
        while unread:
            message = consumer.poll(60)
            assert message is not None, f"topic {topic} does not answer"
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
        return messages
    finally:
        consumer.close()


def read_topic(broker: str, topic: str, config: Mapping[str, Any] = {}) -> list[Any]:
    """Every JSON message that the topic holds now."""
    return [json.loads(message.value()) for message in read_messages(broker, topic, config)]
