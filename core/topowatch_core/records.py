"""What the utility believes about an area. Any of it may be blank or wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field

PHASES = "ABC"
CLOSED, OPEN = "closed", "open"


@dataclass(frozen=True, slots=True)
class MeterRecord:
    meter_id: str
    transformer: str = ""
    feeder: str = ""
    phase: str = ""
    """One of A, B and C, or one letter per terminal, such as BCA."""
    phase_confirmed: bool = False
    """A crew has seen this phase, so it outranks any number of other records."""
    service_transformer: str = ""
    connection_point: str = ""
    """Meters that share one succeed each other and share their history."""
    features: Mapping[str, float] = field(default_factory=dict)
    """Numbers that the semi-supervised phase methods can use, such as sequence impedances."""
    transformer_phases: int | None = None
    """How many phases its transformer has: 1, 2 or 3."""
    valid_from: int | None = None
    """The moment from which this record holds, in epoch seconds."""

    def phase_of(self, terminal: int) -> int:
        """The recorded phase of a terminal (0 to 2) as an index into PHASES, or -1."""
        letter = self.phase if len(self.phase) == 1 and terminal == 0 else self.phase[terminal : terminal + 1]
        return PHASES.index(letter) if letter else -1


@dataclass(frozen=True, slots=True)
class SwitchRecord:
    """A switch between two nodes. A node is a transformer, a feeder, or a bar that has no meter."""

    switch_id: str
    from_node: str
    to_node: str
    state: str = ""
    """CLOSED, OPEN or blank."""
    confirmed_at: int | None = None
    """When a crew saw this state, in epoch seconds."""
    valid_from: int | None = None


@dataclass(frozen=True, slots=True)
class Work:
    """Work on a switch or a meter that the control room has announced, done or planned."""

    subject: str
    time: int  # epoch seconds
    field: str = ""
    """`state`, `phase` or `feeder`; blank for a meter whose new place is not given."""
    value: str = ""


@dataclass(frozen=True, slots=True)
class AreaRecords:
    area: str
    meters: tuple[MeterRecord, ...]
    switches: tuple[SwitchRecord, ...] = ()

    def transformers(self) -> list[str]:
        return sorted({meter.transformer for meter in self.meters} - {""})
