"""Puts together what an engineer needs to see to believe an alert."""

import numpy as np

from topowatch_core.alerts import Evidence, Trace
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.maths import Floats, Ints, masked_mean
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.recent import Recent

NAMED_NEIGHBOURS = 5
SHORTEST_LEAD_IN = 48
"""Rows shown before a change."""


def first_shown(onset: int, end: int, reach: int) -> int:
    return max(end - reach, onset - max(SHORTEST_LEAD_IN, end - onset))


def meter_ids(picture: Picture, channels: Ints, besides: str = "") -> tuple[str, ...]:
    names = dict.fromkeys(picture.channels.meter_ids[channel] for channel in channels)
    return tuple(name for name in names if name != besides)[:NAMED_NEIGHBOURS]


def trace_of(intervals: Ints, series: dict[str, Floats]) -> Trace:
    values = {name: np.round(volts.astype(float), 2).tolist() for name, volts in series.items()}
    return Trace(
        (intervals * INTERVAL_SECONDS).tolist(),
        {name: [None if volt != volt else volt for volt in volts] for name, volts in values.items()},
    )


def meter_evidence(
    picture: Picture,
    recent: Recent,
    channel: int,
    subjects: tuple[int, int],
    rows: tuple[int, int, int],
    scores: dict[str, float],
) -> Evidence:
    """`subjects` are the predictions for before and after (-1: none); `rows` are start, onset and end."""
    start, onset, end = rows
    neighbourhood, meter_id = recent.neighbourhood, picture.channels.meter_ids[channel]
    voltage = recent.voltage(start, end)[channel]
    series, neighbours = {"meter": voltage}, []
    parts = slice(0, onset - start or None), slice(onset - start, None)
    for name, subject, part in zip(("before", "after"), subjects, parts, strict=True):
        near = np.empty(0, int)
        if subject >= 0:
            predicted = recent.predicted(start, end)[subject]
            series[name] = predicted + masked_mean((voltage - predicted)[part], axis=0)
            near = neighbourhood.donors[subject]
            near = np.append(subject, near) if subject < len(neighbourhood.columns) else near
        neighbours.append(meter_ids(picture, neighbourhood.columns[near], meter_id))
    return Evidence(
        neighbours[0], neighbours[1], scores, trace_of(np.arange(start, end) * recent.baseline.stride, series)
    )
