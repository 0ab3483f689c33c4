"""Keeps the readings of meters that the records do not list, in case their records are only late."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256

from topowatch.live.batches import Batch, Delivery, pack_deliveries, readings_of
from topowatch.live.formats import unpack
from topowatch.live.packed_records import UNLISTED, PackedRecords
from topowatch.review.standing import WAITING, Standing
from topowatch_core import Alert, Readings

KEPT_SECONDS = 7 * 86_400
MAX_BYTES = 100 * 2**20
"""A week of some 6,000 meters. With more unlisted, the records are the wrong ones."""
UNPACKED_BATCHES = 1000

logger = logging.getLogger(__name__)


class Unlisted:
    """Its pieces are deliveries, named by their time, and are saved with the first partition's areas."""

    def __init__(self, pieces: Mapping[str, bytes]) -> None:
        self._pieces = dict(pieces)
        self._batches: list[Batch] = []
        self._at = 0.0

    def keep(self, batch: Batch, at: float) -> None:
        if len(self._batches) >= UNPACKED_BATCHES or at - self._at > 3600:
            self._pack()
        self._batches.append(batch)
        self._at = max(self._at, at)

    def pieces(self, now: float) -> dict[str, bytes]:
        self._pack()
        self._pieces = {name: one for name, one in self._pieces.items() if now - _at(name) <= KEPT_SECONDS}
        return dict(self._pieces)

    def take_listed(self, records: PackedRecords, now: float) -> Iterator[tuple[str, Readings]]:
        for name, piece in self.pieces(now).items():
            readings = readings_of(unpack(piece, Delivery, "the state").batches)
            by_area = {area: own for area, _, own in records.by_area(readings)}
            if by_area.keys() != {UNLISTED}:
                del self._pieces[name]
                if UNLISTED in by_area:
                    self._store(by_area.pop(UNLISTED), _at(name))
                yield from by_area.items()

    def _pack(self) -> None:
        if self._batches:
            self._store(readings_of(self._batches), self._at)
            self._batches = []
        size = sum(map(len, self._pieces.values()))
        while size > MAX_BYTES:
            logger.error("Too many meters are not in the records: their oldest readings are given up")
            size -= len(self._pieces.pop(min(self._pieces, key=_at)))

    def _store(self, readings: Readings, at: float) -> None:
        for piece in pack_deliveries([(UNLISTED, readings)], at):
            self._pieces[f"{at} {sha256(piece).hexdigest()[:12]}"] = piece


def withdrawals(standings: Iterable[Standing], records: PackedRecords, now: int) -> list[Alert]:
    """For the alerts about unlisted meters that the records have now."""
    standing = (
        one.alert for one in standings if one.status in WAITING and one.alert.field == "unknown_meter"
    )
    return [alert.withdrawn(now) for alert in standing if records.match(alert.subject)]


def _at(name: str) -> float:
    return float(name.split()[0])
