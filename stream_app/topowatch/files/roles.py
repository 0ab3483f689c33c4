"""Finds the columns of a table of readings by their headers, which may be dotted paths."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from topowatch.files.headers import READING_ROLES, key_of, renamed
from topowatch.files.labels import split_words
from topowatch.files.paths import segments, shared_depth

Edge = Literal["", "start", "end"]

_EDGE_OF: dict[str, Edge] = {
    **dict.fromkeys(("start", "starting", "begin", "beginning", "from", "beginn", "von"), "start"),
    **dict.fromkeys(("end", "ending", "to", "until", "ende", "bis"), "end"),
}
_OF_AN_INTERVAL = frozenset(
    {"interval", "intervall", "period", "of", "at", "reading", "read", "utc", "gmt", "local", "ms"}
)
_ROLE_OF = {
    key_of(name): (role, rank) for role, names in READING_ROLES.items() for rank, name in enumerate(names)
}
_EDGE_RANK = {"start": _ROLE_OF["intervalstart"][1], "end": _ROLE_OF["intervalend"][1]}
_LETTER = re.compile(r"[^\W\d_]")
_WRAPPERS = frozenset({"names", "ref"})
"""CIM writes Meter.Names[0].name and ReadingType.ref."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A column whose header names a role."""

    position: int
    role: str
    rank: int
    """The lower, the more telling the header. A user's own word is -1."""
    around: tuple[str, ...]
    """The objects that it lies in."""
    edge: Edge


def candidates(header: Sequence[str], named: Mapping[str, str]) -> list[Candidate]:
    found = []
    for position, (own, name) in enumerate(zip(header, renamed(header, named), strict=True)):
        if _LETTER.search(name) and (known := _role_of(name)):
            role, rank, around, edge = known
            if name != own:
                rank, around, edge = -1, segments(own)[:-1], edge or (_role_of(own) or known)[3]
            found.append(Candidate(position, role, rank, around, edge))
    return found


def best(found: Sequence[Candidate], role: str, near: tuple[str, ...]) -> list[Candidate]:
    """More than one if they are equally good. The voltages lie in the objects `near`."""

    def order(one: Candidate) -> tuple:
        distance = -shared_depth(one.around, near)
        # An envelope's time is not its readings', and a reading's own id is not its meter's.
        return (one.rank, distance) if role == "meter_id" else (one.rank >= 0, distance, one.rank)

    of_role = [one for one in found if one.role == role]
    least = min(map(order, of_role), default=None)
    return [one for one in of_role if order(one) == least]


@lru_cache(maxsize=4096)
def _role_of(name: str) -> tuple[str, int, tuple[str, ...], Edge] | None:
    """Role, rank, the objects around, and edge. Two parts of a path may name it, as in `meter.id`."""
    parts = segments(name)
    if parts[-1].startswith("[") and not key_of(name).endswith(("flags", "qualities")):
        return None
    telling = [at for at, part in enumerate(parts) if key_of(part) and key_of(part) not in _WRAPPERS]
    for count in (2, 1):
        text = " ".join(parts[at] for at in telling[-count:])
        around = parts[: min(telling[-count:], default=0)]
        if of_edge := _edge_role(text):
            return *of_edge[:2], around, of_edge[2]
        if known := _ROLE_OF.get(key_of(text)):
            return *known, around, "end" if key_of(text) in ("intervalend", "endtime") else ""
    return None


def _edge_role(text: str) -> tuple[str, int, Edge] | None:
    """Of "Period ending", "Start date", "Time (interval end)" and the like."""
    words = split_words(text)
    edges = {_EDGE_OF[word] for word in words if word in _EDGE_OF}
    rest = "".join(word for word in words if word not in _EDGE_OF and word not in _OF_AN_INTERVAL)
    role = _ROLE_OF.get(rest, ("", 0))[0] if rest else "timestamp"
    if len(edges) != 1 or role not in ("timestamp", "date"):
        return None
    edge = edges.pop()
    # A bare "from" may as well be the sender.
    return role, _EDGE_RANK[edge] + len(_ROLE_OF) * (words in (["from"], ["to"])), edge
