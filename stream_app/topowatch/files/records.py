"""Loads the utility's records, and lists every problem in them at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.areas import assign_areas, shared_feeder_names
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.limits import MAX_PROBLEMS
from topowatch.files.meter_table import MeterTable
from topowatch.files.names import IdMatcher
from topowatch.files.record_names import unify_names
from topowatch.files.record_rows import (
    Row,
    frame_of,
    meter_frame,
    named_rows,
    read_meter_table,
    read_switch_table,
    switch_rows,
)
from topowatch_core.records import AreaRecords, SwitchRecord


@dataclass(slots=True)
class RecordRows:
    """The records row by row, for a network to add to."""

    meters: dict[str, Row] = field(default_factory=dict)
    switches: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should know of how the records were read."""
    traced: set[str] = field(default_factory=set)
    """The names of a network's sections."""
    nearest: dict[str, str] = field(default_factory=dict)
    """Meter id -> a transformer whose area it is watched in, where nothing supplies it by the network."""


@dataclass(frozen=True, slots=True)
class CheckedRecords:
    """Each meter and switch has its area."""

    meters: MeterTable = field(default_factory=lambda: MeterTable(frame_of({}), []))
    switches: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def areas(self) -> Iterator[tuple[str, AreaRecords]]:
        """One at a time. All is sorted by id, so that the order of the rows changes no result."""
        switches_in = defaultdict(list)
        for switch_id in sorted(self.switches):
            values = dict(self.switches[switch_id].values)
            switches_in[values.pop("area")].append(
                SwitchRecord(switch_id, values.pop("from"), values.pop("to"), **values)
            )
        for area, meters in self.meters.records():
            yield area, AreaRecords(area, meters, tuple(switches_in[area]))


def load_records(
    meters: Path | None, switches: Path | None = None, *, form: ReadingFormat = DEFAULT_FORMAT
) -> dict[str, AreaRecords]:
    """By area, sorted."""
    return dict(read_rows(meters, switches, form).areas())


def read_rows(
    meters: Path | None,
    switches: Path | None,
    form: ReadingFormat,
    place_on_network: Callable[[RecordRows, list[str]], None] | None = None,
) -> CheckedRecords:
    """A network comes between the tables: that of switches overrules it."""
    rows, problems, meter_table = RecordRows(), list[str](), None
    try:
        meter_table = _read_meters(meters, form, place_on_network, rows, problems)
    except BadInput as error:
        problems += error.problems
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
    if meter_table is not None:
        _give_areas(meter_table.rows, rows, problems)
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"and {len(problems) - MAX_PROBLEMS:,} more problems in the records"]
    if problems or meter_table is None:
        raise BadInput(*problems)
    return CheckedRecords(meter_table, rows.switches, rows.notes)


def overlay(rows: dict[str, Row], more: Mapping[str, Row]) -> None:
    """Where both have an id, what `more` says holds."""
    matcher = IdMatcher(rows.keys() - more.keys())
    for name, row in more.items():
        same = name if name in rows else matcher.match(name)
        if same in rows:
            rows[same] = Row(row.place, rows[same].values | row.values)
        else:
            rows[name] = row


def _read_meters(
    path: Path | None,
    form: ReadingFormat,
    place_on_network: Callable[[RecordRows, list[str]], None] | None,
    rows: RecordRows,
    problems: list[str],
) -> MeterTable:
    frame, source = frame_of({}), "--meters"
    places: Sequence[str] = []
    if path:
        table = read_meter_table(path, form, not place_on_network)
        frame, places, source = meter_frame(table, form, problems), table.places, table.source
        rows.notes += [*table.notes, *table.unused_columns()]
        del table  # as text it takes more memory than all that follows
    if place_on_network:
        rows.meters = dict(named_rows(frame, "meter_id", places))
        place_on_network(rows, problems)
        frame, places = frame_of(rows.meters), [row.place for row in rows.meters.values()]
    elif frame.is_empty():
        raise BadInput(f"{source}: lists no meter; give one row per meter")
    return MeterTable(frame, places, apart=rows.nearest)


def _give_areas(meters: Mapping[str, Row], rows: RecordRows, problems: list[str]) -> None:
    unify_names(meters, rows.switches, rows.traced, problems)
    for meter_id, transformer in rows.nearest.items():
        meters[meter_id].values["transformer"] = transformer
    assign_areas(meters, rows.switches, problems, rows.traced)
    for meter_id in rows.nearest:
        del meters[meter_id].values["transformer"]
    problems += shared_feeder_names(meters, rows.switches)
