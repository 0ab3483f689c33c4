"""How the estimate reads as an answer to "what is connected where"."""

from collections.abc import Container
from dataclasses import dataclass
from math import isnan
from typing import Any

from topowatch_core.estimate.estimate import Estimate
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


def topology(estimate: Estimate, unreported: Container[tuple[str, str]]) -> Topology:
    """`unreported` are the subjects and fields whose answers contradict a record with no alert yet."""
    beliefs, register, layout = estimate.beliefs, estimate.register, estimate.layout
    columns = (
        *(beliefs.transformer, beliefs.feeder, beliefs.phase),
        *(beliefs.transformer_confidence, beliefs.feeder_confidence, beliefs.phase_confidence),
        *(beliefs.epistemic, beliefs.aleatoric),
    )

    def answer(
        subject: str, field: str, value: str, chance: float, least: float = ANSWERS.least
    ) -> tuple[str, float]:
        chance = min(chance, ANSWERS.short_of_sure) if (subject, field) in unreported else chance
        return (value, stated(chance)) if value and chance >= least else ("", 0.0)

    channels = []
    for meter_id, terminal, transformer, feeder, phase, *chances, epistemic, aleatoric in zip(
        register.meter_ids, register.terminals, *(column.tolist() for column in columns), strict=True
    ):
        if meter_id in layout.meters:
            names, ceiling = (
                estimate.names(transformer),
                1 if feeder in layout.feeders else ANSWERS.short_of_sure,
            )
            found: list[tuple[Any, Any]] = [
                answer(meter_id, "transformer", transformer, chances[0]),
                answer(meter_id, "feeder", feeder, min(chances[1], ceiling)),
                answer(meter_id, "phase", PHASES[phase] if phase >= 0 else "", chances[2] * names.certainty),
            ]
            values, stated_chances = zip(*found, strict=True)
            doubts = (None if isnan(nats) else round(nats, 4) for nats in (epistemic, aleatoric))
            row: tuple[Any, ...] = (
                meter_id,
                TERMINALS[terminal],
                *values,
                *stated_chances,
                names.basis,
                *doubts,
            )
            channels.append(ChannelAnswer(*row))

    switches = []
    for switch_id, own in estimate.switches.items():
        belief = estimate.tallies.get(switch_id) or own
        state = state_name(bool(belief.closed))
        switches.append(
            SwitchAnswer(
                switch_id, *answer(switch_id, "state", state, belief.confidence, ANSWERS.least_for_switch)
            )
        )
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
