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
    scale: float = 1.0
    """Multiplies every voltage."""
    date_format: str | None = None
    """In strftime's codes, for stamps in none of the usual forms."""
    interval_minutes: int | None = None
    """For period numbers, lists of values and stamps of an interval's end."""
    phases: Mapping[str, str] = field(default_factory=dict)
    """The records' word for a phase -> A, B or C, or one letter per terminal."""


DEFAULT_FORMAT = ReadingFormat()
