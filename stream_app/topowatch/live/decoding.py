"""Turns messages of the public topic into readings, and says what is wrong with the rest."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.normalise import normalise
from topowatch.files.skips import ADVICE
from topowatch_core.readings import Readings

MAX_MESSAGE_BYTES = 8 * 2**20
"""Unpacked; some 80,000 readings. Kafka's own limit of 1 MB applies after compression."""
MAX_OBJECTS, MAX_KEYS, MAX_FORMS = 200_000, 200, 100
"""In one message. Each different set of keys takes a millisecond to make sense of."""
EXCERPT_BYTES = 4096
OBJECTS_AT_A_TIME = 4096
"""So few are still in the processor's cache when they become columns, which halves the time."""
_ADVICE = {skip.reason: advice for skip, advice in ADVICE.items()} | {
    "missing_value": "the reading has no voltage",
    "wrong_clock": "the stamp is more than a year ahead; set the meter's clock",
    "unknown_meter": "the records do not list this meter; add it, and publish this again",
}
_SHAPE = "send one reading as a JSON object, or many as a JSON array of objects"


class _Plain(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """The documented form. Decoding straight into it is several times faster than into dicts."""

    timestamp: str | int
    meter_id: str
    voltage: float | None
    channel: str | None = None


_decode_plain = msgspec.json.Decoder(_Plain | list[_Plain]).decode


class Refusal(NamedTuple):
    message: int
    """Index into the messages that were decoded."""
    reason: str
    detail: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Part:
    """The readings of all objects that have the same keys."""

    readings: Readings
    rows: NDArray[np.intp]  # [readings], the object that each came from
    object_at: Callable[[int], Any]
    messages: NDArray[np.intp]  # [objects], the message that held each

    def refusals(self, rows: NDArray[np.intp], reason: str) -> Iterator[Refusal]:
        for row in np.unique(rows).tolist():
            yield Refusal(int(self.messages[row]), reason, _ADVICE[reason], _excerpt(self.object_at(row)))


@dataclass(slots=True)
class Decoded:
    parts: list[Part] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Counts of rows that are sound but no measured voltage, such as energies and estimates."""


def decode(values: Sequence[bytes | None], form: ReadingFormat) -> Decoded:
    decoded = Decoded()
    plain: list[_Plain] = []
    frames: list[pl.DataFrame] = []
    ends, framed = [0], 0
    others: dict[tuple[str, ...], list[tuple[int, dict[str, str]]]] = defaultdict(list)
    for number, value in enumerate(values):
        try:
            content = _decode_plain(value) if value and len(value) <= MAX_MESSAGE_BYTES else None
        except ValueError:
            content = None
        if type(content) is _Plain:
            plain.append(content)
        elif type(content) is list:
            plain += content
        else:
            for cells in _any_objects(value or b"", number, decoded.refusals):
                others[tuple(cells)].append((number, cells))
        ends.append(framed + len(plain))
        if len(plain) >= OBJECTS_AT_A_TIME:
            frames.append(_plain_frame(plain))
            plain, framed = [], ends[-1]
    if ends[-1]:
        messages = np.repeat(np.arange(len(values)), np.diff(ends))
        frame = pl.concat([*frames, _plain_frame(plain)], rechunk=True)
        _add_part(decoded, frame, _plain_objects(values, messages, ends), messages, form)
    for keys, rows in others.items():
        objects = [cells for _, cells in rows]
        frame = pl.DataFrame({key: [cells[key] for cells in objects] for key in keys})
        _add_part(decoded, frame, objects.__getitem__, np.array([message for message, _ in rows]), form)
    return decoded


def _plain_frame(plain: list[_Plain]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series("timestamp", [one.timestamp for one in plain], pl.String, strict=False),
            pl.Series("meter_id", [one.meter_id for one in plain], pl.String),
            pl.Series("channel", [one.channel for one in plain], pl.String),
            pl.Series("voltage", [one.voltage for one in plain], pl.Float64),
        ]
    )


def _plain_objects(values: Sequence[Any], messages: NDArray, starts: list[int]) -> Callable[[int], _Plain]:
    """Few objects are ever looked at again, so they are decoded anew instead of being kept."""
    content_of = lru_cache(1)(lambda message: _decode_plain(values[message]))

    def object_at(row: int) -> _Plain:
        content = content_of(message := int(messages[row]))
        return content[row - starts[message]] if isinstance(content, list) else content

    return object_at


def _any_objects(value: bytes, message: int, refusals: list[Refusal]) -> list[dict[str, str]]:
    """The objects of a message in any other form, with every cell as text, like the rows of a CSV file."""

    def refuse(reason: str, detail: str) -> list[dict[str, str]]:
        refusals.append(Refusal(message, reason, detail, value[:EXCERPT_BYTES]))
        return []

    if len(value) > MAX_MESSAGE_BYTES:
        return refuse("oversized", f"it has over {MAX_MESSAGE_BYTES:,} bytes; send smaller arrays")
    try:
        # Unlike msgspec this reads the NaN that many producers write, which spares the array around it.
        content = json.loads(value, parse_float=str, parse_int=str, parse_constant=str)
    except (ValueError, RecursionError) as error:
        return refuse("malformed", f"it is not JSON ({error}); {_SHAPE}")
    items = content if isinstance(content, list) else [content]
    objects = [item for item in items if isinstance(item, dict) and 0 < len(item) <= MAX_KEYS]
    if len(objects) > MAX_OBJECTS or len(set(map(tuple, objects))) > MAX_FORMS:
        return refuse(
            "oversized", f"it has over {MAX_OBJECTS:,} objects or {MAX_FORMS} sets of keys; split it"
        )
    if len(objects) < len(items):
        refuse(
            "malformed", f"{len(items) - len(objects)} of its {len(items)} items are no readings; {_SHAPE}"
        )
    return [{_text(key): _text(cell) for key, cell in item.items()} for item in objects]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()  # JSON can hold half a surrogate pair; UTF-8 cannot
    return json.dumps(cell) if isinstance(cell, bool) else ""


def _add_part(
    decoded: Decoded,
    frame: pl.DataFrame,
    object_at: Callable[[int], Any],
    messages: NDArray,
    form: ReadingFormat,
) -> None:
    try:
        normalised = normalise(frame, form)
    except BadInput as problem:
        decoded.refusals += (
            Refusal(message, "malformed", str(problem)[:EXCERPT_BYTES], _excerpt(object_at(row)))
            for row, message in enumerate(messages.tolist())
        )
        return
    part = Part(normalised.readings, normalised.rows, object_at, messages)
    decoded.parts.append(part)
    for reason, rows in normalised.refused.items():
        if reason in _ADVICE:
            decoded.refusals += part.refusals(rows, reason)
        else:
            decoded.left_out[reason] += len(rows)


def _excerpt(one: Any) -> bytes:
    return msgspec.json.encode(one)[:EXCERPT_BYTES]
