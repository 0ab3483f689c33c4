"""The channels that an area's monitor has seen: the columns of its window."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Channels:
    """Columns are only ever appended, in order of (first interval, meter id, terminal)."""

    meter_ids: list[str] = field(default_factory=list)
    terminals: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    """The second within the interval at which a polled meter is read. Changes only between UTC days."""

    def __len__(self) -> int:
        return len(self.meter_ids)
