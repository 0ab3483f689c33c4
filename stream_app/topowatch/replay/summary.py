"""The closing summary, for a grid engineer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from topowatch.files.names import listed
from topowatch.files.tally import Tally
from topowatch.replay.findings import Findings
from topowatch.replay.fitness import blank_reasons
from topowatch.review.wording import counted
from topowatch_core import Alert, Gap
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_core.quality.standing import PASSING

LISTED = 5
"""Changes or gaps that are spelled out; the rest are in the files."""
FILES_LISTED = 20
EARLY_SECONDS = 2 * 3600
"""An area whose readings end this long before the others' has ended early."""


def summary(
    findings: Findings, tally: Tally, notes: Sequence[str], out: Path, timezone: str | None
) -> Iterator[str]:
    meters = sum(len(area.records.meters) for area in findings.areas)
    yield (
        f"Replayed {counted(findings.readings, 'reading')} for {counted(meters, 'meter')} in "
        f"{counted(len(findings.areas), 'area')}, up to {clock_time(findings.as_of, timezone)}."
    )
    yield from section("The grid now", _grid(findings))
    yield from section("What was found", _alerts(findings, timezone))
    yield from section("Data quality", data_quality(findings, tally, timezone))
    if notes:
        yield from section("Records", notes)
    yield ""
    yield f"Read {out / 'report.html'}, or review the alerts with: topowatch serve {out}"


def section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield ""
    yield title
    yield from ("  " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)


def clock_time(time: int, timezone: str | None) -> str:
    return datetime.fromtimestamp(time, ZoneInfo(timezone or "UTC")).strftime("%Y-%m-%d %H:%M %Z")


def data_quality(findings: Findings, tally: Tally, timezone: str | None) -> Iterator[str]:
    yield f"{findings.used:,} of {counted(findings.readings, 'reading')} were used."
    for reason, count in findings.unused.items():
        yield f"{count:,} not used: {reason.replace('_', ' ')}"
        if reason in tally.examples:
            yield f"    first at {tally.examples[reason]}"
    if tally.unread:
        yield f"{counted(len(tally.unread), 'file')} not read: {listed(tally.unread, FILES_LISTED)}"
    if empty := tally.without_readings:
        yield f"{counted(len(empty), 'file')} without a usable reading: {listed(empty, FILES_LISTED)}"
    for meter_id, rivals in list(tally.ambiguous.items())[:LISTED]:
        yield f"Meter {meter_id} may be any of {listed(rivals)} in the records; write it like one of them"
    yield from _missing_time(findings, timezone)
    subjects: dict[str, dict[str, None]] = {}
    # A fault that has passed still cost readings. The others are settled once they are withdrawn.
    settled = {alert.withdraws for alert in findings.alerts if alert.field not in PASSING}
    for alert in findings.alerts:
        if alert.kind == "data_quality" and alert.id not in settled:
            subjects.setdefault(alert.field, {})[alert.subject] = None
    for cause, names in sorted(subjects.items()):
        yield f"{cause.replace('_', ' ').capitalize()}: {listed(list(names))}"
    if unobserved := sorted(meter for area in findings.areas for meter in area.status.unobserved):
        yield f"Unobserved: {counted(len(unobserved), 'meter')} without voltage ({listed(unobserved)})"


def _missing_time(findings: Findings, timezone: str | None) -> Iterator[str]:
    as_of = findings.as_of
    ends = sorted(
        (area.status.stream_time, area.records.area) for area in findings.areas if area.status.stream_time
    )
    if early := [
        f"{area} at {clock_time(end, timezone)}" for end, area in ends if end < as_of - EARLY_SECONDS
    ]:
        yield f"{counted(len(early), 'area')} ended early: {listed(early)}"
    if silent := [area.records.area for area in findings.areas if not area.status.stream_time]:
        yield f"{counted(len(silent), 'area')} without readings: {listed(silent)}"
    areas_of: dict[Gap, list[str]] = {}
    for area in findings.areas:
        for gap in area.status.gaps:
            areas_of.setdefault(gap, []).append(area.records.area)
    longest = sorted(areas_of, key=lambda gap: (gap.start - gap.stop, gap.start))[:LISTED]
    for gap in sorted(longest, key=lambda gap: gap.start):
        span = f"{clock_time(gap.start, timezone)} to {clock_time(gap.stop, timezone)}"
        yield f"Gap: {'few' if gap.partial else 'no'} readings from {span} in {listed(areas_of[gap])}"
    if len(areas_of) > LISTED:
        yield f"{counted(len(areas_of) - LISTED, 'more gap')}, none longer than these"
    if late := sum(area.status.late_meters for area in findings.areas):
        yield f"Late: the readings of {counted(late, 'meter')} come after their neighbours' were judged"


def _grid(findings: Findings) -> Iterator[str]:
    channels = [channel for area in findings.areas for channel in area.topology.channels]
    phases = Counter(channel.phase for channel in channels)
    by_phase = ", ".join(f"{phase} {count:,}" for phase, count in sorted(phases.items()) if phase)
    yield f"Phase known for {len(channels) - phases['']:,} of {counted(len(channels), 'channel')}" + (
        f" ({by_phase})" if by_phase else ""
    )
    yield f"Feeder known for {sum(bool(channel.feeder) for channel in channels):,} of {len(channels):,}"
    states = Counter(
        switch.state or "undecided" for area in findings.areas for switch in area.topology.switches
    )
    if states:
        yield "Switches: " + ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    for task, noun in (("phase", "phase"), ("feeder", "feeder"), ("state", "switch state")):
        for reason, count in blank_reasons(findings.areas, task).most_common(2):
            yield f"{counted(count, noun)} blank: {reason}"
    bases = [item for area in findings.areas for item in area.topology.phase_names.items()]
    if unnamed := sorted(transformer or "the area" for transformer, basis in bases if basis == "nothing"):
        yield f"A, B and C are only groups at {listed(unnamed)}: no record settles which is which"


def _alerts(findings: Findings, timezone: str | None) -> Iterator[str]:
    withdrawn = {
        alert.withdraws for alert in findings.alerts if alert.withdraws and alert.field not in PASSING
    }
    standing = [alert for alert in findings.alerts if alert.id not in withdrawn]
    kinds: Counter[str] = Counter(alert.kind for alert in standing)
    for field in ("phase", "feeder"):
        yield f"{counted(kinds[f'{field}_change'], 'meter')} changed {field}"
    yield counted(kinds["switch_change"], "switch operation")
    wrong = Counter(alert.field.replace("_", " ") for alert in standing if alert.kind == "record_mismatch")
    by_field = ", ".join(f"{count:,} {field}" for field, count in wrong.most_common())
    yield f"{counted(wrong.total(), 'record')} wrong from the start" + (f" ({by_field})" if wrong else "")
    if withdrawn:
        yield f"{counted(len(withdrawn), 'alert')} withdrawn, and not counted above"
    recent = findings.alerts
    if findings.new_alerts is not None:
        recent = findings.new_alerts
        yield f"{counted(len(recent), 'new alert')} since the last replay"
    changes = sorted(
        (alert for alert in recent if alert.kind in CHANGE_KINDS and alert.id not in withdrawn),
        key=lambda alert: alert.changed_at,
    )
    if changes := changes[-LISTED:]:
        yield "Latest changes:"
        yield from (f"  {clock_time(alert.changed_at, timezone)}  {_change(alert)}" for alert in changes)


def _change(alert: Alert) -> str:
    if alert.kind == "switch_change":
        return f"switch {alert.subject} {'opened' if alert.after == 'open' else 'closed'}"
    return f"meter {alert.subject} moved from {alert.field.replace('_', ' ')} {alert.before} to {alert.after}"
