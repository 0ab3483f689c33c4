"""What lies along the connected cables: service points, and their own course on a map."""

from collections.abc import Iterator

import numpy as np
import pyproj
import shapely
from shapely.ops import substring

from topowatch.gis.connecting import (
    Connections,
    Drawing,
    Ints,
    Shapes,
    nearest,
)
from topowatch.gis.geography import Point
from topowatch.gis.model import NOWHERE

SERVICE_REACH = 100.0
"""Metres from a service point to its cable. Many a GIS leaves the service cables out."""


def service_nodes(drawing: Drawing, joined: Connections, snap: float) -> Ints:
    """[service points]: the nearer end of the nearest piece of cable."""
    cables: Shapes = np.where(drawing.is_cable, drawing.lines, np.array(None))
    point, line = nearest(drawing.services, cables, SERVICE_REACH)
    along = shapely.line_locate_point(cables[line], drawing.services[point])
    stride = joined.span.max() + 1
    piece = np.searchsorted(joined.line * stride + joined.span[:, 0], line * stride + along, "right") - 1
    side = (along > joined.span[piece].mean(axis=1)).astype(int)
    busbars = joined.devices[: drawing.transformers]
    side ^= np.isin(joined.pieces[piece, side], busbars)
    nodes = np.full(len(drawing.services), NOWHERE)
    nodes[point] = joined.pieces[piece, side]
    own_meters, transformer = nearest(drawing.services, drawing.devices[: drawing.transformers], snap)
    nodes[own_meters] = busbars[transformer]
    return nodes


def routes(
    drawing: Drawing, joined: Connections, plane: pyproj.Proj
) -> Iterator[tuple[list[int], list[Point]]]:
    """A cable is drawn whole, unless a switch parts it."""
    parted = (joined.line[1:] != joined.line[:-1]) | (joined.pieces[1:, 0] != joined.pieces[:-1, 1])
    first, last = np.flatnonzero(np.r_[True, parted]), np.flatnonzero(np.r_[parted, True])
    shapes = drawing.lines[joined.line[first]]
    for k in np.flatnonzero(np.bincount(joined.line[first])[joined.line[first]] > 1):
        shapes[k] = substring(shapes[k], joined.span[first[k], 0], joined.span[last[k], 1])
    east, north = shapely.get_coordinates(shapes).T
    vertices = np.round(plane(east, north, inverse=True), 7)
    points, stops = (
        list(zip(*vertices.tolist(), strict=True)),
        np.cumsum(shapely.get_num_coordinates(shapes)).tolist(),
    )
    ends = np.stack([joined.pieces[first, 0], joined.pieces[last, 1]], axis=1).tolist()
    for nodes, start, stop in zip(ends, [0, *stops], stops, strict=False):
        if stop - start > 1:
            yield nodes, points[start:stop]
