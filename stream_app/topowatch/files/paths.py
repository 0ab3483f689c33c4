"""Dotted paths, which name the columns of nested objects: `payload.voltage.L1`, `buffer[2]`."""

import re
from functools import lru_cache

_JOINT = re.compile(r"(?<!\d)\.(?! )|\.(?![\d ])|(?=\[\d+\])")
"""Not the dots of the OBIS code in `values.32.7.0`, nor that of `Max. voltage`."""
_TYPE_NAMES = frozenset({"string", "double", "float", "long", "int"})
"""Avro's JSON form wraps an optional value as {"double": 230.1}."""


@lru_cache(maxsize=4096)
def segments(path: str) -> tuple[str, ...]:
    parts = [part for part in _JOINT.split(path[-400:].strip()) if part]
    if len(parts) > 1 and parts[-1] in _TYPE_NAMES:
        parts.pop()
    return tuple(parts) or ("",)


def shared_depth(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """How many objects two paths both lie in."""
    pairs = list(zip(one, other, strict=False))
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(pairs))


def ends_with(path: str, typed: str) -> bool:
    """Whether what a user typed names the path: whole or its last parts, with or without brackets."""
    return f".{_plain(path)}".endswith(f".{_plain(typed)}")


def _plain(path: str) -> str:
    path = re.sub(r"\[(\d+)\]", r".\1", re.sub(r"\[\*?\]|\.\*(?=\.)", "", path))
    return path.strip().lstrip("$@.").casefold()
