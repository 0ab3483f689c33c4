import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.files.reading import write
from topowatch.cli import main
from topowatch.commands import COMMANDS, all_setting_names
from topowatch.commands.replay import Settings
from topowatch.errors import BadInput
from topowatch.settings import load_settings

EXPECTED = {
    "readings": [Path("a, b.csv")],
    "out": Path("x,y"),
    "timezone": "Europe/Berlin",
    "date_order": "day-first",
    "jobs": 2,
    "openmetrics": True,
    "columns": {"Zeit": "timestamp", "U [V]": "L1"},
    "channels": {"1.1": "skip"},
    "estimated_marks": ["4", "F"],
}
AS_TEXT = {
    **{name: str(value) for name, value in EXPECTED.items()},
    "readings": "a, b.csv",
    "columns": "Zeit=timestamp,U [V]=L1",
    "channels": '{"1.1": "skip"}',
    "estimated_marks": "4,F",
}
TOML = """
readings = "a, b.csv"
out = "x,y"
timezone = "Europe/Berlin"
date-order = "day-first"
jobs = 2
openmetrics = true
estimated_marks = [4, "F"]
channels = { "1.1" = "skip" }
broker = "a setting of other commands"
[columns]
Zeit = "timestamp"
"U [V]" = "L1"
"""


def loaded(*options):
    return load_settings(Settings, "replay", list(map(str, options)), "", all_setting_names).model_dump(
        include=set(EXPECTED)
    )


def test_every_kind_of_setting_can_be_an_option():
    valued = AS_TEXT.keys() - {"readings", "openmetrics"}
    options = [f"--{name.replace('_', '-')}={AS_TEXT[name]}" for name in valued]
    assert loaded("--openmetrics", "a, b.csv", *options) == EXPECTED


def test_every_kind_of_setting_can_be_a_variable(monkeypatch):
    for name, text in AS_TEXT.items():
        monkeypatch.setenv(f"TOPOWATCH_{name.upper()}", text)
    assert loaded() == EXPECTED


def test_every_kind_of_setting_can_be_in_the_file(tmp_path):
    assert loaded("--config", write(tmp_path, TOML, "t.toml")) == EXPECTED


def test_an_option_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPOWATCH_CONFIG", str(write(tmp_path, TOML, "t.toml")))
    monkeypatch.setenv("TOPOWATCH_JOBS", "3")
    monkeypatch.setenv("TOPOWATCH_OUT", "from-variable")
    monkeypatch.setenv("TOPOWATCH_TIMEZONE", "")
    changed = {"jobs": 3, "out": Path("null"), "readings": [Path("[1].csv"), Path("b")], "openmetrics": False}
    assert loaded("[1].csv", "--out", "./null", "b", "--no-openmetrics") == EXPECTED | changed


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--timezone", "Mars/Base"),
        ("--jobs", "0"),
        ("--encoding", "zip"),
        ("--columns", "meter_id=Gerät"),
        ("--columns", "Gerät"),
        ("--channels", "x=L4"),
    ],
)
def test_a_bad_value_names_its_option(option, value):
    with pytest.raises(BadInput, match=option):
        loaded("r.csv", "--out", "o", option, value)


def test_a_misspelt_key_in_the_file_is_refused(tmp_path):
    with pytest.raises(BadInput, match="time_zone is not a setting"):
        loaded("--config", write(tmp_path, 'time_zone = "UTC"', "t.toml"))


def test_every_command_has_help_and_describes_each_setting(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        assert f"usage: topowatch {command}" in capsys.readouterr().out
        fields = import_module(f"topowatch.commands.{command}").Settings.model_fields
        assert [name for name, field in fields.items() if not field.description] == []


def test_the_first_help_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "topowatch", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "replay" in result.stdout
    assert [name for name in ("numpy", "polars", "pydantic") if name in result.stderr] == []
