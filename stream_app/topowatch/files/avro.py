"""Decodes Avro messages in a schema registry's frame: a zero, four bytes of schema id, and the value."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import fastavro
import polars as pl

from topowatch.files.avro_columns import NUMBER, NotForPolars, PolarsSchemas, array, record
from topowatch.files.registry import FRAME_BYTES

_SYNC = bytes(16)
_FRAME: Any = {"name": "_topowatch_frame", "type": {"type": "fixed", "name": "_Frame", "size": FRAME_BYTES}}


class AvroSchema:
    def __init__(self, texts: Sequence[str]) -> None:
        """The last is the messages' schema, and the others are those that it refers to."""
        named: dict[str, Any] = {}
        try:
            *others, own = (json.loads(text, object_hook=_with_plain_values) for text in texts)
            for other in others:
                fastavro.parse_schema(other, named)
            self._block: Any = None
            if isinstance(own, dict) and own["type"] == "record":
                framed = own | {"fields": [_FRAME, *own["fields"]]}
                self._block = fastavro.parse_schema(array(framed), dict(named))
            self._schema = fastavro.parse_schema(own, named)
        except Exception as error:  # fastavro has no one type for these
            raise ValueError(str(error)[:200]) from None
        self._file_header, self._value = None, pl.col("value")
        with suppress(NotForPolars, RecursionError):
            plain, restore = PolarsSchemas(named).of(self._schema)
            fastavro.writer(file := io.BytesIO(), _framed(plain), [], sync_marker=_SYNC)
            self._file_header, self._value = file.getvalue(), restore(self._value) if restore else self._value

    def decode(self, message: bytes) -> Any:
        try:
            return fastavro.schemaless_reader(io.BytesIO(message[FRAME_BYTES:]), self._schema, None)
        except Exception as error:  # whatever the misread bytes lead to
            raise ValueError(f"it does not fit its Avro schema ({type(error).__name__})") from None

    def decode_all(self, messages: Sequence[bytes]) -> pl.Series | list[Any] | None:
        """Many times as fast as one by one: end to end, the messages are a block of Avro.

        None if that cannot be done for this schema, or if a message is broken. That shows in the next frame.
        """
        count, block = _long(len(messages)), b"".join(messages)
        if self._file_header is None:
            return self._objects(b"".join([count, block, _long(0)])) if self._block else None
        file = io.BytesIO(b"".join([self._file_header, count, _long(len(block)), block, _SYNC]))
        try:
            table = pl.read_avro(file)
            is_whole = table["frame"].n_unique() == 1
            return table.select(self._value).to_series() if is_whole else None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None

    def _objects(self, content: bytes) -> list[Any] | None:
        """For the schemas that polars cannot read."""
        try:
            block: Any = fastavro.schemaless_reader(file := io.BytesIO(content), self._block, None)
        except Exception:  # whatever the misread bytes lead to
            return None
        frames = {one.pop(_FRAME["name"]) for one in block}
        return block if file.tell() == len(content) and len(frames) == 1 else None


def _with_plain_values(schema: dict[str, Any]) -> dict[str, Any]:
    """Stamps in UTC stay numbers, and ids stay text."""
    logical = str(schema.get("logicalType"))
    if logical.startswith("timestamp-") or (logical == "uuid" and schema.get("type") == "string"):
        del schema["logicalType"]
    return schema | {"logicalType": NUMBER} if logical == "decimal" else schema


def _number(content: bytes, schema: Any, _: Any) -> float:
    """A whole one may be an id, with more digits than a float holds."""
    digits, divisor = int.from_bytes(content, signed=True), 10 ** min(schema.get("scale", 0), 300)
    return digits / divisor if digits % divisor else digits // divisor


fastavro.read.LOGICAL_READERS.update({f"{kind}-{NUMBER}": _number for kind in ("bytes", "fixed")})


def _long(number: int) -> bytes:
    fastavro.schemaless_writer(file := io.BytesIO(), "long", number)
    return file.getvalue()


def _framed(schema: Any) -> dict[str, Any]:
    return record("_Framed", frame=_FRAME["type"], value=schema)
