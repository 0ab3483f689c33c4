"""The channels that an area's monitor has seen: the columns of its window."""

from dataclasses import dataclass, field
from typing import ClassVar

from topowatch_core.stateful import Stateful


@dataclass(slots=True)
class Channels(Stateful):
    """Columns are only ever appended, in order of (first interval, meter id, terminal).

    A new meter at a known connection point takes over the old one's column, so an id may change.
    """

    SAVED: ClassVar = {"meter_id": "meter_ids", "terminal": "terminals", "second": "offsets"}

    meter_ids: list[str] = field(default_factory=list)
    terminals: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    """The second within the interval at which a polled meter is read. Changes only between UTC days."""

    def __len__(self) -> int:
        return len(self.meter_ids)
