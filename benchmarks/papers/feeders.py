"""Tables III and IV and Figure 9: which feeder each home is on."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from benchmarks.papers.case import HOMES_PER_CONNECTION, Case, accuracy
from benchmarks.papers.page import Curves, Table
from benchmarks.papers.published import TABLE_III, TABLE_IV
from topowatch_core.methods.knn import MFPKNN, EuclideanKNN
from topowatch_core.methods.mfp_hierarchical import MFPHierarchical
from topowatch_sim import Scenario

NEIGHBOURS = (1, 3, 5, 8)
ESTIMATORS = {"MFP": MFPKNN, "KNN": EuclideanKNN}
DRAWS = 5
"""Choices of the unknown homes, for each seed. The default is run on the first."""
MISSING_PERCENT = (0, 10, 30, 50, 70)


def run(base: Scenario, seeds: range) -> Iterator[Table]:
    yield _without_records(base, seeds)
    yield _with_records(base, seeds)
    yield _missing_data(base, seeds)


def _network(
    base: Scenario, kind: str, seed: int, phases: int = 3, homes: str = "multiple", feeders: int = 2
) -> Case:
    grid = {"kind": kind, "feeders": feeders, "one_phase": phases == 1}
    scenario = base.but(grid=grid | {"homes_per_connection": HOMES_PER_CONNECTION[homes]})
    return Case.of(scenario, seed).recording("phase", False)


def _without_records(base: Scenario, seeds: range) -> Table:
    table = Table("table-3", ("Network", "Phases", "Homes per node"))
    for ((kind, phases, homes), published), seed in product(TABLE_III.items(), seeds):
        row = (kind, str(phases), homes)
        for feeders, figure in zip((2, 3), published, strict=True):
            case = _network(base, kind, seed, phases, homes, feeders).recording("feeder", False)
            clusters = MFPHierarchical(feeders).fit_predict(case.voltage.T)
            table.add(row, f"{feeders} feeders: published", figure)
            table.add(row, f"{feeders}: ours", accuracy(case.feeder, clusters))
            table.add(row, f"{feeders}: default", accuracy(case.feeder, case.default("feeder")))
    return table


def _with_records(base: Scenario, seeds: range) -> Table:
    table = Table("table-4", ("Network", "Unknown", "Source"))
    for ((kind, unknown), published), seed in product(TABLE_IV.items(), seeds):
        scores = _hidden_scores(_network(base, kind, seed), unknown, seed)
        for (column, percent), figure in zip(scores.items(), [*published, None], strict=True):
            if figure is not None:
                table.add((kind, f"{unknown}%", "published"), column, figure)
            table.add((kind, f"{unknown}%", "ours"), column, percent)
    return table


def _missing_data(base: Scenario, seeds: range) -> Curves:
    curves = Curves("figure-9", ("Unknown feeders", "Method"), axis="readings missing (%)")
    for unknown, seed in product((20, 50), seeds):
        case = _network(base, "CN1", seed)
        for missing in MISSING_PERCENT:
            for method, percent in _hidden_scores(case.losing(missing / 100, seed), unknown, seed).items():
                curves.add((f"{unknown}% unknown", method), f"{missing}%", percent)
    return curves


def _hidden_scores(case: Case, unknown_percent: int, seed: int) -> dict[str, float]:
    """Percent right of only those homes whose feeder was hidden."""
    random, count = np.random.default_rng(seed), len(case.feeder)
    draws = [random.permutation(count) < round(count * unknown_percent / 100) for _ in range(DRAWS)]
    true = np.unique(case.feeder, return_inverse=True)[1]

    def right(estimator: EuclideanKNN, hidden: NDArray[np.bool_]) -> float:
        found = estimator.fit(case.voltage.T, np.where(hidden, -1, true)).transduction_
        return 100 * (found == true)[hidden].mean()

    scores = {
        f"{name} k={k}": float(np.mean([right(estimator(k), hidden) for hidden in draws]))
        for (name, estimator), k in product(ESTIMATORS.items(), NEIGHBOURS)
    }
    found = case.recording("feeder", ~draws[0]).default("feeder")
    return scores | {"Default": 100 * (found == case.feeder)[draws[0]].mean()}
