"""A real Prometheus and a real Alertmanager on loopback, with the shipped files and shorter waits."""

import json
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from tests.live.broker import free_port, wait_until

GRAFANA = Path(__file__).parents[2] / "grafana"
FIRING_SECONDS = 8
"""In place of the 15 minutes for which a change fires."""


def answers(url: str) -> bool:
    try:
        with urlopen(url, timeout=10):
            return True
    except OSError:
        return False


@contextmanager
def _server(program: str, config: dict[str, Any], folder: Path, *options: str) -> Iterator[str]:
    address, file, log = f"127.0.0.1:{free_port()}", folder / "config.yml", folder / "log"
    folder.mkdir(exist_ok=True)
    file.write_text(yaml.safe_dump(config))
    command = [program, f"--config.file={file}", f"--web.listen-address={address}", *options]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            wait_until(lambda: process.poll() is not None or answers(f"http://{address}/-/ready"), program)
            assert process.poll() is None, log.read_text()
            yield address
        finally:
            process.kill()


class Prometheus:
    def __init__(self, address: str) -> None:
        self.address = address

    def get(self, path: str, **parameters: object) -> Any:
        with urlopen(f"http://{self.address}/api/v1/{path}?{urlencode(parameters)}", timeout=60) as response:
            return json.load(response)["data"]

    def values(self, query: str, **parameters: object) -> list[float]:
        return [
            float(series["value"][1]) for series in self.get("query", query=query, **parameters)["result"]
        ]


@contextmanager
def prometheus(folder: Path, targets: list[str], alertmanagers: list[str]) -> Iterator[Prometheus]:
    """Its blocks are in `folder`/data."""
    config = yaml.safe_load((GRAFANA / "prometheus" / "prometheus.yml").read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    rules = (GRAFANA / "prometheus" / "rules.yml").read_text()
    folder.mkdir(exist_ok=True)
    for window in ("[15m]", "offset 15m"):
        rules = rules.replace(window, window.replace("15m", f"{FIRING_SECONDS}s"))
    (folder / "rules.yml").write_text(rules)
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": alertmanagers}]}]
    (scrape,) = config["scrape_configs"]
    del scrape["dns_sd_configs"]
    scrape["static_configs"] = [{"targets": targets}]
    options = (f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=50y")
    with _server("prometheus", config, folder, *options) as address:
        yield Prometheus(address)


@contextmanager
def alertmanager(folder: Path) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Gives its address, and the list in which a local webhook collects its notifications."""
    notifications: list[dict[str, Any]] = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as webhook:
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        config = yaml.safe_load((GRAFANA / "alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
        for receiver in config["receivers"]:
            url = f"http://127.0.0.1:{webhook.server_port}"
            receiver["webhook_configs"] = [{"url": url, "send_resolved": False}]
        program = shutil.which("alertmanager") or "prometheus-alertmanager"  # Debian's name for it
        try:
            options = (f"--storage.path={folder / 'data'}", "--cluster.listen-address=")
            with _server(program, config, folder, *options) as address:
                yield address, notifications
        finally:
            webhook.shutdown()
