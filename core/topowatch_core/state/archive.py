"""Sorts a monitor's state into groups so that few of them change from one save to the next."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER
from topowatch_core.errors import StateError
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.state import version_1
from topowatch_core.state.pieces import Group, area_of, from_pieces, to_pieces, version_of
from topowatch_core.state.schema import SCHEMA, SPAN_SCHEMA, TRACKER, check, taken_from, to_arrays
from topowatch_core.timeline.heard import Heard
from topowatch_core.window import Window

OWN_GROUP_BYTES = 2048
"""A larger array is saved by itself, so that it is rewritten only when it changes."""
OPEN_DAY_INTERVALS = 8
"""Until a day is finished it is saved in parts of two hours, so a save does not rewrite the whole day."""
SMALL, ARRAY, SPAN = "small", "array-", "window-"


class Archive:
    def __init__(self, area: str, window: Window, heard: Heard) -> None:
        self.area, self.window, self.heard = area, window, heard
        self._groups: dict[str, Group] = {}
        self._pieces: dict[str, bytes] = {}
        self._touched_days: set[int] = set()

    def touch(self, interval: int) -> None:
        """A late reading has changed an interval that may have been saved."""
        self._touched_days.add(interval // INTERVALS_PER_DAY)

    def export(self, values: Mapping[str, Any], tracker: Mapping[str, NDArray]) -> dict[str, bytes]:
        """`values` has every key of the schema."""
        arrays = to_arrays(values) | {TRACKER + name: array for name, array in tracker.items()}
        large = {name: array for name, array in arrays.items() if array.nbytes > OWN_GROUP_BYTES}
        groups = {SMALL: Group.of({name: array for name, array in arrays.items() if name not in large})}
        groups |= {ARRAY + name: Group.of({name: array}) for name, array in large.items()}
        for start, stop in self._spans():
            name = f"{SPAN}{start}-{stop - start}"
            saved = None if start // INTERVALS_PER_DAY in self._touched_days else self._groups.get(name)
            groups[name] = saved or self._span_group(start, stop)
        self._touched_days.clear()
        same = {
            name: old for name, old in self._groups.items() if name in groups and old.stands_for(groups[name])
        }
        self._groups = groups | same
        pieces = to_pieces(self.area, self._groups)
        self._pieces = {name: _reused(piece, self._pieces.get(name)) for name, piece in pieces.items()}
        return dict(self._pieces)

    def release_saved(self) -> dict[str, bytes]:
        self._groups = {name: group.released() for name, group in self._groups.items()}
        self._pieces = to_pieces(self.area, self._groups) if self._groups else {}
        return dict(self._pieces)

    def restore(self, pieces: Mapping[str, bytes]) -> tuple[dict[str, NDArray], dict[str, NDArray]]:
        """Fills the window. Returns the schema's arrays in today's version, and the tracker's as they are."""
        self._groups = from_pieces(self.area, pieces)
        self._pieces = dict(pieces)
        arrays = {}
        try:
            for name, group in self._groups.items():  # the manifest lists spans oldest first
                if name.startswith(SPAN):
                    self._restore_span(group.arrays())
                else:
                    arrays.update(group.arrays())
            tracker = taken_from(arrays, TRACKER)
            if version_of(pieces) == 1:
                arrays = version_1.migrated(arrays)
            check(arrays, SCHEMA)
            if self.window.cells.shape[1] > len(arrays["channels.meter_id"]):
                raise StateError("has a window with more columns than channels")
        except StateError as error:
            raise StateError(f"the state of area {self.area} {error}") from None
        return arrays, tracker

    def _restore_span(self, span: Mapping[str, NDArray]) -> None:
        check(span, SPAN_SCHEMA)
        self.window.append_steps(int(span["start"]), span["steps"])
        self.heard.append_bits(int(span["start"]), span["heard"])

    def _spans(self) -> Iterator[tuple[int, int]]:
        if self.window.first == NEVER:
            return
        stop = self.window.stop
        today = stop // INTERVALS_PER_DAY * INTERVALS_PER_DAY
        oldest = max(self.window.first, stop - self.window.length) // INTERVALS_PER_DAY * INTERVALS_PER_DAY
        for start in range(oldest, today, INTERVALS_PER_DAY):
            yield start, start + INTERVALS_PER_DAY
        for start in range(max(oldest, today), stop, OPEN_DAY_INTERVALS):
            yield start, min(start + OPEN_DAY_INTERVALS, stop)

    def _span_group(self, start: int, stop: int) -> Group:
        steps, heard = self.window.steps(start, stop), self.heard.bits(start, stop)
        return Group.of({"start": np.asarray(start), "steps": steps, "heard": heard}, deflated=True)


def listed_meters(pieces: Mapping[str, bytes]) -> list[str]:
    """Those that the records listed when the state was saved. Version 1 does not tell which had left them."""
    groups = from_pieces(area_of(pieces), pieces)
    arrays: dict[str, NDArray] = {}
    for name in groups:
        if name == SMALL or (name.startswith(ARRAY) and "roster." in name):
            arrays |= groups[name].arrays()
    arrays = {version_1.RENAMED.get(key, key): array for key, array in arrays.items()}
    meter_ids = arrays.get("roster.meter_id", np.empty(0, str))
    return meter_ids[arrays.get("roster.listed", slice(None))].tolist()


def _reused(new: bytes, old: bytes | None) -> bytes:
    return old if old is not None and old == new else new
