"""What to simulate: the grid, its loads and meters, the errors in its records, and what happens."""

from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Share = Annotated[float, Field(ge=0, le=1)]
Hours = Annotated[float, Field(ge=0.25)]
Minutes = Literal[1, 2, 3, 5, 10, 15, 20, 30, 60]
MAX_HOMES = 20_000
"""In one area: as many as the monitor takes channels."""

ChangeKind = Literal[
    "phase", "feeder", "rewire", "lateral", "service_transformer",
    "switch", "transfer", "transfer_across", "backfeed", "bar", "ring", "ring_then_open",
]  # fmt: skip
DisturbanceKind = Literal[
    "tap", "medium_switch", "outage", "blown_fuse", "pv", "charger", "heat_pump", "replace", "join", "leave",
    "gap", "wrong_scale", "stuck", "clock_offset", "wrong_clock", "sentinel",
]  # fmt: skip
GridKind = Literal["town", "north-american", "CN1", "CN2", "SN", "SNL", "SNB", "bar"]


class ScenarioError(ValueError):
    """The scenario, or its grid, cannot be simulated. One line per problem."""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GridSpec(_Table):
    """Where a size is None, each kind of grid has its own."""

    kind: GridKind = "town"
    file: Path | None = None
    """A power-grid-model JSON file, to use in place of a generated grid."""
    transformers: int | None = Field(None, ge=1, le=200)
    feeders: int | None = Field(None, ge=1, le=30)
    """Per transformer."""
    homes: int | None = Field(None, ge=2, le=MAX_HOMES)
    """Per transformer."""
    ties: int = Field(3, ge=0)
    """Sections of a town that another feeder can take over."""
    bars: tuple[Annotated[int, Field(ge=3, le=5)], ...] = ()
    """For each bar without meters in a town, its number of switches."""
    strays: int = Field(0, ge=0, le=20)
    """Meters in a town's records that hang on a transformer of another area."""
    three_phase: Share = 0.15
    one_phase: bool = False
    """Every single-phase home is on phase A: the first paper's "single-phase" networks."""
    homes_per_connection: float = Field(1.0, ge=1, le=50)
    length_scale: float = Field(1.0, gt=0, le=10)
    phase_names_differ: bool = False
    """What one transformer calls A, the next calls B."""
    any_order: Share | None = None
    """Of three-phase meters: wired in any of the six orders. By default a fifth are rotated."""
    heavy_phase: Share = 0.0
    """Of single-phase homes: put on B, whatever the balance."""
    service_scale: float = Field(1.0, gt=0, le=10)
    """Multiplies the resistance of every service cable."""
    transformer_scale: float = Field(1.0, ge=0.05, le=10)
    """Multiplies every transformer's rating."""
    zero_sequence_ratio: float = Field(1.0, ge=0.5, le=30)
    """Of the transformers' impedance: 1 for delta-star, 5 to 15 for star-star."""
    tap_spread: float = Field(0.003, ge=0, le=0.03)
    """Per unit: the standard deviation of the transformers' voltages at no load."""
    small_transformers: tuple[Literal[1, 2, 3], ...] = Field((), max_length=200)
    """For each pole transformer with a few homes beside a town's own, its number of phases."""
    regulators: int = Field(0, ge=0, le=10)
    """Along each North American circuit. Each phase steps by itself."""

    @model_validator(mode="after")
    def _extras_are_in_a_town(self) -> Self:
        if (self.bars or self.strays or self.small_transformers) and (self.kind != "town" or self.file):
            raise ValueError("only a generated town has bars and strays, or small transformers; remove them")
        if self.regulators and (self.kind != "north-american" or self.file):
            raise ValueError("only a generated North American grid has regulators; remove them")
        return self


class LoadSpec(_Table):
    """Shares of the homes."""

    pv: Share = 0.2
    chargers: Share = 0.03
    heat_pumps: Share = 0.02
    showers: Share = 0.0
    thermostats: Share = 0.0
    """Hobs, ovens and heaters that cycle within minutes."""
    pv_absorbs: float = Field(0.0, ge=0, le=1)
    """The vars that an inverter absorbs for each watt that it feeds in."""
    scale: float = Field(1.0, gt=0, le=10)
    """At 1, a household uses about 3,500 kWh a year."""
    taps: bool = True
    """The substation's tap changer steps the medium voltage several times a day."""


class SupplySpec(_Table):
    """The medium voltage, per unit. Drifts are standard deviations."""

    daily_swing: float = Field(0.018, ge=0, le=0.1)
    hourly_drift: float = Field(0.0012, ge=0, le=0.05)
    own_drift: float = Field(0.0005, ge=0, le=0.05)
    """Each transformer is at its own place along the medium-voltage cable."""
    unbalance: float = Field(0.0003, ge=0, le=0.05)


class Make(_Table):
    """How one make of meter samples and stamps."""

    share: float = Field(1.0, gt=0)
    """Of the meters, against the other makes' shares."""
    interval_minutes: Minutes = 15
    value: Literal["mean", "snapshot", "polled"] = "mean"
    """The interval's mean; an instant value at the stamp; or one at the meter's own minute."""
    stamp: Literal["end", "start", "own"] = "end"
    """Of the interval. With `own`, a polled meter gives its minute away."""
    clock_seconds: float = Field(0.0, ge=0, le=600)
    """The standard deviation of the clocks' standing errors."""
    resolution: float | None = Field(None, ge=0.001)
    zero_in_dark: Share = 0.3
    """Of its meters: they send 0 V while they have no supply. The others send nothing."""


class MeterSpec(_Table):
    makes: tuple[Make, ...] = ()
    """If given, they take the place of `interval_minutes` and `polled`."""
    interval_minutes: Minutes = 15
    polled: bool = False
    """Each meter is read at its own minute."""
    step_minutes: Literal[1, 3, 5, 15] = 15
    """The grid is solved at least this often. A reading shows the mean of the step that it falls in."""
    resolution: float = Field(0.1, ge=0.001)
    """Volts."""
    accuracy_class: float = Field(0.5, ge=0, le=5)
    """The percentage within which 99% of the meters' gains lie."""
    noise_percent: float = Field(0.022, ge=0, le=5)
    """The standard deviation of each reading's own error."""
    lost: Share = 0.02
    metered: float = Field(1.0, gt=0, le=1)


class RecordSpec(_Table):
    """A `wrong` share is of the records that are not blank."""

    phase_blank: Share = 0.0
    phase_wrong: Share = 0.0
    phase_confirmed: Share = 0.0
    all_phase_a: bool = False
    all_abc: bool = False
    """Every three-phase meter is recorded as ABC, however it is wired."""
    feeder_blank: Share = 0.0
    feeder_wrong: Share = 0.0
    transformer_wrong: int = Field(0, ge=0)
    """Meters recorded on another transformer, with no feeder to give it away."""
    unlisted: int = Field(0, ge=0)
    """Meters that send readings but have no record."""
    switches_wrong: int = Field(0, ge=0)
    switches: bool = True
    feeders: bool = True
    """If not, neither the records nor the truth name any."""
    transformer_phases: bool = False
    service_transformers: bool = False
    service_transformers_wrong: int = Field(0, ge=0)
    """Meters recorded on the next service transformer."""
    features: bool = False


class Event(_Table):
    kind: Literal[ChangeKind, DisturbanceKind]
    day: float | None = Field(None, ge=0)
    """Days after the start."""
    count: int | None = Field(None, ge=0, le=100_000)
    """This many times, drawn at random. Once, if no timing is given."""
    every_days: float | None = Field(None, ge=0.01)
    """At random without end, this far apart on average."""
    subject: str = ""
    """A meter, switch, feeder or transformer. Blank draws one."""
    to: str = ""
    at_once: int = Field(1, ge=1, le=1000)
    undo_after_hours: Hours | None = None
    outage_hours: Hours | None = None
    """The feeders concerned are dark for this long, from the moment of the event."""
    dark_minutes: float = Field(0.0, ge=0, le=1440)
    """The homes that are reconnected are dark for up to this long, from the moment of the event."""
    working_hours: bool = False
    """With `count`: only between 08:00 and 16:00."""

    @model_validator(mode="after")
    def _has_one_timing(self) -> Self:
        if [self.day, self.count, self.every_days].count(None) < 2:
            raise ValueError("give only one of day, count and every_days")
        return self


class Scenario(_Table):
    start: date = date(2026, 1, 12)
    """Sets the season too."""
    days: int | None = Field(28, ge=1)
    """None streams without end."""
    areas: int = Field(1, ge=1)
    warm_up_days: float | None = Field(None, ge=0)
    """No change is drawn before this. By default 3/7 of the days, at most 14."""
    solver: Literal["exact", "linear"] = "exact"
    """`linear` is for steps of a minute, and lets events happen at any step."""
    grid: GridSpec = GridSpec()
    supply: SupplySpec = SupplySpec()
    loads: LoadSpec = LoadSpec()
    meters: MeterSpec = MeterSpec()
    records: RecordSpec = RecordSpec()
    events: tuple[Event, ...] = ()

    @model_validator(mode="after")
    def _wrong_records_have_their_column(self) -> Self:
        if self.records.service_transformers_wrong and not self.records.service_transformers:
            raise ValueError("records.service_transformers_wrong needs records.service_transformers")
        return self

    @property
    def start_time(self) -> int:
        """Epoch seconds."""
        return int(datetime.combine(self.start, time(), UTC).timestamp())

    def but(self, **changes: Any) -> "Scenario":
        """A copy with other values. A dict changes only the keys that it names."""
        values = self.model_dump()
        for key, value in changes.items():
            merge = isinstance(value, dict) and isinstance(values.get(key), dict)
            values[key] = values[key] | value if merge else value
        return Scenario(**values)
