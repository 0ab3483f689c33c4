"""A simulated grid as the utility's GIS would hold it: with coordinates, and with the records' errors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path

import numpy as np

from topowatch.files.outputs import write_file
from topowatch.gis.geography import EARTH_METRES, Cable, Geography, Point
from topowatch_core.records import CLOSED, OPEN, MeterRecord
from topowatch_sim import SimulatedArea
from topowatch_sim.positions import Points, branches, lay_out
from topowatch_sim.sun import LATITUDE

LAYERS = ("transformers", "switches", "cables", "service_points")
BETWEEN_AREAS_METRES = 200
SWITCH_SHARE = 0.4
"""Of the cable that it opens, from the near end, so that a busbar's switches are drawn apart."""


@dataclass(frozen=True, slots=True)
class Feature:
    layer: str
    section: str
    points: list[Point]  # one, or a line's
    properties: dict[str, str]


def draw(areas: Sequence[SimulatedArea], seed: int) -> dict[str, list[Feature]]:
    """By area. They lie side by side, where the simulated sun shines."""
    layouts = [lay_out(area.grid, np.random.default_rng([seed, k])) for k, area in enumerate(areas)]
    size = BETWEEN_AREAS_METRES + 2 * max(np.abs(np.r_[layout]).max() for layout in layouts)
    corners = (size * complex(*divmod(k, ceil(sqrt(len(areas))))) for k in range(len(areas)))
    return {
        area.records.area: list(_features(area, nodes + corner, homes + corner))
        for area, (nodes, homes), corner in zip(areas, layouts, corners, strict=True)
    }


def _features(area: SimulatedArea, nodes: Points, homes: Points) -> Iterator[Feature]:
    grid, prefix = area.grid, area.records.area
    sections, names = grid.sections, [f"{prefix}-N{k}" for k in range(len(nodes))]

    def line(layer: str, section: str, name: str, ends: dict[str, complex], **more: str) -> Feature:
        columns = {"asset_id": name, **dict(zip(("from_node", "to_node"), ends, strict=True)), **more}
        return Feature(layer, section, list(map(_degrees, ends.values())), columns)

    for name in grid.transformers:
        if name not in grid.outside:
            busbar = sections.index(name)
            yield Feature(
                "transformers", name, [_degrees(nodes[busbar])], {"asset_id": name, "node": names[busbar]}
            )

    switches = {(switch.component, switch.branch): switch for switch in grid.switches}
    recorded = {switch.switch_id: switch.state for switch in area.records.switches}
    for component, branch, near, far, _ in branches(grid):
        if sections[near] in grid.outside:
            continue
        start = {names[near]: nodes[near]}
        if switch := switches.get((component, branch)):
            state = recorded.get(switch.switch_id, CLOSED if switch.closed else OPEN)
            cut = {f"{prefix}-S{branch}": nodes[near] + SWITCH_SHARE * (nodes[far] - nodes[near])}
            yield line("switches", sections[far], switch.switch_id, cut | start, state=state)
            start = cut
        yield line("cables", sections[far], f"{prefix}-C{branch}", start | {names[far]: nodes[far]})

    home_of, joints = {home.meter_id: k for k, home in enumerate(grid.homes)}, _Joints(area, nodes)
    for plot, meter in enumerate(area.records.meters, 1):
        home, true = homes[home_of[meter.meter_id]], grid.homes[home_of[meter.meter_id]].node
        joint = joints.recorded(meter, true)
        node = f"{prefix}-H{plot}" if joint == true else names[joint]
        if joint == true:
            yield line(
                "cables", sections[joint], f"{prefix}-D{plot}", {names[joint]: nodes[joint], node: home}
            )
        columns = {"meter_id": meter.meter_id, "node": node, "phase": meter.phase, "address": f"Plot {plot}"}
        columns |= {"service_transformer": meter.service_transformer} if meter.service_transformer else {}
        yield Feature("service_points", sections[joint], [_degrees(home)], columns)


class _Joints:
    def __init__(self, area: SimulatedArea, nodes: Points) -> None:
        grid = area.grid
        closed = {s.switch_id for s in area.records.switches if s.state == CLOSED}
        supply = grid.supply(closed or {s.switch_id for s in grid.switches if s.closed}, {})
        self._nodes, self._sections = nodes, np.array(grid.sections)
        self._transformers = np.array([supply.get(section, "") for section in grid.sections])
        self._has_homes = np.isin(np.arange(len(nodes)), [home.node for home in grid.homes])

    def recorded(self, meter: MeterRecord, true: int) -> int:
        """Where the record is wrong, the nearest joint that fits it."""
        fits = self._sections == meter.feeder if meter.feeder else self._transformers == meter.transformer
        others = np.flatnonzero(fits & self._has_homes)
        return int(others[np.abs(self._nodes[others] - self._nodes[true]).argmin()]) if len(others) else true


def _degrees(point: complex) -> Point:
    east, north = point.real / EARTH_METRES / np.cos(LATITUDE), LATITUDE + point.imag / EARTH_METRES
    return round(float(np.degrees(east)), 8), round(float(np.degrees(north)), 8)


def geography(features: Sequence[Feature]) -> Geography:
    """Of one area, under the simulator's own names of feeders."""

    def points(layer: str, key: str) -> dict[str, Point]:
        return {f.properties[key]: f.points[0] for f in features if f.layer == layer}

    return Geography(
        points("service_points", "meter_id"),
        points("transformers", "asset_id"),
        points("switches", "asset_id"),
        [Cable(f.section, f.points) for f in features if len(f.points) > 1],
        {f.properties["meter_id"]: f.properties["address"] for f in features if f.layer == "service_points"},
    )


def write_layers(folder: Path, features: Sequence[Feature]) -> None:
    folder.mkdir(exist_ok=True)
    for layer in LAYERS:
        own = [
            {"type": "Feature", "properties": feature.properties, "geometry": _geometry(feature.points)}
            for feature in features
            if feature.layer == layer
        ]
        if own:
            write_file(
                folder / f"{layer}.geojson",
                json.dumps({"type": "FeatureCollection", "features": own}).encode(),
            )


def _geometry(points: list[Point]) -> dict[str, object]:
    if len(points) == 1:
        return {"type": "Point", "coordinates": points[0]}
    return {"type": "LineString", "coordinates": points}
