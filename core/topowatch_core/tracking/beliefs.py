"""What the tracker holds to be true of each channel, and how that reads as an answer."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from topowatch_core.records import PHASES
from topowatch_core.tracking.maths import Flags, Floats, Ints

ANSWER_FROM = 0.6
"""Below this probability an answer is a guess, and is left blank."""


def _column(blank: Any, dtype: Any) -> Any:
    return field(default_factory=lambda: np.empty(0, dtype), metadata={"blank": blank})


@dataclass
class Beliefs:
    """Every array is [channels]."""

    transformer: NDArray[np.object_] = _column("", object)
    feeder: NDArray[np.object_] = _column("", object)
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
    """Two looks in a row gave the same answer."""
    rephased: Flags = _column(False, bool)
    moved: Flags = _column(False, bool)
    """Its phase, or its feeder, changed while we watched, so its record no longer speaks for it."""
    unannounced: Ints = _column(-1, np.int8)
    """Its phase before a change that no alert has told yet, because the meter's other channels lag."""
    event: NDArray[np.object_] = _column("", object)
    """The group id of its last change."""
    depth: Floats = _column(np.inf, float)
    """How far it is from the busbar: the variance of the drop between them."""
    beside_busbar: Flags = _column(False, bool)
    """So near that a meter on any other feeder could read the same."""
    stray: Flags = _column(False, bool)
    """It fits nowhere in the area."""

    def of(self, channels: Ints) -> "Beliefs":
        return Beliefs(*(getattr(self, column.name)[channels] for column in fields(self)))

    def grow(self, channels: int) -> None:
        if channels > len(self.phase):
            for column in fields(self):
                old = getattr(self, column.name)
                new = np.full(channels - len(old), column.metadata["blank"], old.dtype)
                setattr(self, column.name, np.concatenate([old, new]))


def letters(phases: Ints) -> str:
    return "".join(PHASES[phase] for phase in phases)


def codes_of(names: NDArray[np.object_] | list[str]) -> tuple[list[str], Ints]:
    """The distinct names in order, and each entry's index among them."""
    distinct = sorted(set(names))
    index = {name: code for code, name in enumerate(distinct)}
    return distinct, np.array([index[name] for name in names], int)
