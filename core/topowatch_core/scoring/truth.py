"""What is really so, from a simulation or a field audit. A blank value was not looked at."""

from dataclasses import dataclass

from topowatch_core.records import SwitchRecord


@dataclass(frozen=True, slots=True)
class TrueChannel:
    meter_id: str
    channel: str
    transformer: str = ""
    feeder: str = ""
    phase: str = ""
    service_transformer: str = ""


@dataclass(frozen=True, slots=True)
class Change:
    """A change in the grid, in the words of the alert that should report it."""

    changed_at: int  # epoch seconds
    kind: str
    subject: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Truth:
    """Channels and switches are as of the last reading."""

    channels: tuple[TrueChannel, ...] = ()
    switches: tuple[SwitchRecord, ...] = ()
    changes: tuple[Change, ...] | None = None
    """In order of time. None if nobody knows what changed, as after an audit."""
