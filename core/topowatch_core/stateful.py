"""The parts of a monitor say which attribute holds each key of the state's schema (state/schema.py)."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy import ndarray
from numpy.typing import NDArray


class Stateful:
    SAVED: ClassVar[Mapping[str, str]]
    """Key -> the attribute that holds an array, a number, a list, or a Stateful with keys below this one.

    An attribute can be renamed freely. A key is part of the stored format.
    """

    def saved_values(self, prefix: str = "") -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, attribute in self.SAVED.items():
            value = getattr(self, attribute)
            if isinstance(value, Stateful):
                values |= value.saved_values(f"{prefix}{key}.")
            else:
                values[prefix + key] = value
        return values

    def load_values(self, arrays: Mapping[str, NDArray], prefix: str = "") -> None:
        for key, attribute in self.SAVED.items():
            value = getattr(self, attribute)
            if isinstance(value, Stateful):
                value.load_values(arrays, f"{prefix}{key}.")
            else:
                saved = arrays[prefix + key]
                setattr(self, attribute, saved if isinstance(value, ndarray) else saved.tolist())
