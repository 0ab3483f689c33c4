"""Numbers the meter ids of a column, so that each id is cleaned and looked up once in all of the input."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.cells import clean_ids
from topowatch.files.limits import MAX_ID_LENGTH

BAD = -1
_FREE = -2
_SLOTS_PER_ID = 4
"""At least. Most ids are then found in the first slot that is tried."""


def usable_ids(written: pl.Series) -> tuple[pl.Series, NDArray[np.bool_]]:
    """Without padding, and which of them are empty or too long."""
    ids = clean_ids(written)
    return ids, ((ids == "") | (ids.str.len_chars() > MAX_ID_LENGTH)).to_numpy()


class MeterNumbers:
    """A table of the ids' 64-bit hashes, with linear probing. It is three times as fast as a cast to an Enum,
    and outlives the piece. Among a million ids, two share a hash once in 40 million fleets."""

    def __init__(self, spelled: Callable[[list[str]], list[str]]) -> None:
        self.ids: list[str] = []
        """It only grows, so all readings can share it."""
        self._spelled = spelled
        self._numbers: dict[str, int] = {}
        self._hash, self._number = np.zeros(1, np.int64), np.full(1, _FREE, np.int32)  # [slots]
        self._size = 0

    def of(self, text: pl.Series) -> NDArray[np.int32]:
        """Indexes into `ids`, or BAD."""
        hashes = text.hash().to_numpy().view(np.int64)
        numbers = self._find(hashes)
        if len(rows := np.flatnonzero(numbers == _FREE)):
            first = rows.take(pl.Series(hashes.take(rows)).arg_unique().to_numpy())
            self._add(hashes.take(first), self._new_numbers(text.gather(first)))
            numbers[rows] = self._find(hashes.take(rows))
        return numbers

    def _new_numbers(self, written: pl.Series) -> NDArray[np.int32]:
        ids, bad = usable_ids(written)
        numbers = np.full(len(ids), BAD, np.int32)
        names = self._spelled(ids.filter(~bad).to_list())
        self.ids += (name for name in dict.fromkeys(names) if name not in self._numbers)
        numbers[~bad] = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        return numbers

    def _find(self, hashes: NDArray[np.int64]) -> NDArray[np.int32]:
        last = len(self._hash) - 1
        slot = hashes & last
        numbers = self._number.take(slot)
        rows = np.flatnonzero(self._hash.take(slot) != hashes)
        while len(rows := rows[numbers.take(rows) != _FREE]):
            slot[rows] = tried = (slot.take(rows) + 1) & last
            numbers[rows] = self._number.take(tried)
            rows = rows[self._hash.take(tried) != hashes.take(rows)]
        return numbers

    def _add(self, hashes: NDArray[np.int64], numbers: NDArray[np.int32]) -> None:
        self._size += len(hashes)
        if self._size * _SLOTS_PER_ID > len(self._hash):
            taken = self._number != _FREE
            hashes, numbers = np.append(self._hash[taken], hashes), np.append(self._number[taken], numbers)
            slots = 1 << max(16, (self._size * _SLOTS_PER_ID).bit_length())
            self._hash, self._number = np.zeros(slots, np.int64), np.full(slots, _FREE, np.int32)
        slot = hashes & (len(self._hash) - 1)
        while len(hashes):
            is_free = self._number.take(slot) == _FREE
            self._hash[slot[is_free]] = hashes[is_free]  # of several that want a slot, one gets it
            has_it = self._hash.take(slot) == hashes
            self._number[slot[has_it]] = numbers[has_it]
            hashes, numbers, slot = hashes[~has_it], numbers[~has_it], (slot[~has_it] + 1) % len(self._hash)
