"""The accuracy that a visit plan shows, once the crews have filled it in."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from topowatch.cases.reading import parsed_phases, parsed_states
from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.names import name_key
from topowatch.files.record_table import read_table
from topowatch.review.values import UNDECIDED, is_decided
from topowatch.review.visit_plan import FIELDS
from topowatch_core.records import PHASES
from topowatch_core.scoring.intervals import Share

_PLANNED = ("meter_id", "switch_id", "purpose", "finding", "phase_names", *(f"expected_{f}" for f in FIELDS))

Row = dict[str, str]


@dataclass(frozen=True, slots=True)
class Audit:
    right: dict[str, Share]
    """By field, of the random sample's meters that the monitor had placed and a crew has seen."""
    unjudged: dict[str, int]
    """Seen, but the monitor had no answer, or none with a name."""
    sample_visited: Share
    findings_confirmed: Share
    renamed: dict[str, dict[str, str]]
    """By transformer whose names the crews changed: the monitor's name -> theirs."""
    misses: list[str]


def read_visits(path: Path, form: ReadingFormat) -> list[Row]:
    table = read_table(path, {name: (name,) for name in (*_PLANNED, *FIELDS)}, [*_PLANNED, *FIELDS], form)
    columns = {name: table.column(name) for name in (*_PLANNED, *FIELDS)}
    columns |= {"phase": parsed_phases(table), "state": parsed_states(table)}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    problems, first_place = [], dict[tuple[str, str], str]()
    for row, place in zip(rows, table.places, strict=True):
        subject, terminals = (row["meter_id"], row["switch_id"]), len(row["expected_phase"])
        if any(subject) and first_place.setdefault(subject, place) != place:
            problems.append(f"{place}: repeats {first_place[subject]}; keep one row for each visit")
        if row["phase"] and terminals and len(row["phase"]) != terminals:
            problems.append(
                f"{place}: the meter has {terminals} terminals; write one phase for each, from L1 on"
            )
    if problems:
        raise BadInput(*problems)
    if not any(row[field] for row in rows for field in FIELDS):
        raise BadInput(f"{path}: holds no answer yet; write what was seen under {', '.join(FIELDS)}")
    return rows


def holds_answers(path: Path, form: ReadingFormat) -> bool:
    """A file that is no visit plan is somebody's own, too."""
    written = (*FIELDS, "seen_at", "name", "note")
    try:
        table = read_table(path, {name: (name,) for name in (*_PLANNED, *written)}, _PLANNED, form)
    except BadInput:
        return True
    return any(any(table.column(name)) for name in written)


def judge_visits(rows: list[Row]) -> Audit:
    names = _phase_names(rows)
    right = dict.fromkeys(FIELDS[:3], Share(0, 0))
    unjudged, visited, confirmed, misses = dict.fromkeys(right, 0), Share(0, 0), Share(0, 0), []
    for row in rows:
        in_sample, findings = "audit" in row["purpose"].split(), row["finding"].split()
        seen = [
            field for field in FIELDS if row[field] and (field in findings or (in_sample and field in right))
        ]
        visited += Share(bool(seen), 1) if in_sample else Share(0, 0)
        for field in seen:
            expected = _expected(row, field, names)
            agrees = Share(name_key(expected) == name_key(row[field]), 1) if expected else Share(0, 0)
            if in_sample and field in right:
                right[field] += agrees
                unjudged[field] += not expected
            if field in findings:
                confirmed += agrees
            if agrees.hits < agrees.of:
                misses.append(
                    f"wrong {field} of {row['meter_id'] or row['switch_id']}: {expected}, truly {row[field]}"
                )
    named = {row["expected_transformer"] for row in rows if row["phase_names"] not in ("", "nothing")}
    renamed = {t: n for t, n in names.items() if t in named and any(old != new for old, new in n.items())}
    return Audit(right, unjudged, visited, confirmed, renamed, misses)


def _phase_names(rows: list[Row]) -> dict[str, dict[str, str]]:
    """By transformer, from the naming visits alone. Visits that contradict each other name nothing."""
    pairs: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for row in rows:
        if "naming" in row["purpose"].split():
            letters = zip(row["expected_phase"], row["phase"], strict=False)
            pairs[row["expected_transformer"]] |= {pair for pair in letters if pair[0] != UNDECIDED}
    names = {
        t: dict(sorted(p)) for t, p in pairs.items() if len(p) == len(dict(p)) == len(set(dict(p).values()))
    }
    for known in names.values():
        if len(known) == len(PHASES) - 1:
            known.update(zip(set(PHASES) - known.keys(), set(PHASES) - set(known.values()), strict=False))
    return names


def _expected(row: Row, field: str, names: dict[str, dict[str, str]]) -> str:
    expected = row[f"expected_{field}"]
    if field != "phase":
        return expected
    if row["phase_names"] == "nothing":
        # A meter that gave its group the name would be right by definition.
        known = {} if "naming" in row["purpose"].split() else names.get(row["expected_transformer"], {})
        expected = "".join(known.get(letter, UNDECIDED) for letter in expected)
    return expected if is_decided(expected) else ""


def audit_figures(audit: Audit) -> dict[str, object]:
    shares = audit.right | {"findings": audit.findings_confirmed}
    return {
        name: {"right": share.hits, "judged": share.of, "interval": share.interval}
        | ({"unjudged": audit.unjudged[name]} if name in audit.unjudged else {})
        for name, share in shares.items()
    } | {
        "sample": audit.sample_visited.of,
        "sample_visited": audit.sample_visited.hits,
        "renamed": audit.renamed,
    }


def audit_summary(audit: Audit) -> Iterator[str]:
    visited = audit.sample_visited
    yield f"Random sample: {visited.hits:,} of {visited.of:,} meters visited. In brackets, 95% intervals."
    for field, share in audit.right.items():
        if share.of or audit.unjudged[field]:
            rest = f"; {audit.unjudged[field]:,} more had no named answer" if audit.unjudged[field] else ""
            yield f"  {field} right: {share}{rest}"
    if visited.hits < visited.of:
        yield "  This holds only if the meters left out were not chosen for what was expected of them."
    yield f"Findings confirmed: {audit.findings_confirmed}. They were not drawn at random."
    for transformer, names in sorted(audit.renamed.items()):
        pairs = ", ".join(f"{old} is {new}" for old, new in sorted(names.items()) if old != new)
        yield f"The crews name the phases at {transformer} otherwise: {pairs}"
