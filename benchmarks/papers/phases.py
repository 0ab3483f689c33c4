"""Tables V and VI: the phases on one feeder with PV on every roof, without records."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from itertools import product

from numpy.typing import NDArray

from benchmarks.papers.case import HOMES_PER_CONNECTION, Case, accuracy, purity
from benchmarks.papers.page import Table
from benchmarks.papers.published import TABLE_V, TABLE_VI
from topowatch_core.methods.phase_hierarchical import PhaseHierarchical
from topowatch_core.methods.selection import NightWindow
from topowatch_sim import Scenario
from topowatch_sim.grids.paper_networks import COMPLEX_CONNECTIONS

SEASONS = {"winter": date(2026, 1, 12), "summer": date(2026, 7, 6)}
THREE_PHASE_SHARE = 0.3
"""Of the homes on the feeders with three-phase meters. The paper gives none."""


def run(base: Scenario, seeds: range) -> Iterator[Table]:
    for name, published, measure in (("table-5", TABLE_V, purity), ("table-6", TABLE_VI, accuracy)):
        table = Table(name, ("Feeder", "Setting", "Homes per node"))
        for ((feeder, setting), figures), seed in product(published.items(), seeds):
            at_night = feeder in ("CC", "SC") or setting == "filtered"
            variant = "three-phase" if feeder.endswith("3_NU") else setting
            for (season, homes), figure in zip(product(SEASONS, HOMES_PER_CONNECTION), figures, strict=True):
                case, default = _feeder(base, feeder.startswith("CC"), variant, season, homes, seed)
                voltage = case.voltage[NightWindow("UTC")(case.times)] if at_night else case.voltage
                row = (feeder, setting, homes)
                table.add(row, f"{season}: published", figure)
                table.add(
                    row, f"{season}: ours", measure(case.phase, PhaseHierarchical().fit_predict(voltage.T))
                )
                table.add(row, f"{season}: default", measure(case.phase, default))
        yield table


@cache
def _feeder(
    base: Scenario, is_complex: bool, variant: str, season: str, homes: str, seed: int
) -> tuple[Case, NDArray]:
    """The case, and the default's phases from all of its intervals."""
    grid = {
        "kind": "CN1" if is_complex else "SN",
        "feeders": 1,
        "homes_per_connection": HOMES_PER_CONNECTION[homes],
    }
    grid |= {
        "": {},
        "+20": {"homes": round(COMPLEX_CONNECTIONS * HOMES_PER_CONNECTION[homes]) + 20},
        "longer": {"length_scale": 2},
        "three-phase": {"three_phase": THREE_PHASE_SHARE},
    }[variant]
    case = Case.of(base.but(start=SEASONS[season], grid=grid, loads={"pv": 1}), seed).recording(
        "phase", False
    )
    return case, case.default("phase")
