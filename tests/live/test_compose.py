"""No Docker engine is needed: the file is validated, and its topowatch commands run as plain processes."""

import json
import os
import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import yaml

from tests.live.broker import wait_until
from tests.live.worker import TOPOWATCH, Worker

ROOT = Path(__file__).parents[2]
PINNED = r"\S+:v?\d+\.\d+\.\d+\S*"


@pytest.fixture(scope="module")
def services() -> dict[str, Any]:
    subprocess.run(["docker-compose", "config", "--quiet"], cwd=ROOT, check=True)
    return yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_images_are_pinned_ports_are_on_loopback_and_every_service_is_checked(
    services: dict[str, Any],
) -> None:
    assert re.match(f"FROM {PINNED}\n", (ROOT / "Dockerfile").read_text())
    for service in services.values():
        assert "build" in service or re.fullmatch(PINNED, service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert service["healthcheck"]["test"]
        sources = [volume.split(":")[0] for volume in service["volumes"]]
        assert all((ROOT / source).exists() for source in sources if source.startswith("."))


def test_everything_restarts_and_workers_can_be_added_without_a_clash_of_ports(
    services: dict[str, Any],
) -> None:
    assert {service["restart"] for service in services.values()} == {"unless-stopped"}
    assert "ports" not in services["worker"]
    # Prometheus finds the workers by this name.
    assert services["review"]["networks"]["default"]["aliases"] == ["worker"]
    assert services["review"]["command"] == services["worker"]["command"]


def test_the_simulator_feeds_the_worker_under_the_files_settings_and_after_a_restart(
    services: dict[str, Any], broker: str, prefix: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def command(name: str) -> list[str]:
        return shlex.split(services[name]["command"].replace("/records", str(tmp_path)))

    assert services["simulator"]["environment"].keys() == {"TOPOWATCH_BROKER"}
    assert services["worker"]["environment"].keys() == {
        "TOPOWATCH_BROKER",
        "TOPOWATCH_HOST",
        "TOPOWATCH_TOKEN",
    }
    monkeypatch.setenv("TOPOWATCH_TOKEN", "")
    with ExitStack() as running:
        environment = os.environ | {"TOPOWATCH_BROKER": broker, "TOPOWATCH_PREFIX": prefix}

        def simulate(speed: int) -> subprocess.Popen:
            faster = [*TOPOWATCH, *command("simulator"), "--speed", str(speed)]
            process = running.enter_context(subprocess.Popen(faster, env=environment))
            running.callback(process.kill)
            return process

        simulator = simulate(speed=200_000)
        wait_until((tmp_path / "meters.csv").exists, "the records")
        name, *options = command("worker")
        assert name == "worker"
        worker = running.enter_context(Worker(broker, prefix, tmp_path / "meters.csv", options=options))
        wait_until(lambda: worker.metric("topowatch_alerts_total", kind="phase_change"), "a phase change")
        assert worker.metric("topowatch_rejected_total", reason="unknown_meter") == 0
        stream_time = partial(worker.metric, "topowatch_stream_time_seconds")
        wait_until(lambda: stream_time() > time.time() + 5 * 86_400, "the stream to outrun the clock")

        # From its first day, it would take eight minutes to come this far again.
        simulator.kill()
        simulator.wait()
        reached = json.loads((tmp_path / "progress.json").read_text())["reached"]
        simulate(speed=900)
        wait_until(lambda: stream_time() > reached, "the restarted simulator to go on")
