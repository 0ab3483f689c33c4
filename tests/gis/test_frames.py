import json

import pandas as pd
import polars as pl
import pytest

from topowatch.cases.writing import write_case
from topowatch.errors import BadInput
from topowatch.files.layers import read_layers
from topowatch.frames import analyse
from topowatch_sim import SCENARIOS

pytestmark = pytest.mark.xdist_group("frames")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    write_case(
        folder, SCENARIOS["small"].but(days=5, records={"phase_blank": 0.3, "phase_wrong": 0.1}), seed=2
    )
    return folder


@pytest.fixture(scope="module")
def from_files(case):
    return analyse(case / "readings.parquet", case / "meters.csv", case / "switches.csv", out=case / "out")


def test_the_frames_hold_what_the_files_of_a_replay_do(case, from_files):
    alerts = [json.loads(line) for line in (case / "out/alerts.jsonl").read_text().splitlines()]
    assert alerts and from_files.alerts["id"].to_list() == [alert["id"] for alert in alerts]
    assert f"{from_files.alerts['detected_at'][0]:%FT%TZ}" == alerts[0]["detected_at"]
    columns = ["meter_id", "channel", "transformer", "feeder", "phase"]
    assert from_files.meters[columns].equals(
        pl.read_csv(case / "out/meters.csv", infer_schema=False)[columns]
    )


@pytest.mark.parametrize("layout", ["pandas", "wide", "polars"])
def test_frames_as_users_have_them_give_the_same_results(case, from_files, layout):
    readings = pd.read_parquet(case / "readings.parquet")
    readings["timestamp"] = readings.timestamp.dt.tz_convert("America/Chicago")
    meters, switches = pd.read_csv(case / "meters.csv"), pd.read_csv(case / "switches.csv")
    assert meters.phase.isna().any()
    if layout == "wide":
        readings = readings.pivot(index="timestamp", columns=["meter_id", "channel"], values="voltage")
    elif layout == "polars":
        readings = pl.scan_parquet(case / "readings.parquet")
    found = analyse(readings, meters.set_index("meter_id"), switches)
    assert isinstance(found.meters, pl.DataFrame if layout == "polars" else pd.DataFrame)
    assert found.meters["phase"].to_list() == from_files.meters["phase"].to_list()
    assert found.alerts["detected_at"].to_list() == from_files.alerts["detected_at"].to_list()


def test_a_problem_names_the_argument_and_an_unknown_setting_is_refused(case):
    with pytest.raises(BadInput, match=r"^meters, row 1: 'Q' is not a phase"):
        analyse(case / "readings.parquet", pd.DataFrame({"meter_id": [1], "area": ["a"], "phase": ["Q"]}))
    with pytest.raises(TypeError, match="time_zone"):
        analyse(case / "readings.parquet", time_zone="UTC")


def test_a_meter_recorded_across_an_areas_edge_is_placed_and_shown_in_geojson(case, tmp_path):
    meters = pd.read_csv(case / "truth/meters.csv").query("channel == 'L1'")[["meter_id", "transformer"]]
    true = meters.iloc[0].copy()
    meters.loc[0, "transformer"] = wrong = min(set(meters.transformer) - {true.transformer})
    meters = meters.assign(longitude=8 + meters.index / 1e5, latitude=48, address="1 Elm Street")
    found = analyse(case / "readings.parquet", meters, out=tmp_path)
    claims = found.alerts.filter(kind="record_mismatch").select("subject", "field", "before", "after")
    assert claims.rows() == [(true.meter_id, "transformer", wrong, true.transformer)]
    (layer,) = read_layers(tmp_path / "meters.geojson")
    shown = layer.frame.filter(differs="transformer").select("meter_id", "transformer", "address")
    assert shown.rows() == [(true.meter_id, true.transformer, "1 Elm Street")]
    assert "Elm" not in (tmp_path / "alerts.jsonl").read_text()
