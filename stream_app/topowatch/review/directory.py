"""Finds a meter, a switch, a feeder or a transformer in a fleet, whichever area has it now."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import Literal, NamedTuple

from topowatch.review.sample_rank import sample_rank
from topowatch.review.snapshot import Snapshot
from topowatch.review.temporary_store import temporary_database

Asset = Literal["meter", "switch", "feeder", "transformer"]


class Listing(NamedTuple):
    asset: Asset
    name: str
    area: str


class Directory:
    """An area that was renamed or split leaves its last snapshot behind, so the newest listing counts."""

    def __init__(self) -> None:
        self._database = temporary_database()
        self._database.executescript(
            "CREATE TABLE listing (name TEXT, asset TEXT, area TEXT, folded TEXT, rank INTEGER,"
            " PRIMARY KEY (name, asset, area)) WITHOUT ROWID; CREATE INDEX by_area ON listing (area);"
            " CREATE INDEX by_rank ON listing (rank) WHERE rank NOT NULL"
        )
        self._digests: dict[str, int] = {}
        self._recency: dict[str, tuple[int, int]] = {}  # stream time, and place in the order of arrival
        self._arrivals = 0
        self._rivals: dict[str, set[str]] = {}  # the areas that list some of the same meters
        self.former_areas: set[str] = set()
        """Those whose meters are all in other areas now."""

    def enter(self, snapshot: Snapshot) -> set[str]:
        """The names that may be in another area now than before."""
        area = snapshot.area
        self._arrivals += 1
        self._recency[area] = snapshot.as_of, self._arrivals
        names = (
            *(("meter", meter.meter_id) for meter in snapshot.meters),
            *(("switch", switch.switch_id) for switch in snapshot.switches),
            *((asset, name) for asset in ("feeder", "transformer") for name in snapshot.names(asset)),
        )
        unheard = frozenset(meter.meter_id for meter in snapshot.meters if not meter.channels)
        rivals, digest = self._rivals.get(area, set()), hash((names, unheard))
        if self._digests.get(area) == digest and not rivals:
            return set()
        earlier = self._names(area, "meter") + self._names(area, "switch")
        if self._digests.get(area) != digest:
            self._digests[area] = digest
            self._list(area, names, unheard)
        for one in {area, *rivals, *self._rivals[area]}:
            is_former = self._rivals.get(one) and all(
                self.area_of("meter", m) != one for m in self._names(one, "meter")
            )
            (self.former_areas.add if is_former else self.former_areas.discard)(one)
        return {*earlier, *(name for _, name in names)}

    def drawn(self, count: int) -> list[Listing]:
        """At random, from the meters that send voltages."""
        rows = self._database.execute(
            "SELECT asset, name, area FROM listing WHERE rank NOT NULL ORDER BY rank"
        )
        with closing(rows):
            current = (Listing(*row) for row in rows if self.area_of(*row[:2]) == row[2])
            return list(islice(current, count))

    def area_of(self, asset: str, name: str, near: str | None = None) -> str | None:
        """Several areas may each have a T1 or an F1. Then the area `near` is meant, if it is one of them."""
        rows = self._database.execute("SELECT area FROM listing WHERE name = ? AND asset = ?", (name, asset))
        areas = [area for (area,) in rows]
        return near if near in areas else max(areas, key=self._recency.__getitem__, default=None)

    def search(self, words: Sequence[str], limit: int) -> list[Listing]:
        """Those whose name holds every word, the shortest first. `words` are case-folded."""
        holds = " AND ".join(["instr(folded, ?)"] * len(words))
        rows = self._database.execute(
            f"SELECT asset, name, area FROM listing WHERE {holds} ORDER BY length(name), name, area LIMIT ?",
            (*words, limit),
        )
        found = [Listing(*row) for row in rows.fetchall()]
        return [
            one
            for one in found
            if one.asset in ("feeder", "transformer") or self.area_of(*one[:2]) == one.area
        ]

    def _list(self, area: str, names: tuple[tuple[str, str], ...], unheard: frozenset[str]) -> None:
        ranks = (
            sample_rank(name) if asset == "meter" and name not in unheard else None for asset, name in names
        )
        with self._database:
            self._database.execute("DELETE FROM listing WHERE area = ?", (area,))
            self._database.executemany(
                "REPLACE INTO listing VALUES (?, ?, ?, ?, ?)",
                (
                    (name, asset, area, name.casefold(), n)
                    for (asset, name), n in zip(names, ranks, strict=True)
                ),
            )
        rows = self._database.execute(
            "SELECT DISTINCT other.area FROM listing own JOIN listing other USING (name, asset)"
            " WHERE own.area = ? AND asset = 'meter' AND other.area != own.area",
            (area,),
        )
        self._rivals[area] = {other for (other,) in rows}
        for other in self._rivals[area]:
            self._rivals[other].add(area)

    def _names(self, area: str, asset: Asset) -> list[str]:
        rows = self._database.execute("SELECT name FROM listing WHERE area = ? AND asset = ?", (area, asset))
        return [name for (name,) in rows]
