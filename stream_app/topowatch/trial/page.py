"""A trial's page: one HTML file that needs nothing else."""

from collections.abc import Sequence
from math import log

from topowatch.review.rendering import render
from topowatch.review.visit_plan import Visit
from topowatch.trial import wording
from topowatch.trial.results import Results

TICKS = {0.25: "15 min", 1: "1 h", 4: "4 h", 24: "1 day", 168: "1 week"}
LONGEST_HOURS = 400
MOST_ROWS = MOST_DOTS = 200
"""trial.json has the rest."""


def page(results: Results, visits: Sequence[Visit]) -> str:
    hours = {
        field: sorted(c.hours for c in results.changes if c.field == field and c.hours is not None)
        for field, delays in results.delays.items()
        if delays.found.hits
    }
    return render(
        "trial.html",
        opening=wording.opening(results),
        sections=wording.sections(results, visits),
        limits=wording.LIMITS,
        ticks=[(_across(tick), label) for tick, label in TICKS.items()],
        dots={field: list(map(_across, h[:: 1 + len(h) // MOST_DOTS])) for field, h in hours.items()},
        missed=[change for change in results.changes if change.hours is None],
        others=results.others,
        most_rows=MOST_ROWS,
    )


def _across(hours: float) -> float:
    """Percent of a logarithmic axis."""
    least = min(TICKS)
    return round(100 * log(min(max(hours, least), LONGEST_HOURS) / least) / log(LONGEST_HOURS / least), 1)
