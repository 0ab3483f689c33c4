"""Migrates the arrays of format version 1, whose keys were attribute paths."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER
from topowatch_core.errors import StateError
from topowatch_core.state.schema import SCHEMA, taken_from

_READINGS = {"source": "source", "time": "time", "voltage": "voltage"}
_SUSPICION = {"score": "score", "reported": "reported", "last_reported": "last_reported", "_since": "since"}
_PARTS = {
    ("", ""): {
        "_time": "stream_time",
        "_readings": "readings_taken",
        "_wrong_clocks": "reported.wrong_clocks",
    },
    ("channels.", "channels."): {"meter_ids": "meter_id", "terminals": "terminal", "offsets": "second"},
    ("_roster.", "roster."): {
        "meter_ids": "meter_id",
        "points": "connection_point",
        "meter": "source_meter",
        "terminal": "source_terminal",
    },
    ("_unknown.", "unlisted."): {"_reported": "reported"},
    ("_timeline.", "time."): {
        "first": "first_interval",
        "next": "next_interval",
        "_judged": "newest_judged",
        "_usual": "waiting.stamps_per_interval",
        "strays._stamps": "strays.wrong_stamp",
    },
    ("_timeline.clock.", "time.clock."): {
        "now": "now",
        "_front": "newest_stamp",
        "_trail": "trail",
        "_votes": "votes",
    },
    ("_timeline.pending.", "time.pending."): _READINGS,
    ("_timeline.strays.distant.", "time.strays.distant."): _READINGS,
    ("_timeline.sampler._sample.", "time.sample.readings."): _READINGS,
    ("_screen.columns.", "quality.columns."): {
        "source": "source",
        "nominal": "nominal",
        "_mains": "area_nominal",
        "_waited": "probation",
        "_peak": "first_voltage",
        "_retired": "replaced",
        "_seconds": "seconds_today",
        "_readings": "readings_today",
    },
    ("_screen.values.suspicion.", "quality.values.suspicion."): _SUSPICION,
    ("_screen.values.supply.", "quality.values.supply."): {
        "_run": "run",
        "_reached": "run_reached",
        "_last_hit": "last_struck",
        "_last_event": "last_event",
        "_runs_seen": "runs_seen",
        "_readings": "readings",
    },
    ("_screen.series.suspicion.", "quality.series.suspicion."): _SUSPICION,
    ("_screen.series.", "quality.series."): {
        "_recent": "recent.deviation",
        "_shared": "shared_steps",
        "_step": "resolution",
    },
    ("_screen.conflicts.", "quality.conflicts."): {"_since": "since"},
}
"""(The old prefix, the new one) -> the old and the new names below them."""
RENAMED = {
    f"monitor.{old_prefix}{old}": new_prefix + new
    for (old_prefix, new_prefix), names in _PARTS.items()
    for old, new in names.items()
}
DROPPED = ("monitor._screen.series._smallest", "monitor._screen.columns._late")
"""The next readings show these again."""
GROWN_AT_THE_END = {
    "time.clock.trail": 0,
    "time.strays.wrong_stamp": NEVER,
    "quality.columns.first_voltage": 0,
    "quality.values.suspicion.score": 0,
    "quality.values.suspicion.reported": False,
    "quality.values.suspicion.last_reported": NEVER,
    "quality.values.suspicion.since": 0,
}
"""Arrays that lack the newest meters or symptoms, and what stands for those."""
GROWN_AT_THE_START = ("quality.series.recent.deviation", "quality.series.shared_steps")
"""They look further back now."""
_NEW_LOGS = ("unlisted.kept.readings", "time.strays.early", "time.comeback.readings")
NEW = {
    "roster.listed": True,
    **{f"reported.standing.{column}": "" for column in ("subject", "cause", "detail")},
    "reported.standing.since": 0,
    "unlisted.kept.meter_id": "",
    "window.late_from": -NEVER,
    "time.clock.silent_before": NEVER,
    "time.clock.patient_until": NEVER,
    "time.strays.oldest": NEVER,
    "time.comeback.earliest": NEVER,
    "time.comeback.until": NEVER,
    "time.gaps.spans": 0,
    "time.gaps.hour": NEVER,
    "time.gaps.heard": False,
    "time.gaps.heard_before": False,
    "time.gaps.usual": 0,
    "time.gaps.thin_hours": 0,
    **{f"{log}.{column}": 0 for log in _NEW_LOGS for column in _READINGS},
    "quality.values.levels.sums": 0,
    "quality.values.levels.mean": np.nan,
    "quality.values.levels.spread": np.nan,
    "quality.values.supply.event_since": NEVER,
    "quality.series.following.sums": 0,
    "quality.series.following.lag": 4,
    "quality.series.following.may_lag": False,
    "quality.series.following.noise": np.nan,
    "quality.series.following.weight": 1,
    "quality.series.following.least_gain": 1,
    "quality.unbalance.transformer": "",
    "quality.unbalance.days": 0,
    **{f"service_transformers.{column}": "" for column in ("meter_id", "recorded", "name")},
    "service_transformers.confidence": 0,
}
"""What a new monitor has. It learns them from the next days' readings."""


def migrated(old: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Whatever version 1 did not have is passed on, for the schema to refuse."""
    if missing := sorted(RENAMED.keys() - old.keys()):
        raise StateError(f"lacks its array {missing[0]!r}")
    arrays = {RENAMED.get(key, key): array for key, array in old.items() if key not in DROPPED}
    for key in RENAMED.values():
        if not arrays[key].size:  # an empty list was stored as floats
            arrays[key] = arrays[key].astype(SCHEMA[key].dtype)
    # It was kept for today and for the day before.
    arrays["time.clock.trail"] = arrays["time.clock.trail"].max(axis=0, initial=0).astype(np.int64)
    lengths: dict[int | str, int] = {
        "meters": arrays["roster.meter_id"].size,
        "sources": arrays["roster.source_meter"].size,
        "channels": arrays["channels.meter_id"].size,
    }

    def shape(key: str) -> list[int]:
        return [axis if isinstance(axis, int) else lengths.get(axis, 0) for axis in SCHEMA[key].shape]

    def grown(key: str, fill: float, at_the_end: bool) -> NDArray:
        lacking = [max(0, new - old) for new, old in zip(shape(key), arrays[key].shape, strict=False)]
        return np.pad(arrays[key], [(0, n) if at_the_end else (n, 0) for n in lacking], constant_values=fill)

    arrays |= {key: grown(key, fill, at_the_end=True) for key, fill in GROWN_AT_THE_END.items()}
    arrays |= {key: grown(key, np.nan, at_the_end=False) for key in GROWN_AT_THE_START}
    new = NEW | {
        "quality.series.recent.stop": arrays["time.next_interval"],
        "time.clock.trailed_at": arrays["time.clock.now"],
        "window.first_interval": arrays["time.first_interval"],
    }
    arrays |= {key: np.full(shape(key), fill, SCHEMA[key].dtype) for key, fill in new.items()}

    unused = taken_from(arrays, "unused.")
    name, learnt = next(iter(taken_from(arrays, "switch.").items()), ("", np.empty(0, np.uint8)))
    return arrays | {
        "unused.reason": np.array(list(unused), str),
        "unused.count": np.array(list(unused.values()), np.int64),
        "switch_method.name": np.array(name),
        "switch_method.state": learnt,
    }
