"""Regenerates the papers' tables and curves on the simulator, and prints them as Markdown.

python -m benchmarks.papers                   # all of them
python -m benchmarks.papers --update-docs     # and write them into docs/paper-results.md
python -m benchmarks.papers feeders --seeds 10
"""

import argparse
import os
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from benchmarks.papers import feeders, labelled_share, phases, switches
from benchmarks.papers.case import IDEAL_WEEK, WEEK
from benchmarks.papers.page import Curves, with_block

STUDIES = {"switches": switches, "feeders": feeders, "phases": phases, "labelled-share": labelled_share}
PAGE = Path(__file__).parents[2] / "docs" / "paper-results.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--seeds", type=int, default=3, help="simulations behind each figure")
    parser.add_argument("--first-seed", type=int, default=2000)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--ideal", action="store_true", help="with perfect meters and no tap changes")
    choice.add_argument("--update-docs", action="store_true", help="rewrite the page's tables and pictures")
    options = parser.parse_args()
    if options.seeds < 1 or set(options.studies) - STUDIES.keys():
        parser.error(f"give at least one seed, and studies from {', '.join(STUDIES)}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.studies or STUDIES:
        started = time.process_time()
        for table in STUDIES[name].run(IDEAL_WEEK if options.ideal else WEEK, seeds):
            text = f"{table.markdown()}\n\nMeans over seeds {seeds[0]} to {seeds[-1]}."
            print(f"### {table.name}\n\n{text}\n", flush=True)
            if options.update_docs:
                PAGE.write_text(with_block(PAGE.read_text("utf-8"), table.name, text), "utf-8")
                if isinstance(table, Curves):
                    table.draw(PAGE.parent / "images" / f"paper-{table.name}.png")
        print(f"{name}: {time.process_time() - started:.0f} CPU-seconds\n", flush=True)


main()
