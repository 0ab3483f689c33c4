"""What workers write to Kafka for each other: one byte of format version, then MessagePack."""

from typing import Any

import msgspec

from topowatch.errors import Failure

FORMAT_VERSION = 2
"""Version 2 only adds to 1: two kinds of message, and fields that have defaults."""


def pack(content: Any) -> bytes:
    return bytes([FORMAT_VERSION]) + msgspec.msgpack.encode(content)


def unpack(packed: bytes, shape: Any, place: str) -> Any:
    """Raises Failure for a newer version, and ValueError for anything that no worker wrote."""
    # Text starts with a higher byte than any version will have.
    if packed and FORMAT_VERSION < packed[0] < ord("\t"):
        raise Failure(
            f"{place} has format version {packed[0]}, and this topowatch reads up to {FORMAT_VERSION}; "
            "upgrade this worker"
        )
    if not packed or not 1 <= packed[0] <= FORMAT_VERSION:
        raise ValueError("it has no format version")
    return msgspec.msgpack.decode(memoryview(packed)[1:], type=shape)
