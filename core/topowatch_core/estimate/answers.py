"""How the estimate reads as an answer to "what is connected where"."""

from collections.abc import Container
from dataclasses import dataclass
from itertools import repeat
from math import isnan

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Floats, Names, codes_of
from topowatch_core.readings import TERMINALS
from topowatch_core.records import CLOSED, OPEN, PHASES
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology


@dataclass(frozen=True)
class AnswerParameters:
    least: float = 0.6
    """Below this probability an answer is a guess, and is left blank."""
    least_for_switch: float = 0.95
    """More than the records can give by themselves: a state that voltage cannot show stays undecided."""
    sure: float = 0.99
    """From here on users act on an answer."""
    short_of_sure: float = 0.98
    """The most for a feeder that no record names, which may be a branch of one or two taken for one; and
    for an answer that contradicts a record before an alert has said so."""
    most: float = 0.999
    """No model of a real grid is good for more than three nines."""


ANSWERS = AnswerParameters()
_LETTERS = np.array([*PHASES, ""], object)


def channel_answers(estimate: Estimate) -> dict[str, tuple[Names, Floats]]:
    """By field, [channels] twice: the answer or a blank, and its probability or 0."""
    beliefs, layout = estimate.beliefs, estimate.layout
    transformers, transformer = codes_of(beliefs.transformer)
    name_certainty = np.array([estimate.names(name).certainty for name in transformers], float)[transformer]
    is_listed = np.array([meter_id in layout.meters for meter_id in estimate.register.meter_ids], bool)
    ceiling = np.where([feeder in layout.feeders for feeder in beliefs.feeder], 1, ANSWERS.short_of_sure)

    def decided(values: Names, chances: Floats) -> tuple[Names, Floats]:
        is_decided = is_listed & (values != "") & (chances >= ANSWERS.least)
        return np.where(is_decided, values, ""), np.where(is_decided, chances, 0)

    return {
        "transformer": decided(beliefs.transformer, beliefs.transformer_confidence),
        "feeder": decided(beliefs.feeder, np.minimum(beliefs.feeder_confidence, ceiling)),
        "phase": decided(_LETTERS[beliefs.phase], beliefs.phase_confidence * name_certainty),
    }


def topology(estimate: Estimate, unreported: Container[tuple[str, str]]) -> Topology:
    """`unreported` are the subjects and fields whose answers contradict a record with no alert yet."""
    beliefs, register, layout = estimate.beliefs, estimate.register, estimate.layout
    answers = channel_answers(estimate)

    def confidence(subject: str, field: str, chance: float) -> float:
        return stated(min(chance, ANSWERS.short_of_sure) if (subject, field) in unreported else chance)

    rows = zip(
        register.meter_ids,
        [TERMINALS[terminal] for terminal in register.terminals],
        *(values.tolist() for values, _ in answers.values()),
        *(
            list(map(confidence, register.meter_ids, repeat(field), chances.tolist()))
            for field, (_, chances) in answers.items()
        ),
        [estimate.names(transformer).basis for transformer in beliefs.transformer],
        *(
            [None if isnan(nats) else round(nats, 4) for nats in doubts.tolist()]
            for doubts in (beliefs.epistemic, beliefs.aleatoric)
        ),
        strict=True,
    )
    channels = [ChannelAnswer(*row) for row in rows if row[0] in layout.meters]

    switches = []
    for switch_id, own in estimate.switches.items():
        belief = estimate.tallies.get(switch_id) or own
        state = state_name(bool(belief.closed))
        if belief.confidence >= ANSWERS.least_for_switch:
            switches.append(SwitchAnswer(switch_id, state, confidence(switch_id, "state", belief.confidence)))
        else:
            switches.append(SwitchAnswer(switch_id, "", 0.0))
    pairs = zip(beliefs.feeder, beliefs.transformer, strict=True)
    supply = {feeder: transformer for feeder, transformer in pairs if feeder} | estimate.arrangement.supply
    return Topology(
        estimate.records.area,
        tuple(channels),
        tuple(switches),
        {
            name: estimate.names(name).basis
            for name in sorted(layout.transformers | estimate.phase_names.keys())
        },
        dict(sorted(supply.items())),
    )


def state_name(closed: bool) -> str:
    return CLOSED if closed else OPEN


def stated(probability: float) -> float:
    """A confidence as users see it."""
    return round(1000 * min(float(probability), ANSWERS.most)) / 1000
