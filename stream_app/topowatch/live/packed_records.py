"""A fleet's records in a tenth of their memory. Every worker has them all, and unpacks only its own."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.names import id_key
from topowatch_core import AreaRecords, Readings

UNLISTED = ""
"""Stands for the area of meters that the records do not list."""
_NOT_FOUND = -1

T = TypeVar("T")


class _HashIndex:
    """Finds texts by their 64-bit hashes. A hash that several share finds none."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._hashes, first, counts = np.unique(_hashes(texts), return_index=True, return_counts=True)
        self._positions = np.where(counts == 1, first, _NOT_FOUND).astype(np.int32)

    def positions(self, texts: Sequence[str]) -> NDArray[np.int32]:
        hashes = _hashes(texts)
        at = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        return np.where(self._hashes[at] == hashes, self._positions[at], _NOT_FOUND)


class PackedAreas(Mapping[str, T]):
    """Each look-up of an area unpacks it anew."""

    def __init__(self, areas: Iterable[tuple[str, T]], kind: type[T]) -> None:
        packed = {area: zlib.compress(msgspec.msgpack.encode(content), 1) for area, content in areas}
        # Copies, because each of the loader's small objects would keep a megabyte of its memory in use.
        names = pl.Series(list(packed), dtype=pl.String).to_list()
        self._packed, self._kind = dict(zip(names, packed.values(), strict=True)), kind

    def __getitem__(self, area: str) -> T:
        return msgspec.msgpack.decode(zlib.decompress(self._packed[area]), type=self._kind)

    def __contains__(self, area: object) -> bool:
        return area in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


class PackedRecords(PackedAreas[AreaRecords]):
    """Also knows the area of every meter."""

    def __init__(self, areas: Iterable[tuple[str, AreaRecords]]) -> None:
        """Only one of the areas is unpacked at a time."""
        ids: list[pl.Series] = []

        def noted() -> Iterator[tuple[str, AreaRecords]]:
            for area, records in areas:
                ids.append(pl.Series([meter.meter_id for meter in records.meters], dtype=pl.String))
                yield area, records

        super().__init__(noted(), AreaRecords)
        self._ids = pl.concat([pl.Series(dtype=pl.String), *ids], rechunk=True)
        self._exact, self._alike = _HashIndex(self._ids), _HashIndex(map(id_key, self._ids))
        self._ends = np.cumsum(list(map(len, ids)))  # [areas], into the ids
        self._names = [*self, UNLISTED]

    @property
    def meters(self) -> int:
        return len(self._ids)

    def match(self, text: str) -> str | None:
        """The recorded id that is meant."""
        [recorded], [position] = self._find([text])
        return None if position == _NOT_FOUND else recorded

    def areas_of(self, meter_ids: Sequence[str]) -> dict[str, str]:
        """Of those that are listed in this very spelling."""
        positions = self._exact.positions(meter_ids)
        areas = np.searchsorted(self._ends, positions, "right").tolist()
        return {meter_ids[n]: self._names[areas[n]] for n in np.flatnonzero(positions >= 0).tolist()}

    def by_area(self, readings: Readings) -> Iterator[tuple[str, NDArray[np.intp], Readings]]:
        """Each area, its rows, and those readings with only its own ids, spelt as in the records."""
        ids, positions = self._find(readings.meter_ids)
        area = np.where(positions < 0, len(self), np.searchsorted(self._ends, positions, "right"))
        meters_of, renumbered = rows_by(area), np.empty(len(ids), np.int32)
        for number, rows in rows_by(area[readings.meter]).items():
            meters, own = meters_of[number], readings.take(rows)
            renumbered[meters] = np.arange(len(meters))
            own_ids = [ids[meter] for meter in meters.tolist()]
            own = Readings(own_ids, renumbered[own.meter], own.terminal, own.time, own.voltage)
            yield self._names[number], rows, own

    def _find(self, written: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
        ids, positions = list(written), self._exact.positions(written)
        others = np.flatnonzero(positions < 0)
        if len(others):
            positions[others] = self._alike.positions([id_key(ids[other]) for other in others.tolist()])
            found = others[positions[others] >= 0]
            for meter, recorded in zip(found.tolist(), self._ids.gather(positions[found]), strict=True):
                ids[meter] = recorded
        return ids, positions


def rows_by(labels: NDArray[np.integer]) -> dict[int, NDArray[np.intp]]:
    """The rows of each label that occurs, in their order."""
    counts = np.bincount(labels)
    # Narrow integers are sorted by radix, in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(len(counts))), kind="stable")
    stops = np.cumsum(counts)
    return {n: order[stops[n] - counts[n] : stops[n]] for n in np.flatnonzero(counts).tolist()}


def _hashes(texts: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, texts), np.int64)
