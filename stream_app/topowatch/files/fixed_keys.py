"""Parses JSON whose objects always have the same keys into structs, which take half the time of dicts."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec

from topowatch.files.json_text import parse_json

SAMPLE = 64
"""The values under a key from which its shape is learned."""
MOST_KEYS, MOST_LEVELS = 64, 10
MOST_LESSONS = 3
"""Texts that keep changing their keys are left to dicts."""
_PLAIN_KEY = re.compile(r'[^"\\\x00-\x1f]*')
"""msgspec takes no other as a field's name."""
_decode_any = msgspec.json.Decoder().decode

_Shape = None | type[msgspec.Raw] | tuple[None, "_Shape"] | tuple[tuple[str, ...], tuple["_Shape", ...]]
"""Anything; what is mostly the same text; a list of such items; an object with these keys and such values."""


class FixedKeys(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Stands for a dict with exactly the keys of its class."""

    @classmethod
    def columns(cls, objects: list[Any]) -> dict[str, list[Any]]:
        names = zip(cls.__struct_encode_fields__, cls.__struct_fields__, strict=True)
        return {key: _parsed(list(map(attrgetter(name), objects))) for key, name in names}


class RepeatingJson:
    """Learns the keys from earlier texts. Where one has other keys, all are parsed into dicts again."""

    def __init__(self) -> None:
        self._sample: list[Any] = []
        self._decode: Callable[[bytes], Any] | None = None
        self._lessons = 0

    def parse(self, texts: Sequence[bytes]) -> list[Any]:
        """Raises ValueError or RecursionError."""
        if self._sample and self._lessons < MOST_LESSONS:
            shape, self._sample = _shape_of(self._sample, MOST_LEVELS), []
            self._decode = _decoder(shape) if isinstance(shape, tuple) and shape[0] else None
            self._lessons += 1
        if self._decode:
            try:
                return list(map(self._decode, texts))
            except msgspec.ValidationError:
                self._decode = None
        contents = list(map(_decode_any, texts))
        self._sample = contents[:: len(contents) // SAMPLE + 1]
        return contents


def _parsed(values: list[Any]) -> list[Any]:
    if not isinstance(first := values[0], msgspec.Raw):
        return values
    same = parse_json(bytes(first))
    if values.count(first) == len(values):
        return [same] * len(values)
    return [same if one == first else parse_json(bytes(one)) for one in values]


def _shape_of(values: list[Any], levels: int) -> _Shape:
    types = set(map(type, values)) if levels else set()
    if types == {list}:
        return None, _shape_of(list(islice(chain.from_iterable(values), 4 * SAMPLE)), levels - 1)
    if types != {dict} or not 0 < len(keys := values[0].keys()) <= MOST_KEYS:
        return None
    is_envelope = "schema" in keys and "payload" in keys
    if is_envelope or any(one.keys() != keys for one in values) or not all(map(_PLAIN_KEY.fullmatch, keys)):
        return None
    return tuple(keys), tuple(_shape_of_field([one[key] for one in values], levels - 1) for key in keys)


def _shape_of_field(values: list[Any], levels: int) -> _Shape:
    is_constant = isinstance(values[0], dict | list) and 1 < values.count(values[0]) == len(values)
    return msgspec.Raw if is_constant else _shape_of(values, levels)


@lru_cache(16)
def _decoder(shape: _Shape) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(_type_of(shape)).decode


def _type_of(shape: Any) -> Any:
    if not isinstance(shape, tuple):
        return shape or Any
    keys, inner = shape
    if keys is None:
        return list[_type_of(inner)]  # type: ignore[misc]
    names = {f"field_{at}": key for at, key in enumerate(keys)}
    fields = zip(names, map(_type_of, inner), strict=True)
    return msgspec.defstruct("Object", fields, bases=(FixedKeys,), rename=names)
