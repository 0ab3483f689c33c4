"""The user's own layers or model with corrections applied, as a new file."""

from collections import Counter
from pathlib import Path

from topowatch.files.corrections import Corrections
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.layers import needs_extra
from topowatch.gis.edits import Edits
from topowatch.gis.records import read_records
from topowatch.gis.settings import GridSource
from topowatch.gis.sources import format_of_grid


def corrected_grid(
    grid: GridSource | Path,
    meters: Corrections,
    switches: Corrections,
    *,
    table: Path | None = None,
    form: ReadingFormat = DEFAULT_FORMAT,
) -> tuple[str, bytes]:
    """The new file's name and content. `table` is the meter table that goes with the network.

    What the format has no place for is listed in the file, under "not_applied".
    """
    source = GridSource(grid) if isinstance(grid, Path) else grid
    placed = read_records(table, None, source, form).grid
    assert placed
    points, sharing = placed.model.points, Counter(placed.points.values())
    # A service point or load with several meters cannot take one meter's correction.
    meter_at = {point.row.place: point.name for point in points if point.name in placed.points}
    meter_at |= {points[k].row.place: name for name, k in placed.points.items()}
    for point in (points[k] for k, count in sharing.items() if count > 1):
        del meter_at[point.row.place]
    edits = Edits(placed, meter_at, meters, switches)
    match format_of_grid(source.path):
        case "layers":
            from topowatch.gis.corrected_layers import corrected_layers

            with needs_extra("gis", source.path):
                return "corrected.gpkg", corrected_layers(source, edits, form)
        case "pandapower":
            from topowatch.gis.corrected_models import corrected_pandapower

            return "corrected-pandapower.json", corrected_pandapower(source.path, edits)
    from topowatch.gis.corrected_models import corrected_power_grid_model

    return "corrected-power-grid-model.json", corrected_power_grid_model(source.path, edits)
