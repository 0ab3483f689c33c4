"""What is held to be true of channels, switches and phase names. None of it can be changed in place."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topowatch_core.numerics import Flags, Floats, Ints, Names
from topowatch_core.topology import NameBasis


def _column(blank: Any, dtype: Any) -> Any:
    return field(default_factory=lambda: np.empty(0, dtype), metadata={"blank": blank})


@dataclass(frozen=True)
class Beliefs:
    """Every array is [channels]."""

    transformer: Names = _column("", object)
    feeder: Names = _column("", object)
    phase: Ints = _column(-1, np.int8)
    transformer_confidence: Floats = _column(0, float)
    feeder_confidence: Floats = _column(0, float)
    phase_confidence: Floats = _column(0, float)
    """Of the phase group. The group's name has a certainty of its own, per transformer."""
    epistemic: Floats = _column(np.nan, float)
    aleatoric: Floats = _column(np.nan, float)
    since: Ints = _column(0, np.int64)
    """The first interval at its present place. What came before says nothing about that place."""
    steady: Flags = _column(False, bool)
    """Two passes in a row gave the same answer."""
    rephased: Flags = _column(False, bool)
    moved: Flags = _column(False, bool)
    """Its phase, or its feeder, changed while we watched, so an older record no longer speaks for it."""
    event: Names = _column("", object)
    """The group id of its last change."""
    depth: Floats = _column(np.inf, float)
    """How far it is from the busbar: the variance of the drop between them."""
    beside_busbar: Flags = _column(False, bool)
    """So near that a meter on any other feeder could read the same."""
    outsider: Flags = _column(False, bool)
    """It follows nobody in the area."""

    def __post_init__(self) -> None:
        for column in vars(self).values():
            column.setflags(write=False)

    def with_values(self, channels: Any, **values: ArrayLike) -> "Beliefs":
        columns = {name: getattr(self, name).copy() for name in values}
        for name, column in columns.items():
            column[channels] = values[name]
        return Beliefs(**vars(self) | columns)

    def widened(self, channels: int) -> "Beliefs":
        """With blank beliefs for new channels."""
        columns = ((getattr(self, column.name), column.metadata["blank"]) for column in fields(self))
        return Beliefs(
            *(np.append(old, np.full(channels - len(old), blank, old.dtype)) for old, blank in columns)
        )


@dataclass(frozen=True, slots=True)
class SwitchBelief:
    closed: bool
    confidence: float = 0.0
    established: bool = False
    """It has been clear for so long that, if it flips, the grid has changed."""
    changed: int = 0
    """The interval of its last change; 0 if it has not changed."""


@dataclass(frozen=True, slots=True)
class Tally:
    """What a classifier's verdicts on one switch add up to."""

    closed: bool | None = None
    nats: float = 0.0
    onset: int = 0  # an interval
    confidence: float = 0.0


@dataclass(frozen=True, slots=True)
class PhaseNames:
    basis: NameBasis = "nothing"
    certainty: float = 1.0
    placeholders: tuple[str, ...] = ()
    """Recorded values that are mostly wrong, like a default that nobody looked up."""
