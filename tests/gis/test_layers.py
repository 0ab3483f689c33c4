import sys

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files.reading import write
from tests.gis.layers import METERS, SWITCHES, read, town, traced, write_geojson, write_projected
from topowatch.errors import BadInput
from topowatch.gis.records import read_records


@pytest.fixture
def load(tmp_path):
    return lambda drawn, *more, **settings: read(write_geojson(tmp_path / "gis", drawn), *more, **settings)


def test_layers_give_one_area_with_its_feeders_switches_and_map(load):
    records = load(town())
    assert traced(records) == (METERS, SWITCHES)
    assert [meter.phase for meter in records.areas["T1"].meters] == list("ABCA")
    geography = records.geography()["T1"]
    assert geography.transformers["T1"] == pytest.approx((8, 48))
    assert geography.addresses["m2"] == "2 Elm Street" and "Elm" not in repr(records.areas)
    assert (geography.meters.keys(), geography.switches.keys()) == (METERS.keys(), SWITCHES.keys())
    assert [cable.section for cable in geography.cables].count("F-A") == 5
    assert "transformers 2, feeders 3, switches 4, meters 4" in records.notes[-1]
    assert "columns not used: kva" in records.notes[0]


@pytest.mark.filterwarnings("ignore:Normalized/laundered")
@pytest.mark.parametrize(
    ("suffix", "crs"), [("gpkg", "EPSG:25832"), ("shp", "EPSG:31467"), ("gpkg", "EPSG:3857")]
)
def test_any_format_and_crs_gives_the_same_network(tmp_path, suffix, crs):
    for name, features in town().items():
        write_projected(tmp_path / f"{'grid' if suffix == 'gpkg' else name}.{suffix}", name, features, crs)
    records = read(tmp_path / "grid.gpkg" if suffix == "gpkg" else tmp_path)
    assert traced(records) == (METERS, SWITCHES)
    assert records.geography()["T1"].transformers["T1"] == pytest.approx((8, 48), abs=1e-6)


def one_long_cable(layers):
    layers["cables"][:7] = [({"asset_id": "main"}, [(200, 0), (120, 0), (0, 0)])]


def cable_in_parts(layers):
    layers["cables"][:7] = [
        ({"asset_id": "main"}, shapely.MultiLineString([at for _, at in layers["cables"][:7]]))
    ]


def no_service_cables(layers):
    del layers["cables"][-2:]


def station_as_a_building(layers):
    layers["transformers"][0] = {"asset_id": "T1"}, shapely.box(-2, -2, 2, 2)
    layers["cables"][0] = {"asset_id": "c0"}, [(2, 0), (10, 0)]
    layers["cables"][7] = {"asset_id": "c7"}, [(0, -2), (0, -10)]


def switch_at_its_transformer(layers):
    layers["switches"][2] = layers["switches"][2][0], (200, 0)


def switches_at_one_point_name_their_cables(layers):
    for k, cable in ((0, "c0"), (3, "c7")):
        layers["switches"][k] = layers["switches"][k][0] | {"cable": cable}, (0, 0)


def switch_as_a_line(layers):
    layers["switches"][1] = layers["switches"][1][0], layers["cables"].pop(4)[1]


def cables_that_do_not_count(layers):
    layers["cables"] += [
        ({"asset_id": "crossing"}, [(60, -30), (60, 30)]),
        ({"asset_id": "old", "status": "Abandoned"}, [(80, 0), (100, 20), (150, 0)]),
        ({"asset_id": "mv", "voltage": "20 kV"}, [(0, 0), (40, -5), (80, 0)]),
    ]


def arcgis_names(layers):
    layers["LV_Fuses"] = [
        ({"FACILITYID": own["asset_id"], "NORMALPOSITION_A": int(own["normal_state"] == "closed")}, at)
        for own, at in layers.pop("switches")
    ]
    layers["Service lines"], layers["cables"] = layers["cables"][-2:], layers["cables"][:-2]


@pytest.mark.parametrize(
    "redraw",
    [
        one_long_cable,
        cable_in_parts,
        no_service_cables,
        station_as_a_building,
        switch_at_its_transformer,
        switches_at_one_point_name_their_cables,
        switch_as_a_line,
        cables_that_do_not_count,
        arcgis_names,
    ],
)
def test_any_usual_way_of_drawing_gives_the_same_network(load, redraw):
    redraw(layers := town())
    records = load(layers)
    assert traced(records) == (METERS, SWITCHES)
    assert {cable.section for cable in records.geography()["T1"].cables} >= {"F-A", "F-B", "F-C"}


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.randoms(use_true_random=True))
def test_order_direction_and_small_gaps_change_nothing(tmp_path_factory, random):
    def slipped(point):
        return tuple(metres + random.uniform(-0.15, 0.15) for metres in point)

    layers = town()
    layers["cables"] = [(own, [*map(slipped, at)][:: random.choice((1, -1))]) for own, at in layers["cables"]]
    for features in layers.values():
        random.shuffle(features)
    assert traced(read(write_geojson(tmp_path_factory.mktemp("gis"), layers))) == (METERS, SWITCHES)


def test_node_ids_connect_without_geometry_and_overrule_it(load):
    cables = {"c1": ("a", "n1"), "c2": ("n1", "n2"), "c3": ("n3", "b"), "c4": ("c", "n4")}
    ends = {"A": ("bus1", "a"), "B": ("T2", "b"), "C": ("bus1", "c"), "TIE": ("n2", "n3")}
    for line, point in ((None, None), ([(0, 0), (9, 9)], (0, 0))):
        layers = {
            "cables": [({"id": name, "from_node": a, "to_node": b}, line) for name, (a, b) in cables.items()],
            "switches": [
                ({"id": s, "from": a, "to": b, "state": SWITCHES[s][1]}, point) for s, (a, b) in ends.items()
            ],
            "transformers": [({"id": "T1", "lv_bus": "bus1"}, point), ({"id": "T2"}, point)],
            "meters": [({"meter_id": f"m{k}", "node": f"n{k}"}, point) for k in (1, 2, 3, 4)],
        }
        assert traced(load(layers)) == (METERS, SWITCHES)


def test_a_line_drawn_against_its_node_ids_still_carries_what_lies_on_it(load):
    layers = town()
    for own, points in layers["cables"]:
        own |= {"from_node": str(points[0]), "to_node": str(points[1])}
    layers["cables"][3][1].reverse()
    layers["cables"][7][1].reverse()
    assert traced(load(layers)) == (METERS, SWITCHES)


def test_a_cable_that_leaves_a_transformer_without_a_switch_is_a_feeder(load):
    layers = town()
    del layers["switches"][3]
    meters, switches = traced(load(layers))
    assert meters["m4"] == ("T1", "F-c7") and switches["c7"] == ({"T1", "F-c7"}, "closed")


def test_a_feeder_keeps_its_name_when_another_transformer_supplies_it(load):
    layers = town()
    layers["switches"][0][0]["normal_state"], layers["switches"][1][0]["normal_state"] = "open", "closed"
    assert traced(load(layers))[0]["m1"] == ("T2", "F-A")


def test_islands_loose_ends_and_unreached_meters_are_named_and_still_watched(load):
    layers = town()
    layers["cables"][8] = {"asset_id": "cut"}, [(0, -13), (0, -60)]
    layers["service_points"].append(({"meter_id": "far"}, (900, 900)))
    records = load(layers)
    notes = "\n".join(records.notes)
    assert "loose end: 1 (cut)" in notes and "one of their cables: 1 (cut)" in notes
    assert "watched in the nearest area: 2 (far, m4)" in notes and "not watched: 1 (C)" in notes
    assert traced(records)[0]["m4"] == ("", "")
    assert traced(load(layers, snap_metres=4))[0]["m4"] == METERS["m4"]


def test_a_table_puts_many_meters_on_a_service_point_and_overrules_the_layers(load, tmp_path):
    layers = town()
    layers["service_points"] = [
        ({"asset_id": f"P{k}"}, at) for k, (_, at) in enumerate(layers["service_points"])
    ]
    table = "meter_id,load_id,feeder,phase\nx,P0,MV-7,B\ny,P0,MV-7,C\nz,P2,MV-7,\n"
    records = load(layers, write(tmp_path, table, "meters.csv"))
    assert traced(records)[0] == {"x": METERS["m1"], "y": METERS["m1"], "z": METERS["m3"]}
    assert any("the table's feeders" in note for note in records.notes)
    records = load(town(), write(tmp_path, "meter_id,phase\nM1,C\n", "meters.csv"))
    assert [(m.meter_id, m.phase) for m in records.areas["T1"].meters[:2]] == [("m1", "C"), ("m2", "B")]


def test_a_layer_serves_as_the_meter_table_and_keeps_long_ids_whole(tmp_path):
    points = [
        ({"meter_id": 871687120052440179, "transformer": "T"}, (0, 0)),
        ({"meter_id": 5, "transformer": "T"}, None),
    ]
    records = read_records(write_geojson(tmp_path, {"points": points}) / "points.geojson")
    assert records.positions() == {"871687120052440179": pytest.approx((8, 48))}


@pytest.mark.parametrize(
    ("layer", "feature", "message"),
    [
        (
            "cables",
            ({"asset_id": "x"}, None),
            "cables.geojson, feature 11: 'x' has neither a line nor node ids",
        ),
        ("switches", ({"asset_id": "A"}, (30, 0)), "switches.geojson, feature 4: the id 'A' is also that of"),
        (
            "switches",
            ({"asset_id": "x", "normal_state": "ajar"}, (30, 0)),
            "feature 4: 'ajar' is not a state",
        ),
        (
            "switches",
            ({"asset_id": "x", "normal_state": "open"}, (50, 0)),
            "3 cables meet at the open switch 'x'",
        ),
        (
            "service_points",
            ({"meter_id": "x", "phase": "Q"}, (9, 9)),
            "points.geojson, feature 4: 'Q' is not a",
        ),
    ],
)
def test_a_broken_feature_is_named_with_its_layer(load, layer, feature, message):
    layers = town()
    layers[layer].append(feature)
    with pytest.raises(BadInput, match=message):
        load(layers)


def test_a_layer_of_an_unknown_name_is_asked_for_and_can_be_named(load):
    layers = town()
    layers["NS"] = layers.pop("cables")
    with pytest.raises(BadInput, match="--layers NAME=cables"):
        load(layers)
    assert traced(load(layers, layers={"ns": "cables"})) == (METERS, SWITCHES)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_broken_files_and_a_missing_library_get_their_cause(tmp_path, monkeypatch):
    folder = write_geojson(tmp_path / "gis", town())
    (folder / "cables.geojson").write_text((folder / "cables.geojson").read_text()[:-40])
    with pytest.raises(BadInput, match=r"cables\.geojson: cannot be read"):
        read(folder)
    (folder / "cables.geojson").unlink()
    write_projected(folder / "cables.shp", "cables", town()["cables"], crs=None)
    with pytest.raises(BadInput, match=r"cables\.shp, feature 0: the coordinates have no CRS"):
        read(folder)
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(BadInput, match=r"pip install '\.\[gis\]'"):
        read(folder)


def test_layers_of_service_transformers_are_one_area_for_each_feeder(load):
    layers = {
        "transformers": [({"asset_id": f"X{k}"}, (50 * k, 0)) for k in range(25)],
        "secondary_lines": [({"asset_id": f"c{k}"}, [(50 * k, 0), (50 * k, 20)]) for k in range(25)],
        "meters": [({"meter_id": f"m{k:02}", "FEEDERID": "J1"}, (50 * k, 20)) for k in range(25)],
    }
    (area,) = load(layers).areas.values()
    assert (area.area, area.meters[3].service_transformer, area.switches) == ("J1", "X3", ())
