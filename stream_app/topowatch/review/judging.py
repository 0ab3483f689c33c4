"""Works out where an area's alerts stand, from the decisions and from what the grid has done since.

All that is said about one field of one record is judged together, by `FieldHistory`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import merge

from topowatch.review.decisions import in_force
from topowatch.review.default_phases import is_default_phase
from topowatch.review.field_history import FieldHistory
from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import WAITING, Correction, Standing, Status
from topowatch.review.states import MeterState
from topowatch.review.wording import search_text
from topowatch_core.alerts import Alert
from topowatch_core.quality.standing import PASSING

_STATUS_AFTER: dict[str, Status] = {
    "accept": "accepted",
    "reject": "rejected",
    "field_check": "field_check",
    "confirm": "confirmed",
}


def judge(
    standings: list[Standing], withdrawals: Mapping[str, Alert], snapshot: Snapshot | None
) -> list[Correction]:
    """Completes one area's standings, which come with their own decisions only.

    `withdrawals` are by the id of the alert that they withdraw.
    """
    chains = defaultdict(list)
    for standing in sorted(standings, key=lambda standing: (standing.alert.detected_at, standing.id)):
        chains[standing.alert.subject, standing.alert.field].append(standing)
    meters = {meter.meter_id: meter for meter in snapshot.meters} if snapshot else {}
    switches = {switch.switch_id: switch for switch in snapshot.switches} if snapshot else {}
    corrections: dict[str, dict[str, Correction]] = defaultdict(dict)  # by meter or switch, then field
    for (subject, field), chain in sorted(chains.items()):
        findings = _share_decisions(chain)
        # A wrong record that is found again has the id that was withdrawn before.
        withdrawn = {
            s.id
            for s in chain
            if s.id in withdrawals and withdrawals[s.id].detected_at >= s.alert.detected_at
        }
        if chain[0].alert.kind == "data_quality":
            _close_ended_faults(chain, withdrawn, snapshot, is_listed=subject in meters)
            meter = meters.get(subject)
            if field == "fits_nowhere" and meter and "transformer" in meter.differs:
                _close_waiting(chain, f"It has been found on transformer {meter.observed.transformer}.")
            continue
        state = switches.get(subject) if field == "state" else meters.get(subject)
        history = FieldHistory(chain, findings[-1], withdrawn, state, snapshot.as_of if snapshot else -1)
        if correction := history.settle():
            corrections[subject][field] = correction
    for subject, by_field in corrections.items():
        _settle_transformer(by_field, meters.get(subject), snapshot.homes if snapshot else {})
    summaries = {standing.id for standing in standings if is_default_phase(standing)}
    undone = (s for s in standings if s.alert.group in summaries and not s.decision)
    _close_waiting(undone, "This was undone. The alert on its transformer stands for it.")
    for standing in standings:
        standing.search_text = search_text(standing)
    return [correction for by_field in corrections.values() for correction in by_field.values()]


def _share_decisions(chain: list[Standing]) -> list[list[Standing]]:
    """Alerts that say the same are one finding, and a decision on any of them holds for all."""
    revision = sum(len(standing.history) for standing in chain)
    findings: list[list[Standing]] = []
    for standing in chain:
        standing.revision = revision
        same = next((f for f in reversed(findings) if any(_restates(standing, s) for s in f)), None)
        if same:
            same.append(standing)
        else:
            findings.append([standing])
    for finding in findings if revision else ():
        history = list(merge(*(s.history for s in finding), key=lambda decision: decision.decided_at))
        decision = in_force(history)
        for standing in finding:
            standing.history, standing.decision = history, decision
            if decision:
                standing.status = _STATUS_AFTER[decision.action]
            if decision and decision.alert_id != standing.id:
                standing.related = decision.alert_id
                standing.reason = "The same finding has been decided on, and this brings no new evidence."
    return findings


def _restates(later: Standing, earlier: Standing) -> bool:
    """Another value or another change is new evidence. Another run's estimate of the time is not."""
    alert, other = later.alert, earlier.alert
    at_the_same_time = alert.changed_at <= other.detected_at and other.changed_at <= alert.detected_at
    is_same = alert.after == other.after and (alert.kind == "record_mismatch" or at_the_same_time)
    return is_same and not earlier.is_visit


def _close_ended_faults(
    chain: list[Standing], withdrawn: set[str], snapshot: Snapshot | None, is_listed: bool
) -> None:
    cause = chain[0].alert.field
    if cause == "unknown_meter" and is_listed:
        _close_waiting(chain, "The records list this meter now.")
    elif cause == "silent" and snapshot:
        _close_waiting((s for s in chain if s.alert.detected_at < snapshot.as_of), "Readings arrive again.")
    elif cause in PASSING and snapshot:
        _close_waiting(_recovered(chain, snapshot), "The readings have become normal again.")
    _close_waiting((s for s in chain if s.id in withdrawn), "The monitor has withdrawn this alert.")


def _recovered(chain: list[Standing], snapshot: Snapshot) -> list[Standing]:
    """A meter that fails again gets a new alert, so only the last one can still hold."""
    alert, faulty = chain[-1].alert, snapshot.faulty
    if faulty is None or snapshot.as_of < alert.detected_at:
        return []
    is_of_many = alert.subject == alert.area
    if is_of_many and alert.field in faulty.values():
        return []
    return chain[:-1] if alert.subject in faulty else chain


def _close_waiting(standings: Iterable[Standing], reason: str) -> None:
    for standing in standings:
        if standing.status in WAITING:
            standing.close(reason)


def _settle_transformer(
    by_field: dict[str, Correction], meter: MeterState | None, homes: dict[str, str]
) -> None:
    """A corrected feeder brings its transformer, unless that has a correction of the same rank or higher."""
    feeder, own = by_field.get("feeder"), by_field.get("transformer")
    home = homes.get(feeder.value, "") if feeder else ""
    if feeder and own and home not in ("", own.value) and feeder.is_confirmed > own.is_confirmed:
        own.standing.close(f"A crew saw feeder {feeder.value}, which belongs to {home}.", feeder.standing.id)
        del by_field["transformer"]
        own = None
    transformer = own.value if own else home or (meter.recorded.transformer if meter else "")
    for correction in by_field.values():
        if correction.field != "state":
            correction.transformer = transformer
            correction.supplied_by = meter.observed.transformer if meter else ""
