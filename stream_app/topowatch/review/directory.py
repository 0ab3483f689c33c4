"""Finds a meter, a switch, a feeder or a transformer in a fleet, whichever area has it now."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from topowatch.review.shelf import temporary_database
from topowatch.review.snapshot import Snapshot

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
            "CREATE TABLE listing (name TEXT, asset TEXT, area TEXT, folded TEXT,"
            " PRIMARY KEY (name, asset, area)) WITHOUT ROWID; CREATE INDEX by_area ON listing (area)"
        )
        self._digests: dict[str, int] = {}
        self._recency: dict[str, tuple[int, int]] = {}  # stream time, and place in the order of arrival
        self._arrivals = 0

    def enter(self, snapshot: Snapshot) -> bool:
        """Whether the area's names have changed."""
        area = snapshot.area
        self._arrivals += 1
        self._recency[area] = snapshot.as_of, self._arrivals
        names = (
            *(("meter", meter.meter_id) for meter in snapshot.meters),
            *(("switch", switch.switch_id) for switch in snapshot.switches),
            *((asset, name) for asset in ("feeder", "transformer") for name in snapshot.names(asset)),
        )
        if self._digests.get(area) == hash(names):
            return False
        self._digests[area] = hash(names)
        with self._database:
            self._database.execute("DELETE FROM listing WHERE area = ?", (area,))
            self._database.executemany(
                "REPLACE INTO listing VALUES (?, ?, ?, ?)",
                ((name, asset, area, name.casefold()) for asset, name in names),
            )
        return True

    @property
    def version(self) -> int:
        """Changes when any area's names do."""
        return hash(tuple(self._digests.items()))

    def area_of(self, asset: str, name: str, near: str | None = None) -> str | None:
        """Several areas may each have a T1 or an F1. Then the area `near` is meant, if it is one of them."""
        rows = self._database.execute("SELECT area FROM listing WHERE name = ? AND asset = ?", (name, asset))
        areas = [area for (area,) in rows]
        return near if near in areas else max(areas, key=self._recency.__getitem__, default=None)

    def former_areas(self) -> set[str]:
        """Those whose meters are all in other areas now."""
        rows = self._database.execute(
            "SELECT name, area FROM listing WHERE asset = 'meter' AND name IN"
            " (SELECT name FROM listing WHERE asset = 'meter' GROUP BY name HAVING count(*) > 1)"
        ).fetchall()
        losers = {area for name, area in rows if self.area_of("meter", name) != area}
        return {area for area in losers if all(self.area_of("meter", m) != area for m in self._meters(area))}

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

    def _meters(self, area: str) -> Iterable[str]:
        rows = self._database.execute("SELECT name FROM listing WHERE area = ? AND asset = 'meter'", (area,))
        return [name for (name,) in rows]
