"""What the tracker of one area tells that of another about the meters and switches that go there."""

from collections import Counter
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from topowatch_core.estimate.beliefs import Beliefs, PhaseNames, SwitchBelief
from topowatch_core.estimate.findings import Placement, SwitchStates
from topowatch_core.numerics import Ints
from topowatch_core.records import AreaRecords
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.schema import SavedAlert, SavedNames, SavedSwitch, Strict
from topowatch_core.tracker.storage import converted, entries_of, saved_entry


class Conclusions(Strict):
    first: int
    beliefs: dict[str, list[Any]]
    """By column, for the channels in the order in which they were asked for."""
    switches: dict[str, SavedSwitch]
    phase_names: dict[str, SavedNames]
    alerts: list[SavedAlert]


def conclusions_on(
    knowledge: Knowledge, channels: Ints, leaving: Ints, successor: AreaRecords
) -> Conclusions:
    """On some `channels` of all those `leaving` for the successor."""
    estimate, beliefs = knowledge.estimate, knowledge.estimate.beliefs
    meter_ids = [estimate.register.meter_ids[channel] for channel in channels.tolist()]
    sizes, going = Counter(beliefs.transformer.tolist()), Counter(beliefs.transformer[leaving].tolist())
    whole = {name for name, count in going.items() if 2 * count > sizes[name]}
    # A meter that leaves without its transformer is placed afresh. Unless it never fitted here, it has moved.
    alone = np.flatnonzero([name not in whole for name in beliefs.transformer[channels].tolist()])
    own = Beliefs(**{column.name: getattr(beliefs, column.name)[channels] for column in fields(Beliefs)})
    since = np.where(own.outsider[alone], 0, knowledge.window.stop)
    own = own.with_values(alone, **vars(Beliefs().widened(len(alone))) | {"since": since})
    switches = {
        switch.switch_id: estimate.switches[switch.switch_id]
        for switch in successor.switches
        if switch.switch_id in estimate.switches and estimate.switches[switch.switch_id].confidence
    }
    subjects = {*meter_ids, *switches, *whole}
    return Conclusions(
        knowledge.schedule.first,
        {name: column.tolist() for name, column in vars(own).items()},
        converted(switches, dict[str, SavedSwitch]),
        converted({name: estimate.names(name) for name in whole}, dict[str, SavedNames]),
        [saved_entry(entry) for key, entry in sorted(knowledge.ledger.entries.items()) if key[0] in subjects],
    )


def let_go(knowledge: Knowledge, channels: Ints, told: list[Conclusions]) -> None:
    """What has been handed over no longer takes part in any fit, and its alerts are the successor's."""
    blank = vars(Beliefs().widened(len(channels))) | {"since": knowledge.window.stop}
    knowledge.estimate.apply(Placement(channels, blank))
    for alert in (alert for conclusions in told for alert in conclusions.alerts):
        knowledge.ledger.entries.pop((alert.subject, alert.field), None)
    knowledge.forget_fits()


def adopt(knowledge: Knowledge, channels: Ints, told: Conclusions) -> None:
    """`channels` are this area's columns for those of the conclusions, or -1."""
    estimate, schedule, known = knowledge.estimate, knowledge.schedule, channels >= 0
    values = {name: np.array(column, object)[known] for name, column in told.beliefs.items()}
    names = {name: PhaseNames(**msgspec.structs.asdict(saved)) for name, saved in told.phase_names.items()}
    switches = {
        name: SwitchBelief(**msgspec.structs.asdict(saved))
        for name, saved in told.switches.items()
        if name in estimate.switches
    }
    estimate.apply(SwitchStates(switches))
    estimate.apply(Placement(channels[known], values, names))
    knowledge.ledger.entries |= entries_of(told.alerts)
    knowledge.window.take_late()  # they have been judged
    schedule.backlog = None
    schedule.first = min(schedule.first or told.first, told.first)
    schedule.last_survey = schedule.last_survey or schedule.first
    knowledge.forget_fits()
