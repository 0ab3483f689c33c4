"""Every array of a monitor's state: its key, its type and its shape. This is the stored format.

Times are epoch seconds and intervals count from 1970; NEVER stands for "not yet". A *source* is a
terminal that has reported anything, and a *channel* is a source that has a column of the window.
The tracker's arrays lie under "tracker.", and the tracker checks and migrates them itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatch_core.errors import StateError

TRACKER = "tracker."
TEXT, FLAG, BYTE = "<U", "|b1", "|u1"
INT8, INT16, INT32, INT64, FLOAT32, FLOAT64 = "|i1", "<i2", "<i4", "<i8", "<f4", "<f8"


@dataclass(frozen=True, slots=True)
class Array:
    dtype: str
    shape: tuple[int | str, ...] = ()
    """An axis with a name has the same length wherever it occurs."""
    index_into: int | str | None = None
    """The axis whose positions its values are."""


def _readings(key: str, sources: str | None = "sources") -> dict[str, Array]:
    return {
        f"{key}.source": Array(INT32, (key,), index_into=sources),
        f"{key}.time": Array(INT64, (key,)),
        f"{key}.voltage": Array(FLOAT32, (key,)),
    }


def _suspicion(key: str, symptoms: int) -> dict[str, Array]:
    shape = (symptoms, "sources")
    return {
        f"{key}.score": Array(FLOAT32, shape),
        f"{key}.reported": Array(FLAG, shape),
        f"{key}.last_reported": Array(INT64, shape),
        f"{key}.since": Array(INT64, shape),
    }


METERS, SOURCES, CHANNELS = ("meters",), ("sources",), ("channels",)
SCHEMA = {
    "stream_time": Array(INT64),
    "readings_taken": Array(INT64),
    "unused.reason": Array(TEXT, ("reasons",)),
    "unused.count": Array(INT64, ("reasons",)),
    "switch_method.name": Array(TEXT),
    "switch_method.state": Array(BYTE, ("switch method bytes",)),
    "roster.meter_id": Array(TEXT, METERS),
    "roster.connection_point": Array(TEXT, METERS),
    "roster.listed": Array(FLAG, METERS),
    "roster.source_meter": Array(INT32, SOURCES, index_into="meters"),
    "roster.source_terminal": Array(INT8, SOURCES, index_into=3),
    "channels.meter_id": Array(TEXT, CHANNELS),
    "channels.terminal": Array(INT64, CHANNELS, index_into=3),
    "channels.second": Array(INT64, CHANNELS),
    "unlisted.reported": Array(INT64, ("unlisted meters reported",)),
    "unlisted.kept.meter_id": Array(TEXT, ("unlisted meters kept",)),
    **_readings("unlisted.kept.readings", sources=None),
    "reported.wrong_clocks": Array(TEXT, ("wrong clocks reported",)),
    "reported.standing.subject": Array(TEXT, ("standing faults",)),
    "reported.standing.cause": Array(TEXT, ("standing faults",)),
    "reported.standing.detail": Array(TEXT, ("standing faults",)),
    "reported.standing.since": Array(INT64, ("standing faults",)),
    "window.first_interval": Array(INT64),
    "window.late_from": Array(INT64, CHANNELS),
    "time.first_interval": Array(INT64),
    "time.next_interval": Array(INT64),
    "time.newest_judged": Array(INT64, SOURCES),
    "time.waiting.stamps_per_interval": Array(INT32, (2, "sources")),
    "time.clock.now": Array(INT64),
    "time.clock.newest_stamp": Array(INT64),
    "time.clock.trail": Array(INT64, METERS),
    "time.clock.trailed_at": Array(INT64, METERS),
    "time.clock.silent_before": Array(INT64),
    "time.clock.patient_until": Array(INT64),
    "time.clock.votes": Array(INT64),
    **_readings("time.pending"),
    **_readings("time.strays.distant"),
    "time.strays.wrong_stamp": Array(INT64, METERS),
    "time.strays.oldest": Array(INT64),
    **_readings("time.strays.early"),
    **_readings("time.comeback.readings"),
    "time.comeback.earliest": Array(INT64),
    "time.comeback.until": Array(INT64),
    "time.gaps.spans": Array(INT64, ("gaps", 4)),
    "time.gaps.hour": Array(INT64),
    "time.gaps.heard": Array(FLAG, SOURCES),
    "time.gaps.heard_before": Array(FLAG, SOURCES),
    "time.gaps.usual": Array(FLOAT64),
    "time.gaps.thin_hours": Array(INT64),
    **_readings("time.sample.readings"),
    "quality.columns.source": Array(INT64, CHANNELS, index_into="sources"),
    "quality.columns.nominal": Array(FLOAT32, SOURCES),
    "quality.columns.area_nominal": Array(FLOAT64),
    "quality.columns.probation": Array(INT8, SOURCES),
    "quality.columns.first_voltage": Array(FLOAT32, METERS),
    "quality.columns.replaced": Array(FLAG, SOURCES),
    "quality.columns.seconds_today": Array(INT64, SOURCES),
    "quality.columns.readings_today": Array(INT64, SOURCES),
    **_suspicion("quality.values.suspicion", 5),
    "quality.values.levels.sums": Array(INT64, (3, "sources")),
    "quality.values.levels.mean": Array(FLOAT32, SOURCES),
    "quality.values.levels.spread": Array(FLOAT32, SOURCES),
    "quality.values.supply.event_since": Array(INT64),
    "quality.values.supply.run": Array(INT32, SOURCES),
    "quality.values.supply.run_reached": Array(INT64, (4, "sources")),
    "quality.values.supply.last_struck": Array(INT64, SOURCES),
    "quality.values.supply.last_event": Array(INT64),
    "quality.values.supply.runs_seen": Array(INT64, (4,)),
    "quality.values.supply.readings": Array(INT64),
    **_suspicion("quality.series.suspicion", 6),
    "quality.series.following.sums": Array(INT64, (14, "sources")),
    "quality.series.following.least_gain": Array(FLOAT64),
    "quality.series.following.lag": Array(INT8, SOURCES, index_into=9),
    "quality.series.following.may_lag": Array(FLAG, SOURCES),
    "quality.series.following.noise": Array(FLOAT32, SOURCES),
    "quality.series.following.weight": Array(FLOAT32, SOURCES),
    "quality.series.recent.deviation": Array(FLOAT32, (20, "sources")),
    "quality.series.recent.stop": Array(INT64, SOURCES),
    "quality.series.shared_steps": Array(FLOAT32, (16,)),
    "quality.unbalance.transformer": Array(TEXT, ("unbalanced",)),
    "quality.unbalance.days": Array(INT64, ("unbalanced",)),
    "quality.series.resolution": Array(FLOAT32, SOURCES),
    "quality.conflicts.since": Array(INT64, SOURCES),
    "service_transformers.meter_id": Array(TEXT, ("meters judged",)),
    "service_transformers.recorded": Array(TEXT, ("meters judged",)),
    "service_transformers.name": Array(TEXT, ("meters judged",)),
    "service_transformers.confidence": Array(FLOAT64, ("meters judged",)),
}
SPAN_SCHEMA = {
    "start": Array(INT64),
    "steps": Array(INT16, ("intervals", "channels")),
    "heard": Array(BYTE, ("intervals", "bytes")),
}
"""A span of the window, with the channels and sources that there were when it was saved."""


def to_arrays(values: Mapping[str, Any]) -> dict[str, NDArray]:
    """Arrays, lists and numbers in the schema's types. What could not be read back is never written."""
    arrays = {key: np.asarray(value, SCHEMA[key].dtype) for key, value in values.items()}
    check(arrays, SCHEMA)
    return arrays


def taken_from(arrays: dict[str, NDArray], prefix: str) -> dict[str, NDArray]:
    """Removes the arrays under a prefix, and returns them without it."""
    return {key.removeprefix(prefix): arrays.pop(key) for key in list(arrays) if key.startswith(prefix)}


def check(arrays: Mapping[str, NDArray], schema: Mapping[str, Array]) -> None:
    """Raises a StateError unless these are exactly the schema's arrays."""
    if missing := sorted(schema.keys() - arrays.keys()):
        raise StateError(f"lacks its array {missing[0]!r}")
    if unknown := sorted(arrays.keys() - schema.keys()):
        raise StateError(f"has an unknown array {unknown[0]!r}")
    lengths: dict[int | str, int] = {}

    def length(axis: int | str, found: int) -> int:
        return axis if isinstance(axis, int) else lengths.setdefault(axis, found)

    for key, expected in schema.items():
        array = arrays[key]
        if not array.dtype.str.startswith(expected.dtype):
            raise StateError(f"has {key!r} of type {array.dtype.str}, not {expected.dtype}")
        if array.ndim != len(expected.shape) or array.shape != tuple(
            map(length, expected.shape, array.shape)
        ):
            shape = tuple(lengths.get(axis, axis) for axis in expected.shape)
            raise StateError(f"has {key!r} of shape {array.shape}, not {shape}")
        axis = expected.index_into
        if axis and array.size and not 0 <= array.min() <= array.max() < length(axis, 0):
            raise StateError(f"has a position in {key!r} that is out of range")
