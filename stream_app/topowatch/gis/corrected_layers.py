"""Writes all the user's layers into one GeoPackage, with corrected attributes and unchanged geometry."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyogrio
import shapely

from topowatch.files.cells import as_text
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import positions_named
from topowatch.files.layers import Layer
from topowatch.files.record_cells import phase_column
from topowatch.files.scratch import scratch_folder
from topowatch.files.spelling import state_spelling_of
from topowatch.gis.assets import AssetLayer, kind_of
from topowatch.gis.edits import NOT_APPLIED, Edits
from topowatch.gis.settings import GridSource
from topowatch.gis.sources import layers_in
from topowatch_core.records import CLOSED

Cells = dict[str, dict[int, str]]
"""Role -> row -> new text."""


def corrected_layers(source: GridSource, edits: Edits, form: ReadingFormat) -> bytes:
    layers = [layer for layer in layers_in(source.path, form.encoding) if layer.name != NOT_APPLIED]
    with scratch_folder() as scratch:
        path = scratch / "corrected.gpkg"
        for layer, name in zip(layers, _distinct(layer.name for layer in layers), strict=True):
            kind, frame = kind_of(layer, source.layers), layer.frame
            if kind in ("service_points", "switches"):
                assets = AssetLayer(layer, kind, form)
                frame = _with_cells(
                    assets,
                    _switch_cells(assets, edits) if kind == "switches" else _meter_cells(assets, edits, form),
                )
            _write(path, replace(layer, frame=frame, name=name))
        if left := edits.left():
            pyogrio.write_arrow(_arrow(pl.DataFrame(left)), path, layer=NOT_APPLIED)
        return path.read_bytes()


def _meter_cells(assets: AssetLayer, edits: Edits, form: ReadingFormat) -> Cells:
    cells: Cells = defaultdict(dict)
    spell: dict[str, Callable[[str], str]] = {"phase": phase_column(assets.table, form).write}
    for row, place in enumerate(assets.table.places):
        for role, text in edits.of_meter(place).items():
            # Nobody knows the true cable's course, so the drawing stays, and these two columns overrule it.
            if role in ("transformer", "feeder"):
                cells[f"corrected_{role}"][row] = text
            if role in assets.table.position or role not in ("area", "transformer", "feeder"):
                cells[role][row] = spell.get(role, str)(text)
            edits.meter_done(place, role)
    return cells


def _switch_cells(assets: AssetLayer, edits: Edits) -> Cells:
    cells: Cells = defaultdict(dict)
    words = state_spelling_of(assets.table.column("state"), assets.table.header_of("state"))
    for row, name in enumerate(assets.ids):
        for role, text in edits.of_switch(name).items():
            cells[role][row] = words[text == CLOSED] if role == "state" and text else text
        edits.switch_done(name)
    return cells


def _with_cells(assets: AssetLayer, cells: Cells) -> pl.DataFrame:
    """A column keeps its type if its new cells fit that."""
    frame = assets.layer.frame
    for role, texts in cells.items():
        name = assets.table.header_of(role)
        name = next((frame.columns[at] for at in positions_named(frame.columns, name)), name)
        if name not in frame.columns and not any(texts.values()):
            continue
        old = frame.get_column(
            name, default=pl.repeat(None, len(assets.layer.fids), dtype=pl.String, eager=True)
        )
        new = pl.Series([text or None for text in texts.values()], dtype=pl.String)
        if old.dtype == pl.Boolean:
            typed = new.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        else:
            typed = (
                new.cast(old.dtype, strict=False)
                if old.dtype.is_numeric() or old.dtype == pl.String
                else new.clear(len(new))
            )
        if typed.null_count() > new.null_count():
            old, typed = as_text(old).replace("", None), new
        frame = pl.DataFrame(
            frame.to_dict() | {name: old.clone().scatter(list(texts), typed.cast(old.dtype))}
        )
    return frame


def _write(path: Path, layer: Layer) -> None:
    *names, fid, geometry = _distinct([*layer.frame.columns, "fid", "geom"])
    # A feature without an id of its own goes by its number, which must therefore stay.
    frame = pl.DataFrame([*map(pl.Series.alias, layer.frame, names), pl.Series(fid, layer.fids, pl.Int64)])
    shapes, options = layer.shapes(), {}
    if kinds := {shape.geom_type + " Z" * shape.has_z for shape in shapes[~shapely.is_missing(shapes)]}:
        frame = frame.hstack([pl.Series(geometry, np.asarray(layer.wkb).tolist(), pl.Binary)])
        options = {
            "geometry_name": geometry,
            "geometry_type": kinds.pop() if len(kinds) == 1 else "Unknown",
            "crs": layer.crs or "EPSG:4326",
        }
    pyogrio.write_arrow(
        _arrow(frame),
        path,
        layer=layer.name,
        layer_options={"FID": fid, "GEOMETRY_NAME": geometry},
        **options,
    )


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A GeoPackage takes names that differ only in case for one."""
    seen = Counter[str]()
    for name in names:
        seen[key := name.casefold()] += 1
        yield name if seen[key] == 1 else f"{name}_{seen[key]}"


def _arrow(frame: pl.DataFrame) -> object:
    """GDAL does not know the newer types that polars uses for text."""
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest())
