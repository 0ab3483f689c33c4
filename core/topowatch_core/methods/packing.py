"""A switch method's state as bytes. All use one form, because users may change the method on a restart."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(**arrays: Any) -> bytes:
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def unpack(state: bytes) -> dict[str, NDArray]:
    """No bytes, as the monitor's own method leaves, are no arrays."""
    return dict(np.load(io.BytesIO(state), allow_pickle=False)) if state else {}
