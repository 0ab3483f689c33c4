"""Where each alert of an area stands, given the decisions and what the grid has done since."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from topowatch.review.decisions import Decision, in_force
from topowatch.review.snapshot import UNDECIDED, MeterState, Snapshot, SwitchState, is_decided
from topowatch_core.alerts import CHANGE_KINDS, Alert
from topowatch_core.records import PHASES

Status = Literal["open", "field_check", "accepted", "confirmed", "rejected", "closed"]
WAITING: tuple[Status, ...] = ("open", "field_check")
CORRECTING: tuple[Status, ...] = ("accepted", "confirmed")

_STATUS_AFTER: dict[str, Status] = {
    "accept": "accepted",
    "reject": "rejected",
    "field_check": "field_check",
    "confirm": "confirmed",
}
_PASSING_FAULTS = ("wrong_scale", "implausible_value", "no_voltage", "stuck_value", "clock_offset")
"""The causes whose end the monitor can see."""
_GROUP_NUMBERS = dict(zip(PHASES, "123", strict=True))


@dataclass(slots=True)
class Standing:
    id: str
    alert: Alert
    history: list[Decision]
    decision: Decision | None = None
    """The one in force. It may have been taken on an earlier alert for the same finding."""
    status: Status = "open"
    reason: str = ""
    """Why the status is not simply that of the alert's own last decision."""
    related: str = ""
    """The id of the alert that the reason speaks of."""
    recorded: str | None = None
    """What the record says now; None if that is not known."""
    proposal: str = ""
    """What the record should say by the voltages."""
    transformer: str = ""
    """The transformer that goes with the value, for a feeder or a phase."""
    unnamed: bool = False
    """The phase names rest on nothing, so their letters must not be shown."""
    search_text: str = field(default="", repr=False)

    @property
    def before(self) -> str:
        is_observed = self.alert.kind != "record_mismatch"
        return as_groups(self.alert.before) if self.unnamed and is_observed else self.alert.before

    @property
    def after(self) -> str:
        return as_groups(self.alert.after) if self.unnamed else self.alert.after

    @property
    def value(self) -> str:
        """What the record should say: a crew's word outranks the voltages."""
        return self.decision.value if self.decision and self.decision.action == "confirm" else self.proposal

    @property
    def group(self) -> str:
        return self.alert.group or self.id


def as_groups(phase: str) -> str:
    """A becomes "group 1", and BCA "groups 2/3/1"."""
    numbers = "/".join(_GROUP_NUMBERS.get(letter, UNDECIDED) for letter in phase)
    return phase and f"group{'s' * (len(phase) > 1)} {numbers}"


def is_group(value: str) -> bool:
    return value.startswith("group")


def observed_phase(meter: MeterState) -> str:
    return as_groups(meter.observed.phase) if meter.phase_names == "nothing" else meter.observed.phase


def standings_of(
    alerts: Mapping[str, Alert], histories: Mapping[str, list[Decision]], snapshot: Snapshot | None
) -> list[Standing]:
    """`alerts` are one area's, by id. Those about one field of one record are judged together."""
    chains = defaultdict(list)
    for alert_id, alert in alerts.items():
        history = histories.get(alert_id, [])
        standing = Standing(alert_id, alert, history, in_force(history) if history else None)
        chains[alert.subject, alert.field].append(standing)
    meters = {meter.meter_id: meter for meter in snapshot.meters} if snapshot else {}
    switches = {switch.switch_id: switch for switch in snapshot.switches} if snapshot else {}
    for (subject, subject_field), chain in chains.items():
        chain.sort(key=lambda standing: (standing.alert.detected_at, standing.id))
        _apply_decisions(chain)
        if chain[0].alert.kind != "data_quality":
            state = switches.get(subject) if subject_field == "state" else meters.get(subject)
            for standing in chain:
                _compare_with_records(standing, state, snapshot, is_latest=standing is chain[-1])
            _close_undone([standing for standing in chain if standing.status != "rejected"])
        elif snapshot and subject_field in _PASSING_FAULTS:
            _close_recovered(chain, snapshot)
    standings = [standing for chain in chains.values() for standing in chain]
    for standing in standings:
        standing.search_text = _search_text(standing)
    return standings


def _apply_decisions(chain: list[Standing]) -> None:
    decided = [standing for standing in chain if standing.decision]
    for standing in chain:
        if not standing.history:
            same = next((d for d in reversed(decided) if _restates(standing.alert, d.alert)), None)
            if same:
                standing.decision, standing.related = same.decision, same.id
                standing.reason = "The same finding has been decided on, and this brings no new evidence."
        if standing.decision:
            standing.status = _STATUS_AFTER[standing.decision.action]


def _restates(alert: Alert, decided: Alert) -> bool:
    """Another value or another change is new evidence. Another run's estimate of the time is not."""
    at_the_same_time = alert.changed_at <= decided.detected_at and decided.changed_at <= alert.detected_at
    return alert.after == decided.after and (alert.kind == "record_mismatch" or at_the_same_time)


def _compare_with_records(
    standing: Standing, state: MeterState | SwitchState | None, snapshot: Snapshot | None, is_latest: bool
) -> None:
    alert, decision = standing.alert, standing.decision
    observed = ""
    standing.unnamed = alert.field == "phase"
    if isinstance(state, SwitchState):
        standing.recorded, observed = state.recorded, state.observed
    elif state:
        standing.recorded = getattr(state.recorded, alert.field)
        observed = getattr(state.observed, alert.field)
        standing.unnamed &= state.phase_names == "nothing"
        standing.transformer = state.observed.transformer if alert.field == "phase" else ""
    if not (snapshot and snapshot.as_of >= alert.detected_at and is_latest):
        observed = ""
    # A confirmation elsewhere can rename the phases, so today's letters outrank those in the alert.
    value = observed if alert.field == "phase" and is_decided(observed) else alert.after
    standing.proposal = as_groups(value) if standing.unnamed else value

    if standing.status in WAITING:
        if alert.kind == "record_mismatch" and standing.recorded == observed != "" and not standing.unnamed:
            standing.status, standing.reason = "closed", "The record and the voltages agree now."
        elif standing.proposal != standing.after:
            standing.reason = f"Since this alert the voltages have come to say {standing.proposal}."
    elif decision and standing.status in CORRECTING:
        _check_correction(standing, decision)
    if alert.field == "feeder" and snapshot:
        standing.transformer = snapshot.homes.get(standing.value, "")


def _check_correction(standing: Standing, decision: Decision) -> None:
    """Nothing is exported but what was decided on, and never over a newer edit of the record."""
    if standing.value != decision.value and not (standing.unnamed or is_group(decision.value)):
        standing.status = "open"
        standing.reason = f"{decision.value} was accepted, but the voltages now say {standing.value}."
        return
    expected = (None, "", decision.recorded, standing.alert.before, standing.value)
    if decision.recorded is not None and standing.recorded not in expected:
        standing.status = "closed"
        standing.reason = f"The record has been edited to {standing.recorded} since this was decided."


def _close_recovered(chain: list[Standing], snapshot: Snapshot) -> None:
    """A meter that fails again gets a new alert, so only the last one can still hold."""
    alert, faulty = chain[-1].alert, snapshot.faulty
    if faulty is None or snapshot.as_of < alert.detected_at:
        return
    is_of_many = alert.subject == alert.area
    if is_of_many and alert.field in faulty.values():
        return
    for standing in chain[:-1] if alert.subject in faulty else chain:
        if standing.status in WAITING:
            standing.status, standing.reason = "closed", "The readings have become normal again."


def _close_undone(chain: list[Standing]) -> None:
    for index, earlier in enumerate(chain):
        later = next((s for s in chain[index + 1 :] if _overtakes(s.alert, earlier)), None)
        if later is None or earlier.status == "closed":
            continue
        is_return = later.alert.after == earlier.alert.before
        # There and back again leaves nothing to correct, unless the way there may have reached the GIS.
        is_in_order = later.recorded in (None, "", later.alert.after) or later.unnamed
        if is_return and is_in_order and earlier.status in WAITING and not later.decision:
            later.status, later.related = "closed", earlier.id
            later.reason = "This only undoes an earlier alert, so there is nothing to correct."
        earlier.status, earlier.related = "closed", later.id
        earlier.reason = "The grid has undone this." if is_return else "A later alert has overtaken this."


def _overtakes(later: Alert, earlier: Standing) -> bool:
    if earlier.decision and earlier.decision.as_of >= later.detected_at:
        return False  # decided in the knowledge of the later alert
    if earlier.status == "confirmed":
        # Only a change can outdate what a crew has seen.
        return later.kind in CHANGE_KINDS and later.after != earlier.value
    return later.after != earlier.alert.after


def _search_text(standing: Standing) -> str:
    alert = standing.alert
    words = [standing.id, standing.group, alert.area, alert.subject, alert.field.replace("_", " ")]
    words += [standing.before, standing.after, *(f"{d.name}\n{d.note}" for d in standing.history)]
    return "\n".join(words).casefold()
