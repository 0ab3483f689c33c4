"""Parses messages, whatever they are written in, and lays them out as tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from topowatch.files.foreign import foreign_text
from topowatch.files.form import ReadingFormat
from topowatch.files.json_text import parse_json
from topowatch.files.nested import Table, TooComplex, flatten
from topowatch.files.registry import Registry, UnusableSchema
from topowatch.live.plain_form import plain_rows
from topowatch.live.rows import EXCERPT_BYTES, MAX_MESSAGE_BYTES, Refusal, Rows, joined

MAX_OBJECTS = 200_000
"""In one message's array."""
BYTES_AT_A_TIME = 2**18
"""Their objects stay in the processor's cache."""
_FRAME_BYTES = 5
_SHAPE = "send one reading as a JSON object, or many as a JSON array of objects"


class _Envelope(msgspec.Struct, gc=False):
    """Kafka Connect's. Its schema, which is most of each message, is passed over."""

    payload: Any


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_any = msgspec.json.Decoder().decode


@dataclass(slots=True)
class Contents:
    values: Sequence[Any]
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
                return schema.decode(text) if schema else parse_json(text[_FRAME_BYTES:])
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
            value = self.values[number] or b""
            if len(value) > MAX_MESSAGE_BYTES:
                self._refuse(
                    number, "oversized", f"it has over {MAX_MESSAGE_BYTES:,} bytes; send smaller arrays"
                )
            else:
                by_frame[value[:_FRAME_BYTES] if value and not value[0] else b""].append(number)
        for frame, numbers in by_frame.items():
            yield from self._framed(frame, numbers) if len(frame) == _FRAME_BYTES else self._json(numbers, 0)

    def _framed(self, frame: bytes, numbers: list[int]) -> Iterator[Table]:
        try:
            schema = self.registry.schema(_schema_number(frame)) if self.registry else None
        except UnusableSchema as error:
            for number in numbers:
                self._refuse(number, "unknown_schema", str(error))
            return
        if schema is None:
            yield from self._json(numbers, _FRAME_BYTES)
        elif (column := schema.decode_all([self.values[number] for number in numbers])) is not None:
            yield from self._laid_out(column, numbers)
        else:
            yield from self._laid_out(*self._one_by_one(numbers, schema.decode))

    def _json(self, numbers: list[int], skipped: int) -> Iterator[Table]:
        values = [self.values[number] or b"" for number in numbers]
        step = max(1, BYTES_AT_A_TIME * len(values) // (sum(map(len, values)) + 1))
        for start in range(0, len(values), step):
            texts, own = values[start : start + step], numbers[start : start + step]
            texts = [text[skipped:] for text in texts] if skipped else texts
            try:
                if all(text.startswith(b'{"schema"') for text in texts):
                    contents = [{"payload": envelope.payload} for envelope in map(_decode_envelope, texts)]
                else:
                    contents = list(map(_decode_any, texts))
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
                contents.append(parse(self.values[number] or b""))
                sound.append(number)
            except ValueError as error:
                self._refuse(number, "malformed", str(error))
        return contents, sound

    def _laid_out(self, contents: list[Any] | pl.Series, numbers: list[int]) -> Iterator[Table]:
        if isinstance(contents, pl.Series) and contents.dtype != pl.Struct:
            contents = contents.to_list()
        items, origin, before = contents, np.array(numbers, np.intp), len(self.refusals)
        if isinstance(contents, list) and (set(map(type, contents)) != {dict} or not all(contents)):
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
        self.refusals.append(Refusal(number, reason, detail, (self.values[number] or b"")[:EXCERPT_BYTES]))


def _is_framed(text: bytes) -> bool:
    return len(text) > _FRAME_BYTES and not text[0]


def _schema_number(text: bytes) -> int:
    return int.from_bytes(text[1:_FRAME_BYTES])
