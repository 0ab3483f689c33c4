"""The score of a whole run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from topowatch_core.alerts import CHANGE_KINDS, Alert
from topowatch_core.records import CLOSED, AreaRecords, MeterRecord
from topowatch_core.scoring import alerting
from topowatch_core.scoring.alerting import Detection, WrongRecord
from topowatch_core.scoring.calibration import Judged, calibrate
from topowatch_core.scoring.placement import Answer, Placement, best_names, judge_placement
from topowatch_core.scoring.truth import Truth
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology

FIELDS = ("phase", "feeder", "transformer", "service_transformer")
DEFAULT_PHASE_RECORDS = 10
"""This many records of one transformer that all give the same phase are a GIS default, not names."""


@dataclass(frozen=True, slots=True)
class Findings:
    channels: Sequence[ChannelAnswer]
    switches: Sequence[SwitchAnswer]
    alerts: Sequence[Alert]

    @classmethod
    def of(cls, topologies: Sequence[Topology], alerts: Iterable[Alert]) -> "Findings":
        channels = [channel for topology in topologies for channel in topology.channels]
        return cls(
            channels, [switch for topology in topologies for switch in topology.switches], list(alerts)
        )


@dataclass(frozen=True, slots=True)
class Score:
    placements: dict[str, Placement]
    """Of each of FIELDS, and of state."""
    detections: list[Detection]
    false_changes: list[Alert]
    wrong_records: list[WrongRecord]
    false_mismatches: list[Alert]
    repeats: list[Alert]
    quality_alerts: list[Alert]

    def confidences(self) -> list[Judged]:
        """Of every answer that is not blank."""
        return [judged for placement in self.placements.values() for judged in placement.confidences]

    def alert_confidences(self) -> list[Judged]:
        right = [(found.alert.confidence, True) for found in self.detections if found.alert]
        return right + [(alert.confidence, False) for alert in self.false_changes]

    def figures(self) -> dict[str, float | None]:
        """Percentages, hours and counts. None is what this truth cannot judge."""
        figures: dict[str, float | None] = {}
        for name in FIELDS:
            placement = self.placements[name]
            figures[name] = percent(placement.right, placement.judged)
            figures[f"{name}_grouping"] = percent(placement.grouped, placement.judged)
            figures[f"{name}_purity"] = percent(placement.pure, placement.judged)
            figures[f"{name}_undecided"] = percent(placement.undecided, placement.judged)
        for kind in CHANGE_KINDS:
            delays = [found.delay_hours for found in self.detections if found.change.kind == kind]
            figures[f"{kind}s"] = len(delays)
            figures[f"{kind}s_found"] = len(delays) - delays.count(None)
            figures[f"{kind}_median_hours"] = quantile(delays, 0.5)
            figures[f"{kind}_p90_hours"] = quantile(delays, 0.9)
        states, calibration = self.placements["state"], calibrate(self.confidences())
        reported = sum(record.reported for record in self.wrong_records)
        return figures | {
            "switches": states.judged,
            "switches_wrong": len(states.misses),
            "switches_undecided": states.undecided,
            "changes_found": percent(
                sum(bool(found.alert) for found in self.detections), len(self.detections)
            ),
            "dating_error_hours": quantile([found.dating_error_hours for found in self.detections], 0.5),
            "false_changes": len(self.false_changes),
            "wrong_records": len(self.wrong_records),
            "records_found": percent(reported, len(self.wrong_records)),
            "false_mismatches": len(self.false_mismatches),
            "repeated_alerts": len(self.repeats),
            "quality_alerts": len(self.quality_alerts),
            "calibration_error": calibration.error,
            "right_when_sure": calibration.right_when_sure,
        }


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def quantile(values: Iterable[float | None], share: float) -> float | None:
    known = [value for value in values if value is not None]
    return round(float(np.quantile(known, share)), 2) if known else None


def score(records: AreaRecords | Sequence[AreaRecords], truth: Truth, findings: Findings) -> Score:
    """Only the meters and switches that the truth lists are judged."""
    areas = [records] if isinstance(records, AreaRecords) else records
    meters = [meter for area in areas for meter in area.meters]
    joined, true_name = _joined_feeders(truth), _true_feeder_names(meters, truth)

    def one_name(name: str) -> str:
        return joined(true_name.get(name, name))

    now: dict[tuple[str, str], str] = defaultdict(str)
    for channel in sorted(truth.channels, key=lambda channel: channel.channel):
        now[channel.meter_id, "phase"] += channel.phase
        now[channel.meter_id, "feeder"] = one_name(channel.feeder)
        now[channel.meter_id, "service_transformer"] = channel.service_transformer
    now |= {(switch.switch_id, "state"): switch.state for switch in truth.switches}
    recorded = {(meter.meter_id, "phase"): meter.phase for meter in meters}
    recorded |= {(meter.meter_id, "feeder"): one_name(meter.feeder) for meter in meters}
    recorded |= {(meter.meter_id, "service_transformer"): meter.service_transformer for meter in meters}
    recorded |= {(switch.switch_id, "state"): switch.state for area in areas for switch in area.switches}

    changes = [replace(c, before=one_name(c.before), after=one_name(c.after)) for c in truth.changes or ()]
    changes = [change for change in changes if change.before != change.after]
    covered = {subject for subject, _ in now} | {change.subject for change in changes}
    alerts = [replace(a, before=one_name(a.before), after=one_name(a.after)) for a in findings.alerts]
    alerts = [alert for alert in alerts if alert.before != alert.after and alert.subject in covered]
    change_alerts = [alert for alert in alerts if alert.kind in CHANGE_KINDS]
    mismatches = [alert for alert in alerts if alert.kind == "record_mismatch"]
    detections, false_changes = alerting.match_changes(changes, change_alerts)
    wrong_records, false_mismatches = alerting.judge_mismatches(recorded, now, changes, mismatches)
    if truth.changes is None:
        false_changes = alerting.contradicted(change_alerts, now)
        # A record that a reported change has made stale is not reported again as a mismatch.
        said = {(alert.subject, alerting.FIELD_OF[alert.kind], alert.after) for alert in change_alerts}
        wrong_records = [r for r in wrong_records if (r.subject, r.field, r.true) not in said]

    placements = {field: _place(field, meters, truth, findings, one_name) for field in FIELDS}
    found = {switch.switch_id: (switch.state, switch.confidence) for switch in findings.switches}
    states = [
        Answer(s.switch_id, "", s.state, *found.get(s.switch_id, ("", 0))) for s in truth.switches if s.state
    ]
    return Score(
        placements | {"state": judge_placement(states, {""})},
        detections,
        false_changes,
        wrong_records,
        false_mismatches,
        alerting.repeated(findings.alerts),
        [alert for alert in findings.alerts if alert.kind == "data_quality"],
    )


def _true_feeder_names(meters: Sequence[MeterRecord], truth: Truth) -> dict[str, str]:
    """Feeders traced from a network have names of their own. Each is the one that its meters are truly on."""
    true = {channel.meter_id: channel.feeder for channel in truth.channels}
    pairs = Counter((m.feeder, true[m.meter_id]) for m in meters if m.feeder and true.get(m.meter_id))
    foreign = set(true.values()).isdisjoint(meter.feeder for meter in meters if meter.feeder)
    # In a small audit, every visited meter could be on a feeder that no record names.
    return best_names(pairs) if pairs and foreign and truth.changes is not None else {}


def _joined_feeders(truth: Truth) -> Callable[[str], str]:
    """Voltage cannot say where along a cable a closed switch sits: feeders joined at the start are one."""
    at_start = {switch.switch_id: switch.state for switch in truth.switches}
    at_start |= {change.subject: change.before for change in reversed(truth.changes or ())}
    feeders = {channel.feeder for channel in truth.channels} - {""}
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        return root(parent[name]) if name in parent else name

    for switch in truth.switches:
        ends = root(switch.from_node), root(switch.to_node)
        if at_start[switch.switch_id] == CLOSED and feeders.issuperset(ends) and ends[0] != ends[1]:
            parent[ends[1]] = ends[0]
    return root


def _place(
    field: str,
    meters: Sequence[MeterRecord],
    truth: Truth,
    findings: Findings,
    one_name: Callable[[str], str],
) -> Placement:
    """Phases are judged by channel, and the rest by meter."""
    found = {(answer.meter_id, answer.channel): answer for answer in findings.channels}
    on_record = {meter.meter_id: meter.transformer for meter in meters}
    answers = {}
    for true in truth.channels:
        if value := getattr(true, field):
            answer = found.get((true.meter_id, true.channel))
            subject = f"{true.meter_id} {true.channel}" if field == "phase" else true.meter_id
            transformer = (
                true.transformer or (answer and answer.transformer) or on_record.get(true.meter_id, "")
            )
            given, confidence = getattr(answer, field, ""), getattr(answer, f"{field}_confidence", 0.0)
            answers[subject] = Answer(subject, transformer, one_name(value), one_name(given), confidence)

    names: dict[str, list[str]] = defaultdict(list)
    for meter in meters:
        if value := getattr(meter, field):
            names[meter.transformer].append(value)
    named = {
        transformer
        for transformer, values in names.items()
        if field != "phase" or len(values) < DEFAULT_PHASE_RECORDS or len({value[0] for value in values}) > 1
    }
    return judge_placement(list(answers.values()), named)
