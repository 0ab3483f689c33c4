"""Gives each area, transformer and feeder one spelling throughout the records."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from topowatch.files.names import IdMatcher, commonest_spellings, id_key
from topowatch.files.record_rows import Row, counted


def unify_names(
    meters: Mapping[str, Row], switches: Mapping[str, Row], traced: Collection[str], problems: list[str]
) -> None:
    """The commonest spelling wins, but a `traced` name is the network's own and stays as it is."""
    areas = [row for rows in (meters, switches) for row in rows.values() if "area" in row.values]
    _respell(areas, "area", commonest_spellings(counted(areas, "area"), id_key))
    spelled: dict[str, str] = {}
    for role in ("service_transformer", "feeder", "transformer"):
        rows = [row for row in meters.values() if role in row.values]
        new = _spellings(rows, role) | _traced_spellings({row.values[role] for row in rows}, traced)
        _respell(rows, role, new)
        spelled |= new if role != "service_transformer" else {}

    ends = [row.values[end] for row in switches.values() for end in ("from", "to")]
    known = IdMatcher(spelled.values())
    new = {
        end: spelled.get(end) or known.match(end) or usual
        for end, usual in commonest_spellings(ends, id_key).items()
    }
    new |= _traced_spellings(new, traced)
    written: dict[frozenset[str], set[str]] = {}
    for switch_id, row in switches.items():
        own = {row.values["from"], row.values["to"]}
        joined = frozenset(new[end] for end in own)
        scope = joined | {row.values.get("area", "")}
        # A switch between F1 and f1, or one to each from the same node, says that they are two.
        if len(joined) == 1 or written.setdefault(scope, own) != own:
            both = " and ".join(map(repr, sorted(own ^ written.get(scope, set()))[:2]))
            problems.append(
                f"{row.place}: at switch {switch_id!r}, {both} differ only in case, Unicode form or leading "
                "zeros; write one node alike, or give two nodes different names"
            )
        else:
            row.values.update({end: new[row.values[end]] for end in ("from", "to")})


def _spellings(rows: list[Row], role: str) -> dict[str, str]:
    """Two spellings that never meet in an area are two names."""
    usual = commonest_spellings(counted(rows, role), id_key)
    areas = defaultdict(set)
    for row in rows:
        areas[row.values[role]].add(row.values.get("area"))
    return {
        name: best if areas[name] & areas[best] or None in areas[name] | areas[best] else name
        for name, best in usual.items()
    }


def _traced_spellings(names: Collection[str], traced: Collection[str]) -> dict[str, str]:
    matcher = IdMatcher(traced)
    return {name: match for name in names if (match := matcher.match(name))}


def _respell(rows: list[Row], role: str, new: Mapping[str, str]) -> None:
    for row in rows:
        row.values[role] = new[row.values[role]]
