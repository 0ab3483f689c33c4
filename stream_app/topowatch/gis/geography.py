"""Where an area's assets are. This stays beside the records: the monitor and its alerts never hold it."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

EARTH_METRES = 6_371_000

Point = tuple[float, float]
"""Longitude and latitude, WGS 84."""


class Cable(Struct, frozen=True, gc=False):
    section: str
    """A feeder, a bar or a transformer, as the records name it."""
    points: list[Point]


class Geography(Struct, frozen=True):
    meters: dict[str, Point] = {}
    transformers: dict[str, Point] = {}
    switches: dict[str, Point] = {}
    cables: list[Cable] = []
    addresses: dict[str, str] = {}  # by meter id


def on_the_globe(points: Sequence[Point] | NDArray) -> NDArray[np.float64]:
    """[points, 3], metres from the earth's centre, so that near points are near anywhere."""
    east, north = np.radians(np.reshape(points, (-1, 2))).T
    return EARTH_METRES * np.stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1
    )
