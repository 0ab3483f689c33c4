"""A real Kafka broker that a test can start, kill and start again."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self, TypeVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka-broker"
T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition: Callable[[], T], what: str, seconds: float = 180, pause: float = 0.2) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what} after {seconds} s"
        time.sleep(pause)
    return result


class Broker:
    def __init__(
        self,
        folder: Path,
        settings: Sequence[str] = (),
        sasl_ssl_port: int | None = None,
        controller_port: int | None = None,
    ) -> None:
        port, controller_port = free_port(), controller_port or free_port()
        if sasl_ssl_port:
            ports = {"PLAINTEXT": port, "CONTROLLER": controller_port, "SECURE": sasl_ssl_port}
            settings = [
                "listeners=" + ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items()),
                "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
                *settings,
            ]
        self.address = f"127.0.0.1:{port}"
        self.log = folder / "broker.log"
        self._command = [str(SCRIPT), str(port), str(controller_port), str(folder), *settings]
        folder.mkdir(parents=True, exist_ok=True)

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def launch(self) -> None:
        subprocess.run([SCRIPT, "--fetch"], check=True)
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def wait_ready(self) -> None:
        wait_until(self._answers, f"the broker (see {self.log})")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _answers(self) -> bool:
        assert self._process.poll() is None, self.log.read_text()
        try:
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return bool(admin.list_topics(timeout=1).brokers)
        except KafkaException:
            return False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


@contextmanager
def cluster(folder: Path, size: int, settings: Sequence[str] = ()) -> Iterator[list[Broker]]:
    """Every topic is on all brokers, and a majority must store each write."""
    ports = {node: free_port() for node in range(1, size + 1)}
    shared = [
        "controller.quorum.voters=" + ",".join(f"{node}@127.0.0.1:{port}" for node, port in ports.items()),
        f"default.replication.factor={size}",
        f"offsets.topic.replication.factor={size}",
        f"min.insync.replicas={size // 2 + 1}",
        *settings,
    ]
    brokers = [
        Broker(folder / str(node), [f"node.id={node}", *shared], controller_port=port)
        for node, port in ports.items()
    ]
    with ExitStack() as running:
        for broker in brokers:  # none answers before a majority runs
            broker.launch()
            running.callback(broker.kill)
        admin = AdminClient({"bootstrap.servers": brokers[0].address, "log_level": 0})
        brokers[0].wait_ready()
        wait_until(lambda: len(admin.list_topics(timeout=60).brokers) == size, "every broker to join")
        yield brokers
