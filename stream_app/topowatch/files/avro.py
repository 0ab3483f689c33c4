"""Decodes Avro messages in a schema registry's frame: a zero, four bytes of schema id, and the value."""

import io
import json
import re
from collections.abc import Sequence
from typing import Any

import fastavro
import polars as pl

FRAME_BYTES = 5
_SYNC = bytes(16)
_PRIMITIVES = ("string", "double", "float", "long", "int", "boolean")
_LOGICAL_TYPE = re.compile(r'"logicalType"\s*:\s*"(?!timestamp-|uuid)')
"""Stamps in UTC may stay numbers. The other logical types need fastavro."""


class AvroSchema:
    def __init__(self, texts: Sequence[str]) -> None:
        """The last is the messages' schema, and the others are those that it refers to."""
        named: dict[str, Any] = {}
        try:
            for text in texts:
                self._schema = fastavro.parse_schema(json.loads(text), named)
            plain = json.loads(fastavro.schema.to_parsing_canonical_form(self._schema))
        except Exception as error:  # fastavro has no one type for these
            raise ValueError(str(error)[:200]) from None
        self._file_header, self._value = None, pl.col("value")
        if _suits_polars(plain) and not _LOGICAL_TYPE.search(texts[-1]):
            frame = {"name": "frame", "type": {"type": "fixed", "name": "_Frame", "size": FRAME_BYTES}}
            framed = {
                "type": "record",
                "name": "_Framed",
                "fields": [frame, {"name": "value", "type": _numbered(plain)}],
            }
            fastavro.writer(file := io.BytesIO(), framed, [], sync_marker=_SYNC)
            self._file_header, self._value = file.getvalue(), _with_symbols(self._value, plain)

    def decode(self, message: bytes) -> Any:
        try:
            return fastavro.schemaless_reader(io.BytesIO(message[FRAME_BYTES:]), self._schema, None)
        except Exception as error:  # whatever the misread bytes lead to
            raise ValueError(f"it does not fit its Avro schema ({type(error).__name__})") from None

    def decode_all(self, messages: Sequence[bytes]) -> pl.Series | None:
        """Many times as fast as one by one: end to end, the messages are a block of an Avro file.

        None if polars cannot read this schema, or if any message is broken. That shows in the next frame.
        """
        if self._file_header is None:
            return None
        block, file = b"".join(messages), io.BytesIO()
        file.write(self._file_header)
        for number in (len(messages), len(block)):
            fastavro.schemaless_writer(file, "long", number)
        try:
            table = pl.read_avro(io.BytesIO(b"".join([file.getvalue(), block, _SYNC])))
            is_whole = table["frame"].n_unique() == 1
            return table.select(self._value).to_series() if is_whole else None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None


def _optional(union: list) -> Any:
    return union[union[0] == "null"]


def _numbered(schema: Any) -> Any:
    """With each enum as the number that it is written as, since polars reads none inside a record."""
    if isinstance(schema, list):
        return list(map(_numbered, schema))
    if isinstance(schema, str):
        return schema
    if schema["type"] == "record":
        return schema | {"fields": [field | {"type": _numbered(field["type"])} for field in schema["fields"]]}
    return "int" if schema["type"] == "enum" else schema | {"items": _numbered(schema["items"])}


def _with_symbols(value: pl.Expr, schema: Any) -> pl.Expr:
    if _numbered(schema) == schema:
        return value
    if isinstance(schema, list):
        return _with_symbols(value, _optional(schema))
    if schema["type"] == "record":
        fields = (_with_symbols(pl.field(field["name"]), field["type"]) for field in schema["fields"])
        return value.struct.with_fields(*fields)
    if schema["type"] == "enum":
        return value.replace_strict(dict(enumerate(schema["symbols"])), return_dtype=pl.String)
    return value.list.eval(_with_symbols(pl.element(), schema["items"]))


def _suits_polars(schema: Any) -> bool:
    if isinstance(schema, list):
        return len(schema) == 2 and "null" in schema and _suits_polars(_optional(schema))
    if isinstance(schema, str):
        return schema in _PRIMITIVES
    if schema["type"] == "record":
        return bool(schema["fields"]) and all(_suits_polars(field["type"]) for field in schema["fields"])
    return schema["type"] == "enum" or (schema["type"] == "array" and _suits_polars(schema["items"]))
