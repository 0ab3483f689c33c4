"""How much a monitor has been given, and how much of it was usable."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Gap:
    """Whole hours in which the area's meters sent nothing, and which no late readings have filled."""

    start: int  # epoch seconds
    stop: int
    partial: bool
    """Some meters did report, but fewer than half."""


@dataclass(frozen=True, slots=True)
class Status:
    stream_time: int | None
    """The newest reading that has been judged, in epoch seconds."""
    readings: int
    """All that were handed in, used or not."""
    pending: int
    """Readings whose interval has not been judged yet."""
    unused: dict[str, int]
    """Readings by the reason they were not used."""
    channels: int
    coverage: float
    """The share of the last day's expected readings that came and were usable."""
    unobserved: tuple[str, ...]
    """Recorded meters that have never sent a usable voltage."""
    faulty: dict[str, str]
    """Meter id -> the cause of its fault, until it recovers."""
    resolution: float | None
    """The meters' smallest step, in volts."""
    interval: int | None
    """The usual time between a channel's readings, in seconds."""
    gaps: tuple[Gap, ...] = ()
    """Of two hours or more, oldest first; the newest 100."""
    late_meters: int = 0
    """Meters whose readings come after their intervals were judged, so that they are not waited for."""
