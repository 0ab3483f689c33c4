"""A European town: low-voltage streets around a few transformers, with ties and bars between them.

T1 ─/─ F1 ─/─ F8 ─/ ─ F3 ─/─ T2          ─/─ closed, ─/ ─ open
 ├─/─ F2 ─/─ bar ─/ ─ F5 ─/──┘
 ⋮            └─/─ F9
"""

from dataclasses import dataclass, replace

import numpy as np

from topowatch_sim.grids.builder import ALUMINIUM_150, Builder, Street
from topowatch_sim.grids.grid import Grid
from topowatch_sim.scenario import ScenarioError

TRANSFORMERS, FEEDERS, HOMES = 2, 7, 135
LINE_VOLTS = 230 * 3**0.5
SHORT_CIRCUIT_VA = (10e6, 15.75e6)
"""400 and 630 kVA at 4%."""
RX_RATIO = 0.3
STREET = Street(lead_metres=(20, 160), spacing_metres=(15, 45), connections_per_joint=(1, 3), branching=0.15)
TAIL = replace(STREET, lead_metres=STREET.spacing_metres)
TIE_METRES = 30
SMALLEST_FEEDER = 2
OUTSIDE_HOMES = 40
SMALL_SHORT_CIRCUIT_VA = (1.9e6, 3.75e6)
"""25 and 50 kVA a phase at 4%."""
SMALL_HOMES_PER_PHASE = 3
"""On average, beside the two that each has."""
LANE = Street(lead_metres=(10, 60), spacing_metres=(20, 60), connections_per_joint=(1, 2), branching=0.0)


@dataclass(slots=True)
class _Feeder:
    transformer: str
    name: str
    homes: int
    end: int = 0


def build_town(builder: Builder) -> Grid:
    spec, rng = builder.spec, builder.rng
    count = spec.transformers or TRANSFORMERS
    names = [f"T{builder.index * count + k + 1}" for k in range(count)]
    feeders = [feeder for name in names for feeder in _share_out(builder, name)]

    # The longest feeders give up their far part, which another feeder can then take over.
    by_size = sorted(feeders, key=lambda feeder: -feeder.homes)
    cuts = spec.ties + len(spec.bars)
    donors, partners = by_size[:cuts], by_size[cuts:]
    if len(partners) < spec.ties + sum(switches - 2 for switches in spec.bars):
        raise ScenarioError("grid: too few feeders for these ties and bars; add feeders or lower grid.ties")
    tails = [donor.homes * 2 // 5 or 1 for donor in donors]
    for donor, homes in zip(donors, tails, strict=True):
        donor.homes -= homes
    for name in names:
        builder.transformer(name, rng.choice(SHORT_CIRCUIT_VA), RX_RATIO)
    for feeder in feeders:
        feeder.end = builder.street(builder.busbars[feeder.transformer], feeder.name, feeder.homes, STREET)

    for k, (donor, homes) in enumerate(zip(donors, tails, strict=True)):
        number = 1 + sum(feeder.transformer == donor.transformer for feeder in feeders + donors[:k])
        name = f"{donor.transformer}-F{number}"
        if k < spec.ties:
            open_from, open_count = builder.street(donor.end, name, homes, TAIL), 1
        else:
            open_from = builder.extend(donor.end, f"{name}-BAR", ALUMINIUM_150, TAIL.lead_metres)
            builder.street(open_from, name, homes, TAIL)
            open_count = spec.bars[k - spec.ties] - 2
        for turn in range(k, k + open_count):
            across = turn % 2 == 0
            partner = max(partners, key=lambda feeder: (feeder.transformer != donor.transformer) == across)
            partners.remove(partner)
            builder.cable(open_from, partner.end, ALUMINIUM_150, TIE_METRES, closed=False)
    for k, phases in enumerate(spec.small_transformers):
        _add_small(builder, f"P{builder.index * len(spec.small_transformers) + k + 1}", phases)
    return builder.finish(LINE_VOLTS, _add_strays(builder) if spec.strays else frozenset())


def _share_out(builder: Builder, transformer: str) -> list[_Feeder]:
    homes, count = builder.spec.homes or HOMES, builder.spec.feeders or FEEDERS
    if homes < SMALLEST_FEEDER * count:
        raise ScenarioError(f"grid: {homes} homes are too few for {count} feeders; lower grid.feeders")
    weights = builder.rng.dirichlet(np.full(count, 2.0))
    sizes = SMALLEST_FEEDER + builder.rng.multinomial(homes - SMALLEST_FEEDER * count, weights)
    return [_Feeder(transformer, f"{transformer}-F{k + 1}", int(size)) for k, size in enumerate(sizes)]


def _add_small(builder: Builder, name: str, phases: int) -> None:
    rng, feeder = builder.rng, f"{name}-F1"
    busbar = builder.transformer(name, rng.choice(SMALL_SHORT_CIRCUIT_VA), RX_RATIO)
    if phases < 3:
        builder.conductors[name] = builder.conductors[feeder] = rng.permutation(3)[:phases].tolist()
    homes = SMALLEST_FEEDER + int(rng.geometric(1 / (1 + SMALL_HOMES_PER_PHASE * phases))) - 1
    builder.street(busbar, feeder, homes, LANE)


def _add_strays(builder: Builder) -> frozenset[str]:
    """Another area's transformer on the same medium voltage. Only the strays are metered."""
    first = len(builder.homes)
    busbar = builder.transformer("outside", SHORT_CIRCUIT_VA[0], RX_RATIO)
    builder.street(busbar, "outside-F1", OUTSIDE_HOMES, STREET)
    for home in first + builder.rng.permutation(OUTSIDE_HOMES)[builder.spec.strays :]:
        builder.homes[home] = replace(builder.homes[home], meter_id="")
    return frozenset({"outside", "outside-F1"})
