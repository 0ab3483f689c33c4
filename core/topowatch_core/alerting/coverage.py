"""Keeps the promise that a sure answer differs from its record only where an alert says so."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.alerting.comparison import Key
from topowatch_core.alerting.ledger import Ledger
from topowatch_core.alerts import Alert
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.quality.findings import quality_alert

DEFAULT_PHASE = "default_phase"


def unexplained(estimate: Estimate, ledger: Ledger, now: int) -> set[Key]:
    """The answers that differ from a record, with no alert on the subject or on what supplies it."""
    district, beliefs, entries, found = estimate.layout.district, estimate.beliefs, ledger.entries, set()
    switched = {
        district.get(node)
        for switch, ends in zip(estimate.records.switches, estimate.layout.ends, strict=True)
        if (switch.switch_id, "state") in entries
        for node in ends
    } - {None}
    for key, comparison in ledger.differences(estimate, now):
        subject, field = key
        if ledger.tells(estimate, key, comparison):
            continue
        if field in ("phase", "transformer"):
            channels = estimate.register.channels[subject]
            transformer, feeder = beliefs.transformer[channels[0]], beliefs.feeder[channels[0]]
            is_elsewhere = (subject, "feeder") in entries or district.get(feeder) in switched
            if is_elsewhere and (field == "transformer" or beliefs.rephased[channels].any()):
                continue
            is_default = field == "phase" and comparison.recorded in estimate.names(transformer).placeholders
            if is_default and (transformer or estimate.records.area, DEFAULT_PHASE) in entries:
                continue
        found.add(key)
    return found


def default_phase_alerts(estimate: Estimate, ledger: Ledger, since: int, now: int) -> Iterator[Alert]:
    """One for each transformer where a recorded phase was filled in by default, in place of one a meter."""
    beliefs, register, area = estimate.beliefs, estimate.register, estimate.records.area
    defaults = {
        name: names.placeholders for name, names in estimate.phase_names.items() if names.placeholders
    }
    for key in [key for key in sorted(ledger.entries) if key[1] == DEFAULT_PHASE]:
        if key[0] not in {name or area for name in defaults}:
            yield ledger.withdraw(key, now)
    wrong = (register.phase >= 0) & (register.phase != beliefs.phase)
    for transformer, values in sorted(defaults.items()):
        subject = transformer or area
        if (subject, DEFAULT_PHASE) not in ledger.entries and estimate.names(transformer).basis != "nothing":
            records = (
                register.records[c] for c in np.flatnonzero(wrong & (beliefs.transformer == transformer))
            )
            meter_ids = sorted({record.meter_id for record in records if record.phase in values})
            detail = f"{' and '.join(values)} on record, and mostly wrong"
            yield from ledger.enter(
                quality_alert(area, subject, DEFAULT_PHASE, detail, since, now, meter_ids), ""
            )
