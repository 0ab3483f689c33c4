"""A replay keeps its alerts' traces packed, and the review shows them all the same."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import Trace
from topowatch_sim import SCENARIOS, Event

pytestmark = pytest.mark.xdist_group("replay traces")
VERSION_1 = Path(__file__).parents[1] / "files/samples/replay-state-1.zip"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    write_case(folder, SCENARIOS["small"].but(days=7, events=[Event(kind="phase", day=4.5)]), seed=1)
    readings = pl.read_parquet(folder / "readings.parquet")
    is_last = readings["timestamp"].dt.date() == readings["timestamp"].dt.date().max()
    readings.filter(~is_last).write_parquet(folder / "history.parquet")
    readings.filter(is_last).write_parquet(folder / "today.parquet")
    return folder


def traces(case, out, *files):
    """By subject and field, after replays that go on from one another."""
    for name in files:
        options = "--meters", case / "meters.csv", "--out", out, "--state", out / "state"
        assert main(["replay", *map(str, (case / f"{name}.parquet", *options))]) == 0
    store = FolderStore(out)
    return {(s.alert.subject, s.alert.field): store.evidence(s.id).trace for s in store.queue()}


def test_the_traces_of_earlier_days_come_through_the_state(case, tmp_path):
    found = traces(case, tmp_path / "daily", "history", "today")
    assert any(found.values())
    assert found == traces(case, tmp_path / "whole", "readings")


def test_the_traces_in_a_state_of_version_1_are_kept(case, tmp_path):
    shutil.copy(VERSION_1, tmp_path / "state")
    assert traces(case, tmp_path, "history", "today")["M1", "phase"] == Trace([900], {"meter": [None]})
