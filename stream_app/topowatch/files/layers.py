"""Reads GIS layers from GeoJSON, GeoPackage and shapefiles."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.limits import MAX_RECORDS

SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".geojson": b"{", ".json": b"{"}
"""GDAL goes by a file's content, and some of its formats only point to other files or servers."""


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    source: str
    """The file, and the layer if the file can hold several."""
    frame: pl.DataFrame
    fids: list[int]
    wkb: NDArray[np.object_]  # [features], None where there is no geometry
    crs: str | None

    def places(self) -> list[str]:
        return [f"{self.source}, feature {fid}" for fid in self.fids]

    def shapes(self) -> NDArray[np.object_]:
        """In the layer's own coordinates. An empty or broken geometry is None."""
        import shapely

        shapes = shapely.from_wkb(self.wkb, on_invalid="ignore")
        return np.where(shapely.is_empty(shapes), np.array(None), shapes)

    def in_degrees(self) -> NDArray[np.object_]:
        """The shapes in WGS 84."""
        import pyproj
        import shapely

        shapes = self.shapes()
        if self.crs:
            try:
                project = pyproj.Transformer.from_crs(self.crs, 4326, always_xy=True).transform
            except pyproj.exceptions.ProjError:
                raise BadInput(f"{self.source}: its CRS is no place on earth; assign the right one") from None
            shapes = shapely.transform(shapes, project, interleaved=False)
        outside = (np.abs(shapely.bounds(shapes)) > (180, 90, 180, 90)).any(axis=1)
        if outside.any():
            stated = f"do not fit its CRS, {self.crs[:40]}" if self.crs else "have no CRS"
            raise BadInput(
                f"{self.places()[outside.argmax()]}: the coordinates {stated}; export the layer with its CRS"
            )
        return shapes


def is_layer_file(path: Path) -> bool:
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return b'"FeatureCollection"' in file.read(4096)
    return path.suffix.lower() in SIGNATURES.keys() - {".json"}


@contextmanager
def needs_extra(extra: str, path: Path) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(
            f"{path}: this format needs {error.name}; in a clone of topowatch, run: pip install '.[{extra}]'"
        ) from None


def read_layers(path: Path, encoding: str | None = None) -> Iterator[Layer]:
    with needs_extra("gis", path):
        import pyogrio
        import pyproj  # noqa: F401
        import shapely  # noqa: F401

    suffix = path.suffix.lower()
    try:
        with path.open("rb") as file:
            if not file.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(SIGNATURES[suffix]):
                raise OSError("it starts like another format")
        address = f"{'GeoJSON:' * suffix.endswith('json')}{path.resolve()}"
        if suffix == ".gpkg":
            for name, _ in pyogrio.list_layers(address):
                yield _read(address, name, f"{path}, layer {name}", layer=name)
        elif suffix == ".shp":
            yield _read(address, path.stem, str(path), encoding=encoding)
        else:
            yield _read(address, path.stem, str(path), DATE_AS_STRING="YES")
    except (OSError, RuntimeError, UnicodeError, pl.exceptions.PolarsError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition("\n")[0][:200]
        raise BadInput(f"{path}: cannot be read as a GIS layer ({cause}); check that it is whole") from None


def _read(address: str, name: str, source: str, **options: Any) -> Layer:
    from pyogrio.raw import open_arrow

    # Through Arrow, because NumPy would round an 18-digit id in a column that has blanks.
    with warnings.catch_warnings(action="ignore"), open_arrow(address, return_fids=True, **options) as opened:
        meta, frame = opened[0], pl.DataFrame(opened[1])
    if frame.height > MAX_RECORDS:
        raise BadInput(f"{source}: has over {MAX_RECORDS:,} features; split it by area")
    # GDAL marks geometry, and attributes that hold JSON, as extension types.
    frame = pl.DataFrame([c.ext.storage() if isinstance(c.dtype, pl.BaseExtension) else c for c in frame])
    wkb = np.full(frame.height, None)
    if meta["geometry_type"]:
        wkb = frame.to_series(frame.width - 1).to_numpy()
    return Layer(
        name, source, frame.select(meta["fields"].tolist()), frame.to_series(0).to_list(), wkb, meta["crs"]
    )
