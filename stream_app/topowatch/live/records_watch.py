"""Keeps the records in force, and takes new files in while the worker runs."""

import logging
from collections.abc import Mapping
from threading import Event

from topowatch.errors import BadInput
from topowatch.options.records import RecordsSettings
from topowatch_core import AreaRecords

LOOK_SECONDS = 2

logger = logging.getLogger(__name__)


def areas_of_meters(areas: Mapping[str, AreaRecords]) -> dict[str, str]:
    return {meter.meter_id: name for name, records in areas.items() for meter in records.meters}


class RecordsWatch:
    """`areas` and `area_of` are replaced whole, so any thread may read them."""

    def __init__(self, settings: RecordsSettings) -> None:
        self._settings = settings
        self.areas: dict[str, AreaRecords] = {}
        self.area_of: dict[str, str] = {}
        self._loaded = self._stamps()
        self._load()

    def run(self, stopping: Event) -> None:
        seen = self._loaded
        while not stopping.wait(LOOK_SECONDS):
            before, seen = seen, self._stamps()
            # A file that is still being written could be read as a whole one with fewer meters.
            if seen != before or seen == self._loaded:
                continue
            self._loaded = seen
            try:
                self._load()
                logger.info(
                    "New records are in force: %d meters in %d areas", len(self.area_of), len(self.areas)
                )
            except BadInput as refusal:
                logger.error("The new records are refused, and the old ones stay in force: %s", refusal)

    def _load(self) -> None:
        # Unchanged areas keep their object, by which the monitors see that nothing is new.
        self.areas = {
            name: self.areas[name] if self.areas.get(name) == records else records
            for name, records in self._settings.load_records().items()
        }
        self.area_of = areas_of_meters(self.areas)

    def _stamps(self) -> list[tuple[int, int, int]] | None:
        try:
            found = [path.stat() for path in self._settings.record_files()]
        except OSError:
            return None
        return [(one.st_ino, one.st_size, one.st_mtime_ns) for one in found]
