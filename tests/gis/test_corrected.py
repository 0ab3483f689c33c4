import json

import pandapower as pp
import pyogrio
import pytest
from power_grid_model import PowerGridModel
from power_grid_model.utils import json_deserialize

from tests.files.reading import write
from tests.gis.layers import METERS, read, town, traced, write_geojson, write_projected
from tests.gis.models import pandapower_town
from tests.sim.grid_files import two_feeders
from topowatch.files.layers import read_layers
from topowatch.gis.corrected import corrected_grid

TRANSFER = {"A": {"state": "open"}, "TIE": {"state": "closed"}}
MOVES = {"m4": {"phase": "C"}, "m3": {"transformer": "T1", "feeder": "F-C", "phase_group": ""}}
AFTER = {"m1": ("T2", "F-A"), "m2": ("T2", "F-A"), "m3": ("T1", "F-C"), "m4": ("T1", "F-C")}


def saved(folder, *arguments, **named):
    name, content = corrected_grid(*arguments, **named)
    (folder / name).write_bytes(content)
    return folder / name


def phases(records):
    return {meter.meter_id: meter.phase for area in records.areas.values() for meter in area.meters}


def test_corrected_layers_read_back_corrected_and_keep_all_else(tmp_path):
    layers = town() | {"trees": [({"fid": "oak", "height": 2.5, "tags": ["old"]}, (5, 5))]}
    folder = write_geojson(tmp_path / "gis", layers)
    path = saved(tmp_path, folder, MOVES, TRANSFER)
    assert traced(read(path))[0] == AFTER and phases(read(path))["m4"] == "C"
    new = {layer.name: layer for layer in read_layers(path)}
    assert new.keys() == layers.keys()
    for name in ("cables", "transformers"):
        (old,) = read_layers(folder / f"{name}.geojson")
        assert new[name].frame.equals(old.frame) and (new[name].shapes() == old.shapes()).all()
        assert new[name].fids == old.fids
    assert new["trees"].frame.select("fid", "height").row(0) == ("oak", 2.5)
    assert new["service_points"].frame.columns == [
        "meter_id",
        "phase",
        "address",
        "corrected_transformer",
        "corrected_feeder",
    ]


def test_layers_with_no_columns_nested_ones_or_two_of_one_name_are_corrected_too(tmp_path):
    layers = town()
    layers["switches"] = [({}, at) for _, at in layers["switches"]]
    layers["service_points"][0][0].update({"survey": {"by": "drone"}, "ADDRESS": "1 ELM ST"})
    path = saved(tmp_path, write_geojson(tmp_path / "gis", layers), {}, {"switches-1": {"state": "open"}})
    assert traced(read(path))[1]["switches-1"][1] == "open"
    new = {layer.name: layer.frame for layer in read_layers(path)}["service_points"]
    assert "drone" in new["survey"][0] and new["ADDRESS_2"][0] == "1 ELM ST"


def test_corrected_layers_keep_their_crs_and_their_codes(tmp_path):
    layers = town()
    layers["switches"] = [
        ({"id": own["asset_id"], "is_open": own["normal_state"] == "open"}, at)
        for own, at in layers["switches"]
    ]
    layers["service_points"] = [
        ({"meter_id": own["meter_id"], "PHASEDESIGNATION": 4}, at) for own, at in layers["service_points"]
    ]
    for name, features in layers.items():
        write_projected(tmp_path / "grid.gpkg", name, features)
    path = saved(tmp_path, tmp_path / "grid.gpkg", MOVES, TRANSFER | {"c7": {"state": "open"}})
    new = {layer.name: layer.frame for layer in read_layers(path)}
    assert new["service_points"]["PHASEDESIGNATION"].to_list() == [4, 4, 4, 1]
    assert new["switches"]["is_open"].to_list() == [True, False, False, False]
    assert new["not_applied"].rows() == [("c7", "state", "open")]
    assert pyogrio.read_info(path, layer="cables")["crs"] == "EPSG:25832"
    path = saved(tmp_path, tmp_path / "grid.gpkg", {"m1": {"phase": "BCA"}}, {})
    assert phases(read(path)) == dict.fromkeys(METERS, "A") | {"m1": "BCA"}


def test_a_corrected_pandapower_file_is_solved_by_pandapower(tmp_path):
    pp.to_json(pandapower_town(), str(tmp_path / "net.json"))
    path = saved(
        tmp_path, tmp_path / "net.json", MOVES | {"m1": {"phase": "B"}, "gone": {"phase": "A"}}, TRANSFER
    )
    assert traced(read(path))[0] == AFTER and phases(read(path)) == {"m1": "B", "m2": "", "m3": "", "m4": "C"}
    net = pp.from_json(str(path))
    pp.runpp(net, numba=False)
    assert net.res_bus.vm_pu.tolist() == pytest.approx([1] * 7, abs=0.02)
    assert net.asymmetric_load[["p_b_mw", "p_c_mw"]].to_numpy().tolist() == [[0, 0.002]]
    assert net.not_applied == [{"subject": "gone", "field": "phase", "corrected": "A"}]


def test_a_corrected_power_grid_model_file_is_solved_by_power_grid_model(tmp_path):
    grid = two_feeders(tmp_path / "grid.json")
    document = json.loads(grid.read_text())
    document["data"]["sym_load"][0] |= {"p_specified": 600, "q_specified": 0}
    for line in document["data"]["line"]:
        line |= {"r0": 0.4, "x0": 0, "c0": 0, "tan0": 0}
    grid.write_text(json.dumps(document))
    meters = {"31": {"phase": "A"}, "33": {"feeder": "F3"}, "34": {"phase": "C"}, "32": {"phase": "BCA"}}
    path = saved(tmp_path, grid, meters, {"15": {"state": "closed"}, "13": {"state": "open"}})
    assert phases(read(path)) == {"31": "A", "32": "ABC", "33": "C", "34": "C"}
    assert traced(read(path))[1]["13"][1] == "open"
    assert json.loads(path.read_text())["not_applied"] == [
        {"subject": "32", "field": "phase", "corrected": "BCA"}
    ]
    data = json_deserialize(path.read_text())
    assert data["asym_load"]["node"].tolist() == [3, 4, 3, 6]
    assert PowerGridModel(data).calculate_power_flow(symmetric=False)["node"]["u_pu"] == pytest.approx(
        1, abs=0.05
    )


def test_one_meters_correction_does_not_move_a_load_that_it_shares(tmp_path):
    table = write(tmp_path, "meter_id,load_id\nx,31\ny,31\nz,33\n", "meters.csv")
    path = saved(
        tmp_path,
        two_feeders(tmp_path / "grid.json"),
        {"x": {"phase": "A"}, "z": {"phase": "A"}},
        {},
        table=table,
    )
    assert phases(read(path, table)) == {"x": "B", "y": "B", "z": "A"}
    assert [left["subject"] for left in json.loads(path.read_text())["not_applied"]] == ["x"]


@pytest.mark.parametrize("kind", ["layers", "pandapower"])
def test_a_corrected_switch_reads_back_with_its_dates(tmp_path, kind):
    if kind == "layers":
        grid = write_geojson(tmp_path / "gis", town())
    else:
        pp.to_json(pandapower_town(), str(grid := tmp_path / "net.json"))
    dates = {"valid_from": "2026-01-01T00:00:00Z", "confirmed_at": "2026-01-01T01:00:00Z"}
    records = read(saved(tmp_path, grid, {}, {"TIE": {"state": "closed", **dates}}))
    found = {s.switch_id: (s.valid_from, s.confirmed_at) for a in records.areas.values() for s in a.switches}
    assert (found["TIE"], found["A"]) == ((1_767_225_600, 1_767_229_200), (None, None))
