"""All monitors of a worker. Every method runs on one thread, away from Faust's event loop."""

import gc
import logging
from collections.abc import Callable, Mapping
from functools import partial

from topowatch.errors import Failure
from topowatch.live.checkpoints import Checkpoint, TablePartition
from topowatch.live.hosted_partition import HostedPartition
from topowatch.live.hosting import Hosting
from topowatch.live.records_watch import RecordsWatch
from topowatch.live.settings import ServiceSettings
from topowatch.process import return_freed_memory

CROWDED_METERS = 40_000
"""Past this many, monitors save 10 kB a meter and take about a third longer."""

logger = logging.getLogger(__name__)


class Monitors:
    def __init__(
        self, settings: ServiceSettings, partitions: int, records: RecordsWatch, hosting: Hosting
    ) -> None:
        self._settings, self._partitions, self._records = settings, partitions, records
        self._hosting, self._outlets = hosting, hosting.outlets
        self._hosted: dict[int, HostedPartition] = {}
        self._tables: dict[int, TablePartition] = {}
        self._commit: Callable[[int, int], bool] | None = None
        """None from the start of a rebalance until recovery has ended."""
        self._applied = records.areas

    def keep_only(self, numbers: set[int]) -> None:
        for number in self._hosted.keys() - numbers:
            del self._tables[number]
            for area in self._hosted.pop(number).areas.values():
                area.release()

    def recover(self, number: int, table: TablePartition, start: int, end: int) -> int | None:
        """Host a partition whose table is up to date. Returns the offset to go on from.

        None if another worker has had it in between, so that the table must be read from its start.
        """
        if number in self._hosted and not (self._tables[number] is table and table.is_whole()):
            if self._tables[number] is table and table.manifest:
                self._forget(number)
                return None
            self.keep_only(self._hosted.keys() - {number})
        if number not in self._hosted:
            self._open(number, table, start)
        hosted = self._hosted[number]
        hosted.set_records(self._records.areas)
        hosted.keep_within(start, end)
        return hosted.next

    def resume(self, commit: Callable[[int, int], bool]) -> None:
        self._commit = commit
        self._apply_records()
        areas = sum(len(hosted.areas) for hosted in self._hosted.values())
        logger.info("Ready; partitions: %s; areas: %d", sorted(self._hosted), areas)

    def pause(self) -> None:
        self._save(list(self._hosted))
        self._commit = None
        for number, hosted in list(self._hosted.items()):
            if hosted.needs_its_pieces():
                self._forget(number)

    def take(self, number: int, offset: int, packed: bytes) -> bool:
        """False if a recovery must come first, for messages that Faust has dropped or for state."""
        if not self._commit or number not in self._hosted:
            return False
        if self._applied is not self._records.areas:
            self._apply_records()
        hosted = self._hosted[number]
        # A confirmation that waited for `tend` could miss the daily pass that these readings set off.
        hosted.set_records(self._applied)
        if offset == hosted.next:
            with self._outlets.metrics.stage("monitor"):
                hosted.take(packed)
        return offset < hosted.next and not hosted.needs_its_pieces()

    def positions(self) -> dict[int, int]:
        return {number: hosted.next for number, hosted in self._hosted.items()}

    def tend(self) -> None:
        """All that is not set off by a message."""
        if not self._commit:
            return
        self._apply_records()
        for hosted in self._hosted.values():
            hosted.show()
        gc.collect(0)  # it seldom runs by itself here, and a monitor's cycles can hold large arrays
        if self._hosting.is_crowded:
            return_freed_memory()
        self._save([number for number, hosted in self._hosted.items() if hosted.needs_checkpoint()])

    def _open(self, number: int, table: TablePartition, start: int) -> None:
        checkpoint = table.load() or Checkpoint(start, self._partitions)
        if checkpoint.partitions != self._partitions:
            raise Failure(
                f"topic {self._settings.topic('batches')} has {self._partitions} partitions, but the stored "
                f"state is for {checkpoint.partitions}; start under a new --prefix and publish history again"
            )
        self._hosted[number], self._tables[number] = HostedPartition(number, checkpoint, self._hosting), table
        del checkpoint  # it would keep the pieces alive
        self._hosted[number].set_records(self._records.areas)
        self._note_crowding()
        self._release_saved(number)

    def _forget(self, number: int) -> None:
        self._tables[number].forget()
        self.keep_only(self._hosted.keys() - {number})

    def _release_saved(self, number: int) -> None:
        """A second copy of every area's state would nearly double a worker's memory."""
        for name, area in self._hosted[number].areas.items():
            self._tables[number].hold(name, area.release_saved())
        return_freed_memory()

    def _apply_records(self) -> None:
        self._applied = self._records.areas
        for hosted in self._hosted.values():
            hosted.set_records(self._applied)
        self._note_crowding()

    def _note_crowding(self) -> None:
        was_crowded = self._hosting.is_crowded
        self._hosting.is_crowded = sum(hosted.meters for hosted in self._hosted.values()) > CROWDED_METERS
        if self._hosting.is_crowded and not was_crowded:  # from here on, each area sheds by itself
            for hosted in self._hosted.values():
                for area in hosted.areas.values():
                    area.shed()

    def _save(self, numbers: list[int]) -> None:
        for number in numbers:
            if self._commit is None:
                return
            write, commit = partial(self._write, number), partial(self._commit, number)
            with self._outlets.metrics.stage("checkpoint"):
                checkpoint = self._hosted[number].checkpoint()
                if self._tables[number].save(checkpoint, self._outlets.flush, write, commit):
                    self._release_saved(number)
                else:
                    self._commit = None

    def _write(self, number: int, entries: Mapping[str, bytes | None]) -> None:
        for key, value in entries.items():
            self._outlets.sender.send(self._settings.topic("state"), value, key, number)
        self._outlets.sender.flush()
