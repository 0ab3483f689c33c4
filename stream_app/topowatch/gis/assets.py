"""Sorts GIS layers into cables, switches, transformers and service points, and reads their features."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import Roles
from topowatch.files.layers import Layer
from topowatch.files.names import listed
from topowatch.files.record_cells import names_in
from topowatch.files.record_headers import ASSET_ROLES, SWITCH_ROLES, words
from topowatch.files.record_rows import ALL_METER_ROLES
from topowatch.files.record_table import table_of_frame
from topowatch.gis.model import SWITCH_DATES
from topowatch_core.tracing.network import LOW_VOLTAGE

LAYER_NAMES = {
    "switches": "switch|fuse|breaker|disconnect|recloser|isolator|schalter|sicherung|trennstelle",
    "cables": "cable|lines?(?![a-z])|conductor|wire|busbar|kabel|leitung",
    "transformers": "transformer|trafo|xfmr|station",
    "service_points": "service|meter|customer|consumer|load|connection|premise|usage|anschlu|zähler",
}
_STATES = (
    *words("present_position normal_state normal_sta normal_position normal_position_a normalposi"),
    *SWITCH_ROLES["state"],
)
_OWN_IDS = {
    "cables": words("cable_id line_id"),
    "switches": words("switch_id switch_name"),
    "transformers": words("transformer_id transformer_name trafo_id"),
}
_NOT_IN_USE = "^(?:abandoned|removed|retired|planned|proposed|decommissioned|out.of.service|außer betrieb)$"
_LINES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)


def kind_of(layer: Layer, chosen: Mapping[str, str]) -> str:
    """A key of LAYER_NAMES, or "ignore". A name such as "service_lines" is settled by the geometry."""
    if kind := {name.casefold(): kind for name, kind in chosen.items()}.get(layer.name.casefold()):
        return kind
    sample = next((shapely.from_wkb(wkb, on_invalid="ignore") for wkb in layer.wkb if wkb), None)
    kinds = [kind for kind, pattern in LAYER_NAMES.items() if re.search(pattern, layer.name.casefold())]
    if sample is not None and shapely.get_type_id(sample) in _LINES:
        return "ignore" if not kinds else "switches" if "switches" in kinds else "cables"
    return next((kind for kind in kinds if kind != "cables" or sample is None), "ignore")


def roles_of(kind: str) -> Roles:
    if kind == "service_points":
        return {
            **ALL_METER_ROLES,
            **{role: ASSET_ROLES[role] for role in ("asset_id", "lifecycle", "in_service")},
        }
    roles = {**ASSET_ROLES, "asset_id": (*_OWN_IDS[kind], *ASSET_ROLES["asset_id"])}
    return roles | ({"state": _STATES, **SWITCH_DATES} if kind == "switches" else {})


class AssetLayer:
    def __init__(self, layer: Layer, kind: str, form: ReadingFormat) -> None:
        self.layer, self.kind = layer, kind
        self.table = table_of_frame(layer.source, layer.frame, layer.places(), roles_of(kind), form)

    def names(self, role: str) -> list[str]:
        return names_in(self.table, role).fill_null("").to_list()

    @cached_property
    def ids(self) -> list[str]:
        """A feature without one goes by its layer and number."""
        named = zip(self.names("asset_id"), self.layer.fids, strict=True)
        return [name or f"{self.layer.name}-{fid}" for name, fid in named]

    def in_use(self) -> NDArray[np.bool_]:
        retired = self.table.series("lifecycle").str.to_lowercase().str.contains(_NOT_IN_USE)
        off = self.table.series("in_service").str.to_lowercase().is_in(["false", "0", "no", "n"])
        return (~(retired | off)).to_numpy()

    def is_medium_voltage(self) -> NDArray[np.bool_]:
        """Rated voltages under 100 are kilovolts."""
        text = self.table.series("rated_voltage").str.to_lowercase().str.replace(",", ".")
        number = text.str.extract(r"^(\d+(?:\.\d+)?)").cast(pl.Float64).to_numpy()
        volts = np.where(number < 100, 1000 * number, number)
        return (volts > LOW_VOLTAGE) | text.is_in(["mv", "hv"]).to_numpy()


@dataclass(frozen=True, slots=True)
class Assets:
    """The features of one kind that are in use, from all its layers."""

    parts: list[tuple[AssetLayer, NDArray[np.intp]]]

    def gather(self, columns: Iterable[Iterable]) -> list:
        """From one column for each layer."""
        pairs = zip(map(list, columns), self.parts, strict=True)
        return [column[row] for column, (_, rows) in pairs for row in rows.tolist()]

    def layers(self) -> Iterator[AssetLayer]:
        return (layer for layer, _ in self.parts)

    def names(self, role: str) -> NDArray[np.str_]:
        return np.array(self.gather(layer.names(role) for layer in self.layers()), np.str_)

    def ids(self) -> list[str]:
        return self.gather(layer.ids for layer in self.layers())

    def places(self) -> list[str]:
        return self.gather(layer.table.places for layer in self.layers())

    def in_degrees(self) -> NDArray[np.object_]:
        return np.concatenate([np.empty(0, object), *(a.layer.in_degrees()[rows] for a, rows in self.parts)])


def sort_layers(
    source: Path, layers: Sequence[Layer], chosen: Mapping[str, str], form: ReadingFormat, notes: list[str]
) -> tuple[Assets, Assets, Assets, Assets]:
    """Switches, cables, transformers and service points."""
    by_kind, unused = defaultdict(list), []
    for layer in layers:
        if (kind := kind_of(layer, chosen)) in LAYER_NAMES:
            by_kind[kind].append(AssetLayer(layer, kind, form))
        else:
            unused.append(layer.name)
    if missing := [
        kind for kind in ("cables", "transformers") if not any(a.layer.fids for a in by_kind[kind])
    ]:
        present = listed([layer.name for layer in layers], 12) or "none"
        raise BadInput(
            *(
                f"{source}: has no {kind} (its layers: {present}); name their layer with --layers NAME={kind}"
                for kind in missing
            )
        )
    if unused:
        notes.append(f"{source}: layers not used: {listed(unused, 12)}; --layers NAME=KIND uses one")
    has_low_voltage = not all(layer.is_medium_voltage().all() for layer in by_kind["cables"])
    assets = {kind: Assets([]) for kind in LAYER_NAMES}
    for kind in LAYER_NAMES:
        for part in by_kind[kind]:
            used = part.in_use()
            if has_low_voltage and kind in ("cables", "switches"):
                used = used & ~part.is_medium_voltage()
            if left := int((~used).sum()):
                notes.append(f"{part.layer.source}: {left:,} left out as not in use, or as medium-voltage")
            notes += part.table.unused_columns()
            assets[kind].parts.append((part, np.flatnonzero(used)))
    return assets["switches"], assets["cables"], assets["transformers"], assets["service_points"]
