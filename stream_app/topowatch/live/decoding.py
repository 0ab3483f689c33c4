"""Turns messages of the public topic into readings, and says what is wrong with the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.cells import as_text, distinct
from topowatch.files.form import ReadingFormat
from topowatch.files.interval_ends import RecentEnds
from topowatch.files.layout import Layout, NoMeterColumn, find_layout
from topowatch.files.nested import TooComplex, flatten
from topowatch.files.normalise import normalise
from topowatch.files.registry import Registry
from topowatch.files.roles import Candidate, candidates
from topowatch.files.skips import ADVICE, Skip
from topowatch.live.contents import Contents
from topowatch.live.rows import EXCERPT_BYTES, MAX_MESSAGE_BYTES, Refusal, Rows
from topowatch.live.snapshots import RecentAverages
from topowatch_core.readings import Readings

__all__ = ["MAX_MESSAGE_BYTES", "Decoded", "Decoder", "Part", "Refusal"]

KEY, HEADERS = "@key", "@header"
"""What `--columns` calls them."""
_ADVICE = {skip.reason: advice for skip, advice in ADVICE.items()} | {
    "missing_value": "the reading has no voltage",
    "wrong_clock": "the stamp is more than a day ahead; set the meter's clock, or give a simulation's "
    "worker --allow-future",
    "unknown_meter": "the records do not list this meter; if they do within 7 days, this reading is used",
}


class RecordedIds(Protocol):
    def match(self, text: str) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Part:
    """The readings of all objects that have the same shape."""

    readings: Readings
    rows: NDArray[np.intp]  # [readings], the object that each came from
    snapshot: NDArray[np.bool_]  # [readings]
    objects: Rows
    layout: Layout

    def only(self, kept: NDArray[np.bool_]) -> "Part":
        return replace(
            self, readings=self.readings.take(kept), rows=self.rows[kept], snapshot=self.snapshot[kept]
        )

    @property
    def messages(self) -> NDArray[np.intp]:
        """[objects], the message that held each."""
        return self.objects.messages

    def refusals(self, rows: NDArray[np.intp], reason: str) -> Iterator[Refusal]:
        return self.objects.refusals(np.unique(rows), reason, _ADVICE[reason])


@dataclass(slots=True)
class Decoded:
    parts: list[Part] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Counts of rows that are sound but no measured voltage, such as energies and estimates."""


class Decoder:
    """It remembers schemas, layouts, who sends averages, and intervals where stamps name their ends."""

    def __init__(self, form: ReadingFormat, registry: Registry | None = None) -> None:
        self._form, self._registry = form, registry
        self._layout = lru_cache(256)(partial(find_layout, form=form))
        self._is_telling = lru_cache(256)(self._may_tell)
        self._ends, self._averages = RecentEnds(), RecentAverages()
        self._names_outside = any(name.startswith("@") for name in form.columns)

    def decode(self, messages: Sequence[Any], ids: RecordedIds | None = None) -> Decoded:
        """Of confluent-kafka's messages. After RegistryDown they can be given again.

        `ids` only decide whether a key is a meter's id. The readings keep their own spelling.
        """
        values = [message.value() or b"" for message in messages]
        return self.decode_values(values, lambda n: (messages[n].key(), messages[n].headers()), ids)

    def decode_values(
        self, values: Sequence[bytes], outside: Callable[[int], tuple], ids: RecordedIds | None
    ) -> Decoded:
        """`outside` gives the key and the headers of a message."""
        contents = Contents(values, self._form, self._registry)
        decoded = Decoded(refusals=contents.refusals)
        for objects in contents.tables():
            if self._names_outside or self._lacks_meter(objects):
                for wider in self._with_outside(objects, outside, contents):
                    self._add_by_key(decoded, wider, ids)
            else:
                self._add(decoded, objects)
        self._prefer_averages(decoded)
        return decoded

    def _prefer_averages(self, decoded: Decoded) -> None:
        for part in decoded.parts:
            self._averages.follow(part.readings, part.snapshot)
        for part in decoded.parts:
            self._averages.note(part.readings, part.snapshot)
        for number, part in enumerate(decoded.parts):
            if (spare := part.snapshot.copy()).any():
                spare[part.snapshot] = self._averages.cover(part.readings.take(part.snapshot))
            if spare.any():
                decoded.parts[number] = part.only(~spare)
                decoded.left_out[Skip.SNAPSHOT_BESIDE_AVERAGE.reason] += int(spare.sum())

    def _lacks_meter(self, objects: Rows) -> bool:
        try:
            self._layout(tuple(objects.frame.columns))
        except BadInput as problem:
            return isinstance(problem, NoMeterColumn)
        return False

    def _with_outside(
        self, objects: Rows, outside: Callable[[int], tuple], contents: Contents
    ) -> Iterator[Rows]:
        numbers, message = np.unique(objects.messages, return_inverse=True)
        parsed = lru_cache(None)(contents.parsed)

        def item(key: bytes | None, headers: list[tuple[str, bytes | None]] | None) -> dict[str, Any]:
            telling = {name: parsed(text) for name, text in headers or () if text and self._is_telling(name)}
            return {KEY: key and parsed(key), HEADERS: telling}

        items = [item(*outside(number)) for number in numbers.tolist()]
        try:
            tables = flatten(items, self._form, by_keys=True)
        except TooComplex:
            yield objects
            return
        for table in tables:
            place = np.full(len(numbers), -1)
            place[table.origin] = np.arange(len(table.origin))
            rows = np.flatnonzero(place.take(message) >= 0)
            names = [name for name in self._telling(list(table.columns)) if name not in objects.frame.columns]
            own, more = objects.take(rows), table.frame()[place.take(message.take(rows))]
            yield Rows(own.frame.hstack([more[name] for name in names]), own.messages)

    def _may_tell(self, header: str) -> bool:
        """Whether it is worth parsing."""
        path = f"{HEADERS}.{header}"
        return bool(self._telling([path])) or any(name.startswith(f"{path}.") for name in self._form.columns)

    def _telling(self, names: list[str]) -> list[str]:
        """The key, a meter's id, and what the user has named. Other headers may even hold secrets."""
        found = candidates(names, self._form.columns)
        telling = {names[one.position] for one in found if one.rank < 0 or _names_meter(one, names)}
        return [name for name in names if name == KEY or name in telling]

    def _add_by_key(self, decoded: Decoded, objects: Rows, ids: RecordedIds | None) -> None:
        """Unasked, a key is the meter's id only if the records list it: it may as well be an area."""
        if ids is not None and KEY in objects.frame.columns and self._lacks_meter(objects):
            keys, key = distinct(as_text(objects.frame[KEY]))
            is_listed = np.array([bool(ids.match(text)) for text in keys]).take(key)
            listed, objects = (
                objects.take(np.flatnonzero(is_listed)),
                objects.take(np.flatnonzero(~is_listed)),
            )
            self._add(decoded, Rows(listed.frame.rename({KEY: f"{KEY}.meter_id"}), listed.messages))
        self._add(decoded, objects)

    def _add(self, decoded: Decoded, objects: Rows) -> None:
        if not (frame := objects.frame).height:
            return
        try:
            layout = self._layout(tuple(frame.columns))
        except BadInput as problem:
            hint = f", where HEADER may be {KEY} or {HEADERS}.NAME" * isinstance(problem, NoMeterColumn)
            detail = f"{problem}{hint}"[:EXCERPT_BYTES]
            decoded.refusals += objects.refusals(np.arange(frame.height), "malformed", detail)
            return
        normalised = normalise(frame, self._form, layout)
        readings = normalised.readings
        if normalised.are_ends:
            readings = self._ends.starts(readings)
        part = Part(readings, normalised.rows, normalised.snapshot, objects, layout)
        decoded.parts.append(part)
        for reason, rows in normalised.refused.items():
            if reason in _ADVICE:
                decoded.refusals += part.refusals(rows, reason)
            else:
                decoded.left_out[reason] += len(rows)


def _names_meter(candidate: Candidate, names: list[str]) -> bool:
    """A header's bare "id" is the message's."""
    return candidate.role == "meter_id" and names[candidate.position].lower() != f"{HEADERS}.id"
