"""Traces a network's sections: what lies between switches.

    T1 ── S1 ──┬──┬── S2 ──┬── S3 ── T2
               m  m        m

This has the busbars T1 and T2, and the feeders F-S1 and F-S3. A section is named after the first switch
on its way to the nearest transformer, open or not, so that no switching renames it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.records import CLOSED, OPEN, SwitchRecord
from topowatch_core.tracing.network import Network, NetworkSwitch, components


@dataclass(frozen=True, slots=True)
class Tracing:
    sections: list[str]  # [nodes]
    transformers: list[str]
    """Those that work in parallel on one busbar go by the first one's name."""
    switches: list[SwitchRecord]
    """Between different sections. A cable that leaves a busbar without a switch stands in for one."""
    supply: dict[str, str]
    """Section -> its transformer, through the switches that are not open."""
    reach: dict[str, str]
    """Section -> the nearest transformer that switching could give it. The other sections are islands."""


def trace(network: Network, metered: Sequence[int]) -> Tracing:
    """`metered` are the nodes that have meters."""
    busbars = {node: name for name, node in sorted(network.transformers, reverse=True)}
    part, heads = _parts(network, busbars, metered)
    switches = [s for s in (*network.switches, *heads) if part[s.ends[0]] != part[s.ends[1]]]
    sources = dict(sorted(((part[node], name) for node, name in busbars.items()), key=lambda pair: pair[1]))

    names, reach, supply = dict(sources), dict(sources), dict(sources)
    for near, switch, far in _outwards(sources, switches, part):
        names[far], reach[far] = f"F-{switch.switch_id}", reach[near]
    for near, _, far in _outwards(sources, [s for s in switches if s.state != OPEN], part):
        supply[far] = supply[near]
    if network.node_numbers is not None:
        by_number = sorted(zip(network.node_numbers, part, strict=True), reverse=True)
        names = {section: f"F{number}" for number, section in by_number} | sources
    names = {section: names.get(section) or f"island-{section}" for section in set(part)}
    # Which way a switch is drawn must change nothing: its `from` is the end nearer to a transformer.
    rank = {section: k for k, section in enumerate(reach)}
    records = []
    for switch in switches:
        ends = [part[node] for node in switch.ends]
        if network.node_numbers is None:
            ends.sort(key=lambda section: rank.get(section, 0))
        records.append(SwitchRecord(switch.switch_id, names[ends[0]], names[ends[1]], switch.state))
    return Tracing(
        [names[section] for section in part],
        list(sources.values()),
        records,
        {names[section]: name for section, name in supply.items()},
        {names[section]: name for section, name in reach.items()},
    )


def without_dead_ends(switches: Sequence[SwitchRecord], used: Collection[str]) -> list[SwitchRecord]:
    """Leaves out the switches that lead to no `used` section: no voltage can show their state."""
    at = defaultdict(set)
    for switch in switches:
        at[switch.from_node].add(switch)
        at[switch.to_node].add(switch)
    waiting = list(at)
    while waiting:
        section = waiting.pop()
        beyond = {end for s in at[section] for end in (s.from_node, s.to_node)} - {section}
        if section not in used and len(beyond) == 1:
            at[other := beyond.pop()] -= at[section]
            at[section] = set()
            waiting.append(other)
    return [switch for switch in switches if switch in at[switch.from_node]]


def _parts(
    network: Network, busbars: Collection[int], metered: Sequence[int]
) -> tuple[list[int], list[NetworkSwitch]]:
    """Each node's section as a number, and the cables that stand in for a feeder's switch."""
    at_busbar = np.isin(network.cables, list(busbars))
    part = components(network.nodes, network.cables[~at_busbar.any(axis=1)])
    leaving = np.flatnonzero(at_busbar.sum(axis=1) == 1)
    ends: NDArray = np.where(at_busbar[leaving, :1], network.cables[leaving], network.cables[leaving, ::-1])
    pairs = {(int(busbar), int(part[node])) for busbar, node in ends}
    touches, with_meters = Counter(section for _, section in pairs), set(part[list(metered)].tolist())
    # What has no meter, as the cable to a feeder's fuse, is part of the busbar.
    merged = np.arange(network.nodes)
    for busbar, section in pairs:
        if touches[section] == 1 and section not in with_meters:
            merged[section] = part[busbar]
    taken, heads = Counter(switch.switch_id for switch in network.switches), []
    for cable, (busbar, node) in zip(leaving.tolist(), ends.tolist(), strict=True):
        taken[name := network.cable_ids[cable]] += 1
        heads.append(NetworkSwitch(name + f"#{taken[name]}" * (taken[name] > 1), (busbar, node), CLOSED))
    return merged[part].tolist(), heads


def _outwards(
    sources: Iterable[int], switches: Iterable[NetworkSwitch], part: Sequence[int]
) -> Iterator[tuple[int, NetworkSwitch, int]]:
    """Each section once, with the switch and the section before it: fewest switches first, then by id."""
    beyond = defaultdict(list)
    for switch in switches:
        near, far = (part[node] for node in switch.ends)
        beyond[near].append((near, switch, far))
        beyond[far].append((far, switch, near))
    front = reached = set(sources)
    while front:
        steps = sorted((step for near in front for step in beyond[near]), key=lambda step: step[1].switch_id)
        front = set()
        for near, switch, far in steps:
            if far not in reached:
                reached.add(far)
                front.add(far)
                yield near, switch, far
