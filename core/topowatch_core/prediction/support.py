"""What an engineer needs to see of a meter: its voltage beside two predictions."""

from collections.abc import Mapping

import numpy as np

from topowatch_core.estimate.findings import Support
from topowatch_core.numerics import masked_mean
from topowatch_core.prediction.recent import Recent

SHORTEST_LEAD_IN = 48
"""Rows shown before a change."""


def first_shown(onset: int, end: int, reach: int) -> int:
    return max(end - reach, onset - max(SHORTEST_LEAD_IN, end - onset))


def meter_support(
    recent: Recent,
    channel: int,
    before: int,
    after: int,
    rows: tuple[int, int, int],
    scores: Mapping[str, float],
) -> Support:
    """`before` and `after` are series (-1: none); `rows` are the start, the onset and the end."""
    (start, onset, end), neighbours = rows, recent.model.neighbours
    voltage = recent.voltage(start, end)[channel].copy()
    volts, sides = {"meter": voltage}, []
    parts = slice(0, onset - start or None), slice(onset - start, None)
    for name, series, part in zip(("before", "after"), (before, after), parts, strict=True):
        near = np.empty(0, int)
        if series >= 0:
            predicted = recent.predicted(start, end)[series]
            volts[name] = predicted + masked_mean((voltage - predicted)[part], axis=0)
            near = neighbours.predictions.donors[
                series, np.abs(neighbours.predictions.weights[series]) > 1e-3
            ]
            near = np.append(series, near) if series < neighbours.channels else near
        sides.append(near)
    return Support(
        scores, sides[0], sides[1], recent.model.baseline.interval_of(np.arange(start, end)), volts
    )
