import subprocess
import sys

from topowatch.files.scratch import scratch_folder

HOLDER = """
import pathlib, sys
from topowatch.files.scratch import scratch_folder
with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
    (folder / "rows").touch()
    print(flush=True)
    input()
"""


def test_a_scratch_folder_is_kept_while_its_run_lives_and_removed_after_a_kill(tmp_path):
    (tmp_path / "notes").mkdir()
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with scratch_folder(tmp_path):
            assert len(list(tmp_path.glob("*/rows"))) == 1
        other.kill()
        other.wait()
    with scratch_folder(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
