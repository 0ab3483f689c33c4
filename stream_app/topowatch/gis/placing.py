"""Puts the meters on the network, traces it, and says what it found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from scipy.spatial import cKDTree

from topowatch.errors import BadInput
from topowatch.files.names import IdMatcher, listed
from topowatch.files.record_rows import Row, merged
from topowatch.files.records import RecordRows, overlay
from topowatch.files.service_transformers import NOTE, are_service_transformers
from topowatch.gis.geography import on_the_globe
from topowatch.gis.model import NOWHERE, GridModel
from topowatch_core.records import SwitchRecord
from topowatch_core.tracing.network import components
from topowatch_core.tracing.sections import Tracing, trace, without_dead_ends

PLACE = ("transformer", "feeder")


class PlacedGrid:
    def __init__(self, model: GridModel) -> None:
        self.model = model
        self.nodes: dict[str, int] = {}  # by meter id
        self.points: dict[str, int] = {}  # meter id -> its index in the model's points
        self.tracing: Tracing

    def place(self, rows: RecordRows, problems: list[str]) -> None:
        """`rows` come with the meter table's, which overrule the network's."""
        model, table = self.model, rows.meters
        own = self._locate(table, problems)
        if not own and not table:
            raise BadInput(
                f"{model.source}: has no service points or loads; add them, or give --meters with nodes"
            )
        tracing = self.tracing = trace(model.network, [n for n in self.nodes.values() if n != NOWHERE])
        sections = {name: tracing.sections[n] for name, n in self.nodes.items() if n != NOWHERE}
        supplied = {name: tracing.supply[at] for name, at in sections.items() if at in tracing.supply}
        if not tracing.reach.keys() & set(sections.values()):
            raise BadInput(
                f"{model.source}: no meter is on a cable that reaches a transformer; check the layers' CRS "
                "and node ids, or allow wider gaps with --snap-metres",
                *model.notes,
            )
        rows.meters, rows.notes = own, rows.notes + model.notes
        if are_service_transformers(Counter((transformer, "") for transformer in supplied.values())):
            self._place_behind_service_transformers(rows, table, supplied)
            return
        rows.traced = set(tracing.reach)
        rows.notes += _set_aside_foreign_names(table, tracing)
        rows.notes += _contradictions(own, supplied)
        for name, row in own.items():
            row.values.pop("feeder", None)
            if name in supplied:
                row.values["transformer"] = supplied[name]
            elif row.values.get("transformer") not in tracing.transformers:
                row.values.pop("transformer", None)
            if (section := sections.get(name, "")) in tracing.reach and section != tracing.reach[section]:
                row.values["feeder"] = section
            if corrected := {
                r: row.values[f"corrected_{r}"] for r in PLACE if f"corrected_{r}" in row.values
            }:
                row.values.pop("feeder", None)
                row.values.update(corrected)
        overlay(own, table)
        stranded = sorted(name for name, row in own.items() if "transformer" not in row.values)
        self._shelter(rows, stranded, sections)
        used = {*rows.nearest.values(), *(row.values.get(role, "") for row in own.values() for role in PLACE)}
        switches = self._watched_switches(used)
        rows.switches = {switch.switch_id: self._switch_row(switch) for switch in switches}
        rows.notes += self._account(rows, stranded, sections)

    def _locate(self, table: Mapping[str, Row], problems: list[str]) -> dict[str, Row]:
        """The network's row for each meter. The table may name a meter's node, load or service point."""
        points, node_ids = self.model.points, self.model.node_ids
        by_alias = {
            alias: k for k, point in enumerate(points) for alias in (*point.aliases, point.name) if alias
        }
        aliases, nodes, located = IdMatcher(by_alias), IdMatcher(node_ids), {}
        for name, row in table.items():
            load, node = row.values.get("load_id"), row.values.get("node")
            if alias := aliases.match(load or row.values.get("connection_point", "")):
                point = points[self.points.setdefault(name, by_alias[alias])]
                self.nodes[name], located[name] = point.node, Row(row.place, dict(point.row.values))
            elif found := nodes.match(node or ""):
                self.nodes[name], located[name] = node_ids[found], Row(row.place, {})
            elif load or (node and node_ids):
                kind = "load" if load else "node"
                problems.append(
                    f"{row.place}: {self.model.source} has no {kind} {load or node!r} in use; correct it"
                )
        listed_ids, named = IdMatcher(table), []
        has_meter_ids = any(point.is_meter for point in points)
        for k, point in enumerate(points):
            name = point.name or ("" if has_meter_ids else point.aliases[0])
            in_table = listed_ids.match(name)
            if name and in_table not in located and (point.is_meter or in_table or not located):
                self.nodes[name], self.points[name] = point.node, k
                named.append((name, point.row))
        return merged(named, problems) | located

    def _place_behind_service_transformers(
        self, rows: RecordRows, table: Mapping[str, Row], supplied: Mapping[str, str]
    ) -> None:
        for name, row in rows.meters.items():
            row.values.pop("transformer", None)
            row.values.setdefault("service_transformer", supplied.get(name, ""))
            if "substation" in row.values:
                row.values["transformer"] = row.values["substation"]
        overlay(rows.meters, table)
        rows.notes.append(NOTE)

    def _shelter(self, rows: RecordRows, stranded: Sequence[str], sections: Mapping[str, str]) -> None:
        """A meter that nothing supplies is watched in the nearest area, where voltage may place it."""
        meters, reach = rows.meters, self.tracing.reach
        fed = [row.values for row in meters.values() if "transformer" in row.values]
        located = [values for values in fed if "longitude" in values]
        tree = cKDTree(on_the_globe([(values["longitude"], values["latitude"]) for values in located]))
        only = self.tracing.transformers[0] if len(self.tracing.transformers) == 1 else ""
        for name in stranded:
            values = meters[name].values
            if transformer := reach.get(sections.get(name, ""), only):
                rows.nearest[name] = transformer
            elif located and "longitude" in values:
                closest = tree.query(on_the_globe([(values["longitude"], values["latitude"])]))[1][0]
                rows.nearest[name] = located[closest]["transformer"]
            elif "area" not in values:
                del meters[name]

    def _watched_switches(self, used: set[str]) -> list[SwitchRecord]:
        """Those that can supply a meter."""
        tracing = self.tracing
        number = {section: k for k, section in enumerate(tracing.reach)}
        switches = [switch for switch in tracing.switches if switch.from_node in number]
        part = components(len(number), [(number[s.from_node], number[s.to_node]) for s in switches])
        metered = {part[number[name]] for name in used.intersection(tracing.transformers)}
        switches = [switch for switch in switches if part[number[switch.from_node]] in metered]
        return without_dead_ends(switches, used | set(tracing.transformers))

    def _switch_row(self, switch: SwitchRecord) -> Row:
        more = self.model.switch_values.get(switch.switch_id, {})
        values = {"from": switch.from_node, "to": switch.to_node, "state": switch.state}
        values |= {role: more.get(role, "") for role in ("confirmed_at", "valid_from")}
        return Row(f"{self.model.source}, switch {switch.switch_id}", {r: v for r, v in values.items() if v})

    def _account(
        self, rows: RecordRows, stranded: Sequence[str], sections: Mapping[str, str]
    ) -> Iterator[str]:
        tracing, network = self.tracing, self.model.network
        feeders = (set(sections.values()) & tracing.reach.keys()) - set(tracing.transformers)
        counts = {
            "transformers": len(tracing.transformers),
            "feeders": len(feeders),
            "switches": len(rows.switches),
            "meters": len(sections),
        }
        yield f"Traced {self.model.source}: " + ", ".join(f"{name} {n:,}" for name, n in counts.items())
        islands = defaultdict(list)
        for node, cable in zip(network.cables[:, 0].tolist(), network.cable_ids, strict=True):
            if tracing.sections[node] not in tracing.reach:
                islands[tracing.sections[node]].append(cable)
        metered = set(sections.values())
        # In a solver's model, the medium-voltage grid would count as one.
        cut_off = [min(cables) for at, cables in islands.items() if self.model.is_drawn or at in metered]
        idle = {switch.switch_id for switch in network.switches} - rows.switches.keys()
        ends = Counter(end for switch in tracing.switches for end in (switch.from_node, switch.to_node))
        findings = {
            "Islands that reach no transformer, by one of their cables": cut_off,
            "Meters that reach no transformer, watched in the nearest area": [
                n for n in stranded if n in rows.meters
            ],
            "Meters that reach no transformer and have no position, left out": [
                n for n in stranded if n not in rows.meters
            ],
            "Transformers on no cable": [t for t in tracing.transformers if not ends[t] and t not in metered],
            "Switches that no meter's supply depends on, not watched": sorted(idle),
        }
        yield from (
            f"{title}: {len(names):,} ({listed(names)})" for title, names in findings.items() if names
        )


def _set_aside_foreign_names(table: Mapping[str, Row], tracing: Tracing) -> Iterator[str]:
    """A table's feeders are often the medium-voltage ones, which would cut every meter off its switches."""
    known = IdMatcher(tracing.reach)
    for role in PLACE:
        names = {row.values[role] for row in table.values() if role in row.values}
        if names and not any(map(known.match, names)):
            for row in table.values():
                row.values.pop(role, None)
            yield f"Not used: the table's {role}s, which are not the network's ({listed(sorted(names))})"


def _contradictions(own: Mapping[str, Row], supplied: Mapping[str, str]) -> Iterator[str]:
    known = set(supplied.values())
    odd = [
        name
        for name, transformer in supplied.items()
        if (stated := own[name].values.get("transformer")) in known
        and transformer != stated
        and "corrected_transformer" not in own[name].values
    ]
    if odd:
        yield f"Meters traced to another transformer than their column names: {len(odd):,} ({listed(odd)})"
