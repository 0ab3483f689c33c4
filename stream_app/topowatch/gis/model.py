"""What every format of network is read into."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from topowatch.files.record_headers import SWITCH_ROLES
from topowatch.files.record_rows import Row
from topowatch.gis.geography import Point
from topowatch_core.tracing.network import Network

NOWHERE = -1
SWITCH_DATES = {role: SWITCH_ROLES[role] for role in ("confirmed_at", "valid_from")}


@dataclass(frozen=True, slots=True)
class ServicePoint:
    name: str
    node: int
    """NOWHERE if it is on no cable."""
    row: Row
    is_meter: bool
    """Its name is known to be a meter's id. Otherwise a table may give it meters of its own."""
    aliases: tuple[str, ...] = ()
    """Other ids by which a table may name it."""


@dataclass(frozen=True, slots=True)
class GridModel:
    source: str
    network: Network
    points: list[ServicePoint]
    node_ids: dict[str, int]
    positions: NDArray[np.float64]  # [nodes, 2], longitude and latitude; NaN if not known
    routes: Callable[[], Iterable[tuple[Sequence[int], list[Point]]]] = tuple
    """Each cable's two nodes and its course. Only a map needs them."""
    switch_values: dict[str, dict] = field(default_factory=dict)
    """By switch id: more of its record, such as when a crew saw it."""
    notes: list[str] = field(default_factory=list)
    is_drawn: bool = False
    """It comes from GIS layers."""
