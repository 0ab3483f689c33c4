"""Which transformers of other areas each meter could be on."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from topowatch.files.meter_table import rows_by_area
from topowatch.gis.geography import on_the_globe
from topowatch.gis.records import Records
from topowatch_core.transformer_links.neighbouring import Transformer

Edge = dict[str, list[Transformer]]
"""Each meter at an area's edge -> the transformers nearby."""
Borders = dict[str, Edge]

NEAREST_SPOTS, FARTHEST_METRES = 24, 1000.0
"""A meter is at an edge if another area has one of so many spots around it. A block of flats is one spot."""
MOST_TRANSFORMERS = 4
FEW_TRANSFORMERS = 12
"""In a network that has no coordinates and no more than these, each is near all others."""


def find_borders(records: Records) -> Borders:
    return dict(each_border(records))


def each_border(records: Records) -> Iterator[tuple[str, Edge]]:
    transformers = records.transformers()
    if len({area for area, _ in transformers}) < 2:
        return
    if len(located := records.located()):
        yield from _by_position(located)
    elif records.grid and len(transformers) <= FEW_TRANSFORMERS:
        for area, own in records.rows.areas():
            others = [home for home in transformers if home[0] != area and home[1]]
            yield area, {meter.meter_id: others for meter in own.meters}


def _by_position(located: pl.DataFrame) -> Iterator[tuple[str, Edge]]:
    from scipy.spatial import cKDTree

    points = on_the_globe(located.select("longitude", "latitude").to_numpy()).round()
    spots, spot_of = np.unique(points, axis=0, return_inverse=True)
    tree = cKDTree(spots)
    homes = located.select(pl.Series("spot", spot_of), "area", "transformer").filter(
        pl.col("transformer") != ""
    )
    homes = homes.unique().sort(pl.all())
    first = np.searchsorted(homes["spot"], np.arange(len(spots) + 2))  # the last spot stands for "none"
    for area, rows in rows_by_area(located).items():
        around = tree.query(points[rows], NEAREST_SPOTS, distance_upper_bound=FARTHEST_METRES)[1]
        near = homes[
            [row for spot in np.unique(around).tolist() for row in range(first[spot], first[spot + 1])]
        ]
        foreign = defaultdict(list)
        for spot, other, transformer in near.filter(near["area"] != area).iter_rows():
            foreign[spot].append((other, transformer))
        edge = {
            meter: list(dict.fromkeys(home for spot in own for home in foreign.get(spot, ())))[
                :MOST_TRANSFORMERS
            ]
            for meter, own in zip(located["meter_id"][rows], around.tolist(), strict=True)
            if not foreign.keys().isdisjoint(own)
        }
        if edge:
            yield area, edge
