"""The quick work: takes the suspect switches and meters of a run of rows in order of time."""

from collections import defaultdict

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.estimate.holds import Hold
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.meter_changes.screen import Suspicion, screen
from topowatch_core.meter_changes.watch import MeterWatch
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Ints
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.switches.watch import SwitchingTest, suspect_districts
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.passes import Pass


def watch(knowledge: Knowledge, methods: Methods, start: int, stamps: Ints) -> list[Alert]:
    """The intervals from `start` on, whose newest readings' times are `stamps`."""
    alerts: list[Alert] = []
    done = start
    while (recent := knowledge.recent) and len(recent.model.sites) > 1:
        estimate, model, stride = knowledge.estimate, recent.model, recent.model.baseline.stride
        spans = Spans(done // stride, (start + len(stamps)) // stride)
        if not len(spans.ends) and not knowledge.holds.any_ended("not proved yet", spans.stop * stride):
            break
        recent.cover(done // stride - model.look_back, spans.stop)
        meters = MeterWatch(estimate, recent, knowledge.holds, knowledge.schedule.first)
        suspicions: dict[int, list[Suspicion]] = defaultdict(list)
        for suspicion in screen(recent, spans, np.flatnonzero(model.place >= 0)):
            suspicions[suspicion.end].append(suspicion)
        districts = suspect_districts(estimate, knowledge.links, recent, spans) if knowledge.links else []
        for end in range(done // stride + 1, spans.stop + 1):
            done, now = end * stride, int(stamps[end * stride - 1 - start])
            # Switches first: one that moved explains the meters beside it.
            switched: set[str] = set()
            for district in (district for at, district in districts if at == end):
                switched |= _test_district(knowledge, recent, district, end, now, alerts)
            if switched:
                refit = Pass(knowledge, methods, done, now)
                refit.refit(switched)
                refit.publish()
                break
            alerts += knowledge.accept(meters.follow(end), now)
            alerts += knowledge.accept(meters.consider(suspicions[end]), now)
        else:
            break
    return alerts


def _test_district(
    knowledge: Knowledge, recent: Recent, district: int, end: int, now: int, alerts: list[Alert]
) -> set[str]:
    """The transformers that it finds rearranged."""
    assert knowledge.links
    estimate, stride = knowledge.estimate, recent.model.baseline.stride
    test = SwitchingTest(estimate, knowledge.links, district, recent, end)
    if not (found := test.conclude()):
        for node in test.district.nodes if test.in_doubt() else ():
            knowledge.holds.add(Hold("switch in doubt", node, (end + SWITCHES.doubt_hold_rows) * stride))
        return set()
    (switching, links), supply = found, estimate.arrangement.supply
    alerts += knowledge.accept([switching], now)
    knowledge.links = links.without_backfed(estimate)
    transformers = {
        each.get(node, "")
        for each in (supply, estimate.arrangement.supply)
        for node in test.district.nodes
        if node in each
    }
    for node in test.district.nodes:
        knowledge.holds.release("switch in doubt", node)
    for transformer in transformers:
        knowledge.holds.add(Hold("rearranged", transformer, switching.onset + IDENTIFICATION.settling))
    return transformers
