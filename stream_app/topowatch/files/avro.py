"""Decodes Avro messages in a schema registry's frame: a zero, four bytes of schema id, and the value."""

import io
import json
from collections.abc import Sequence
from typing import Any

import fastavro
import polars as pl

from topowatch.files.registry import FRAME_BYTES

_SYNC = bytes(16)
_PRIMITIVES = ("string", "double", "float", "long", "int", "boolean")
_NUMBER = "topowatch-number"
"""Stands for the logical type decimal, whose objects take longer to make than the rest of a message."""


class AvroSchema:
    def __init__(self, texts: Sequence[str]) -> None:
        """The last is the messages' schema, and the others are those that it refers to."""
        named: dict[str, Any] = {}
        try:
            *others, own = schemas = [json.loads(text, object_hook=_with_plain_values) for text in texts]
            for other in others:
                fastavro.parse_schema(other, named)
            self._schema = fastavro.parse_schema(own, dict(named))
            self._block = fastavro.parse_schema(_record("_Block", all=_array(_framed(own))), named)
            plain = json.loads(fastavro.schema.to_parsing_canonical_form(self._schema))
        except Exception as error:  # fastavro has no one type for these
            raise ValueError(str(error)[:200]) from None
        self._file_header, self._value = None, pl.col("value")
        if _suits_polars(plain) and '"logicalType":' not in json.dumps(schemas):
            fastavro.writer(file := io.BytesIO(), _framed(_numbered(plain)), [], sync_marker=_SYNC)
            self._file_header, self._value = file.getvalue(), _with_symbols(self._value, plain)

    def decode(self, message: bytes) -> Any:
        try:
            return fastavro.schemaless_reader(io.BytesIO(message[FRAME_BYTES:]), self._schema, None)
        except Exception as error:  # whatever the misread bytes lead to
            raise ValueError(f"it does not fit its Avro schema ({type(error).__name__})") from None

    def decode_all(self, messages: Sequence[bytes]) -> pl.Series | list[Any] | None:
        """Many times as fast as one by one: end to end, the messages are a block of Avro.

        None if any message is broken. That shows in the next frame.
        """
        count, block = _long(len(messages)), b"".join(messages)
        if self._file_header is None:
            return self._objects(b"".join([count, block, _long(0)]))
        file = io.BytesIO(b"".join([self._file_header, count, _long(len(block)), block, _SYNC]))
        try:
            table = pl.read_avro(file)
            is_whole = table["frame"].n_unique() == 1
            return table.select(self._value).to_series() if is_whole else None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return None

    def _objects(self, array: bytes) -> list[Any] | None:
        """For the schemas that polars cannot read."""
        try:
            block: Any = fastavro.schemaless_reader(file := io.BytesIO(array), self._block, None)
        except Exception:  # whatever the misread bytes lead to
            return None
        is_whole = file.tell() == len(array) and len({one["frame"] for one in block["all"]}) == 1
        return [one["value"] for one in block["all"]] if is_whole else None


def _with_plain_values(schema: dict[str, Any]) -> dict[str, Any]:
    """Stamps in UTC stay numbers, and ids stay text."""
    logical = str(schema.get("logicalType"))
    if logical.startswith("timestamp-") or (logical == "uuid" and schema.get("type") == "string"):
        del schema["logicalType"]
    return schema | {"logicalType": _NUMBER} if logical == "decimal" else schema


def _number(content: bytes, schema: Any, _: Any) -> float:
    """A whole one may be an id, with more digits than a float holds."""
    digits, divisor = int.from_bytes(content, signed=True), 10 ** min(schema.get("scale", 0), 300)
    return digits / divisor if digits % divisor else digits // divisor


fastavro.read.LOGICAL_READERS.update({f"{kind}-{_NUMBER}": _number for kind in ("bytes", "fixed")})


def _long(number: int) -> bytes:
    fastavro.schemaless_writer(file := io.BytesIO(), "long", number)
    return file.getvalue()


def _record(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _framed(schema: Any) -> dict[str, Any]:
    return _record("_Framed", frame={"type": "fixed", "name": "_Frame", "size": FRAME_BYTES}, value=schema)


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
