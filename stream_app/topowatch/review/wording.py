"""Alerts in plain words."""

from datetime import UTC, datetime

from topowatch.review.standing import Standing
from topowatch_core.records import CLOSED, OPEN

KINDS = {
    "switch_change": "Switch change",
    "phase_change": "Phase change",
    "feeder_change": "Feeder change",
    "record_mismatch": "Wrong record",
    "data_quality": "Data quality",
}
STATUSES = {
    "open": "Open",
    "field_check": "Field check",
    "accepted": "Accepted",
    "confirmed": "Confirmed",
    "rejected": "Rejected",
    "closed": "Closed itself",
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
PLOT_CAPTION = (
    "Voltages are shown less the level that all meters share. The shaded gap is thin where two are"
    " connected together."
)
UNNAMED_PHASES = (
    "Where neither the field nor a clear majority of records says which phase is A, B or C, phases are"
    " numbered groups within each transformer."
)
_CAUSES = {
    "unknown_meter": "Meter {} sends readings, but the records do not list it, so they are rejected.",
    "implausible_value": "Meter {} reports values that cannot be voltages. They are not used.",
    "wrong_scale": "Meter {} reports voltages on the wrong scale, as happens after a firmware update.",
    "stuck_value": "Meter {} keeps reporting the same value. It is left out until it moves again.",
    "clock_offset": "Meter {} follows its neighbours with a shift in time: its clock is off.",
    "wrong_clock": "Meter {} stamps its readings far from everyone else's time. They are not used.",
    "conflicting_values": "Meter {} has sent different values for one and the same reading.",
    "no_voltage": "Meter {} reports no voltage, while its neighbours do.",
    "silent": "No readings arrive from area {}.",
    "monitor_failed": "The monitor of area {} has failed and is set aside. Its readings are kept.",
    "outage": "{} went dark. That is an outage, and no change of topology.",
    "supply_fault": (
        "Several channels at {} collapsed or swung apart together, as with a blown fuse or a broken neutral."
        " The grid is at fault, not the meters."
    ),
    "fits_nowhere": "Meter {} follows no other meter of its area. It may be recorded in the wrong one.",
}


def moment(when: int | datetime) -> str:
    when = datetime.fromtimestamp(when, UTC) if isinstance(when, int) else when.astimezone(UTC)
    return when.isoformat(" ", "minutes")[:16]


def percent(probability: float) -> str:
    """Never rounded up to a certainty."""
    return "> 99.9%" if probability > 0.999 else f"{probability:.1%}"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def finding(standing: Standing) -> str:
    """A few words for a row of the queue."""
    alert = standing.alert
    if alert.kind == "data_quality":
        return spoken(alert.field).capitalize()
    before, after = standing.before or "blank", standing.after or "none"
    if standing.proposal != standing.after:
        after += f" (now {standing.proposal})"
    if alert.kind == "record_mismatch":
        return f"{alert.field.capitalize()}: recorded {before}, observed {after}"
    return f"{alert.field.capitalize()}: {before} → {after}"


def sentence(standing: Standing) -> str:
    alert = standing.alert
    subject, when = alert.subject, f"{moment(alert.changed_at)} UTC"
    if alert.kind == "data_quality":
        cause = _CAUSES.get(alert.field)
        told = cause.format(subject) if cause else f"{subject}: {spoken(alert.field)}."
        if subject == alert.area and told.startswith("Meter "):
            told = f"Many meters of area {subject} have one fault at once: {spoken(alert.field)}."
        return f"{told} It began around {when}{f' ({alert.after})' if alert.after else ''}."
    if alert.field == "state":
        sides = {OPEN: "gone their own ways", CLOSED: "moved as one"}.get(alert.after, "changed")
        if alert.kind == "switch_change":
            verb = "opened" if alert.after == OPEN else "closed"
            since = f"Since then the voltages on its two sides have {sides}."
            return f"Switch {subject} {verb} around {when}. {since}"
        return (
            f"Switch {subject} is recorded as {alert.before}, but it is {alert.after}: for as long as it has"
            f" been watched, the voltages on its two sides have {sides}."
        )
    old, new = place(standing, standing.before), place(standing, standing.after)
    if has_terminals(standing):
        terminals = f"terminals of meter {subject}"
        if alert.kind == "record_mismatch":
            return f"The {terminals} are recorded on {old}, but their voltages follow {new}."
        return f"Around {when} the voltages at the {terminals} stopped following {old} and took to {new}."
    if alert.kind == "record_mismatch":
        return (
            f"Meter {subject} is recorded on {old}, but for as long as it has been watched its voltage has"
            f" followed the meters on {new}."
        )
    return (
        f"Around {when} the voltage of meter {subject} stopped following the meters on {old}"
        f" and began to follow those on {new}."
    )


def has_terminals(standing: Standing) -> bool:
    """The alert gives a phase for each of several terminals."""
    return standing.alert.field == "phase" and len(standing.alert.after) > 1


def place(standing: Standing, value: str) -> str:
    return f"{standing.alert.field} {value}" if value else f"no known {standing.alert.field}"
