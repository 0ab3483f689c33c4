"""What the utility believes about an area. Any of it may be blank or wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

PHASES = "ABC"
CLOSED, OPEN = "closed", "open"
SAME_EXPORT_SECONDS = 3600
"""A GIS takes a while to write its rows."""
SHARED_BY, FEWEST_ROWS = 0.9, 5
"""No work changes so many of an area's records at once."""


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


def without_export_stamps(records: AreaRecords) -> AreaRecords:
    """A `valid_from` that nearly all rows of a table share says when it was written, and is dropped."""
    meters = _stamps(meter.valid_from for meter in records.meters if not meter.phase_confirmed)
    switches = _stamps(switch.valid_from for switch in records.switches)
    if not (meters or switches):
        return records
    return replace(
        records,
        meters=tuple(replace(m, valid_from=None) if m.valid_from in meters else m for m in records.meters),
        switches=tuple(
            replace(s, valid_from=None) if s.valid_from in switches else s for s in records.switches
        ),
    )


def _stamps(dates: Iterable[int | None]) -> set[int]:
    """
    >>> sorted(_stamps([5000] * 8 + [5001, 90000])), _stamps([5000] * 8 + [None, 90000])
    ([5000, 5001], set())
    """
    counts = Counter(dates)
    known = sorted(date for date in counts.elements() if date is not None)
    near = {date for date in known if abs(date - known[len(known) // 2]) <= SAME_EXPORT_SECONDS}
    return (
        near if sum(counts[date] for date in near) >= max(SHARED_BY * counts.total(), FEWEST_ROWS) else set()
    )
