"""The methods as users choose them: through `train` and `replay`."""

import csv
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.methods.grids import bar_scenario, switched_bar
from tests.sim.grid_files import cable, load, write_grid
from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.files.form import ReadingFormat
from topowatch.methods import MethodSettings, factory, method_factory
from topowatch_core.methods.switch_model import load_model
from topowatch_sim import Scenario

pytestmark = pytest.mark.xdist_group("methods")


def topowatch(*arguments) -> int:
    return main([str(argument) for argument in arguments])


def inputs(case):
    return case / "readings.parquet", "--meters", case / "meters.csv", "--switches", case / "switches.csv"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    write_case(folder, bar_scenario("001122012"))
    log = ("--switching-log", folder / "switching-log.csv")
    assert (
        topowatch("train", *inputs(folder), *log, "--switch-method", "svm", "--switch-model", folder / "m")
        == 0
    )
    return folder


def test_the_defaults_load_no_method_and_no_heavy_library():
    code = """
import sys
from topowatch.methods import MethodSettings, method_factory
assert "numpy" not in sys.modules
from topowatch.files.form import ReadingFormat
from topowatch_core import AreaRecords
methods = method_factory(MethodSettings(), ReadingFormat())(AreaRecords("area", ()))
assert methods == type(methods)()
assert not {"sklearn", "torch", "river", "skops"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_factory_can_go_to_another_process_and_gives_each_area_its_own_methods(history):
    settings = MethodSettings(switch_method="online", switch_model=history / "m", phase_method="bnn")
    make = pickle.loads(pickle.dumps(method_factory(settings, ReadingFormat())))
    first, second = (make(switched_bar()[0].records).switch for _ in range(2))
    assert first is not second
    assert len(first.start) == 1


def test_power_series_are_read_by_area_with_either_sign_of_pv(tmp_path):
    power = tmp_path / "power.csv"
    power.write_text("Time;Area;PV;Load\n01.07.1975 14:00;a;-2,5;2\n01.07.1975 14:00;b;1,5;2\n")
    settings = MethodSettings(time_selection="dynamic", power_series=power)
    selection = method_factory(settings, ReadingFormat("UTC", "day-first")).selection
    afternoon = np.array([np.datetime64("1975-07-01T14:00", "s").astype(int)])
    assert [selection.of(area)(afternoon)[0] for area in "abc"] == [False, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--switch-method svm", "needs --switch-model"),
        ("--switch-method naive-bayes --switch-model {case}/m", "was trained as svm"),
        ("--switch-model {case}/m", "give --switch-method svm"),
        ("--switch-method svm --switch-model {case}/meters.csv", "not a model"),
        ("--switch-method svm --switch-model {case}/none", "cannot be opened"),
        ("--time-selection night", "give --timezone"),
        ("--time-selection dynamic --timezone UTC", "--power-series"),
        ("--time-selection dynamic --timezone UTC --power-series {case}/switches.csv", "pv"),
        ("--phase-method bnn", 'pip install ".[bnn]"'),
    ],
)
def test_a_choice_that_cannot_work_is_refused_with_its_fix(
    history, tmp_path, capsys, monkeypatch, options, message
):
    monkeypatch.setattr(factory, "find_spec", lambda name: None)
    chosen = [option.format(case=history) for option in options.split()]
    assert topowatch("replay", *inputs(history), "--out", tmp_path, *chosen) == 2
    assert message in capsys.readouterr().err


def test_a_model_of_another_grid_is_refused(history, tmp_path, capsys):
    write_case(tmp_path, bar_scenario("0"), seed=1)
    model = ("--switch-method", "svm", "--switch-model", history / "m")
    assert topowatch("replay", *inputs(tmp_path), "--out", tmp_path / "out", *model) == 2
    assert "in no area of the records" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("log", "model", "message"),
    [
        (None, "model", "--switching-log"),
        ("", "model", "both open and closed"),
        ("{switch},2020-01-01T00:00Z,open\n{switch},2020-02-01T00:00Z,closed", "model", "lack two states"),
        ("", "log.csv", "would be overwritten"),
        ("", "no/model", "a folder that exists"),
    ],
)
def test_training_that_cannot_work_says_why_and_writes_nothing(
    history, tmp_path, capsys, log, model, message
):
    options = ["--switch-model", tmp_path / model]
    if log is not None:
        switch = load_model((history / "m").read_bytes())[0].switches[0]
        (tmp_path / "log.csv").write_text("switch_id,timestamp,state\n" + log.format(switch=switch))
        options += ["--switching-log", tmp_path / "log.csv"]
    assert topowatch("train", *inputs(history), *options) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} <= {"log.csv"}


@pytest.mark.parametrize("method", ["svm", "online"])
def test_a_trained_model_finds_a_later_switching_in_replay(history, tmp_path, method):
    write_case(tmp_path, bar_scenario("0000011").but(start="2026-03-02"))
    model = ("--switch-method", method, "--switch-model", history / "m")
    assert topowatch("replay", *inputs(tmp_path), "--out", tmp_path / "out", *model) == 0
    alerts = map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines())
    assert {(alert["subject"], alert["after"]) for alert in alerts if alert["kind"] == "switch_change"} == {
        (event["subject"], event["after"]) for event in rows(tmp_path / "truth/events.csv")[-2:]
    }


def two_streets(path):
    """Two streets of eight homes leave one busbar. The open cable 99 joins their ends."""
    homes = [*range(10, 18), *range(20, 28)]
    rating = {"u1": 10e3, "u2": 400, "sn": 400e3, "uk": 0.04, "pk": 4e3, "i0": 0.001, "p0": 300}
    taps = {"tap_side": 0, "tap_pos": 0, "tap_min": 0, "tap_max": 0, "tap_size": 0}
    ends = {"id": 4, "from_node": 1, "to_node": 2, "from_status": 1, "to_status": 1}
    return write_grid(
        path,
        node=[{"id": node, "u_rated": 10e3 if node == 1 else 400} for node in (1, 2, *homes)],
        source=[{"id": 3, "node": 1, "status": 1, "u_ref": 1.0}],
        transformer=[ends | rating | taps | {"winding_from": 2, "winding_to": 1, "clock": 5}],
        line=[cable(99, 17, 27, 0.01, closed=0)]
        + [cable(100 + n, n - 1 if n % 10 else 2, n, 0.02) for n in homes],
        asym_load=[load(200 + node, node, [300, 200, 100]) for node in homes],
    )


def test_a_grid_file_alone_trains_a_model_that_replay_accepts(tmp_path, capsys):
    grid, model = two_streets(tmp_path / "grid.json"), tmp_path / "m"
    assert topowatch("train", "--grid", grid, "--switch-model", model) == 0
    assert "--switch-method random-forest" in capsys.readouterr().out
    assert ("99",) in [bar.switches for bar in load_model(model.read_bytes())]
    write_case(tmp_path / "case", Scenario().but(days=1, grid={"file": grid}))
    options = ("--grid", grid, "--switch-method", "random-forest", "--switch-model", model)
    assert topowatch("replay", tmp_path / "case/readings.parquet", *options, "--out", tmp_path / "out") == 0


@pytest.mark.parametrize(
    ("options", "learns"),
    [
        ("--phase-method label-spreading --feeder-method mfp-knn", True),
        ("--phase-method label-spreading --feeder-method mfp-hierarchical", True),
        ("--phase-method bnn --feeder-method knn", True),
        ("--phase-method self-training --time-selection dynamic --power-series {case}/power.csv", True),
        ("--phase-method hierarchical --time-selection night", False),
    ],
)
def test_replay_finds_the_phases_with_each_method(tmp_path, options, learns):
    grid = {"kind": "CN1", "three_phase": 0}
    write_case(tmp_path, Scenario().but(days=5, grid=grid, records={"phase_blank": 0.3, "phase_wrong": 0.1}))
    chosen = [option.format(case=tmp_path) for option in options.split()]
    assert (
        topowatch("replay", *inputs(tmp_path), "--out", tmp_path / "out", "--timezone", "UTC", *chosen) == 0
    )
    truth = {row["meter_id"]: row["phase"] for row in rows(tmp_path / "truth/meters.csv")}
    found = rows(tmp_path / "out/meters.csv")
    assert np.mean([row["phase"] == truth[row["meter_id"]] for row in found]) > (0.85 if learns else 0.7)
    assert all(row.get("epistemic") and row.get("aleatoric") for row in found) == learns
