"""After all areas have been replayed, tests the meters at their edges against the neighbouring ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec

from topowatch.gis.borders import Borders
from topowatch.replay.area import AreaResult
from topowatch_core import Alert
from topowatch_core.transformer_links.excerpt import Excerpt
from topowatch_core.transformer_links.neighbouring import find_relocations
from topowatch_core.transformer_links.relocation import relocated, relocation_alerts

CACHED_AREAS = 32


class BorderCheck:
    """The excerpts wait in scratch files, so that memory does not grow with the number of areas."""

    def __init__(self, borders: Borders, scratch: Path) -> None:
        self._borders = borders
        needed = {
            *borders,
            *(area for edge in borders.values() for near in edge.values() for area, _ in near),
        }
        self._files = {area: scratch / f"excerpt-{number}" for number, area in enumerate(needed)}

    def needs(self, area: str) -> bool:
        return area in self._files

    def keep(self, area: str, excerpt: Excerpt) -> None:
        self._files[area].write_bytes(msgspec.msgpack.encode(excerpt))

    def checked(self, areas: Sequence[AreaResult], earlier: Sequence[Alert]) -> Iterator[AreaResult]:
        """Each with its misplaced meters' answers and alerts. `earlier` are those of earlier replays."""

        @lru_cache(CACHED_AREAS)
        def excerpt_of(area: str) -> Excerpt:
            return msgspec.msgpack.decode(self._files[area].read_bytes(), type=Excerpt)

        said_of = defaultdict(list)
        for alert in earlier:
            said_of[alert.area].append(alert)
        for result in areas:
            name = result.records.area
            edge = self._borders.get(name, {})
            if edge and (found := find_relocations(excerpt_of(name), edge, excerpt_of)):
                said = [*said_of[name], *result.alerts]
                now = result.status.stream_time or 0
                alerts = relocation_alerts(result.records, found, said, excerpt_of(name).since(), now)
                result = replace(
                    result, topology=relocated(result.topology, found), alerts=[*result.alerts, *alerts]
                )
            yield result
