"""Which transformers of other areas each meter could be on."""

from collections import defaultdict

import numpy as np

from topowatch.gis.geography import on_the_globe
from topowatch.gis.records import Records
from topowatch_core.transformer_links.neighbouring import Transformer

Borders = dict[str, dict[str, list[Transformer]]]
"""Area -> each meter at its edge -> the transformers nearby."""

NEAREST_SPOTS, FARTHEST_METRES = 24, 1000.0
"""A meter is at an edge if another area has one of so many spots around it. A block of flats is one spot."""
MOST_TRANSFORMERS = 4
FEW_TRANSFORMERS = 12
"""In a network that has no coordinates and no more than these, each is near all others."""


def find_borders(records: Records) -> Borders:
    homes = {
        meter.meter_id: (area.area, meter.transformer)
        for area in records.areas.values()
        for meter in area.meters
    }
    if len(records.areas) < 2:
        return {}
    borders: Borders = defaultdict(dict)
    if positions := records.positions():
        from scipy.spatial import cKDTree

        spots, spot_of = np.unique(
            on_the_globe(list(positions.values())).round(), axis=0, return_inverse=True
        )
        at: list[set[Transformer]] = [set() for _ in range(len(spots) + 1)]  # the last stands for "none"
        for meter, spot in zip(positions, spot_of.tolist(), strict=True):
            at[spot].add(homes[meter])
        around = cKDTree(spots).query(spots, NEAREST_SPOTS, distance_upper_bound=FARTHEST_METRES)[1]
        for meter, spot in zip(positions, spot_of.tolist(), strict=True):
            area = homes[meter][0]
            near = (
                home for k in around[spot].tolist() for home in sorted(at[k]) if home[0] != area and home[1]
            )
            if others := list(dict.fromkeys(near))[:MOST_TRANSFORMERS]:
                borders[area][meter] = others
    elif records.grid and len(transformers := sorted(set(homes.values()))) <= FEW_TRANSFORMERS:
        for meter, (area, _) in homes.items():
            borders[area][meter] = [home for home in transformers if home[0] != area and home[1]]
    return dict(borders)
