"""The questions that the benchmark asks: which runs each needs, and its table's rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from topowatch_core.scoring import calibrate
from topowatch_core.scoring.total import quantile
from topowatch_sim import SCENARIOS, Event, Scenario
from topowatch_sim.catalogue import EVERYDAY
from trials.running import Run, pooled
from trials.targets import STATIC, WITH_CHANGES, headline

Row = dict[str, object]
Rows = Callable[[Sequence[Run]], Iterator[Row]]


@dataclass(frozen=True)
class Study:
    cases: dict[str, Scenario]
    rows: Rows
    """From the runs of one case."""
    look_hours: int | None = None
    score_days: tuple[int, ...] = ()
    more_rows: tuple[Rows, ...] = ()
    """Further tables on the same runs."""
    pooled_rows: Rows | None = None
    """A table on all its runs together."""
    has_total: bool = False


LABELS = {
    "phase": "Phase %",
    "phase_grouping": "Phase groups %",
    "feeder": "Feeder %",
    "transformer": "Transformer %",
    "switches_wrong": "Switches wrong",
    "switches_undecided": "of them undecided",
    "changes_found": "Changes found %",
    "meter_hours": "Meter delay h",
    "switch_hours": "Switch delay h",
    "p90_hours": "90% within h",
    "dating_error_hours": "Dating error h",
    "false_changes": "False changes",
    "records_found": "Wrong records found %",
    "false_mismatches": "False mismatches",
    "junk_alerts": "Junk alerts",
    "sure_but_wrong": "Sure but wrong %",
}


def _figures(runs: Sequence[Run], names: str) -> Row:
    figures = headline(pooled([run.score for run in runs]), sum(run.meters for run in runs))
    return {LABELS[name]: figures[name] for name in names.split()}


def _out_of(outcomes: Sequence[bool]) -> str | None:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else None


def _answer_rows(runs: Sequence[Run]) -> Iterator[Row]:
    yield _figures(runs, "phase feeder transformer sure_but_wrong records_found false_mismatches")


def _change_rows(runs: Sequence[Run]) -> Iterator[Row]:
    found = [bool(found.alert) for run in runs for found in run.score.detections]
    yield {"Found": _out_of(found)} | _figures(
        runs, "false_changes meter_hours switch_hours p90_hours dating_error_hours"
    )


def _alert_confidence_rows(runs: Sequence[Run]) -> Iterator[Row]:
    stated = pooled([run.score for run in runs]).alert_confidences()
    for low, high in ((0, 0.99), (0.99, 0.999), (0.999, 1.1)):
        yield {
            "Stated from": low,
            "True": _out_of([right for chance, right in stated if low <= chance < high]),
        }


def _calibration_rows(runs: Sequence[Run]) -> Iterator[Row]:
    for day in runs[0].early_scores:
        score = pooled([run.early_scores[day] for run in runs])
        figures, sure = score.figures(), calibrate(score.confidences()).right_when_sure
        yield {
            "Days": day,
            "Phase undecided %": figures["phase_undecided"],
            "Feeder undecided %": figures["feeder_undecided"],
            "Calibration error": figures["calibration_error"],
            **{
                f"of {name}": calibrate(score.placements[name].confidences).error
                for name in ("phase", "feeder")
            },
            "Right at 0.99 or more %": sure and round(100 * sure, 2),
        }


def _waits(hours: Sequence[float | None]) -> Row:
    return {
        "Within 2 days": _out_of([wait is not None and wait <= 48 for wait in hours]),
        "Never": hours.count(None),
        "Median h": quantile(hours, 0.5),
        "90% within h": quantile(hours, 0.9),
    }


def _cold_start_rows(runs: Sequence[Run]) -> Iterator[Row]:
    hours: list[float | None] = []
    for run in runs:
        hours += [(time - run.trial.scenario.start_time) / 3600 for time in run.phased_at.values()]
        hours += [None] * (run.meters - len(run.phased_at))
    yield _waits(hours)


def _newcomer_rows(runs: Sequence[Run]) -> Iterator[Row]:
    joins = [(h, run.placed_at.get(h.subject)) for run in runs for h in run.happenings if h.kind == "join"]
    hours = [placed and (placed - join.time) / 3600 for join, placed in joins]
    yield _waits(hours) | _figures(runs, "false_changes")


def _record_rows(runs: Sequence[Run]) -> Iterator[Row]:
    yield _figures(runs, "phase_grouping phase feeder records_found false_mismatches false_changes") | {
        "Phase mismatches": sum(
            a.kind == "record_mismatch" and a.field == "phase" for r in runs for a in r.alerts
        ),
        "Names rest on": ", ".join(sorted(set().union(*(run.phase_names for run in runs)))),
    }


def _event_rows(runs: Sequence[Run]) -> Iterator[Row]:
    detections = [found for run in runs for found in run.score.detections]
    groups: dict[tuple[int, int], list[str]] = {}
    for run in runs:
        for found in run.score.detections:
            if found.alert:
                key = run.trial.seed, found.change.changed_at
                groups.setdefault(key, []).append(found.alert.group or found.alert.id)
    reported = [
        any(
            alert.subject == meter and alert.kind in ("record_mismatch", "data_quality")
            for alert in run.alerts
        )
        for run in runs
        for meter in run.suspects
    ]
    yield {
        "Changes found": _out_of([bool(found.alert) for found in detections]),
        "Median delay h": quantile([found.delay_hours for found in detections], 0.5),
        "One group id": _out_of([len(set(ids)) == 1 for ids in groups.values() if len(ids) > 1]),
        "Misplaced meters reported": _out_of(reported),
    } | _figures(runs, "false_changes false_mismatches switches_wrong switches_undecided phase transformer")


def _quiet_rows(runs: Sequence[Run]) -> Iterator[Row]:
    meter_days = sum(run.meters * (run.trial.scenario.days or 0) for run in runs)
    false = sum(len(run.score.false_changes) for run in runs)
    yield {
        "Meter-days": meter_days,
        "Disturbances": sum(len(run.happenings) for run in runs),
        "False changes": false,
        "per million meter-days": 1e6 * false / meter_days,
    } | _figures(runs, "false_mismatches junk_alerts phase feeder")


def _kinds(*names: str, **changes: Any) -> dict[str, Scenario]:
    return {name: SCENARIOS[name].but(**changes) for name in names}


_BASE = SCENARIOS["town-winter"].but(days=21, events=EVERYDAY)


def _with(*events: dict[str, Any], **changes: Any) -> Scenario:
    return _BASE.but(events=[*EVERYDAY, *(Event(**event) for event in events)], **changes)


def _records(**errors: Any) -> Scenario:
    return _BASE.but(days=14, records={"phase_blank": 0, "phase_wrong": 0} | errors)


_RECORDED_KINDS = ("town-winter", "town-summer", "town-coarse", "town-polled", "us-feeder")
_MAIN_KINDS = (*_RECORDED_KINDS, "town-single-phase")
_QUIET_KINDS = (
    *_RECORDED_KINDS,
    "field-british",
    "field-snapshots",
    "field-mixed-makes",
    "field-hourly",
    "field-australian",
)
_FAULTS = ("wrong_scale", "stuck", "sentinel", "clock_offset", "wrong_clock", "blown_fuse")
_HARD_EVENTS = {
    "undone a day later": _with({"kind": "phase", "count": 4, "undo_after_hours": 24}),
    "transfer undone a day later": _with({"kind": "transfer", "undo_after_hours": 24}),
    "two at once": _with({"kind": "phase", "count": 2, "at_once": 2}, {"kind": "feeder", "at_once": 2}),
    "lateral": _with({"kind": "lateral", "count": 2}),
    "service transformer": SCENARIOS["us-feeder"].but(days=28, meters={"metered": 1}, grid={"homes": 420}),
    "three-phase meter rewired": _with({"kind": "rewire", "count": 4}),
    "during an outage": _with(
        *({"kind": kind, "outage_hours": 3} for kind in ("phase", "phase", "feeder", "transfer"))
    ),
    "ring, then opened elsewhere": _with({"kind": "ring_then_open"}),
    "to another transformer": _with({"kind": "transfer_across"}),
    "to one with other phase names": _with({"kind": "transfer_across"}, grid={"phase_names_differ": True}),
    "bar of three": _with({"kind": "bar"}, grid={"bars": [3], "ties": 0}),
    "bar of five": _with({"kind": "bar"}, grid={"bars": [5], "ties": 0}),
    "fed from the far end": _with({"kind": "backfeed"}),
    "recorded on the wrong transformer": _with(records={"transformer_wrong": 3}),
    "wrong switch records": _with(records={"switches_wrong": 4}),
    "meter of another area": _with(grid={"strays": 2}),
    "meters leave": _with({"kind": "leave", "count": 20}),
    "meter faults": _with(*({"kind": kind, "count": 2} for kind in _FAULTS)),
    "many together": SCENARIOS["hard-events"],
}

STUDIES = {
    "changes": Study(
        _kinds(*WITH_CHANGES),
        _change_rows,
        more_rows=(_answer_rows,),
        pooled_rows=_alert_confidence_rows,
        has_total=True,
    ),
    "static": Study(_kinds(*STATIC), _answer_rows, has_total=True),
    "calibration": Study(
        _kinds(*_MAIN_KINDS, days=14, events=EVERYDAY), _calibration_rows, score_days=(1, 2, 3, 14)
    ),
    "cold-start": Study(_kinds(*_MAIN_KINDS, days=4, events=()), _cold_start_rows, look_hours=3),
    "newcomers": Study(
        _kinds(*_RECORDED_KINDS, days=21, events=[Event(kind="join", count=6)]), _newcomer_rows, look_hours=6
    ),
    "records": Study(
        {
            "5% of phases": _records(phase_blank=0.95),
            "30% wrong": _records(phase_wrong=0.3, feeder_wrong=0.3),
            "A for everyone": _records(all_phase_a=True),
            "A for everyone, 5% confirmed": _records(all_phase_a=True, phase_confirmed=0.05),
            "70% wrong, 5% confirmed": _records(phase_wrong=0.7, phase_confirmed=0.05),
        },
        _record_rows,
    ),
    "events": Study(_HARD_EVENTS, _event_rows),
    "quiet": Study(_kinds(*_QUIET_KINDS, events=EVERYDAY), _quiet_rows, has_total=True),
}
