"""Parses messages, whatever they are written in, and lays them out as tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from topowatch.files.fixed_keys import FixedKeys, RepeatingJson
from topowatch.files.foreign import foreign_text
from topowatch.files.form import ReadingFormat
from topowatch.files.json_text import parse_json
from topowatch.files.nested import TooComplex, flatten
from topowatch.files.nested_tables import Table
from topowatch.files.registry import FRAME_BYTES, Registry, UnusableSchema
from topowatch.live.plain_form import plain_rows
from topowatch.live.rows import EXCERPT_BYTES, MAX_MESSAGE_BYTES, Refusal, Rows, joined, runs

MAX_OBJECTS = 200_000
"""In one message's array."""
_SHAPE = "send one reading as a JSON object, or many as a JSON array of objects"


class _Envelope(msgspec.Struct, gc=False):
    """Kafka Connect's. Its schema, which is most of each message, is passed over."""

    payload: Any


_decode_envelope = msgspec.json.Decoder(_Envelope).decode


@dataclass(slots=True)
class Contents:
    values: Sequence[bytes]
    form: ReadingFormat
    registry: Registry | None
    refusals: list[Refusal] = field(default_factory=list)

    def tables(self) -> list[Rows]:
        plain, others = plain_rows(self.values)
        by_shape: dict[tuple, list[Table]] = defaultdict(list)
        for table in self._others(others):
            by_shape[tuple((name, column.dtype) for name, column in table.columns.items())].append(table)
        tables = list(map(joined, by_shape.values()))
        return [plain, *tables] if plain else tables

    def parsed(self, text: bytes) -> Any:
        """A key or a header, which may be written like a value. Anything else is text."""
        try:
            if _is_framed(text):
                schema = self.registry.schema(_schema_number(text)) if self.registry else None
                return schema.decode(text) if schema else parse_json(text[FRAME_BYTES:])
            if text.startswith(b'{"schema"'):
                return _decode_envelope(text).payload
            if text.startswith((b"{", b'"')):
                return parse_json(text)
        except (ValueError, RecursionError, UnusableSchema):
            pass
        return text.decode(errors="replace")

    def _others(self, others: list[int]) -> Iterator[Table]:
        by_frame: dict[bytes, list[int]] = defaultdict(list)
        for number in others:
            value = self.values[number]
            if len(value) > MAX_MESSAGE_BYTES:
                self._refuse(
                    number, "oversized", f"it has over {MAX_MESSAGE_BYTES:,} bytes; send smaller arrays"
                )
            else:
                by_frame[value[:FRAME_BYTES] if value and not value[0] else b""].append(number)
        for frame, numbers in by_frame.items():
            yield from self._framed(frame, numbers) if len(frame) == FRAME_BYTES else self._json(numbers, 0)

    def _framed(self, frame: bytes, numbers: list[int]) -> Iterator[Table]:
        try:
            schema = self.registry.schema(_schema_number(frame)) if self.registry else None
        except UnusableSchema as error:
            for number in numbers:
                self._refuse(number, "unknown_schema", str(error))
            return
        if schema is None:
            yield from self._json(numbers, FRAME_BYTES)
            return
        for texts, own in self._runs(numbers):
            if (contents := schema.decode_all(texts)) is None:
                contents, own = self._one_by_one(own, schema.decode)
            yield from self._laid_out(contents, own)

    def _runs(self, numbers: list[int]) -> Iterator[tuple[Sequence[bytes], list[int]]]:
        values = [self.values[number] for number in numbers]
        return ((values[run], numbers[run]) for run in runs(values))

    def _json(self, numbers: list[int], skipped: int) -> Iterator[Table]:
        parser = RepeatingJson()
        for texts, own in self._runs(numbers):
            texts = [text[skipped:] for text in texts] if skipped else texts
            try:
                if all(text.startswith(b'{"schema"') for text in texts):
                    contents = [{"payload": envelope.payload} for envelope in map(_decode_envelope, texts)]
                else:
                    contents = parser.parse(texts)
            except (ValueError, RecursionError):
                contents, own = self._one_by_one(own, lambda value: self._any_json(value, skipped))
            yield from self._laid_out(contents, own)

    def _any_json(self, value: bytes, skipped: int) -> Any:
        try:
            return parse_json(value[skipped:])
        except ValueError as error:
            if skipped and not self.registry:
                raise ValueError("it is framed for a schema registry; give --schema-registry") from None
            name = foreign_text(value[:500].decode(errors="ignore"))
            raise ValueError(
                f"it is {f'{name}, which is not read' if name else f'not JSON ({error})'}; {_SHAPE}"
            ) from None

    def _one_by_one(self, numbers: list[int], parse: Any) -> tuple[list[Any], list[int]]:
        contents, sound = [], []
        for number in numbers:
            try:
                contents.append(parse(self.values[number]))
                sound.append(number)
            except ValueError as error:
                self._refuse(number, "malformed", str(error))
        return contents, sound

    def _laid_out(self, contents: list[Any] | pl.Series, numbers: list[int]) -> Iterator[Table]:
        if isinstance(contents, pl.Series) and contents.dtype != pl.Struct:
            contents = contents.to_list()
        items, origin, before = contents, np.array(numbers, np.intp), len(self.refusals)
        if isinstance(contents, list) and not _are_objects(contents):
            objects = list(map(self._objects, contents, numbers))
            items, origin = list(chain.from_iterable(objects)), origin.repeat(list(map(len, objects)))
        try:
            tables = flatten(items, self.form, by_keys=True)
        except TooComplex as error:
            del self.refusals[before:]
            if len(numbers) == 1:
                self._refuse(numbers[0], "oversized", f"{error}; split it")
            else:  # the limits are each message's, so no message may suffer for its neighbours
                for half in (slice(len(numbers) // 2), slice(len(numbers) // 2, None)):
                    yield from self._laid_out(contents[half], numbers[half])
            return
        for table in tables:
            if table.columns:
                yield Table(origin.take(table.origin), table.columns)
            else:
                for number in np.unique(origin.take(table.origin)).tolist():
                    self._refuse(number, "malformed", f"it holds no readings; {_SHAPE}")

    def _objects(self, content: Any, number: int) -> list[Any]:
        items = content if isinstance(content, list) else [content]
        if len(items) > MAX_OBJECTS:
            self._refuse(number, "oversized", f"it has over {MAX_OBJECTS:,} objects; split it")
            return []
        objects = [item for item in items if item and type(item) in (dict, list)]
        if len(objects) < len(items):
            detail = f"{len(items) - len(objects)} of its {len(items)} items are no readings; {_SHAPE}"
            self._refuse(number, "malformed", detail)
        return objects

    def _refuse(self, number: int, reason: str, detail: str) -> None:
        self.refusals.append(Refusal(number, reason, detail, self.values[number][:EXCERPT_BYTES]))


def _are_objects(contents: list[Any]) -> bool:
    return all(issubclass(kind, dict | FixedKeys) for kind in set(map(type, contents))) and all(contents)


def _is_framed(text: bytes) -> bool:
    return len(text) > FRAME_BYTES and not text[0]


def _schema_number(text: bytes) -> int:
    return int.from_bytes(text[1:FRAME_BYTES])
