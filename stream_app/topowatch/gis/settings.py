"""What a user can say about their network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

SNAP_METRES = 0.5
"""Wider than a hand's slip in digitising, narrower than the space between two cables in a drawing."""


@dataclass(frozen=True, slots=True)
class GridSource:
    path: Path
    layers: Mapping[str, str] = field(default_factory=dict)
    """Layer name -> its kind, where the name does not tell."""
    snap_metres: float = SNAP_METRES
