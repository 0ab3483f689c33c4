"""What `inspect` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping

from topowatch.files.layout import Layout
from topowatch.files.readings import ReadingFiles
from topowatch.inspection.fitness import IN_STEP_SHARE, Qualities, verdicts
from topowatch.inspection.survey import Survey
from topowatch.replay.summary import clock_time, counted, data_quality, section, some_of
from topowatch_core import AreaRecords


def account(files: ReadingFiles, records: Mapping[str, AreaRecords], survey: Survey) -> Iterator[str]:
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
        in_step_share=rhythm.channels_in_step / max(rhythm.intervals.total(), 1),
        has_switches=any(area.switches for area in records.values()),
    )
    yield f"Read {counted(survey.findings.readings, 'reading')} from {counted(len(files.files), 'file')}."
    yield from section(
        "Columns", (line for layout in files.tally.layouts.values() for line in _columns(layout))
    )
    yield from section("Readings", _readings(files, survey, qualities))
    if records:
        yield from section("Records", _records(records, survey))
    yield from section("Faults", data_quality(survey.findings, files.tally.examples))
    yield from section("Good enough for", verdicts(qualities))


def _columns(layout: Layout) -> Iterator[str]:
    roles = layout.roles()
    of_meters = {column.position for column in layout.voltages if column.meter_id}
    for position in sorted(roles.keys() - of_meters):
        yield f"{roles[position] + ':':<15}{layout.header[position]}"
    if of_meters:
        yield f"{'one per meter:':<15}{some_of([layout.header[position] for position in sorted(of_meters)])}"
    if ignored := [name for position, name in enumerate(layout.header) if name and position not in roles]:
        yield f"{'ignored:':<15}{some_of(ignored)}"


def _readings(files: ReadingFiles, survey: Survey, data: Qualities) -> Iterator[str]:
    rhythm, zone = survey.rhythm, files.form.timezone
    meters = sum(len(area.records.meters) - len(area.status.unobserved) for area in survey.findings.areas)
    yield f"Meters:        {meters:,}, with {counted(data.channels, 'usable channel')}"
    if rhythm.first is not None and rhythm.last is not None:
        order = f", dates read {files.form.date_order}" if files.form.date_order else ""
        span = f"{clock_time(rhythm.first, zone)} to {clock_time(rhythm.last, zone)}"
        yield f"Span:          {span} ({data.days:.1f} days{order})"
    if rhythm.intervals:
        intervals = [
            f"{minutes} min ({counted(n, 'channel')})" for minutes, n in rhythm.intervals.most_common()
        ]
        polled = ", each meter at its own minute" if data.in_step_share < IN_STEP_SHARE else ""
        yield f"Interval:      {some_of(intervals)}{polled}"
        yield f"Coverage:      {data.coverage:.1%}"
    if data.resolution:
        yield f"Resolution:    {data.resolution:.2g} V"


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
        f" ({some_of(strangers)}); replay rejects their readings" if strangers else ""
    )
