"""Alerts in plain words."""

import re

from topowatch.review.clock import moment, zoned
from topowatch.review.decisions import Decision
from topowatch.review.standing import Standing
from topowatch.review.states import MeterState
from topowatch.review.values import as_groups
from topowatch_core.alerts import Alert
from topowatch_core.records import CLOSED, OPEN

KINDS = {
    "switch_change": "Switch change",
    "phase_change": "Phase change",
    "feeder_change": "Feeder change",
    "record_mismatch": "Wrong record",
    "data_quality": "Data quality",
}
# "Open" and "closed" are kept for switches.
STATUSES = {
    "open": "To review",
    "field_check": "Field check",
    "accepted": "Accepted",
    "confirmed": "Confirmed",
    "rejected": "Rejected",
    "closed": "Lapsed",
}
ACTIONS = {
    "accept": "Accepted",
    "reject": "Rejected",
    "field_check": "Sent for a field check",
    "confirm": "Confirmed from the field",
    "undo": "Undone",
}
NAME_BASES = {
    "field": "phase names confirmed in the field",
    "majority": "phase names from most records",
    "nothing": "phases are unnamed groups",
}
BALANCE_CAPTION = (
    "At the meters, each since it came to its phase and transformer. Unbalance is a phase's largest"
    " deviation from the mean of the phases, hour by hour."
)
PLOT_CAPTION = (
    "Voltages are shown less the level that all meters share. The shaded gap is thin where two are"
    " connected together."
)
UNNAMED_PHASES = (
    "Where neither the field nor a clear majority of records says which phase is A, B or C, phases are"
    " numbered groups within each transformer."
)
_CAUSES = {
    "unknown_meter": "Meter {} sends readings, but the records do not list it, so they cannot be used yet.",
    "implausible_value": "Meter {} reports values that cannot be voltages. They are not used.",
    "wrong_scale": "Meter {} reports voltages on the wrong scale, as happens after a firmware update.",
    "stuck_value": "Meter {} keeps reporting the same value. It is left out until it moves again.",
    "clock_offset": "Meter {} is out of step with its area: its clock is off, or it is fed from elsewhere.",
    "wrong_clock": "Meter {} stamps its readings far from everyone else's time. They are not used.",
    "conflicting_values": "Meter {} has sent different values for one and the same reading.",
    "no_voltage": "Meter {} reports no voltage, while its neighbours do.",
    "overvoltage": "Meter {} reports a voltage far above its nominal one, as with a broken neutral.",
    "unbalance": "The phases at {} lie far apart in voltage.",
    "silent": "Most or all meters of area {} have fallen silent.",
    "monitor_failed": "The monitor of area {} has failed and is set aside. Its readings are kept.",
    "readings_expired": "Kafka deleted messages of topic {} unread. Publish that period again.",
    "batches_expired": "Kafka deleted readings of area {} unread. Publish that period again.",
    "outage": "{} went dark. That is an outage, and no change of topology.",
    "supply_fault": (
        "Several channels at {} collapsed or swung apart together, as with a blown fuse or a broken neutral."
        " The grid is at fault, not the meters."
    ),
    "work_not_seen": "The switching log announced work on {}, but the voltages do not show it.",
    "default_phase": "Most meters at {} are recorded on one phase, as by a default, but lie on several.",
    "fits_nowhere": "Meter {} follows no other meter of its area. It may be recorded in the wrong one.",
}


def percent(probability: float) -> str:
    """Never rounded up to a certainty."""
    return "> 99.9%" if probability > 0.999 else f"{probability:.1%}"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def plain(value: str) -> str:
    """The monitor's "T1 group 2" is a feeder that no record names. On a page, groups are phases."""
    return re.sub(r"(?<= )group (?=\d+$)", "unnamed ", value)


def finding(standing: Standing) -> str:
    """A few words for a row of the queue."""
    alert = standing.alert
    if alert.kind == "data_quality":
        return spoken(alert.field).capitalize()
    before, after = plain(standing.before) or "blank", plain(standing.after) or "none"
    if standing.proposal != standing.after:
        after += f" (now {standing.proposal})"
    field, crew = spoken(alert.field).capitalize(), f"; the crew saw {standing.seen}" * standing.crew_differs
    if standing.is_visit:
        return f"{field}: the crew saw {standing.seen}" if standing.seen else f"{field}: undone"
    if alert.kind == "record_mismatch":
        return f"{field}: recorded {before}, observed {after}{crew}"
    return f"{field}: {before} → {after}{', as expected' * alert.expected}{crew}"


def kind(standing: Standing) -> str:
    return "Field visit" if standing.is_visit else KINDS[standing.alert.kind]


def status(standing: Standing) -> str:
    """ "Confirmed" alone would say that the alert was right."""
    is_refuted = standing.status == "confirmed" and standing.crew_differs and not standing.is_visit
    return f"Crew saw {standing.seen}" if is_refuted else STATUSES[standing.status]


def search_text(standing: Standing) -> str:
    """What a row of the queue shows, but for its time, and who decided what."""
    alert = standing.alert
    shown = alert.subject, kind(standing), finding(standing), standing.area, percent(alert.confidence)
    hidden = (
        standing.id,
        standing.group,
        standing.before,
        standing.after,
        alert.area,
        *(f"{d.name}\n{d.note}" for d in standing.history),
    )
    return "\n".join([*shown, status(standing), *hidden]).casefold()


def last_decision(decision: Decision) -> str:
    value = f" {decision.value}" if decision.value else ""
    return f"{ACTIONS[decision.action].lower()}{value}, by {decision.name}"


def phase_name(phase: str, is_named: bool) -> str:
    return f"phase {phase if is_named else as_groups(phase)}"


def difference(meter: MeterState, has_moved: bool) -> str:
    recorded = [f"recorded on {spoken(field)} {meter.compared(field)[0]}" for field in meter.differs]
    return ", ".join(["has moved"] * has_moved + recorded)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def when(alert: Alert) -> str:
    if alert.changed_from is not None and alert.changed_until is not None:
        return f"between {moment(alert.changed_from)} and {zoned(alert.changed_until)}"
    return f"around {zoned(alert.changed_at)}"


def sentence(standing: Standing) -> str:
    alert = standing.alert
    subject, then = alert.subject, when(alert)
    if standing.is_visit:
        return f"A crew has looked at the {spoken(alert.field)} of {subject}."
    if alert.kind == "data_quality":
        cause = _CAUSES.get(alert.field)
        told = cause.format(subject) if cause else f"{subject}: {spoken(alert.field)}."
        if subject == alert.area and told.startswith("Meter "):
            told = f"Many meters of area {subject} have one fault at once: {spoken(alert.field)}."
        return f"{told} It began {then}{f' ({alert.after})' if alert.after else ''}."
    if alert.field == "state":
        sides = {OPEN: "gone their own ways", CLOSED: "moved as one"}.get(alert.after, "changed")
        if alert.kind == "switch_change":
            verb = "opened" if alert.after == OPEN else "closed"
            since = f"Since then the voltages on its two sides have {sides}."
            return f"Switch {subject} {verb} {then}. {since}"
        return (
            f"Switch {subject} is recorded as {alert.before}, but it is {alert.after}: for as long as it has"
            f" been watched, the voltages on its two sides have {sides}."
        )
    old, new = place(standing, standing.before), place(standing, standing.after)
    opening = then[0].upper() + then[1:]
    if has_terminals(standing):
        terminals = f"terminals of meter {subject}"
        if alert.kind == "record_mismatch":
            return f"The {terminals} are recorded on {old}, but their voltages follow {new}."
        return f"{opening} the voltages at the {terminals} stopped following {old} and took to {new}."
    if alert.kind == "record_mismatch":
        return (
            f"Meter {subject} is recorded on {old}, but for as long as it has been watched its voltage has"
            f" followed the meters on {new}."
        )
    return (
        f"{opening} the voltage of meter {subject} stopped following the meters on {old}"
        f" and began to follow those on {new}."
    )


def has_terminals(standing: Standing) -> bool:
    """The alert gives a phase for each of several terminals."""
    return standing.alert.field == "phase" and len(standing.alert.after) > 1


def place(standing: Standing, value: str) -> str:
    field = spoken(standing.alert.field)
    return f"{field} {plain(value)}" if value else f"no known {field}"
