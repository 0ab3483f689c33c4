"""Keeps the records in force, and takes new files in while the worker runs."""

import logging
from collections.abc import Mapping
from threading import Event

from topowatch.errors import BadInput
from topowatch.gis.borders import each_border
from topowatch.gis.geography import Geography
from topowatch.live.border_exchange import PackedBorders
from topowatch.live.packed_records import PackedAreas, PackedRecords
from topowatch.options.records import RecordsSettings
from topowatch.process import return_freed_memory
from topowatch.review.store import ReviewStore
from topowatch_core import AreaRecords

LOOK_SECONDS = 2

logger = logging.getLogger(__name__)


def areas_of_meters(areas: Mapping[str, AreaRecords]) -> dict[str, str]:
    return {meter.meter_id: name for name, records in areas.items() for meter in records.meters}


class RecordsWatch:
    """`areas` is replaced whole, so any thread may read it."""

    areas: PackedRecords
    borders: PackedBorders
    geography: PackedAreas[Geography]

    def __init__(self, settings: RecordsSettings) -> None:
        self._settings = settings
        self._loaded = self._stamps()

    def load(self) -> None:
        records = self._settings.read_records()
        for note in records.notes:
            logger.info("%s", note)
        geography, borders = (
            PackedAreas(records.each_geography(), Geography),
            PackedBorders(each_border(records)),
        )
        self.areas, self.geography, self.borders = PackedRecords(records.rows.areas()), geography, borders

    def run(self, review: ReviewStore, stopping: Event) -> None:
        seen = self._loaded
        while not stopping.wait(LOOK_SECONDS):
            before, seen = seen, self._stamps()
            # A file that is still being written could be read as a whole one with fewer meters.
            if seen != before or seen == self._loaded:
                continue
            self._loaded = seen
            try:
                self.load()
                return_freed_memory()
                review.set_geography(self.geography)
                logger.info(
                    "New records are in force: %d meters in %d areas", self.areas.meters, len(self.areas)
                )
            except BadInput as refusal:
                logger.error("The new records are refused, and the old ones stay in force: %s", refusal)

    def _stamps(self) -> list[tuple[int, int, int]] | None:
        try:
            found = [path.stat() for path in self._settings.record_files()]
        except OSError:
            return None
        return [(one.st_ino, one.st_size, one.st_mtime_ns) for one in found]
