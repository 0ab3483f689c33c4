"""Two replays that share one --state."""

import subprocess
import sys
from pathlib import Path

from topowatch.replay.state import carried_state

OTHER_RUN = """
import pathlib, sys
from topowatch.replay.state import carried_state
with carried_state(pathlib.Path(sys.argv[1])) as state:
    state.keep("north", state.pieces("north") | {"tuesday": b"readings"})
    print(flush=True)
    input()
"""


def other_run(path: Path) -> subprocess.Popen:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", OTHER_RUN, path], text=True, **pipes)


def test_the_second_run_waits_and_builds_on_the_first(tmp_path):
    with carried_state(tmp_path / "state") as state:
        second = other_run(tmp_path / "state")
        second.stdin.write("\n")
        second.stdin.flush()
        assert "waiting for the other replay" in second.stderr.readline()
        state.keep("north", {"monday": b"readings"})
    second.communicate()
    with carried_state(tmp_path / "state") as state:
        assert state.pieces("north").keys() == {"monday", "tuesday"}


def test_a_killed_run_holds_no_lock_and_its_draft_goes_with_the_next(tmp_path):
    path, others = tmp_path / "state[1]", tmp_path / ".state[1].old.0123abcd.part"
    with other_run(path) as killed:
        killed.stdout.readline()
        killed.kill()
    assert len(list(tmp_path.glob("*.part"))) == 1
    others.touch()
    with carried_state(path):
        pass
    assert list(tmp_path.glob("*.part")) == [others]
