"""Table II and Figure 7: the state of a bar of three or five switches, each to its own transformer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchmarks.papers.case import Case
from benchmarks.papers.page import Curves, Table
from benchmarks.papers.published import TABLE_II
from topowatch_core.methods.bar_training import Recipe
from topowatch_core.methods.bars import Bar, find_bars
from topowatch_core.methods.selection import NightWindow
from topowatch_core.methods.steps import Steps
from topowatch_core.methods.switch_model import BarModel
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.records import CLOSED, OPEN
from topowatch_sim import Event, Scenario, simulate_area

LEARNERS = {"random-forest": "RF", "svm": "SVM", "naive-bayes": "GNB"}
TRAINING_ROUNDS = 6
"""In a round, each switch in turn is the open one for a day."""
QUIET_DAYS = 5
"""Between training and test. The default starts here, since it needs no labels but a settled start."""
TEST_DAYS = 2
"""For which each switch is then the open one."""
MISSING_PERCENT = (0, 10, 30, 50, 70)
NOMINAL_VOLTS = 230


@dataclass(frozen=True)
class BarCase:
    case: Case
    bar: Bar
    states: NDArray[np.int8]  # [intervals, switches]

    @staticmethod
    def of(base: Scenario, count: int, seed: int) -> "BarCase":
        turns = np.arange(count)
        opened = [*np.tile(turns, TRAINING_ROUNDS), *[count - 1] * QUIET_DAYS, *turns.repeat(TEST_DAYS)]
        scenario = base.but(days=len(opened), grid={"kind": "bar", "transformers": count})
        (bar,) = find_bars(simulate_area(scenario, seed).records)
        closed = 1 - np.eye(count, dtype=np.int8)[opened]
        moves = np.argwhere(np.diff(closed, axis=0, prepend=0))
        events = [
            Event(
                kind="switch", day=day, subject=bar.switches[switch], to=(OPEN, CLOSED)[closed[day, switch]]
            )
            for day, switch in moves.tolist()
        ]
        return BarCase(
            Case.of(scenario.but(events=events), seed), bar, closed.repeat(INTERVALS_PER_DAY, axis=0)
        )

    @property
    def training_days(self) -> int:
        return TRAINING_ROUNDS * len(self.bar.switches)

    def without_level(self) -> "BarCase":
        voltage = self.case.voltage
        return replace(self, case=replace(self.case, voltage=voltage - voltage.mean(1, keepdims=True)))

    def classify(self, recipe: Recipe) -> tuple[BarModel, float]:
        """Train on the nights of the rounds, and score single intervals of the test days' nights."""
        voltage = self.case.voltage / NOMINAL_VOLTS
        signal = Steps()(voltage) if recipe.features == "gaps" else voltage
        night, day = NightWindow("UTC")(self.case.times), np.arange(len(signal)) // INTERVALS_PER_DAY
        train, test = night & (day < self.training_days), night & (day >= self.training_days + QUIET_DAYS)
        model = recipe.fit(self.bar, signal[train], self.case.channels, self.states[train])
        assert model is not None
        return model, 100 * model.accuracy(signal[test], self.case.channels, self.states[test])

    def default(self, model: BarModel) -> float:
        """Percent of the test days that end with every switch right, given only the model's meters."""
        start = self.training_days * INTERVALS_PER_DAY
        truth = [
            {switch: (OPEN, CLOSED)[closed] for switch, closed in zip(self.bar.switches, states, strict=True)}
            for states in self.states[start::INTERVALS_PER_DAY]
        ]
        switches = [replace(s, state=truth[0].get(s.switch_id, s.state)) for s in self.case.records.switches]
        chosen = [channel in model.layout.channels for channel in self.case.channels]
        case = replace(
            self.case,
            records=replace(self.case.records, switches=tuple(switches)),
            times=self.case.times[start:],
            voltage=np.where(chosen, self.case.voltage[start:], np.nan),
        )
        right = [
            true.items() <= {(switch.switch_id, switch.state) for switch in topology.switches}
            for topology, true in zip(case.watched(), truth, strict=True)
        ]
        return 100 * float(np.mean(right[QUIET_DAYS:]))


def run(base: Scenario, seeds: range) -> Iterator[Table]:
    table = Table("table-2", ("Switches", "Meters per feeder"))
    variants = Table("table-2-features", table.row_headers)
    curves = Curves("figure-7", ("Method", "Meters per feeder"), axis="readings missing (%)")
    for seed in seeds:
        bars = {count: BarCase.of(base, count, seed) for count in (3, 5)}
        for (count, meters), published in TABLE_II.items():
            row = (str(count), str(meters))
            for (learner, name), figure in zip(LEARNERS.items(), published, strict=True):
                model, percent = bars[count].classify(Recipe(learner, "voltages", meters, seed))
                table.add(row, f"{name} published", figure)
                table.add(row, f"{name} ours", percent)
                levelled = bars[count].without_level().classify(Recipe(learner, "voltages", meters, seed))
                gaps = bars[count].classify(Recipe(learner, "gaps", meters, seed))
                variants.add(row, f"{name} less level", levelled[1])
                variants.add(row, f"{name} on gaps", gaps[1])
            table.add(row, "Default", bars[count].default(model))
        for missing in MISSING_PERCENT:
            lossy = replace(bars[3], case=bars[3].case.losing(missing / 100, seed))
            for learner in ("random-forest", "svm"):
                for meters in (2, 10, 20, 49):
                    model, percent = lossy.classify(Recipe(learner, "voltages", meters, seed))
                    curves.add((LEARNERS[learner], str(meters)), f"{missing}%", percent)
            curves.add(("Default", str(meters)), f"{missing}%", lossy.default(model))
    yield from (table, variants, curves)
