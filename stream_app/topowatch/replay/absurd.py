"""Refuses a result that nobody can have meant, and names its likely cause."""

from topowatch.errors import BadInput
from topowatch.replay.findings import Findings

LEAST_USED = 0.05
"""Of the readings that reached a monitor, repeats apart."""
_CAUSES = {
    "conflicting_values": "most stamps have several voltages; name the column with the time of day, the "
    "channel or the meter with --columns",
    "no_voltage": "nearly all voltages are 0; check which column holds them, and name it with --columns",
    "wrong_scale": "the voltages are 10 or more times too high; give --scale",
    "implausible_value": "no supply gives such voltages; check the column, or give --scale",
    "wrong_clock": "the stamps are far apart; check --date-order and --date-format",
}


def refuse_if_absurd(findings: Findings, source: str) -> None:
    """With a state the counts are those of all replays, so a file that is given again is no such case."""
    lost = {
        reason: count
        for reason, count in findings.unused.items()
        if reason != "repeat" and reason not in findings.skipped
    }
    if lost and findings.used <= LEAST_USED * sum(lost.values()):
        reason = max(lost, key=lost.__getitem__)
        cause = _CAUSES.get(reason, f"most were left out as {reason.replace('_', ' ')}; check the export")
        raise BadInput(f"{source}: {findings.used:,} of {findings.readings:,} readings can be used: {cause}")
