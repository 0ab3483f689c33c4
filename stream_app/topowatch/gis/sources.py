"""Tells the formats of --grid apart, and reads each into the one model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from topowatch.errors import BadInput
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.layers import Layer, is_layer_file, read_layers
from topowatch.gis.model import GridModel
from topowatch.gis.settings import GridSource

_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")


def grid_files(path: Path) -> list[Path]:
    """Every file that is read for it."""
    files = (
        sorted(p for p in path.iterdir() if p.name[0] != "." and is_layer_file(p))
        if path.is_dir()
        else [path]
    )
    parts = (file.with_suffix(part) for file in files if file.suffix == ".shp" for part in _SHAPEFILE_PARTS)
    return [*files, *filter(Path.exists, parts)]


def format_of_grid(path: Path) -> Literal["layers", "pandapower", "power-grid-model"]:
    if not path.exists():
        raise BadInput(f"{path}: no such file or folder; check the path")
    if path.is_dir() or is_layer_file(path):
        return "layers"
    if path.suffix.lower() in (".p", ".pkl", ".pickle"):
        raise BadInput(f"{path}: is a pickle, which could run code; save it with pandapower.to_json")
    with path.open("rb") as file:
        is_pandapower = b"pandapowerNet" in file.read(4096) or path.suffix.lower() == ".xlsx"
    return "pandapower" if is_pandapower else "power-grid-model"


def layers_in(path: Path, encoding: str | None) -> list[Layer]:
    return [
        layer for file in filter(is_layer_file, grid_files(path)) for layer in read_layers(file, encoding)
    ]


@contextmanager
def reading_pandapower(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"[:200]
        raise BadInput(
            f"{path}: cannot be read as a pandapower file ({cause}); save it with to_json"
        ) from None


def read_model(source: GridSource, form: ReadingFormat = DEFAULT_FORMAT) -> GridModel:
    path = source.path
    match format_of_grid(path):
        case "layers":
            if not (layers := layers_in(path, form.encoding)):
                raise BadInput(f"{path}: holds no GeoJSON, GeoPackage or shapefile; give the layers' folder")
            from topowatch.gis.from_layers import model_of_layers

            return model_of_layers(path, layers, source.layers, source.snap_metres, form)
        case "pandapower":
            from topowatch.gis.from_pandapower import PandapowerFile, model_of_pandapower

            with reading_pandapower(path):
                return model_of_pandapower(PandapowerFile(path), form)
    from topowatch.gis.from_power_grid_model import model_of_power_grid_model, open_power_grid_model

    return model_of_power_grid_model(open_power_grid_model(path), path)
