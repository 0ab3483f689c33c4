"""`topowatch simulate`: readings whose truth is known, as a case folder or on Kafka."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from time import monotonic, sleep, time
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import BadInput

if TYPE_CHECKING:
    from topowatch_core.readings import Readings
    from topowatch_sim import Fleet, Scenario


class Settings(KafkaSettings):
    scenario: str = Field("town-winter", description="a built-in scenario's name, or a TOML file")
    seed: int = Field(0, ge=0, description="the same seed gives the same output")
    days: int | None = Field(None, ge=1, description="in place of the scenario's")
    areas: int | None = Field(None, ge=1, description="in place of the scenario's")
    out: Path | None = Field(None, description="folder for the readings, the records and the truth")
    records_out: Path | None = Field(None, description="folder for the records alone, written first")
    broker: str | None = Field(None, description="Kafka's HOST:PORT, to publish the readings")  # type: ignore[assignment]
    speed: float | None = Field(None, gt=0, description="times real time on Kafka; else as fast as possible")
    history_days: int | None = Field(
        None, ge=0, le=3650, description="start this many days ago, and send the past at full speed"
    )

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        if not (self.out or self.broker or self.records_out):
            raise ValueError("give --out DIR for a case folder, or --broker HOST:PORT")
        if self.out and self.broker:
            raise ValueError("give --out or --broker, not both; --records-out writes a stream's records")
        return self


def run(settings: Settings) -> None:
    from topowatch_sim import ScenarioError

    try:
        _simulate(settings, _scenario(settings))
    except ScenarioError as error:
        raise BadInput(*str(error).splitlines()) from None


def _scenario(settings: Settings) -> "Scenario":
    from topowatch_sim import load_scenario

    scenario = load_scenario(settings.scenario)
    if settings.history_days is not None:
        scenario = scenario.but(start=datetime.now(UTC).date() - timedelta(settings.history_days))
    return scenario.but(days=settings.days or scenario.days, areas=settings.areas or scenario.areas)


def _simulate(settings: Settings, scenario: "Scenario") -> None:
    from topowatch.cases.writing import write_case, write_records
    from topowatch_sim import Fleet

    if settings.out:
        if scenario.days is None:
            raise BadInput(f"{settings.scenario} is endless; give --days, or --broker in place of --out")
        fleet, count = write_case(settings.out, scenario, settings.seed)
        meters, changes = len(fleet.meter_ids), len(fleet.truth().changes or ())
        print(f"Wrote {count:,} readings of {meters:,} meters, with {changes} changes, to {settings.out}")
    else:
        fleet = Fleet(scenario, settings.seed)
    if settings.records_out:
        write_records(settings.records_out, fleet, scenario, settings.seed)
        print(f"Wrote the records of {len(fleet.meter_ids):,} meters to {settings.records_out}", flush=True)
    if settings.broker:
        from topowatch.live.publisher import publish

        area_of = {meter.meter_id: area.area for area in fleet.records for meter in area.meters}
        origin = scenario.start_time if settings.history_days is None else time()
        count = publish(_stream(fleet, origin, settings.speed), settings, area_of)
        print(f"Sent {count:,} readings to {settings.topic('readings')}")


def _stream(fleet: "Fleet", origin: float, speed: float | None) -> Iterator["Readings"]:
    """From `origin` on, readings wait until they are due: by the true time, as a stamp may be wrong."""
    import numpy as np

    from topowatch.cases.summary import describe_change

    began = monotonic()
    for day in fleet.days():
        cuts = [0, len(day.taken_at)]
        if speed:
            cuts[1:1] = 1 + np.flatnonzero((np.diff(day.taken_at) > 0) & (day.taken_at[1:] > origin))
        for start, stop in pairwise(cuts):
            if speed and start < stop:
                sleep(max(0, began + (day.taken_at[start] - origin) / speed - monotonic()))
            yield day.readings.take(slice(start, stop))
        for change in (change for area in day.areas for change in area.changes):
            print("Planted", describe_change(change), flush=True)
