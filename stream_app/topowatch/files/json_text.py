"""Parses JSON as producers really write it."""

import json
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        # Unlike msgspec this reads NaN, a byte-order mark, and half a surrogate pair.
        content = json.loads(text, parse_float=str, parse_int=str, parse_constant=lambda _: None)
        return _decode(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
