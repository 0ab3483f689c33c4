"""A replay's results with their types: as Parquet for data frames, and as GeoJSON for a GIS."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec
import polars as pl

from topowatch.files.outputs import whole_file, write_file
from topowatch.gis.geography import Geography, Point
from topowatch.replay.findings import Findings
from topowatch.review.snapshot import Snapshot
from topowatch_core import Alert
from topowatch_core.topology import ChannelAnswer, SwitchAnswer

TABLES = ("meters", "switches", "alerts")
TYPED_NAMES = (*(f"{table}.parquet" for table in TABLES), "meters.geojson", "switches.geojson")
_ALERT_TEXTS = ("id", "kind", "area", "subject", "field", "before", "after", "group", "withdraws")
_ALERT_TIMES = ("changed_at", "detected_at", "changed_from", "changed_until")


def write_typed_outputs(
    out: Path, findings: Findings, snapshots: Sequence[Snapshot], geography: Mapping[str, Geography]
) -> None:
    topologies = [area.topology for area in findings.areas]
    frames = (
        _answers(ChannelAnswer, {t.area: t.channels for t in topologies}).sort("area", "meter_id", "channel"),
        _answers(SwitchAnswer, {t.area: t.switches for t in topologies}),
        _alerts(findings.alerts),
    )
    for table, frame in zip(TABLES, frames, strict=True):
        with whole_file(out / f"{table}.parquet") as draft:
            frame.write_parquet(draft)
    located = [(snapshot, geography[snapshot.area]) for snapshot in snapshots if snapshot.area in geography]
    for table, points_of in (("meters", _meter_points), ("switches", _switch_points)):
        features = [
            {"type": "Feature", "geometry": {"type": "Point", "coordinates": point}, "properties": properties}
            for snapshot, places in located
            for point, properties in points_of(snapshot, places)
        ]
        if features:
            write_file(
                out / f"{table}.geojson",
                msgspec.json.encode({"type": "FeatureCollection", "features": features}),
            )
        else:
            (out / f"{table}.geojson").unlink(missing_ok=True)  # an earlier replay's


def _answers(kind: type, by_area: Mapping[str, Sequence[object]]) -> pl.DataFrame:
    """What is undecided is null."""
    answers = list(chain.from_iterable(by_area.values()))
    columns = [pl.Series("area", [area for area, own in by_area.items() for _ in own], pl.String)]
    for field in fields(kind):
        dtype = pl.Float64 if field.type in (float, float | None) else pl.String
        columns.append(pl.Series(field.name, list(map(attrgetter(field.name), answers)), dtype))
    return pl.DataFrame(columns).with_columns(pl.col(pl.String).replace("", None))


def _alerts(alerts: Sequence[Alert]) -> pl.DataFrame:
    types = (
        dict.fromkeys(_ALERT_TEXTS, pl.String)
        | dict.fromkeys(_ALERT_TIMES, pl.Int64)
        | {"confidence": pl.Float64}
    )
    frame = pl.DataFrame(list(map(attrgetter(*types), alerts)), types, orient="row")
    return frame.with_columns(
        pl.col(_ALERT_TEXTS).replace("", None),
        *(pl.from_epoch(name).dt.replace_time_zone("UTC") for name in _ALERT_TIMES),
    ).with_columns(pl.col("group").fill_null(pl.col("id")))


def _meter_points(snapshot: Snapshot, places: Geography) -> Iterator[tuple[Point, dict]]:
    for meter in snapshot.meters:
        if point := places.meters.get(meter.meter_id):
            properties: dict = {
                "meter_id": meter.meter_id,
                "area": snapshot.area,
                "address": places.addresses.get(meter.meter_id),
            }
            for name in meter.recorded.__struct_fields__:
                properties[name] = getattr(meter.observed, name) or None
                properties[f"{name}_confidence"] = float(getattr(meter.confidence, name))
                properties[f"recorded_{name}"] = getattr(meter.recorded, name) or None
            yield point, properties | {"differs": " ".join(meter.differs) or None}


def _switch_points(snapshot: Snapshot, places: Geography) -> Iterator[tuple[Point, dict]]:
    for switch in snapshot.switches:
        if point := places.switches.get(switch.switch_id):
            states = {
                "state": switch.observed or None,
                "confidence": float(switch.confidence),
                "recorded_state": switch.recorded or None,
            }
            yield point, {"switch_id": switch.switch_id, "area": snapshot.area, **states}
