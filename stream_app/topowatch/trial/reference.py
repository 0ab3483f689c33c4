"""What the monitor finds in the untouched readings. A trial takes the surest of it for the truth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from topowatch.trial.survey import Survey
from topowatch_core import Alert, AreaRecords, Topology
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_core.readings import TERMINALS
from topowatch_core.records import OPEN
from topowatch_core.topology import ChannelAnswer

SURE = 0.9
"""A wrong reference counts as a miss, so a low bar errs against the monitor."""


@dataclass(frozen=True, slots=True)
class Place:
    """Blank is not known for sure."""

    transformer: str
    feeder: str
    phases: tuple[str, ...]  # by terminal; blank also for a terminal that sends nothing

    @property
    def section(self) -> str:
        return self.feeder or self.transformer


@dataclass(frozen=True, slots=True)
class Reference:
    places: dict[int, Place]
    """By a meter's place in the records: those that stayed where they were, and whose phases are sure."""
    joined: dict[str, set[str]]
    """Each feeder's neighbours across a switch that was not open throughout. Voltage hardly parts them."""
    named: set[str]
    """The transformers whose phases have names."""
    changes: list[tuple[str, int]]
    """Each feeder or transformer that a change touched, and when."""


def by_meter(topology: Topology) -> dict[str, list[ChannelAnswer]]:
    channels = defaultdict(list)
    for channel in topology.channels:
        channels[channel.meter_id].append(channel)
    return channels


def place_of(channels: Sequence[ChannelAnswer], sure: float = 0.0) -> Place:
    def agreed(field: str) -> str:
        names = {getattr(c, field) if getattr(c, f"{field}_confidence") >= sure else "" for c in channels}
        return names.pop() if len(names) == 1 else ""

    phases = {c.channel: c.phase for c in channels if c.phase_confidence >= sure}
    return Place(agreed("transformer"), agreed("feeder"), tuple(phases.get(t, "") for t in TERMINALS))


def reference(
    records: AreaRecords, survey: Survey, halfway: Topology, final: Topology, alerts: Sequence[Alert]
) -> Reference:
    unsettled = {alert.subject for alert in alerts if alert.kind in (*CHANGE_KINDS, "data_quality")}
    earlier, later, places = by_meter(halfway), by_meter(final), {}
    for k, meter in enumerate(records.meters):
        channels = later[meter.meter_id]
        place, then = place_of(channels, SURE), place_of(earlier[meter.meter_id])
        settled = survey.steady[k] and meter.meter_id not in unsettled
        sure = place.transformer and sum(map(bool, place.phases)) == len(channels)
        if settled and sure and then.transformer in ("", place.transformer):
            places[k] = place

    states = [{switch.switch_id: switch.state for switch in t.switches} for t in (halfway, final)]
    joined: dict[str, set[str]] = defaultdict(set)
    transformers = set(records.transformers())
    for switch in records.switches:
        ends = {switch.from_node, switch.to_node}
        is_open = all(state.get(switch.switch_id) == OPEN for state in states)
        if ends.isdisjoint(transformers) and (switch.switch_id in unsettled or not is_open):
            for end in ends:
                joined[end] |= ends
    named = {name for name, basis in final.phase_names.items() if basis != "nothing"}

    touches = {meter_id: {place_of(channels).section} for meter_id, channels in later.items()}
    touches |= {switch.switch_id: {switch.from_node, switch.to_node} for switch in records.switches}
    changes = [
        (section, alert.changed_at)
        for alert in alerts
        if alert.kind in CHANGE_KINDS
        for section in {alert.before, *touches.get(alert.subject, ())}
    ]
    return Reference(places, joined, named, changes)
