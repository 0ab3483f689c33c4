"""Gives polars a schema that it can read, for the same bytes as an Avro schema that it cannot."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import polars as pl

NUMBER = "topowatch-number"
"""Stands for the logical type decimal, whose objects take longer to make than the rest of a message."""
MOST_RECORDS, MOST_DIGITS = 100, 38
_PRIMITIVES = ("string", "double", "float", "long", "int", "boolean")

Restore = Callable[[pl.Expr], pl.Expr]
"""Turns what polars has read into what the original schema means."""


class NotForPolars(Exception):
    """Such as a union of several types, a date, or a record that holds itself."""


def record(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


class PolarsSchemas:
    def __init__(self, named: Mapping[str, Any]) -> None:
        self._named, self._records = named, count()

    def of(self, schema: Any) -> tuple[Any, Restore | None]:
        """From one that fastavro has parsed."""
        match schema:
            case str() if schema in _PRIMITIVES:
                return schema, None
            case str() if schema in self._named:
                return self.of(self._named[schema])
            case ["null", other] | [other, "null"]:
                inner, restore = self.of(other)
                return [inner if one is other else one for one in schema], restore
            case {"logicalType": logical, "type": "bytes", "precision": int(digits)} if (
                logical == NUMBER and 0 <= schema.get("scale", 0) <= digits <= MOST_DIGITS
            ):
                decimal = {"logicalType": "decimal", "precision": digits, "scale": schema.get("scale", 0)}
                whole = "." + "0" * decimal["scale"]
                return {"type": "bytes"} | decimal, lambda value: value.cast(pl.String).str.strip_suffix(
                    whole
                )
            case {"logicalType": _}:
                raise NotForPolars
            case {"type": "enum", "symbols": symbols}:
                return "int", lambda value: value.replace_strict(
                    dict(enumerate(symbols)), return_dtype=pl.String
                )
            case {"type": "record", "fields": [_, *_] as fields}:
                return self._record({field["name"]: field["type"] for field in fields})
            case {"type": "array", "items": items}:
                return self._array(*self.of(items))
            case {"type": "map", "values": values}:
                entries, restore = self._array(*self._record({"key": "string", "value": values}))
                return entries, lambda value: (restore(value) if restore else value).list.to_map()
            case {"type": str(primitive)} if primitive in _PRIMITIVES:
                return primitive, None
        raise NotForPolars

    def _record(self, fields: Mapping[str, Any]) -> tuple[Any, Restore | None]:
        if (number := next(self._records)) > MOST_RECORDS:
            raise NotForPolars
        own = {name: self.of(schema) for name, schema in fields.items()}
        changed = [restore(pl.field(name)) for name, (_, restore) in own.items() if restore]
        schema = record(f"Record{number}", **{name: schema for name, (schema, _) in own.items()})
        return schema, (lambda value: value.struct.with_fields(*changed)) if changed else None

    @staticmethod
    def _array(items: Any, restore: Restore | None) -> tuple[Any, Restore | None]:
        return array(items), (lambda value: value.list.eval(restore(pl.element()))) if restore else None
