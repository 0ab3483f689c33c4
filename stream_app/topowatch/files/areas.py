"""Works out which area each meter and switch belongs to, and finds switch ends that lead nowhere."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from topowatch.files.headers import key_of
from topowatch.files.record_rows import Row, counted

NAMED_FEEDER_SHARE = 0.5
"""Where at least this share of meters has a feeder, the records are taken to name the feeders."""
STRAY_SHARE = 0.25
"""Up to this share of a node's meters may be in another area: their record names the wrong node."""
SHARED_NAME_METERS, SHARED_NAME_SHARE = 10, 0.35
"""So many meters at another transformer than their feeder's are no wrong records: feeders share names."""

Node = tuple[str, str]
"""A scope and a name. The scope is the area if the switch table gives areas: names may then repeat."""


def assign_areas(
    meters: Mapping[str, Row], switches: Mapping[str, Row], problems: list[str], traced: Collection[str] = ()
) -> None:
    """Fills in the `area` of every row for which there is no problem to report.

    `traced` are the names that come from a network, and so cannot be misspelt.
    """
    is_scoped = any("area" in row.values for row in switches.values())

    def node(row: Row, role: str) -> Node:
        return row.values.get("area", "") if is_scoped else "", row.values[role]

    meters_at: dict[Node, list[Row]] = defaultdict(list)
    for row in meters.values():
        for role in ("transformer", "feeder"):
            if role in row.values:
                meters_at[node(row, role)].append(row)
    transformers = {node(row, "transformer") for row in meters.values() if "transformer" in row.values}
    ends = {switch_id: (node(row, "from"), node(row, "to")) for switch_id, row in switches.items()}
    degree = Counter(end for pair in ends.values() for end in pair)

    # A table of tie switches alone does not say which transformer a feeder starts from. Its meters do.
    switched = _components(ends.values(), transformers)
    supplied = {switched[transformer] for transformer in transformers}
    supplies = [
        (feeder, (feeder[0], transformer))
        for feeder in degree
        if switched[feeder] not in supplied
        and (transformer := _usual(meters_at.get(feeder, []), "transformer"))
    ]
    component = _components([*ends.values(), *supplies], transformers)

    given: dict[Node, set[str]] = defaultdict(set)
    for member, root in component.items():
        # A wrong feeder record says nothing about the area, unless no transformer does.
        if member in transformers or switched[member] not in supplied:
            given[root] |= _areas_of(meters_at.get(member, []))
    derived = {component[transformer]: transformer[1] for transformer in sorted(transformers, reverse=True)}
    for meter_id, row in meters.items():
        if "area" not in row.values and "transformer" in row.values:
            root = component[node(row, "transformer")]
            row.values["area"] = min(given[root], default=derived[root])
        elif "area" not in row.values:
            problems.append(
                f"{row.place}: meter {meter_id!r} has neither an area nor a transformer; give one"
            )

    areas = {row.values["area"] for row in meters.values() if "area" in row.values}
    unknown = _unknown_nodes(meters, meters_at, transformers, ends, degree)
    for switch_id, row in switches.items():
        root = component[ends[switch_id][0]]
        joined = {root[0]} & areas if is_scoped else given[root] or {derived.get(root, "")} - {""}
        if not joined and not transformers and len(areas) == 1 and not is_scoped:
            joined = areas
        strays = [end for end in ends[switch_id] if (end in unknown and end[1] not in traced) or not joined]
        problems += [
            f"{row.place}: switch {switch_id!r} ends at {name!r}, an unknown node that no meter names; "
            + (unknown.get((scope, name)) or "correct the name, or remove the row")
            for scope, name in strays
        ]
        if len(joined) > 1:
            problems.append(
                f"{row.place}: switch {switch_id!r} is in the areas {', '.join(sorted(joined)[:5])}; "
                "give these one area, or add an area column to the switches if only the names repeat"
            )
        elif joined:
            row.values["area"] = min(joined)


def shared_feeder_names(meters: Mapping[str, Row], switches: Mapping[str, Row]) -> Iterator[str]:
    """A problem for each area whose transformers all number their feeders from 1, or the like."""
    switched = {row.values[end] for row in switches.values() for end in ("from", "to")}
    areas: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in meters.values():
        if {"area", "transformer", "feeder"} <= row.values.keys() and row.values["feeder"] not in switched:
            areas[row.values["area"]][row.values["feeder"]].append(row)
    for area, feeders in areas.items():
        usual = {feeder: _usual(rows, "transformer") for feeder, rows in feeders.items()}
        listed = [row for rows in feeders.values() for row in rows]
        odd = [row for row in listed if row.values["transformer"] != usual[row.values["feeder"]]]
        if _meters(odd) >= max(SHARED_NAME_METERS, SHARED_NAME_SHARE * _meters(listed)):
            feeder = odd[0].values["feeder"]
            yield (
                f"{odd[0].place}: in area {area!r}, feeder {feeder!r} is also at {usual[feeder]!r}, "
                f"and so on for {_meters(odd):,} meters; give each feeder its own name, or make each "
                "transformer an area with --columns area=ignore"
            )


def _unknown_nodes(
    meters: Mapping[str, Row],
    meters_at: Mapping[Node, list[Row]],
    transformers: set[Node],
    ends: Mapping[str, tuple[Node, Node]],
    degree: Mapping[Node, int],
) -> dict[Node, str]:
    """Node -> its likely fix, if any. A bar has several switches; a transformer's row declares a feeder."""
    with_feeder = _meters(row for row in meters.values() if "feeder" in row.values)
    names_feeders = with_feeder >= NAMED_FEEDER_SHARE * _meters(meters.values())
    spelled = {(scope, key_of(name)): name for scope, name in meters_at if (scope, name) not in degree}
    unknown = {}
    for pair in ends.values():
        for end, other in (pair, pair[::-1]):
            if end in meters_at:
                continue
            if alike := spelled.get((end[0], key_of(end[1]))):
                unknown[end] = f"write it {alike!r} as the meters do"
            elif names_feeders and degree[end] == 1 and other not in transformers:
                unknown[end] = ""
    return unknown


def _meters(rows: Iterable[Row]) -> int:
    return sum(row.count for row in rows)


def _areas_of(rows: Iterable[Row]) -> set[str]:
    counts = counted(rows, "area")
    return {area for area, count in counts.items() if count > STRAY_SHARE * counts.total()}


def _usual(rows: Iterable[Row], role: str) -> str:
    counts = counted(rows, role)
    return min(counts, key=lambda value: (-counts[value], value), default="")


def _components(links: Iterable[tuple[Node, Node]], nodes: Iterable[Node]) -> dict[Node, Node]:
    """Each node -> one node that stands for all that it is linked to."""
    neighbours: dict[Node, list[Node]] = {node: [] for node in nodes}
    for first, second in links:
        neighbours.setdefault(first, []).append(second)
        neighbours.setdefault(second, []).append(first)
    root_of: dict[Node, Node] = {}
    for root in neighbours:
        waiting = [root]
        while waiting:
            if (node := waiting.pop()) not in root_of:
                root_of[node] = root
                waiting += neighbours[node]
    return root_of
