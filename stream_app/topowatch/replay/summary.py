"""The closing summary, for a grid engineer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from topowatch.replay.findings import Findings
from topowatch_core import Alert
from topowatch_core.alerts import CHANGE_KINDS

LISTED = 5
"""Names or changes that are spelled out; the rest are in the files."""


def summary(
    findings: Findings, examples: Mapping[str, str], out: Path, timezone: str | None
) -> Iterator[str]:
    meters = sum(len(area.records.meters) for area in findings.areas)
    yield (
        f"Replayed {counted(findings.readings, 'reading')} for {counted(meters, 'meter')} in "
        f"{counted(len(findings.areas), 'area')}, up to {clock_time(findings.as_of, timezone)}."
    )
    yield from section("The grid now", _grid(findings))
    yield from section("What was found", _alerts(findings, timezone))
    yield from section("Data quality", data_quality(findings, examples))
    yield ""
    yield f"Read {out / 'report.html'}, or review the alerts with: topowatch serve {out}"


def section(title: str, lines: Iterator[str]) -> Iterator[str]:
    yield ""
    yield title
    yield from ("  " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def clock_time(time: int, timezone: str | None) -> str:
    return datetime.fromtimestamp(time, ZoneInfo(timezone or "UTC")).strftime("%Y-%m-%d %H:%M %Z")


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")


def data_quality(findings: Findings, examples: Mapping[str, str]) -> Iterator[str]:
    yield f"{findings.used:,} of {counted(findings.readings, 'reading')} were used."
    for reason, count in findings.unused.items():
        yield f"{count:,} not used: {reason.replace('_', ' ')}"
        if reason in examples:
            yield f"    first at {examples[reason]}"
    subjects: dict[str, dict[str, None]] = {}
    for alert in findings.alerts:
        if alert.kind == "data_quality":
            subjects.setdefault(alert.field, {})[alert.subject] = None
    for cause, names in sorted(subjects.items()):
        yield f"{cause.replace('_', ' ').capitalize()}: {some_of(list(names))}"
    if unobserved := sorted(meter for area in findings.areas for meter in area.status.unobserved):
        yield f"Unobserved: {counted(len(unobserved), 'meter')} without voltage ({some_of(unobserved)})"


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
    bases = [item for area in findings.areas for item in area.topology.phase_names.items()]
    if unnamed := sorted(transformer or "the area" for transformer, basis in bases if basis == "nothing"):
        yield f"A, B and C are only groups at {some_of(unnamed)}: no record settles which is which"


def _alerts(findings: Findings, timezone: str | None) -> Iterator[str]:
    kinds: Counter[str] = Counter(alert.kind for alert in findings.alerts)
    for field in ("phase", "feeder"):
        yield f"{counted(kinds[f'{field}_change'], 'meter')} changed {field}"
    yield counted(kinds["switch_change"], "switch operation")
    wrong = Counter(alert.field for alert in findings.alerts if alert.kind == "record_mismatch")
    by_field = ", ".join(f"{count:,} {field}" for field, count in wrong.most_common())
    yield f"{counted(wrong.total(), 'record')} wrong from the start" + (f" ({by_field})" if wrong else "")
    recent = findings.alerts
    if findings.new_alerts is not None:
        recent = findings.new_alerts
        yield f"{counted(len(recent), 'new alert')} since the last replay"
    changes = sorted(
        (alert for alert in recent if alert.kind in CHANGE_KINDS), key=lambda alert: alert.changed_at
    )
    if changes := changes[-LISTED:]:
        yield "Latest changes:"
        yield from (f"  {clock_time(alert.changed_at, timezone)}  {_change(alert)}" for alert in changes)


def _change(alert: Alert) -> str:
    if alert.kind == "switch_change":
        return f"switch {alert.subject} {'opened' if alert.after == 'open' else 'closed'}"
    return f"meter {alert.subject} moved from {alert.field} {alert.before} to {alert.after}"
