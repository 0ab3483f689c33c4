"""Where the tracker is in its own schedule."""

from dataclasses import dataclass, field

from topowatch_core.readings import INTERVALS_PER_DAY

NEVER = 2**31


@dataclass
class Progress:
    first: int = 0
    """The first interval judged."""
    day: int = -1
    last_survey: int = 0
    next_survey: int = 0  # both are days
    next_refit: int = NEVER
    """The day of a lighter pass, for the transformers whose switches have moved."""
    rests: dict[str, int] = field(default_factory=dict)
    """A series and a span -> the row before which the screen's word on it is not taken again."""
    fruitless: dict[str, int] = field(default_factory=dict)
    """Series -> how often it has lately been suspected for nothing."""
    follow_ups: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Series -> the end and the span of its next examination."""
    held: dict[str, int] = field(default_factory=dict)
    """Feeder -> the row until which a switch beside it may explain its meters."""

    def begin_day(self, interval: int, channels: int) -> None:
        """Only the first `channels` series keep their numbers past midnight."""
        if self.day < 0:
            self.first = interval
        self.day, self.rests = interval // INTERVALS_PER_DAY, {}
        self.follow_ups = {series: due for series, due in self.follow_ups.items() if int(series) < channels}
        counts = self.fruitless.items()
        self.fruitless = {series: n // 2 for series, n in counts if int(series) < channels and n > 1}
