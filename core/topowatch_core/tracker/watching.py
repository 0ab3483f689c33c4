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
from topowatch_core.switches.watch import SuspectLinks, SwitchingTest, suspect_links
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.passes import Pass


def watch(knowledge: Knowledge, methods: Methods, start: int, stamps: Ints) -> list[Alert]:
    """The intervals from `start` on, whose newest readings' times are `stamps`."""
    alerts: list[Alert] = []
    done = start
    while (recent := knowledge.recent) and len(recent.model.sites) > 1:
        estimate, model, stride = knowledge.estimate, recent.model, recent.model.baseline.stride
        spans = model.spans(done // stride, (start + len(stamps)) // stride)
        if not len(spans.ends) and not knowledge.holds.any_ended("not proved yet", spans.stop * stride):
            break
        recent.cover(done // stride - model.look_back, spans.stop)
        meters = MeterWatch(estimate, recent, knowledge.holds, knowledge.schedule.first)
        suspicions: dict[int, list[Suspicion]] = defaultdict(list)
        watched = (model.place >= 0) & meters.has_begun(spans.stop)
        for suspicion in screen(recent, spans, np.flatnonzero(watched)):
            suspicions[suspicion.end].append(suspicion)
        links: dict[int, list[SuspectLinks]] = defaultdict(list)
        for suspects in suspect_links(estimate, knowledge.links, recent, spans) if knowledge.links else ():
            links[suspects.end].append(suspects)
        for end in range(done // stride + 1, spans.stop + 1):
            done, now = end * stride, int(stamps[end * stride - 1 - start])
            # Switches first: one that moved explains the meters beside it.
            switched: set[str] = set()
            for suspects in links.get(end, ()):
                switched |= _test_links(knowledge, recent, suspects, now, alerts)
            if switched:
                refit = Pass(knowledge, methods, done, now)
                refit.refit(switched)
                refit.publish()
                break
            if knowledge.holds.any_ended("not proved yet", done):
                alerts += knowledge.accept(meters.follow(end), now)
            if end in suspicions:
                alerts += knowledge.accept(meters.consider(suspicions[end]), now)
        else:
            break
    return alerts


def _test_links(
    knowledge: Knowledge, recent: Recent, suspects: SuspectLinks, now: int, alerts: list[Alert]
) -> set[str]:
    """The transformers that it finds rearranged."""
    assert knowledge.links
    estimate, links, stride = knowledge.estimate, knowledge.links, recent.model.baseline.stride
    test = SwitchingTest(estimate, links, suspects, recent)
    if not (found := test.conclude()):
        return set()
    (switching, flipped), supply = found, estimate.arrangement.supply
    alerts += knowledge.accept([switching], now)
    knowledge.links, nodes = (
        links.after(estimate, flipped, suspects.end * stride),
        links.graph.around(estimate, flipped),
    )
    transformers = {
        each[node] for each in (supply, estimate.arrangement.supply) for node in nodes if node in each
    }
    for transformer in transformers:
        knowledge.holds.add(Hold("rearranged", transformer, switching.onset + IDENTIFICATION.settling))
    return transformers
