import re
import signal
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest

from topowatch.cli import main
from topowatch.demo.commentary import Commentary
from topowatch_core.alerts import Alert
from topowatch_core.scoring.truth import Change

DEMO = [sys.executable, "-m", "topowatch", "demo", "--port", "0", "--speed", "1000000"]


def read(url):
    with urlopen(url, timeout=60) as response:
        return response.read().decode()


def test_a_bounded_demo_finds_its_planted_changes_and_ends():
    output = subprocess.run([*DEMO, "--days", "2"], capture_output=True, text=True, check=True).stdout
    planted = re.findall(r"planted  (\w+ change .*)", output)
    found = re.findall(r"ALERT    (\w+ change .*?)  \(planted [\d.]+ h earlier", output)
    assert {line.split()[0] for line in planted} == {"phase", "switch", "feeder"}
    assert "switch" in {line.split()[0] for line in found}  # one meter's move may take longer to prove
    assert set(found) <= set(planted)
    assert output.endswith(f"Found {len(found)} of {len(planted)} planted changes; false changes: 0.\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_demo_serves_its_alerts_on_loopback_until_it_is_stopped(stop):
    with subprocess.Popen([*DEMO, "--days", "3000"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = re.fullmatch(r"Review page: (http://127\.0\.0\.1:\d+)/\n", demo.stdout.readline())[1]
            alert = next(line for line in demo.stdout if "ALERT    phase change" in line)
            meter = re.search(r"change +(\S+):", alert)[1]
            assert meter in read(f"{url}/?status=all")
            assert meter in read(f"{url}/api/alerts?status=all")
            assert re.search(r'topowatch_alerts_total\{.*kind="phase_change"\} [1-9]', read(f"{url}/metrics"))
            demo.send_signal(stop)
            assert "planted changes" in demo.communicate(timeout=60)[0]
            assert demo.returncode == 0
        finally:
            demo.kill()


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = subprocess.run([*DEMO, "--port", str(port)], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert f"127.0.0.1:{port}" in line
    assert "--port" in line


def test_the_demo_leaves_loopback_only_with_a_token(capsys):
    assert main(["demo", "--host", "0.0.0.0", "--port", "0", "--days", "1"]) == 2
    assert "TOPOWATCH_TOKEN" in capsys.readouterr().err


def test_false_and_missed_changes_are_owned_up_to(capsys):
    commentary = Commentary()
    false = Alert("phase_change", "north", "m2", "phase", "A", "B", 0, 7200, 0.9)
    commentary.tell([Change(0, "phase_change", "m1", "A", "B")], [false])
    commentary.close()
    output = capsys.readouterr().out
    assert "m2: A -> B  (NOT planted" in output
    assert "Found 0 of 1 planted changes; false changes: 1." in output
