"""The second paper's accuracy against the labelled share, on a North American feeder."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.papers.case import Case
from benchmarks.papers.page import Curves, Table
from benchmarks.papers.published import LABELLED_SHARE
from topowatch_core.methods.adapters import PhaseLearner
from topowatch_core.methods.bnn import BayesianNetwork
from topowatch_core.methods.features import record_features, voltage_features
from topowatch_core.methods.interface import Sample
from topowatch_core.methods.label_spreading import LabelSpreading
from topowatch_core.methods.self_training import SelfTraining
from topowatch_core.records import PHASES
from topowatch_sim import Scenario

ESTIMATORS = {"self-training": SelfTraining, "label-spreading": LabelSpreading, "bnn": BayesianNetwork}
LABELLED_PERCENT = (5, 10, 20, 30, 40, 50, 60, 70, 80)
"""Of the development meters."""
DEVELOPMENT = 0.7
"""The paper's share. The other meters are the test: never labelled, and not seen by `fit`."""


def run(base: Scenario, seeds: range) -> Iterator[Table]:
    curves = Curves("labelled-share", ("Method", "Source"), axis="phases labelled (%)")
    for seed in seeds:
        case = Case.of(base.but(grid={"kind": "north-american"}, records={"features": True}), seed)
        true = np.array([PHASES.index(phase) for phase in case.phase])
        by_id = {meter.meter_id: meter for meter in case.records.meters}
        meters = [by_id[meter_id] for meter_id, _ in case.channels]
        described = [
            replace(meter, features={**meter.features, "v_max": max(v), "v_min": min(v), "v_avg": v.mean()})
            for meter, v in zip(meters, case.voltage.T, strict=True)
        ]
        per_unit = case.voltage / np.median(case.voltage, axis=0)
        features = {
            "paper's features": record_features(described),
            "voltage features": voltage_features(per_unit.T),
        }
        rank = np.random.default_rng(seed).permutation(len(true)) / len(true)
        test = rank >= DEVELOPMENT
        for percent in LABELLED_PERCENT:
            column, known = f"{percent}%", rank < DEVELOPMENT * percent / 100
            labels = np.where(known, true, -1)
            default = case.recording("phase", known).default("phase")
            for name, estimator in ESTIMATORS.items():
                for source, X in features.items():
                    found = estimator(random_state=seed).fit(X[~test], labels[~test]).predict(X[test])
                    curves.add((name, source), column, 100 * (found == true[test]).mean())
                sample = Sample("", case.times, per_unit, described, labels, 3, np.full(len(true), -1))
                found = PhaseLearner(estimator(random_state=seed)).classify(sample).probability.argmax(1)
                curves.add((name, "--phase-method"), column, 100 * (found == true)[test].mean())
                if (name, percent) in LABELLED_SHARE:
                    curves.add((name, "published"), column, LABELLED_SHARE[name, percent])
            curves.add(("default", "AreaMonitor"), column, 100 * (default == case.phase)[test].mean())
    yield curves
