"""What a user can say about their files when the files do not say it themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["day-first", "month-first"]
ChannelUse = Literal["L1", "L2", "L3", "voltage", "skip"]


@dataclass(frozen=True, slots=True)
class ReadingFormat:
    timezone: str | None = None
    """Of stamps that carry no zone."""
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """Header -> its role, such as "Zählpunkt" -> "meter_id", in any of the files."""
    channels: Mapping[str, ChannelUse] = field(default_factory=dict)
    """Channel name -> what it is."""
    estimated_marks: tuple[str, ...] = ()
    """More values of a quality column that mean "not measured"."""
    encoding: str | None = None


DEFAULT_FORMAT = ReadingFormat()
