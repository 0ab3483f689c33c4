"""Builds the network from GIS layers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.layers import Layer
from topowatch.files.names import listed
from topowatch.files.record_rows import Row, ids_in, meter_values, switch_values
from topowatch.gis.along_cables import routes, service_nodes
from topowatch.gis.assets import Assets, sort_layers
from topowatch.gis.connecting import (
    STATION,
    Connections,
    Drawing,
    Ints,
    connect,
    coordinates,
    nearest,
)
from topowatch.gis.model import GridModel, ServicePoint
from topowatch_core.records import OPEN
from topowatch_core.tracing.network import Network, NetworkSwitch


def model_of_layers(
    source: Path, layers: Sequence[Layer], chosen: Mapping[str, str], snap: float, form: ReadingFormat
) -> GridModel:
    notes: list[str] = []
    builder = _Builder(*sort_layers(source, layers, chosen, form, notes), form, notes)
    return builder.build(str(source), snap)


class _Builder:
    def __init__(
        self,
        switches: Assets,
        cables: Assets,
        transformers: Assets,
        services: Assets,
        form: ReadingFormat,
        notes: list[str],
    ) -> None:
        self.switches, self.cables, self.transformers, self.services = (
            switches,
            cables,
            transformers,
            services,
        )
        self.form, self.notes = form, notes
        self.problems: list[str] = []

    def build(self, source: str, snap: float) -> GridModel:
        drawing, owner, drawn_as_lines, homes = self._drawing()
        records = self.switches.gather(
            switch_values(a.table, self.form, self.problems) for a in self.switches.layers()
        )
        values = self.services.gather(
            meter_values(a.table, self.form, self.problems) for a in self.services.layers()
        )
        switch_ids, cable_ids = self.switches.ids(), self.cables.ids()
        self._refuse_repeats(switch_ids, self.switches)
        self._refuse_repeats(self.transformers.ids(), self.transformers)
        self._stop_at_problems()

        joined = connect(drawing, snap)
        is_cable, piece_owner = drawing.is_cable[joined.line], owner[joined.line].tolist()
        piece_ids = [cable_ids[k] if cable else "" for k, cable in zip(piece_owner, is_cable, strict=True)]
        ends = {piece_owner[piece]: piece for piece in np.flatnonzero(~is_cable).tolist()}
        at_points = np.flatnonzero(~drawn_as_lines).tolist()
        cuts, positions = self._cut(drawing, joined, piece_ids, at_points, records)
        self._stop_at_problems()
        pairs = {switch: tuple(joined.pieces[piece].tolist()) for switch, piece in ends.items()} | cuts
        network = Network(
            len(positions),
            joined.pieces[is_cable],
            [name for name in piece_ids if name],
            [NetworkSwitch(switch_ids[k], pair, records[k].get("state", "")) for k, pair in pairs.items()],
            list(zip(self.transformers.ids(), joined.devices.tolist(), strict=False)),
        )
        points = list(self._service_points(service_nodes(drawing, joined, snap), joined, homes, values))
        served = {point.node for point in points if "node" in point.row.values}
        served_lines = joined.line[np.isin(joined.pieces, list(served)).any(axis=1)]
        if loose := [
            cable_ids[owner[k]] for k in np.setdiff1d(joined.loose, served_lines) if drawing.is_cable[k]
        ]:
            self.notes.append(f"Cables with a loose end: {len(loose):,} ({listed(loose)})")
        degrees = np.stack(self.plane(positions[:, 0], positions[:, 1], inverse=True), axis=1)
        degrees[~np.isfinite(degrees)] = np.nan
        courses = partial(routes, drawing, joined, self.plane)
        more = dict(zip(switch_ids, records, strict=True))
        return GridModel(
            source, network, points, joined.node_ids, degrees, courses, more, self.notes, is_drawn=True
        )

    def _drawing(self) -> tuple[Drawing, Ints, NDArray[np.bool_], NDArray[np.float64]]:
        """With each line's cable or switch, which switches are lines, and the service points in degrees."""
        kinds = self.cables, self.switches, self.transformers, self.services
        degrees = [assets.in_degrees() for assets in kinds]
        vertices = shapely.get_coordinates(np.concatenate([degrees[2], degrees[0][:1]]))
        centre = vertices[len(vertices) // 2] if len(vertices) else (0, 0)
        self.plane = pyproj.Proj(proj="sterea", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")
        cables, switches, transformers, services = (
            shapely.transform(s, self.plane, interleaved=False) for s in degrees
        )

        cable_ends, switch_ends = (np.stack([a.names("from"), a.names("to")], axis=1) for a in kinds[:2])
        by_ids = (switch_ends != "").all(axis=1) & (cable_ends != "").any()
        as_lines = by_ids | (shapely.get_dimensions(switches) == 1)
        lines = np.concatenate([cables, switches[as_lines]])
        lines[shapely.get_dimensions(lines) != 1] = None
        end_ids = np.concatenate([cable_ends, switch_ends[as_lines]])
        self._refuse_unplaced(
            self.cables, shapely.is_missing(lines[: len(cables)]) & (cable_ends == "").any(axis=1), "a line"
        )
        at_nodes = self._transformer_nodes(), self.switches.names("node")
        has_node = np.isin(at_nodes[0], end_ids)
        self._refuse_unplaced(self.transformers, shapely.is_missing(transformers) & ~has_node, "a point")
        self._refuse_unplaced(
            self.switches, shapely.is_missing(switches) & ~as_lines & (at_nodes[1] == ""), "a point"
        )

        # Where a cable's parts do not join up, each connects by its own ends.
        several = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
        lines[several] = shapely.line_merge(lines[several])
        several = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
        whole = (end_ids != "").any(axis=1) | (np.arange(len(lines)) >= len(cables))
        lines[several & whole] = [
            shapely.linestrings(shapely.get_coordinates(line)) for line in lines[several & whole]
        ]
        lines[shapely.is_empty(lines)] = None
        parts, of_line = shapely.get_parts(lines, return_index=True)
        bare = np.flatnonzero(shapely.is_missing(lines))
        parts, of_line = np.concatenate([parts, lines[bare]]), np.concatenate([of_line, bare])
        drawing = Drawing(
            parts,
            end_ids[of_line],
            of_line < len(cables),
            shapely.centroid(np.concatenate([transformers, switches[~as_lines]])),
            np.concatenate([at_nodes[0], at_nodes[1][~as_lines]]),
            len(transformers),
            shapely.centroid(services),
        )
        owner = np.concatenate([np.arange(len(cables)), np.flatnonzero(as_lines)])[of_line]
        return drawing, owner, as_lines, coordinates(shapely.centroid(degrees[3]))

    def _transformer_nodes(self) -> NDArray[np.str_]:
        """A cable may name the transformer itself as its end, but a mere number may be a node's by chance."""
        names = np.array(["" if name.isdigit() else name for name in self.transformers.ids()], np.str_)
        node, low_side = self.transformers.names("node"), self.transformers.names("to")
        return np.where(node != "", node, np.where(low_side != "", low_side, names))

    def _cut(
        self,
        drawing: Drawing,
        joined: Connections,
        piece_ids: list[str],
        switches: list[int],
        records: list[dict],
    ) -> tuple[dict[int, tuple], NDArray[np.float64]]:
        """Parts one cable from each point switch's node. Returns their ends, and the nodes' positions."""
        pieces, nodes, count = joined.pieces, joined.devices[drawing.transformers :], drawing.transformers
        at = defaultdict(list)
        for piece, side in np.argwhere(np.isin(pieces, nodes)).tolist():
            at[pieces[piece, side]].append((piece, side))
        near, station = nearest(drawing.devices[count:], drawing.devices[:count], STATION)
        busbars = dict(zip(near.tolist(), joined.devices[station].tolist(), strict=True))
        named, ids, places = self.switches.names("cable"), self.switches.ids(), self.switches.places()
        ends, copies, left, in_series = {}, list[int](), [], Counter(nodes.tolist())
        for k, (switch, node) in enumerate(zip(switches, nodes.tolist(), strict=True)):
            lines = Counter(joined.line[piece] for piece, _ in at[node])
            choice = [end for end in at[node] if named[switch] and piece_ids[end[0]] == named[switch]][:1]
            # A fuse where a branch leaves the side of a cable is the branch's.
            choice = choice or [end for end in at[node] if lines[joined.line[end[0]]] == 1]
            if len(at[node]) == 2 and len(choice) != 1 and node not in joined.devices[:count]:
                choice = at[node][:1]
            if len(choice) == 1 and (in_series[node] == 1 or named[switch] or len(at[node]) <= 2):
                near_side = busbars.get(k, node) if len(at[node]) == 1 else node
                ends[switch] = near_side, len(joined.positions) + len(copies)
                copies.append(node)
                # A second switch on this spot goes in series.
                before, pieces[choice[0]] = int(pieces[choice[0]]), ends[switch][1]
                ends[switch] = (near_side if before == node else before), ends[switch][1]
            elif records[switch].get("state") == OPEN and at[node]:
                self.problems.append(
                    f"{places[switch]}: {len(at[node])} cables meet at the open switch {ids[switch]!r}; "
                    "move it onto its own cable, or give that cable's id in a column named cable"
                )
            else:
                left.append(ids[switch])
        if left:
            self.notes.append(f"Switches on no one cable, left out: {len(left):,} ({listed(left)})")
        return ends, np.concatenate([joined.positions, joined.positions[copies]])

    def _service_points(
        self, nodes: Ints, joined: Connections, homes: NDArray[np.float64], values: list[dict]
    ) -> Iterator[ServicePoint]:
        services = self.services
        meters = services.gather(ids_in(a.table, "meter_id", self.problems) for a in services.layers())
        for place, meter, asset, node, (longitude, latitude), own in zip(
            services.places(), meters, services.ids(), nodes.tolist(), homes.tolist(), values, strict=True
        ):
            if not np.isnan(longitude):
                own |= {"longitude": longitude, "latitude": latitude}
            aliases = tuple(filter(None, (asset, own.get("connection_point"))))
            yield ServicePoint(
                meter, joined.node_ids.get(own.get("node"), node), Row(place, own), bool(meter), aliases
            )

    def _refuse_unplaced(self, assets: Assets, unplaced: NDArray[np.bool_], shape: str) -> None:
        places, ids = assets.places(), assets.ids()
        self.problems += [
            f"{places[k]}: {ids[k]!r} has neither {shape} nor node ids; draw it, or remove it"
            for k in np.flatnonzero(unplaced)
        ]

    def _refuse_repeats(self, ids: list[str], assets: Assets) -> None:
        first: dict[str, str] = {}
        self.problems += [
            f"{place}: the id {name!r} is also that of {first[name]}; give each its own"
            for name, place in zip(ids, assets.places(), strict=True)
            if first.setdefault(name, place) != place
        ]

    def _stop_at_problems(self) -> None:
        if self.problems:
            raise BadInput(*self.problems)
