"""A trial's results in words, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from textwrap import fill
from typing import NamedTuple

from topowatch.review.visit_plan import Visit
from topowatch.trial.results import Delays, Results
from topowatch_core.scoring.intervals import Share

NEEDS = {
    "phase": "a meter with three terminals, or two on different phases of one feeder",
    "feeder": "meters on two feeders of one transformer",
    "transformer": "meters on two transformers of one area",
}
LIMITS = (
    "Whether the monitor's answers are right. Its own surest answers stand in for the truth, and the two "
    "halves can agree on the same mistake. The random sample in visits.csv measures that.",
    "How it does on meters that it cannot place. No change is planted on them.",
    "Switching. A splice moves one meter, and no load: no switch change is planted.",
    "The exact delay. A spliced meter takes over another meter's place along the cable and its error of "
    "gain, and planted changes lie closer together than real ones.",
    "Rare false alerts, and other seasons than that of these readings.",
)


class Section(NamedTuple):
    title: str
    rows: list[tuple[str, str]]


def opening(results: Results) -> str:
    meters, areas = results.sure_meters, f"{results.areas:,} area{'s' * (results.areas > 1)}"
    whole = f"{meters.of:,} meters in {areas}, over {results.days:g} days."
    if not meters.hits:
        return (
            f"{whole} The monitor places none surely, so nothing was planted; `topowatch inspect` says why."
        )
    return (
        f"{whole} Changes were planted among the {meters.hits:,} that the monitor places surely. "
        "In brackets, 95% intervals."
    )


def sections(results: Results, visits: Sequence[Visit]) -> list[Section]:
    mismatches = sum(alert.kind == "record_mismatch" for alert in results.others)
    untouched = ", ".join(f"{count:,} {kind}" for kind, count in sorted(results.untouched.items()))
    purposes = Counter(visit.purpose for visit in visits)
    parts = [
        Section("Planted changes found", [(f, _found(f, d)) for f, d in results.delays.items()]),
        Section(
            "What else was raised",
            [
                ("change alerts that were right", str(results.planted_alerts)),
                ("mismatches not planted", f"{mismatches:,}"),
                ("in the untouched readings", f"{untouched}; not judged" if untouched else "nothing"),
            ],
        ),
        Section("Spoilt records reported", _rows(results.spoilt_reported)),
        Section("Hidden records recovered", _rows(results.hidden_recovered)),
        Section("Meters placed alike in both halves of the time", _rows(results.agreement)),
        Section(
            "Visits planned in visits.csv",
            [
                ("to name the phases", f"{purposes['naming']:,}"),
                ("to check findings", f"{purposes['finding']:,}"),
                ("random sample", f"{purposes['audit']:,}"),
            ],
        ),
    ]
    return [part for part in parts if part.rows]


def text(results: Results, visits: Sequence[Visit]) -> Iterator[str]:
    yield fill(opening(results), 100)
    for section in sections(results, visits):
        yield from ("", section.title)
        width = max(len(name) for name, _ in section.rows)
        yield from (f"  {name:{width}}  {value}" for name, value in section.rows)
    yield from ("", "What a trial cannot show")
    yield from (fill(limit, 100, initial_indent="  - ", subsequent_indent="    ") for limit in LIMITS)


def _rows(shares: Mapping[str, Share]) -> list[tuple[str, str]]:
    return [(field, str(share)) for field, share in shares.items()]


def _found(field: str, delays: Delays) -> str:
    if not delays.found.of:
        return f"none planted: it needs {NEEDS[field]}, placed surely and with others to spare"
    if delays.median_hours is None:
        return str(delays.found)
    interval = " ({:.1f} to {:.1f})".format(*delays.median_interval) if delays.median_interval else ""
    return (
        f"{delays.found}; half of them within {delays.median_hours:.1f} h{interval}, "
        f"90% within {delays.p90_hours:.1f} h"
    )
