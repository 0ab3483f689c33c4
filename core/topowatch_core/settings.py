"""What a user can set about a monitor."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class MonitorSettings:
    lateness: int = 3600
    """Seconds of stream time that an interval waits for a missing reading. Every lost reading delays
    alerts by this much. Where many meters deliver in bulk, the monitor waits longer by itself."""
    voltage_band: float = 0.1
    """Per unit, either side of nominal. `voltages()` counts the time that a channel spends outside it."""
    nominal_volts: float | None = None
    """The middle of that band for services of 208 to 240 V, if it is not to be told from the readings."""

    def __post_init__(self) -> None:
        if self.lateness < 0:
            raise ValueError(f"lateness must be 0 or more seconds, not {self.lateness}")
        if not 0 < self.voltage_band < 1:
            raise ValueError(f"voltage_band must lie between 0 and 1 per unit, not {self.voltage_band}")
