"""What each check on a meter's change buys: the same simulated runs with each taken out in turn.

python benchmarks/checks.py --seeds 3 --jobs 2
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean
from unittest.mock import patch

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from accuracy import table
from trials.running import Run, Trial, run_trial
from trials.studies import STUDIES, Row

from topowatch_core.meter_changes.checks import CHECKS
from topowatch_core.meter_changes.claim import Claim
from topowatch_sim import SCENARIOS

CASES = STUDIES["changes"].cases | {"hard-events": SCENARIOS["hard-events"]}
NONE = "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3, help="runs of each case")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(
            pool.map(without_each, [Trial(*case, seed) for case in CASES.items() for seed in seeds])
        )
    names = [NONE, *(check.__name__ for check in CHECKS)]
    print(*table([row(name, [runs.get(name, runs[NONE]) for runs in results]) for name in names]), sep="\n")


def without_each(trial: Trial) -> dict[str, Run]:
    """A run changes only without a check that was at some time the sole objection, so only those are made."""
    sole: set[str] = set()

    def note(claim: Claim) -> bool:
        if len(failed := [check.__name__ for check in CHECKS if not check(claim)]) == 1:
            sole.update(failed)
        return True

    def run(checks: list) -> Run:
        with patch("topowatch_core.meter_changes.conclusions.CHECKS", checks):
            return run_trial(trial)

    runs = {NONE: run([note, *CHECKS])}
    return runs | {name: run([check for check in CHECKS if check.__name__ != name]) for name in sorted(sole)}


def row(name: str, runs: list[Run]) -> Row:
    meters = [found for run in runs for found in run.score.detections if found.change.kind != "switch_change"]
    hours = [found.delay_hours for found in meters if found.delay_hours]
    return {
        "Taken out": name,
        "Found": f"{sum(bool(found.alert) for found in meters)} of {len(meters)}",
        "False changes": sum(
            alert.kind != "switch_change" for run in runs for alert in run.score.false_changes
        ),
        "Typical delay h": round(geometric_mean(hours), 2),
    }


if __name__ == "__main__":
    main()
