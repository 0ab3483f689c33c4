"""The monitor's answer to "what is connected where, now". A blank value means undecided."""

from dataclasses import dataclass
from typing import Literal

NameBasis = Literal["field", "majority", "nothing"]


@dataclass(frozen=True, slots=True)
class ChannelAnswer:
    meter_id: str
    channel: str
    transformer: str
    feeder: str
    phase: str
    transformer_confidence: float
    feeder_confidence: float
    phase_confidence: float
    phase_names: NameBasis
    """What the names A, B and C rest on at this channel's transformer."""
    epistemic: float | None = None
    aleatoric: float | None = None
    """The two uncertainties of the phase, in nats, from the methods that give them."""
    service_transformer: str = ""
    service_transformer_confidence: float = 0.0
    """Only where the records name service transformers."""


@dataclass(frozen=True, slots=True)
class SwitchAnswer:
    switch_id: str
    state: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Make:
    """Channels that sample alike, as their voltages show."""

    channels: int
    minutes: int
    """From one reading to the next."""
    is_mean: bool
    """Each reading is seen to be the mean of that time, which shows only beside faster meters."""
    late_minutes: int
    """How much later than the area's earliest make it stamps an interval that starts at the same moment."""
    is_polled: bool
    """Each is read at its own moment."""


@dataclass(frozen=True, slots=True)
class Topology:
    area: str
    channels: tuple[ChannelAnswer, ...]
    switches: tuple[SwitchAnswer, ...]
    phase_names: dict[str, NameBasis]  # by transformer
    supply: dict[str, str]  # feeder -> the transformer that supplies it now
    makes: tuple[Make, ...] = ()
