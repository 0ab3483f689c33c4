"""Loads the utility's records, and lists every problem in them at once."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.areas import assign_areas, shared_feeder_names
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.limits import MAX_PROBLEMS
from topowatch.files.record_rows import Row, meter_rows, read_meter_table, read_switch_table, switch_rows
from topowatch_core.methods import RECORD_FEATURES
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord


def load_records(
    meters: Path | None,
    switches: Path | None = None,
    *,
    grid: Path | None = None,
    form: ReadingFormat = DEFAULT_FORMAT,
) -> dict[str, AreaRecords]:
    """By area, sorted. `grid` is a power-grid-model file; the tables add to it and overrule it."""
    problems: list[str] = []
    by_meter, by_switch = _grid_rows(grid) if grid else ({}, {})
    is_readable = True
    try:
        if meters:
            _overlay(by_meter, meter_rows(read_meter_table(meters, form, needs_area=not grid), problems))
        if not by_meter:
            raise BadInput(f"{meters or grid}: lists no meter; give one row per meter")
    except BadInput as error:
        problems, is_readable = [*problems, *error.problems], False
    try:
        if switches:
            _overlay(by_switch, switch_rows(read_switch_table(switches, form), form, problems))
    except BadInput as error:
        problems += error.problems
    for switch_id, row in list(by_switch.items()):
        if len({row.values.get("from"), row.values.get("to")} - {None}) < 2:
            problems.append(
                f"{row.place}: switch {switch_id!r} needs two different ends; fill in from and to"
            )
            del by_switch[switch_id]
    if is_readable:
        assign_areas(by_meter, by_switch, problems)
        problems += shared_feeder_names(by_meter, by_switch)
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS:,} more problems in the records"]
    if problems:
        raise BadInput(*problems)
    return _by_area(by_meter, by_switch)


def _overlay(rows: dict[str, Row], more: Mapping[str, Row]) -> None:
    rows |= {
        name: Row(row.place, rows[name].values | row.values) if name in rows else row
        for name, row in more.items()
    }


def _grid_rows(path: Path) -> tuple[dict[str, Row], dict[str, Row]]:
    from topowatch_sim import ScenarioError
    from topowatch_sim.grid_file import read_grid_file, true_records

    try:
        records = true_records(read_grid_file(path))
    except ScenarioError as error:
        raise BadInput(*str(error).splitlines()) from None

    def row(place: str, values: dict[str, str]) -> Row:
        return Row(f"{path}, {place}", {role: value for role, value in values.items() if value})

    meters = {
        meter.meter_id: row(
            f"load {meter.meter_id}",
            {"transformer": meter.transformer, "feeder": meter.feeder, "phase": meter.phase},
        )
        for meter in records.meters
    }
    switches = {
        switch.switch_id: row(
            f"branch {switch.switch_id}",
            {"from": switch.from_node, "to": switch.to_node, "state": switch.state},
        )
        for switch in records.switches
    }
    return meters, switches


def _by_area(meters: Mapping[str, Row], switches: Mapping[str, Row]) -> dict[str, AreaRecords]:
    """Sorted by id, so that the order of the rows changes no result."""
    meters_in, switches_in = defaultdict(list), defaultdict(list)
    for meter_id in sorted(meters):
        values = meters[meter_id].values
        features = {feature: values.pop(feature) for feature in RECORD_FEATURES if feature in values}
        meters_in[values.pop("area")].append(MeterRecord(meter_id, **values, features=features))
    for switch_id in sorted(switches):
        values = switches[switch_id].values
        switches_in[values.pop("area")].append(
            SwitchRecord(switch_id, values.pop("from"), values.pop("to"), **values)
        )
    return {
        area: AreaRecords(area, tuple(meters_in[area]), tuple(switches_in[area]))
        for area in sorted(meters_in)
    }
