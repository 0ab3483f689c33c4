"""How right, early and quiet the monitor is on simulated grids. Prints Markdown.

python benchmarks/accuracy.py                                  # every kind of grid and meter
python benchmarks/accuracy.py --only coarse --seeds 5 -v       # with each miss and false alert
python benchmarks/accuracy.py events records calibration cold-start newcomers
python benchmarks/accuracy.py quiet --meter-days 1000000 --jobs 2
"""

import argparse
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from itertools import count, groupby
from math import ceil

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from trials.running import Run, Trial, run_trial
from trials.studies import STUDIES, Row, Study
from trials.targets import headline, missed_targets

from topowatch_sim import Scenario, simulate_area

QUIET_DAYS = 180
"""Long enough for a turn of the seasons, and for the cold start to count for little."""
QUIET_STAGGER = timedelta(days=97)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"{', '.join(STUDIES)}; or all")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="cases whose names hold it")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each case")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--meter-days", type=int, default=100_000, help="for quiet, shared among its cases")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("-v", "--verbose", action="store_true", help="list each miss and false alert")
    options = parser.parse_args()
    names = list(STUDIES) if options.studies == ["all"] else options.studies or ["changes", "static"]
    if unknown := set(names) - STUDIES.keys():
        parser.error(f"no study named {min(unknown)}; choose from {', '.join(STUDIES)}")
    plans = {name: trials for name in names if (trials := list(plan(name, options)))}
    if not plans:
        parser.error("--only and --seeds leave nothing to run")

    with ProcessPoolExecutor(options.jobs) as pool:
        for name, trials in plans.items():
            runs = list((pool.map if options.jobs > 1 else map)(run_trial, trials))
            print(f"### {name}: {len(runs)} runs, seeds from {options.first_seed}\n")
            print(
                *tables(STUDIES[name], runs), *remarks(name, runs, options.verbose), "", sep="\n", flush=True
            )


def plan(name: str, options: argparse.Namespace) -> Iterator[Trial]:
    study = STUDIES[name]
    cases = {case: scenario for case, scenario in study.cases.items() if any(t in case for t in options.only)}
    seeds = count(options.first_seed)
    for case, scenario in cases.items():
        if name == "quiet":
            yield from quiet_trials(case, scenario, options.meter_days / len(cases), seeds)
        else:
            for seed in range(options.first_seed, options.first_seed + options.seeds):
                yield Trial(case, scenario, seed, study.look_hours, study.score_days)


def quiet_trials(case: str, scenario: Scenario, meter_days: float, seeds: Iterator[int]) -> Iterator[Trial]:
    """Each run has its own grid, and starts in another season."""
    start = scenario.start
    while meter_days > 0:
        seed = next(seeds)
        meters = len(simulate_area(scenario, seed).records.meters)
        days = min(QUIET_DAYS, max(scenario.days or 1, ceil(meter_days / meters)))
        yield Trial(case, scenario.but(start=start, days=days), seed)
        start, meter_days = start + QUIET_STAGGER, meter_days - meters * days


def tables(study: Study, runs: list[Run]) -> Iterator[str]:
    cases = [(case, list(its)) for case, its in groupby(runs, lambda run: run.trial.name)]
    if study.has_total and len(cases) > 1:
        cases.append(("all", runs))
    for rows_of in (study.rows, *study.more_rows):
        yield from table([{"Case": case} | row for case, its in cases for row in rows_of(its)])
    if study.pooled_rows:
        yield from table(list(study.pooled_rows(runs)))


def table(rows: list[Row]) -> Iterator[str]:
    yield f"| {' | '.join(rows[0])} |"
    yield "|---" * len(rows[0]) + "|"
    for row in rows:
        yield f"| {' | '.join(map(cell, row.values()))} |"
    yield ""


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def remarks(name: str, runs: list[Run], verbose: bool) -> Iterator[str]:
    for run in runs:
        missed = (
            missed_targets(run.trial.name, headline(run.score, run.meters))
            if name in ("changes", "static")
            else []
        )
        notes = list(run.notes()) if verbose else []
        if missed or notes:
            yield f"\n{run.trial.name}, seed {run.trial.seed}: {'; '.join(missed)}"
            yield from (f"- {note}" for note in notes)


if __name__ == "__main__":
    main()
