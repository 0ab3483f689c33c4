"""What `inspect` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping

from topowatch.files.form import ReadingFormat
from topowatch.files.layout import Layout
from topowatch.files.names import listed
from topowatch.gis.records import Records
from topowatch.inspection.survey import ReadingSource, Survey
from topowatch.inspection.verdicts import verdicts
from topowatch.replay.fitness import Qualities
from topowatch.replay.summary import clock_time, data_quality, section
from topowatch.review.wording import counted
from topowatch_core import AreaRecords
from topowatch_core.readings import INTERVAL_SECONDS

LAYOUTS_SHOWN = 10
IN_STEP_SHARE = 0.8
"""With fewer channels read at the same minute, the meters are polled."""


def account(source: ReadingSource, records: Records, survey: Survey) -> Iterator[str]:
    rhythm, statuses = survey.rhythm, [area.status for area in survey.findings.areas]
    resolutions: Counter[float] = Counter()
    for status in statuses:
        if status.resolution:
            resolutions[status.resolution] += status.channels
    qualities = Qualities(
        channels=sum(status.channels for status in statuses),
        days=rhythm.days,
        interval=max(rhythm.intervals, key=rhythm.intervals.__getitem__, default=None),
        resolution=max(resolutions, key=resolutions.__getitem__, default=None),
        coverage=rhythm.coverage,
        is_polled=rhythm.channels_in_step < IN_STEP_SHARE * rhythm.intervals.total(),
    )
    yield f"Read {counted(survey.findings.readings, 'reading')} from {source.extent()}."
    for layout in list(source.tally.layouts.values())[:LAYOUTS_SHOWN]:
        yield from section("Columns", _columns(layout))
    yield from section("Readings", _readings(source.form, survey, qualities))
    if makes := list(_makes(survey)):
        yield from section("Makes, as their voltages show", makes)
    if records.areas:
        yield from section("Records", [*_records(records.areas, survey), *records.notes])
    yield from section("Faults", data_quality(survey.findings, source.tally, source.form.timezone))
    if tried := survey.tried:
        has_switches = any(area.switches for area in records.areas.values())
        some = f", by {counted(len(tried), 'area')} of {len(records.areas):,}" * (
            len(tried) < len(records.areas)
        )
        yield from section(f"Good enough for{some}", verdicts(tried, qualities, has_switches))


def _columns(layout: Layout) -> Iterator[str]:
    roles = layout.roles()
    of_meters = {column.position for column in layout.voltages if column.meter_id or layout.has_day_rows}
    for position in sorted(roles.keys() - of_meters):
        yield f"{roles[position] + ':':<15}{layout.header[position]}"
    if of_meters:
        label = "per interval:" if layout.has_day_rows else "one per meter:"
        yield f"{label:<15}{listed([layout.header[position] for position in sorted(of_meters)])}"
    if ignored := [name for position, name in enumerate(layout.header) if name and position not in roles]:
        yield f"{'ignored:':<15}{listed(ignored, 20)}"


def _readings(form: ReadingFormat, survey: Survey, data: Qualities) -> Iterator[str]:
    rhythm, zone = survey.rhythm, form.timezone
    meters = sum(len(area.records.meters) - len(area.status.unobserved) for area in survey.findings.areas)
    yield f"Meters:        {meters:,}, with {counted(data.channels, 'usable channel')}"
    if rhythm.first is not None and rhythm.last is not None:
        order = f", dates read {form.date_order}" if form.date_order else ""
        span = f"{clock_time(rhythm.first, zone)} to {clock_time(rhythm.last, zone)}"
        yield f"Span:          {span} ({data.days:.1f} days{order})"
    if rhythm.intervals:
        intervals = [
            f"{minutes} min ({counted(n, 'channel')})" for minutes, n in rhythm.intervals.most_common()
        ]
        polled = ", each meter at its own minute" if data.is_polled else ""
        yield f"Interval:      {listed(intervals)}{polled}"
        yield f"Coverage:      {data.coverage:.1%}"
    if data.resolution:
        yield f"Resolution:    {data.resolution:.2g} V"


def _makes(survey: Survey) -> Iterator[str]:
    """The monitor works in quarter hours, so it sees no shorter interval."""
    channels: Counter[str] = Counter()
    for make in (make for area in survey.tried for make in area.topology.makes):
        way = f"every {make.minutes} min" + " or less" * (60 * make.minutes == INTERVAL_SECONDS)
        way += ", means" * make.is_mean + ", each at its own moment" * make.is_polled
        channels[way + f", stamped {make.late_minutes} min later" * bool(make.late_minutes)] += make.channels
    for way, count in channels.most_common():
        yield f"{counted(count, 'channel')}: {way}"


def _records(records: Mapping[str, AreaRecords], survey: Survey) -> Iterator[str]:
    meters = [meter for area in records.values() for meter in area.meters]
    transformers = sum(len(area.transformers()) for area in records.values())
    switches = sum(len(area.switches) for area in records.values())
    yield (
        f"{counted(len(meters), 'meter')}, {counted(transformers, 'transformer')} and "
        f"{counted(switches, 'switch', 'switches')} in {counted(len(records), 'area')}"
    )
    with_phase, with_feeder = sum(bool(m.phase) for m in meters), sum(bool(m.feeder) for m in meters)
    yield f"{with_phase:,} have a recorded phase, {with_feeder:,} a recorded feeder"
    strangers = survey.without_records
    yield f"Meters without records: {len(strangers):,}" + (
        f" ({listed(strangers)}); replay rejects their readings" if strangers else ""
    )
