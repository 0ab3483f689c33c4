"""Times every interface on simulated inputs, and prints the tables of docs/performance.md.

python -m benchmarks.speed [PART ...] [--baseline COMMAND] [--cases DIR]
"""

import argparse
import shlex
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing.running import Bench

PARTS = ("replay", "commands", "methods", "daily", "million", "review", "scrape", "worker")
ON_REQUEST = ("daily", "million")
"""They take ten minutes or more each."""
VERDICTS = {True: "yes", False: "**no**", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"{', '.join(PARTS)}; default: all but {' and '.join(ON_REQUEST)}",
    )
    parser.add_argument("--baseline", default="", help="a command to compare with; it gets CASE_DIR OUT_DIR")
    parser.add_argument("--cases", type=Path, help="keeps the simulated inputs here for the next run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{min(unknown)} is not one of {', '.join(PARTS)}")
    chosen = options.parts or set(PARTS) - set(ON_REQUEST)
    with TemporaryDirectory(prefix="topowatch-speed-") as scratch:
        bench = Bench(Path(scratch), options.cases or Path(scratch), shlex.split(options.baseline))
        # In this order, because a child's peak memory is never reported as less than its parent's.
        for part in (part for part in PARTS if part in chosen):
            print(f"\n| {part.capitalize()} | Measured | Target | Met |\n|---|---|---|---|")
            for row in import_module(f"benchmarks.timing.{part}").rows(bench):
                print(f"| {row.what} | {row.measured} | {row.target} | {VERDICTS[row.met]} |", flush=True)


if __name__ == "__main__":
    main()
