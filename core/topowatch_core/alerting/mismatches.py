"""Reports the records that the voltages surely contradict, each once."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.alerting.comparison import OUTSIDER
from topowatch_core.alerting.evidence import evidence_of
from topowatch_core.alerting.ledger import Ledger
from topowatch_core.alerts import Alert, Kind
from topowatch_core.estimate.answers import stated
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Support
from topowatch_core.prediction.likelihood import misfits
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.support import meter_support
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.switches.links import Links

SHOWN_ROWS = 192


def mismatch_alerts(
    estimate: Estimate, ledger: Ledger, recent: Recent, links: Links | None, first: int, stop: int, now: int
) -> Iterator[Alert]:
    """From the intervals `first` to `stop`. `now` is in epoch seconds."""
    end = stop // recent.model.baseline.stride
    for (subject, field), found in ledger.unreported(estimate, stop).items():
        if not found.is_sure or (since := ledger.wrong_since(subject, first, stop)) is None:
            continue
        recent.cover(end - SHOWN_ROWS, end)
        if field == "state":
            support = _switch_support(estimate, recent, links, subject, end) if links else Support()
        else:
            support = _meter_support(estimate, recent, estimate.register.channels[subject], field, end)
        claim = subject, field, found.recorded, found.observed
        changed_at = now if field == OUTSIDER else min(since * INTERVAL_SECONDS, now)
        evidence = evidence_of(support, estimate.register, subject)
        kind: Kind = "data_quality" if field == OUTSIDER else "record_mismatch"
        alert = Alert(
            kind, estimate.records.area, *claim, changed_at, now, stated(found.confidence), "", evidence
        )
        yield from ledger.enter(alert, found.recorded)


def _switch_support(estimate: Estimate, recent: Recent, links: Links, switch_id: str, end: int) -> Support:
    zone_voltage = links.rows(estimate, recent, end - SHOWN_ROWS, end).levels
    intervals = recent.model.baseline.interval_of(np.arange(end - zone_voltage.shape[1], end))
    return links.support(list(estimate.switches).index(switch_id), links.gaps, zone_voltage, intervals, {})


def _meter_support(estimate: Estimate, recent: Recent, channels: list[int], field: str, end: int) -> Support:
    """Against the site that suits it best among those where its record puts it."""
    beliefs, register, model, start = estimate.beliefs, estimate.register, recent.model, end - SHOWN_ROWS
    channel = max(channels, key=lambda c: field == "phase" and 0 <= register.phase[c] != beliefs.phase[c])
    if field == OUTSIDER:
        return Support({"error_over_usual": round(model.noise(channel).error / model.usual_noise.error, 1)})
    places = model.places
    phase = register.phase[channel] if field == "phase" else beliefs.phase[channel]
    if field == "phase":
        there = (places.transformer == beliefs.transformer[channel]) & (places.phase == phase)
        nearby = there & (places.feeder == beliefs.feeder[channel])
        there = nearby if nearby.any() else there
    else:
        there = (getattr(places, field) == getattr(register, field)[channel]) & (places.phase == phase)
    candidates = np.append(model.sites[there[model.place[model.sites]]], channel)
    volts = np.sqrt(
        misfits(recent.voltage(start, end)[[channel]], recent.predicted(start, end)[candidates])[0]
    )
    scores, rival = {"volts_off_observed": round(float(volts[-1]), 2)}, -1
    if len(candidates) > 1:
        rival = int(candidates[volts[:-1].argmin()])
        scores["volts_off_recorded"] = round(float(volts[:-1].min()), 2)
    return meter_support(recent, channel, rival, channel, (start, start, end), scores)
