"""A score in plain words."""

from collections.abc import Iterator

from topowatch_core.alerts import CHANGE_KINDS, Alert, iso_time
from topowatch_core.scoring import Change, Score, calibrate


def summary(score: Score) -> Iterator[str]:
    figures = score.figures()
    yield f"{'':13}{'judged':>8}{'right':>9}{'purity':>9}{'undecided':>11}"
    for name, placed in score.placements.items():
        if placed.judged:
            right, pure = placed.right / placed.judged, placed.pure / placed.judged
            label = {"state": "switch state", "service_transformer": "service tr."}.get(name, name)
            yield f"{label:13}{placed.judged:8,}{right:9.1%}{pure:9.1%}{placed.undecided:11,}"
    yield ""
    for kind in CHANGE_KINDS:
        found, median, p90 = (figures[kind + name] for name in ("s_found", "_median_hours", "_p90_hours"))
        if planted := figures[f"{kind}s"]:
            delay = f", half of them within {median} h and 90% within {p90} h" if found else ""
            yield f"{kind}: {found} of {planted} found{delay}"
    if figures["dating_error_hours"] is not None:
        yield f"Dated to within {figures['dating_error_hours']} h (median)"
    yield f"False changes: {len(score.false_changes)}"
    reported = sum(record.reported for record in score.wrong_records)
    yield f"Wrong records: {reported} of {len(score.wrong_records)} reported"
    yield f"False mismatches: {len(score.false_mismatches)}"

    calibration = calibrate(score.confidences())
    if calibration.error is not None:
        yield ""
        yield f"{'confidence':13}{'answers':>8}{'claimed':>9}{'right':>9}"
        for band in calibration.bands:
            yield f"{f'from {band.lowest:.2f}':13}{band.answers:8,}{band.confidence:9.1%}{band.right:9.1%}"
        yield f"Expected calibration error: {calibration.error:.3f}"


def details(score: Score) -> Iterator[str]:
    """Each miss and each false alert."""
    for name, placement in score.placements.items():
        for miss in placement.misses:
            given = f"{miss.found} at {miss.confidence:.2f}" if miss.found else "undecided"
            yield f"wrong {name} of {miss.subject}: {given}, truly {miss.true}"
    for change in (found.change for found in score.detections if not found.alert):
        yield f"missed {describe_change(change)}"
    for r in score.wrong_records:
        if not r.reported:
            yield f"missed wrong {r.field} record of {r.subject}: {r.recorded}, truly {r.true}"
    yield from (f"false {describe(alert)}" for alert in score.false_changes + score.false_mismatches)
    yield from (f"repeated {describe(alert)}" for alert in score.repeats)


def describe_change(change: Change) -> str:
    when = iso_time(change.changed_at)
    return f"{change.kind} of {change.subject}: {change.before} -> {change.after} at {when}"


def describe(alert: Alert) -> str:
    return (
        f"{alert.kind} ({alert.field}) of {alert.subject}: {alert.before} -> {alert.after} at "
        f"{iso_time(alert.changed_at)}, detected {iso_time(alert.detected_at)} at {alert.confidence:.3f}"
    )
