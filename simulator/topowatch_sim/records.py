"""The utility's records of a simulated grid, with the errors that a scenario plants in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from topowatch_core.records import CLOSED, OPEN, PHASES, AreaRecords, MeterRecord
from topowatch_sim.grids.grid import Grid
from topowatch_sim.scenario import RecordSpec, ScenarioError
from topowatch_sim.wiring import Wiring


def true_records(
    grid: Grid, area: str = "area-1", features: Sequence[dict[str, float]] = (), services: bool = False
) -> AreaRecords:
    """Faultless, and sorted by meter id, so that their order gives nothing away."""
    wiring = Wiring(grid)
    meters = [
        MeterRecord(
            home.meter_id,
            wiring.supply.get(wiring.section(k), ""),
            wiring.feeder(k),
            wiring.phases(k),
            service_transformer=wiring.service_transformer(k) if services else "",
            features=features[k] if features else {},
        )
        for k, home in enumerate(grid.homes)
        if home.meter_id
    ]
    return AreaRecords(area, tuple(sorted(meters, key=lambda m: m.meter_id)), wiring.true_switches())


def plant_errors(records: AreaRecords, grid: Grid, spec: RecordSpec, rng: np.random.Generator) -> AreaRecords:
    closed = _believed_closed(grid, spec.switches_wrong, rng)
    supply = grid.supply(closed, Wiring(grid).supply)

    def on(meter: MeterRecord, feeder: str) -> MeterRecord:
        return replace(meter, feeder=feeder, transformer=supply.get(feeder, meter.transformer))

    def share(part: float, among: Sequence[int]) -> list[int]:
        return rng.permutation(among)[: round(part * len(among))].astype(int).tolist()

    def other(names: Sequence[str], than: str, setting: str) -> str:
        if not (others := [name for name in names if name != than]):
            raise ScenarioError(f"records.{setting}: this grid has no other to record; set it to 0")
        return others[rng.integers(len(others))]

    meters = [
        on(m, other(grid.feeders, "", "strays") if m.feeder in grid.outside else m.feeder)
        for m in records.meters
    ]
    everyone = range(len(meters))

    confirmed = share(spec.phase_confirmed, everyone)
    unchecked = sorted(set(everyone) - set(confirmed))
    blank = share(spec.phase_blank, unchecked)
    for k in confirmed:
        meters[k] = replace(meters[k], phase_confirmed=True)
    for k in share(spec.phase_wrong, sorted(set(unchecked) - set(blank))):
        turn = rng.integers(1, 3)
        wrong = "".join(PHASES[(PHASES.index(letter) + turn) % 3] for letter in meters[k].phase)
        meters[k] = replace(meters[k], phase=wrong)
    for k in unchecked if spec.all_phase_a else ():
        meters[k] = replace(meters[k], phase=PHASES[: len(meters[k].phase)])
    for k in unchecked if spec.all_abc else ():
        meters[k] = replace(meters[k], phase=PHASES if len(meters[k].phase) == 3 else meters[k].phase)
    for k in blank:
        meters[k] = replace(meters[k], phase="")

    blank = share(spec.feeder_blank, everyone)
    for k in share(spec.feeder_wrong, sorted(set(everyone) - set(blank))):
        meters[k] = on(meters[k], other(grid.feeders, meters[k].feeder, "feeder_wrong"))
    for k in blank:
        meters[k] = replace(meters[k], feeder="")
    transformers = [name for name in grid.transformers if name not in grid.outside]
    for k in rng.permutation(everyone)[: spec.transformer_wrong]:
        wrong = other(transformers, records.meters[k].transformer, "transformer_wrong")
        meters[k] = replace(meters[k], transformer=wrong, feeder="")

    if spec.service_transformers_wrong:
        following = _next_service_transformers(records, grid)
        for k in rng.permutation(everyone)[: spec.service_transformers_wrong]:
            meters[k] = replace(meters[k], service_transformer=following[meters[k].service_transformer])
    if spec.transformer_phases:
        meters = [replace(m, transformer_phases=grid.phase_counts.get(m.transformer, 3)) for m in meters]
    if not spec.feeders:
        meters = [replace(meter, feeder="") for meter in meters]

    if spec.unlisted >= len(meters):
        raise ScenarioError(f"records.unlisted: the area has only {len(meters)} meters; lower it")
    meters = [meters[k] for k in sorted(rng.permutation(everyone)[spec.unlisted :])]

    switches = tuple(replace(s, state=CLOSED if s.switch_id in closed else OPEN) for s in records.switches)
    return AreaRecords(records.area, tuple(meters), switches if spec.switches else ())


def _next_service_transformers(records: AreaRecords, grid: Grid) -> dict[str, str]:
    """Each one's neighbour along the line: homes are laid out in that order."""
    of_meter = {meter.meter_id: meter.service_transformer for meter in records.meters}
    names = list(dict.fromkeys(of_meter[home.meter_id] for home in grid.homes if home.meter_id))
    if len(names) < 2:
        raise ScenarioError(
            "records.service_transformers_wrong: this grid has no other to record; set it to 0"
        )
    return dict(zip(names, [*names[1:], names[-2]], strict=True))


def _believed_closed(grid: Grid, wrong: int, rng: np.random.Generator) -> set[str]:
    """Errors come as they do in life: in pairs, from a transfer that nobody wrote down."""
    closed = {switch.switch_id for switch in grid.switches if switch.closed}
    inner = [switch for switch in grid.own_switches if set(switch.ends) <= set(grid.feeders)]
    flips: dict[str, None] = {}
    for k in rng.permutation(len(inner)):
        if not inner[k].closed:
            beside = [s for s in inner if s.closed and not set(s.ends).isdisjoint(inner[k].ends)]
            flips |= dict.fromkeys(switch.switch_id for switch in [inner[k], *beside[:1]])
    if wrong > len(flips):
        raise ScenarioError(f"records.switches_wrong: this grid allows {len(flips)}; raise grid.ties")
    return closed ^ set(list(flips)[:wrong])
