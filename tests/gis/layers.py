"""A small network as GIS layers, in metres.

T1 ─ A ──┬──┬── TIE (open) ──┬── B ─ T2
│       m1  m2               m3
└ C ──┬─
      m4
"""

import json
from pathlib import Path

import polars as pl
import pyogrio
import pyproj
import shapely

from topowatch.gis.records import Records, read_records
from topowatch.gis.settings import GridSource

Features = list[tuple[dict, object]]
"""Properties, and a point, a list of points, or None."""
PLANE = pyproj.Proj(proj="sterea", lon_0=8, lat_0=48, ellps="WGS84")
METERS = {"m1": ("T1", "F-A"), "m2": ("T1", "F-A"), "m3": ("T2", "F-B"), "m4": ("T1", "F-C")}
SWITCHES = {
    "A": ({"T1", "F-A"}, "closed"),
    "B": ({"T2", "F-B"}, "closed"),
    "C": ({"T1", "F-C"}, "closed"),
    "TIE": ({"F-A", "F-B"}, "open"),
}


def town() -> dict[str, Features]:
    street = [(x, 0) for x in (0, 10, 50, 80, 100, 150, 190, 200)]
    cables = [street[k : k + 2] for k in range(7)]
    cables += [[(0, 0), (0, -10)], [(0, -10), (0, -60)], [(50, 0), (50, 15)], [(80, 0), (80, 15)]]
    switches = {"A": (10, 0), "TIE": (100, 0), "B": (190, 0), "C": (0, -10)}
    homes = [(50, 15), (80, 15), (150, 0), (0, -60)]
    return {
        "cables": [({"asset_id": f"c{k}"}, points) for k, points in enumerate(cables)],
        "switches": [
            ({"asset_id": name, "normal_state": SWITCHES[name][1]}, at) for name, at in switches.items()
        ],
        "transformers": [
            ({"asset_id": "T1", "kva": 400}, (0, 0)),
            ({"asset_id": "T2", "kva": 250}, (200, 0)),
        ],
        "service_points": [
            ({"meter_id": f"m{k + 1}", "phase": "ABCA"[k], "address": f"{k + 1} Elm Street"}, at)
            for k, at in enumerate(homes)
        ],
    }


def in_degrees(place):
    if place is None:
        return None
    shape = (
        place
        if isinstance(place, shapely.Geometry)
        else (shapely.LineString if isinstance(place, list) else shapely.Point)(place)
    )
    return shapely.transform(shape, lambda x, y: PLANE(x, y, inverse=True), interleaved=False)


def write_geojson(folder: Path, layers: dict[str, Features]) -> Path:
    folder.mkdir(exist_ok=True)
    for name, features in layers.items():
        written = [
            {"type": "Feature", "properties": own, "geometry": at and in_degrees(at).__geo_interface__}
            for own, at in features
        ]
        (folder / f"{name}.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": written})
        )
    return folder


def write_projected(path: Path, name: str, features: Features, crs: str | None = "EPSG:25832") -> None:
    project = pyproj.Transformer.from_crs(4326, crs or 25832, always_xy=True).transform
    shapes = shapely.transform([in_degrees(at) for _, at in features], project, interleaved=False)
    frame = pl.DataFrame([own for own, _ in features]).with_columns(
        geom=pl.Series(shapely.to_wkb(shapes).tolist())
    )
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    pyogrio.write_arrow(
        table, path, layer=name, geometry_name="geom", geometry_type=shapes[0].geom_type, crs=crs
    )


def read(path: Path, meters: Path | None = None, **settings) -> Records:
    return read_records(meters, grid=GridSource(path, **settings))


def traced(records: Records) -> tuple[dict, dict]:
    areas = records.areas.values()
    return (
        {m.meter_id: (m.transformer, m.feeder) for area in areas for m in area.meters},
        {s.switch_id: ({s.from_node, s.to_node}, s.state) for area in areas for s in area.switches},
    )
