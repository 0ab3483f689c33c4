"""What the stages return. Only `Estimate.apply` acts on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from topowatch_core.estimate.beliefs import PhaseNames, SwitchBelief, Tally
from topowatch_core.numerics import Floats, Ints


@dataclass(frozen=True)
class Support:
    """The voltages behind a finding."""

    scores: Mapping[str, float] = field(default_factory=dict)
    followed: Ints | None = None
    follows: Ints | None = None
    """Channels: the neighbours before and after, or the two sides of a switch."""
    intervals: Ints | None = None  # [rows]
    series: Mapping[str, Floats] = field(default_factory=dict)  # each [rows]


@dataclass(frozen=True)
class Placement:
    """A better answer for some channels. It does not say that the grid changed."""

    channels: Ints
    values: Mapping[str, ArrayLike]
    """By column of the beliefs."""
    names: Mapping[str, PhaseNames] = field(default_factory=dict)
    """By transformer."""


@dataclass(frozen=True)
class Connection:
    transformer: str
    feeder: str
    phases: tuple[int, ...]


@dataclass(frozen=True)
class Reconnection:
    """One meter was connected elsewhere, from the interval `onset` on."""

    channels: list[int]
    before: Connection
    after: Connection
    onset: int
    confidence: float
    group: str
    support: Support
    names_compare: bool = True
    """Whether a phase's letter means the same at both places."""


@dataclass(frozen=True)
class SuspectedLateral:
    """Many of a feeder's predictions failed at once. With no onset, a pass has looked into that."""

    feeder: str
    onset: int | None


@dataclass(frozen=True)
class SwitchStates:
    """Better answers for some switches. It does not say that they moved."""

    beliefs: Mapping[str, SwitchBelief]


@dataclass(frozen=True)
class Switching:
    """Some of these switches moved in the interval `onset`: those that have a support."""

    beliefs: Mapping[str, SwitchBelief]
    onset: int
    group: str
    support: Mapping[str, Support]


@dataclass(frozen=True)
class Classified:
    """A classifier's verdicts on one switch, added up."""

    switch_id: str
    tally: Tally
    nats: float = 0.0
    """The evidence for its state, if that has just been decided."""
    moved: bool = False


Finding = Placement | Reconnection | SuspectedLateral | SwitchStates | Switching | Classified
