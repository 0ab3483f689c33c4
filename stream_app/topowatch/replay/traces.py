"""Keeps the alerts' traces packed, as the review stores them. As lists they take ten times the memory."""

from collections.abc import Iterable
from dataclasses import replace

from topowatch.review.formats import AlertEntry
from topowatch_core import Alert

Traces = dict[tuple[str, int], bytes]
"""The packed evidence, by an alert's id and the moment of its detection: one id may be detected again."""


def without_traces(alerts: Iterable[Alert], traces: Traces) -> list[Alert]:
    """`traces` gains what they lose."""
    bare = []
    for alert in alerts:
        if alert.evidence.trace:
            traces.setdefault((alert.id, alert.detected_at), AlertEntry.of(alert).evidence)
            alert = replace(alert, evidence=replace(alert.evidence, trace=None))
        bare.append(alert)
    return bare


def by_id(alerts: Iterable[Alert], traces: Traces) -> dict[str, bytes]:
    """Of these alerts, which have an id each."""
    keys = ((alert.id, alert.detected_at) for alert in alerts)
    return {key[0]: traces[key] for key in keys if key in traces}
