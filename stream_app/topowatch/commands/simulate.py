"""`topowatch simulate`: readings whose truth is known, as a case folder or on Kafka."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from time import monotonic, sleep, time
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import BadInput

if TYPE_CHECKING:
    from topowatch_core.readings import Readings
    from topowatch_sim import Fleet, Scenario

RESENT_SECONDS = 86_400
"""After a restart: what was handed to the publisher may not have reached the broker."""


class Settings(KafkaSettings):
    scenario: str = Field("town-winter", description="a built-in scenario's name, or a TOML file")
    seed: int = Field(0, ge=0, description="the same seed gives the same output")
    days: int | None = Field(None, ge=1, description="in place of the scenario's")
    areas: int | None = Field(None, ge=1, description="in place of the scenario's")
    out: Path | None = Field(None, description="folder for the readings, the records and the truth")
    gis: bool = Field(False, description="with --out: also write the grid as GIS layers, with coordinates")
    records_out: Path | None = Field(None, description="folder for the records alone, written first")
    broker: str | None = Field(None, description="Kafka's HOST:PORT, to publish the readings")  # type: ignore[assignment]
    speed: float | None = Field(None, gt=0, description="times real time on Kafka; else as fast as possible")
    history_days: int | None = Field(
        None, ge=0, le=3650, description="start this many days ago, and send the past at full speed"
    )
    progress: Path | None = Field(
        None, description="file that notes how far the stream is, so that a restart goes on from there"
    )

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        if not (self.out or self.broker or self.records_out):
            raise ValueError("give --out DIR for a case folder, or --broker HOST:PORT")
        if self.out and self.broker:
            raise ValueError("give --out or --broker, not both; --records-out writes a stream's records")
        if self.gis and not self.out:
            raise ValueError("--gis is for a case folder; give --out too")
        if self.progress and not self.broker:
            raise ValueError("--progress is for a stream; give --broker too")
        return self


class _Progress(BaseModel):
    start: date
    """The scenario's first day."""
    reached: int
    """The true time of the last readings sent, in epoch seconds."""


def run(settings: Settings) -> None:
    from topowatch_sim import ScenarioError

    try:
        earlier = _read_progress(settings.progress) if settings.progress else None
        _simulate(settings, _scenario(settings, earlier), earlier)
    except ScenarioError as error:
        raise BadInput(*str(error).splitlines()) from None


def _read_progress(path: Path) -> _Progress | None:
    try:
        return _Progress.model_validate_json(path.read_bytes()) if path.exists() else None
    except (OSError, ValidationError):
        raise BadInput(f"{path}: is not a file that --progress wrote; choose another") from None


def _scenario(settings: Settings, earlier: _Progress | None) -> "Scenario":
    from topowatch_sim import load_scenario

    scenario = load_scenario(settings.scenario)
    if earlier:
        scenario = scenario.but(start=earlier.start)
    elif settings.history_days is not None:
        scenario = scenario.but(start=datetime.now(UTC).date() - timedelta(settings.history_days))
    return scenario.but(days=settings.days or scenario.days, areas=settings.areas or scenario.areas)


def _simulate(settings: Settings, scenario: "Scenario", earlier: _Progress | None) -> None:
    from topowatch.cases.writing import write_case, write_records
    from topowatch_sim import Fleet

    if settings.out:
        if scenario.days is None:
            raise BadInput(f"{settings.scenario} is endless; give --days, or --broker in place of --out")
        fleet, count = write_case(settings.out, scenario, settings.seed, settings.gis)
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
        since = earlier.reached - RESENT_SECONDS if earlier else 0
        stream = _stream(
            fleet, earlier.reached if earlier else origin, settings.speed, since, settings.progress
        )
        count = publish(stream, settings, area_of)
        print(f"Sent {count:,} readings to {settings.topic('readings')}")


def _stream(
    fleet: "Fleet", origin: float, speed: float | None, since: int = 0, progress: Path | None = None
) -> Iterator["Readings"]:
    """From `origin` on, readings wait until they are due: by the true time, as a stamp may be wrong."""
    import numpy as np

    from topowatch.cases.summary import describe_change
    from topowatch.files.outputs import write_file

    began = monotonic()
    for day in fleet.days():
        if not (day.taken_at >= since).any():
            continue
        cuts = [0, len(day.taken_at)]
        if speed:
            cuts[1:1] = 1 + np.flatnonzero((np.diff(day.taken_at) > 0) & (day.taken_at[1:] > origin))
        for start, stop in pairwise(cuts):
            if speed and start < stop:
                sleep(max(0, began + (day.taken_at[start] - origin) / speed - monotonic()))
            yield day.readings.take(slice(start, stop))
            # Not during the history, which a restart then sends again.
            if progress and start < stop and (reached := int(day.taken_at[stop - 1])) >= origin:
                note = _Progress(start=fleet.areas[0].scenario.start, reached=reached)
                write_file(progress, note.model_dump_json().encode())
        for change in (change for area in day.areas for change in area.changes):
            print("Planted", describe_change(change), flush=True)
