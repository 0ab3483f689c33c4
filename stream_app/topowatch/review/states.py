"""A meter's or a switch's record beside what the monitor observes."""

from collections.abc import Container, Sequence

from msgspec import Struct

from topowatch.review.values import UNDECIDED, as_groups
from topowatch_core.readings import TERMINALS
from topowatch_core.records import MeterRecord
from topowatch_core.topology import ChannelAnswer, NameBasis


class Place(Struct, frozen=True, gc=False):
    """Where a meter is connected. Blank is not recorded, or undecided."""

    transformer: str = ""
    feeder: str = ""
    phase: str = ""
    service_transformer: str = ""


class Confidence(Struct, frozen=True, gc=False):
    """That of the meter's least certain channel."""

    transformer: float = 0.0
    feeder: float = 0.0
    phase: float = 0.0
    service_transformer: float = 0.0


class MeterState(Struct, frozen=True, gc=False):
    """Times are in epoch seconds. A silent meter has sent voltages, but no usable one for a day."""

    meter_id: str
    recorded: Place
    observed: Place = Place()
    confidence: Confidence = Confidence()
    channels: int = 0
    phase_names: NameBasis = "nothing"
    differs: tuple[str, ...] = ()
    valid_from: int | None = None
    last_heard: int | None = None
    silent: bool = False

    @property
    def is_named(self) -> bool:
        return self.phase_names != "nothing"

    @property
    def terminals(self) -> int:
        """0 if neither the voltages nor the record tell."""
        return len(self.observed.phase) or len(self.recorded.phase) or self.channels

    def compared(self, field: str) -> tuple[str, str]:
        """As recorded, and as observed."""
        return getattr(self.recorded, field), getattr(self.observed, field)

    def shown(self, field: str) -> str:
        """As observed, with unnamed phases as groups."""
        observed = getattr(self.observed, field)
        return as_groups(observed) if field == "phase" and not self.is_named else observed


class SwitchState(Struct, frozen=True, gc=False):
    switch_id: str
    from_node: str
    to_node: str
    recorded: str
    observed: str
    confidence: float
    valid_from: int | None = None

    @property
    def differs(self) -> bool:
        return _conflict(self.recorded, self.observed)

    def compared(self, field: str) -> tuple[str, str]:
        return self.recorded, self.observed

    def shown(self, field: str) -> str:
        return self.observed


def meter_state(
    record: MeterRecord, channels: Sequence[ChannelAnswer], homes: dict[str, str], supplies: Container[str]
) -> MeterState:
    """`supplies` are the transformers that the area's switches can bring to a feeder."""
    recorded = Place(record.transformer, record.feeder, record.phase, record.service_transformer)
    if not channels:
        return MeterState(record.meter_id, recorded, valid_from=record.valid_from)
    placed = max(channels, key=lambda channel: (channel.feeder_confidence, channel.transformer_confidence))
    served = max(channels, key=lambda channel: channel.service_transformer_confidence)
    observed = Place(
        placed.transformer, placed.feeder, _phase_of(channels, record), served.service_transformer
    )
    confidence = Confidence(
        round(placed.transformer_confidence, 4),
        round(placed.feeder_confidence, 4),
        round(min(channel.phase_confidence for channel in channels), 4),
        round(served.service_transformer_confidence, 4),
    )
    differs = []
    if _conflict(recorded.feeder, observed.feeder):
        differs.append("feeder")
    # When a whole section is fed from elsewhere, it is a switch's record that differs, not each meter's.
    elif _conflict(recorded.transformer, observed.transformer) and (
        recorded.transformer != homes.get(observed.feeder or recorded.feeder)
        or observed.transformer not in supplies
    ):
        differs.append("transformer")
    if _conflict(recorded.service_transformer, observed.service_transformer):
        differs.append("service_transformer")
    if placed.phase_names != "nothing" and any(map(_conflict, recorded.phase, observed.phase)):
        differs.append("phase")
    answers = observed, confidence, len(channels), placed.phase_names
    return MeterState(record.meter_id, recorded, *answers, tuple(differs), record.valid_from)


def _phase_of(channels: Sequence[ChannelAnswer], record: MeterRecord) -> str:
    """One letter per terminal, as in the records."""
    if len(channels) == 1 and len(record.phase) <= 1:
        return channels[0].phase
    letters = {TERMINALS.index(channel.channel): channel.phase for channel in channels}
    if not any(letters.values()):
        return ""
    terminals = range(max(max(letters) + 1, len(record.phase)))
    return "".join(letters.get(terminal) or UNDECIDED for terminal in terminals)


def _conflict(recorded: str, observed: str) -> bool:
    return recorded != "" and observed not in ("", UNDECIDED, recorded)
