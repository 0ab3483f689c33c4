"""Loads the utility's records, and lists every problem in them at once."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.areas import areas_from_feeders, assign_areas, shared_feeder_names
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.limits import MAX_PROBLEMS
from topowatch.files.names import IdMatcher
from topowatch.files.record_names import unify_names
from topowatch.files.record_rows import Row, meter_rows, read_meter_table, read_switch_table, switch_rows
from topowatch_core.methods import RECORD_FEATURES
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord

_METER_FIELDS = {one.name for one in fields(MeterRecord)}


@dataclass(slots=True)
class RecordRows:
    meters: dict[str, Row] = field(default_factory=dict)
    switches: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should know of how the records were read."""
    traced: set[str] = field(default_factory=set)
    """The names of a network's sections."""
    nearest: dict[str, str] = field(default_factory=dict)
    """Meter id -> a transformer whose area it is watched in, where nothing supplies it by the network."""


def load_records(
    meters: Path | None, switches: Path | None = None, *, form: ReadingFormat = DEFAULT_FORMAT
) -> dict[str, AreaRecords]:
    """By area, sorted."""
    return by_area(read_rows(meters, switches, form))


def read_rows(
    meters: Path | None,
    switches: Path | None,
    form: ReadingFormat,
    place_on_network: Callable[[RecordRows, list[str]], None] | None = None,
) -> RecordRows:
    """Checked, each with its area. A network comes between the tables: that of switches overrules it."""
    rows, problems, is_readable = RecordRows(), list[str](), True
    try:
        if meters:
            table = read_meter_table(meters, form, not place_on_network)
            rows.meters = meter_rows(table, form, problems)
            rows.notes += [*table.notes, *table.unused_columns()]
        if place_on_network:
            place_on_network(rows, problems)
        elif not rows.meters:
            raise BadInput(
                f"{table.source if meters else '--meters'}: lists no meter; give one row per meter"
            )
        areas_from_feeders(rows.meters)
    except BadInput as error:
        problems, is_readable = [*problems, *error.problems], False
    try:
        if switches:
            table = read_switch_table(switches, form)
            overlay(rows.switches, switch_rows(table, form, problems))
            rows.notes += table.unused_columns()
    except BadInput as error:
        problems += error.problems
    for switch_id, row in list(rows.switches.items()):
        if len({row.values.get("from"), row.values.get("to")} - {None}) < 2:
            problems.append(
                f"{row.place}: switch {switch_id!r} needs two different ends; fill in from and to"
            )
            del rows.switches[switch_id]
    if is_readable:
        _give_areas(rows, problems)
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS:,} more problems in the records"]
    if problems:
        raise BadInput(*problems)
    return rows


def overlay(rows: dict[str, Row], more: Mapping[str, Row]) -> None:
    """Where both have an id, what `more` says holds."""
    matcher = IdMatcher(rows.keys() - more.keys())
    for name, row in more.items():
        same = name if name in rows else matcher.match(name)
        if same in rows:
            rows[same] = Row(row.place, rows[same].values | row.values)
        else:
            rows[name] = row


def by_area(rows: RecordRows) -> dict[str, AreaRecords]:
    """Sorted by id, so that the order of the rows changes no result."""
    meters_in, switches_in = defaultdict(list), defaultdict(list)
    for meter_id in sorted(rows.meters):
        values = rows.meters[meter_id].values
        features = {feature: values[feature] for feature in RECORD_FEATURES if feature in values}
        known = {role: value for role, value in values.items() if role in _METER_FIELDS}
        meters_in[values["area"]].append(MeterRecord(meter_id, **known, features=features))
    for switch_id in sorted(rows.switches):
        values = dict(rows.switches[switch_id].values)
        switches_in[values.pop("area")].append(
            SwitchRecord(switch_id, values.pop("from"), values.pop("to"), **values)
        )
    return {
        area: AreaRecords(area, tuple(meters_in[area]), tuple(switches_in[area]))
        for area in sorted(meters_in)
    }


def _give_areas(rows: RecordRows, problems: list[str]) -> None:
    unify_names(rows.meters, rows.switches, rows.traced, problems)
    for meter_id, transformer in rows.nearest.items():
        rows.meters[meter_id].values["transformer"] = transformer
    assign_areas(rows.meters, rows.switches, problems, rows.traced)
    for meter_id in rows.nearest:
        del rows.meters[meter_id].values["transformer"]
    problems += shared_feeder_names(rows.meters, rows.switches)
