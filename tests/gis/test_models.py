import json

import pandapower as pp
import pytest

from tests.files.reading import write
from tests.gis.layers import METERS, SWITCHES, read, traced
from tests.gis.models import pandapower_town
from tests.sim.grid_files import load, two_feeders
from topowatch.errors import BadInput
from topowatch_sim import Scenario, ScenarioError, simulate_area


@pytest.fixture
def save(tmp_path):
    def save(net):
        pp.to_json(net, str(tmp_path / "net.json"))
        return tmp_path / "net.json"

    return save


@pytest.fixture
def edited(tmp_path):
    def edited(edit):
        path = two_feeders(tmp_path / "grid.json")
        edit((document := json.loads(path.read_text()))["data"])
        path.write_text(json.dumps(document))
        return path

    return edited


def test_a_pandapower_file_gives_the_records_of_its_layers(save, tmp_path):
    net = pandapower_town()
    records = read(save(net))
    assert traced(records) == (METERS, SWITCHES)
    assert [meter.phase for meter in records.areas["T1"].meters] == ["", "", "", "B"]
    assert "Medium-voltage loads left out: 1" in records.notes
    assert records.geography()["T1"].transformers["T1"] == pytest.approx((8, 48))
    pp.to_excel(net, str(tmp_path / "net.xlsx"))
    assert read(tmp_path / "net.xlsx").areas == records.areas
    table = write(tmp_path, "meter_id,bus\nx,n1\ny,n1\nz,3\n", "meters.csv")
    assert traced(read(save(net), table))[0] == {"x": METERS["m1"], "y": METERS["m1"], "z": METERS["m3"]}


def test_a_pandapower_transformer_that_is_switched_off_supplies_nothing(save):
    net = pandapower_town()
    net.switch["closed"] = True
    pp.create_switch(net, net.trafo.hv_bus[1], 1, "t", closed=False)
    assert {transformer for transformer, _ in traced(read(save(net)))[0].values()} == {"T1"}


def test_a_broken_pandapower_file_names_the_element(save, tmp_path):
    net = pandapower_town()
    net.line.loc[2, "to_bus"] = 99
    with pytest.raises(BadInput, match="line 2: there is no bus 99"):
        read(save(net))
    with pytest.raises(BadInput, match="cannot be read as a pandapower file"):
        read(write(tmp_path, save(net).read_text()[:-99], "cut.json"))
    with pytest.raises(BadInput, match="is a pickle"):
        read(write(tmp_path, "", "net.p"))


def test_a_power_grid_model_file_keeps_its_ids_and_a_table_overrules_it(edited, tmp_path):
    records = read(edited(lambda data: None), write(tmp_path, "meter_id,phase\n31,C\n", "meters.csv"))
    meters, switches = traced(records)
    assert (meters["31"], meters["34"], switches["15"]) == (
        ("T20", "F3"),
        ("T20", "F5"),
        ({"F3", "F5"}, "open"),
    )
    assert [meter.phase for meter in records.areas["T20"].meters] == ["C", "ABC", "C", "ABC"]
    with pytest.raises(BadInput, match=r"grid\.json"):
        read(write(tmp_path, "{}", "grid.json"))


def test_a_power_grid_model_file_takes_the_users_own_ids(edited, tmp_path):
    def name(data):
        data["asym_load"][0]["meter_id"], data["transformer"][0]["asset_id"] = "007", "Mill Lane"

    assert traced(read(edited(name)))[0]["007"] == ("Mill Lane", "F3")
    table = write(tmp_path, "meter_id,load_id,node\nx,33,\ny,,4\nz,,4\n", "meters.csv")
    meters = traced(read(edited(lambda data: None), table))[0]
    assert meters == {"x": ("T20", "F5"), "y": ("T20", "F3"), "z": ("T20", "F3")}


@pytest.mark.parametrize(("source", "unit"), [(0, 1), (1, 0)])
def test_a_source_or_transformer_that_is_switched_off_supplies_nothing(edited, source, unit):
    def add_standby(data):
        data["node"].append({"id": 7, "u_rated": 10e3})
        data["source"].append({"id": 41, "node": 7, "status": source, "u_ref": 1.0})
        data["transformer"].append(
            data["transformer"][0] | {"id": 40, "from_node": 7, "to_node": 6, "to_status": unit}
        )

    assert set(traced(read(edited(add_standby)))[0].values()) == {("T20", "F3"), ("T20", "F5")}


def first_day(path):
    return next(simulate_area(Scenario().but(days=1, grid={"file": path}, meters={"lost": 0})).days()).voltage


def test_a_generic_branch_is_a_cable_and_a_medium_voltage_load_is_no_meter(edited):
    def edit(data, ratio=1.0):
        branch = {key: value for key, value in data["line"].pop(1).items() if key not in ("c1", "tan1")}
        data["generic_branch"] = [branch | {"g1": 0, "b1": 0, "k": ratio}]
        data["asym_load"].append(load(39, 1, [9e4, 9e4, 9e4]))

    meters = traced(read(edited(edit)))[0]
    assert meters["32"] == ("T20", "F3") and "39" not in meters
    assert abs(first_day(edited(edit)) - 231).max() < 15
    with pytest.raises(ScenarioError, match="generic_branch 12 changes the voltage"):
        first_day(edited(lambda data: edit(data, 1.05)))
