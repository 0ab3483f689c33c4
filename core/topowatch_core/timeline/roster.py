"""Numbers an area's meters, and the terminals that they report."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.errors import LimitError
from topowatch_core.readings import TERMINALS, Readings
from topowatch_core.records import AreaRecords
from topowatch_core.stateful import Stateful

MAX_CHANNELS = 20_000
"""Per area. A town's largest set of switchable transformers has a tenth of this."""
UNKNOWN, _NOT_LOOKED_UP = -1, -2


class Roster(Stateful):
    """A *source* is one terminal of one meter that has reported anything, even 0 V.

    It becomes a channel once it shows a real voltage. Meters and sources keep their numbers for good.
    Sources are numbered in order of arrival, so no result may depend on their order.
    """

    SAVED: ClassVar = {
        "meter_id": "meter_ids",
        "connection_point": "points",
        "listed": "is_listed",
        "source_meter": "meter",
        "source_terminal": "terminal",
    }

    def __init__(self) -> None:
        self.meter_ids: list[str] = []  # [meters], also those that have left the records
        self.points: list[str] = []  # [meters], connection points
        self.meter = np.empty(0, np.int32)  # [sources]
        self.terminal = np.empty(0, np.int8)  # [sources]
        self.listed: dict[str, int] = {}  # the meters in today's records
        self.is_listed = np.empty(0, bool)  # [meters]
        self._source_at = np.empty(0, np.int32)  # [meters * terminals]
        self._dictionary: Sequence[str] = ()
        self._codes = self._meters = np.empty(0, np.int32)

    def set_records(self, records: AreaRecords) -> None:
        recorded = (
            (meter.connection_point or n, terminal)
            for n, meter in enumerate(records.meters)
            for terminal in range(max(1, len(meter.phase)))
        )
        _check_size(records.area, len(set(recorded)))
        self.area = records.area
        number = {meter_id: n for n, meter_id in enumerate(self.meter_ids)}
        for meter in records.meters:
            if number.setdefault(meter.meter_id, len(number)) == len(self.meter_ids):
                self.meter_ids.append(meter.meter_id)
                self.points.append("")
            self.points[number[meter.meter_id]] = meter.connection_point
        self.listed = {meter.meter_id: number[meter.meter_id] for meter in records.meters}
        self.is_listed = np.array([meter_id in self.listed for meter_id in self.meter_ids], bool)
        self._source_at = np.full(len(self.meter_ids) * len(TERMINALS), UNKNOWN, np.int32)
        self._source_at[self.meter * len(TERMINALS) + self.terminal] = np.arange(len(self.meter))
        self._dictionary = ()

    def meter_id(self, source: int) -> str:
        return self.meter_ids[self.meter[source]]

    def meters_of(self, readings: Readings) -> NDArray[np.int32]:
        """[readings], UNKNOWN for a meter that the records do not list.

        A batch's dictionary may hold a whole fleet, so only the entries in use are looked up, and
        they are remembered for as long as batches bring the same (possibly growing) dictionary.
        """
        table = np.full(len(readings.meter_ids), _NOT_LOOKED_UP, np.int32)
        if readings.meter_ids is self._dictionary:
            table[self._codes] = self._meters
        meters = table.take(readings.meter)
        if len(meters) and meters.min() == _NOT_LOOKED_UP:
            used = np.zeros(len(table), bool)
            used[readings.meter] = True
            new = np.flatnonzero(used & (table == _NOT_LOOKED_UP))
            table[new] = [self.listed.get(readings.meter_ids[code], UNKNOWN) for code in new.tolist()]
            self._dictionary, self._codes = readings.meter_ids, np.flatnonzero(table >= 0).astype(np.int32)
            self._meters = table[self._codes]
            meters = table.take(readings.meter)
        return meters

    def sources_of(self, meters: NDArray[np.int32], terminals: NDArray[np.int8]) -> NDArray[np.int32]:
        if terminals.min() < 0 or terminals.max() >= len(TERMINALS):
            raise ValueError(f"a terminal must be 0, 1 or 2, for {', '.join(TERMINALS)}")
        places = meters * len(TERMINALS) + terminals
        sources = self._source_at.take(places)
        if sources.min() == UNKNOWN:
            new = np.flatnonzero(np.bincount(places[sources == UNKNOWN]))
            known, width = len(self.meter), len(self.meter) + len(new)
            if width > MAX_CHANNELS:
                _check_size(self.area, self._channels_in_use(new))
            self._source_at[new] = np.arange(known, width)
            self.meter, self.terminal = widened(self.meter, width), widened(self.terminal, width)
            self.meter[known:], self.terminal[known:] = np.divmod(new, len(TERMINALS))
            sources = self._source_at.take(places)
        return sources

    def any_of_meter(self, which: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """[sources]: whether `which` [sources] holds for any source of the same meter."""
        return np.bincount(self.meter[which], minlength=len(self.meter_ids))[self.meter] > 0

    def newest_by_meter(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """[meters], from `times` [sources]."""
        newest = np.full(len(self.meter_ids), NEVER)
        np.maximum.at(newest, self.meter, times)
        return newest

    def _channels_in_use(self, new: NDArray[np.intp]) -> int:
        """With these new places. A meter that has left the records, or shares its point, adds none."""
        places = np.append(np.flatnonzero(self._source_at != UNKNOWN), new)
        meters, terminals = np.divmod(places[self.is_listed[places // len(TERMINALS)]], len(TERMINALS))
        return len(
            {(self.points[n] or n, t) for n, t in zip(meters.tolist(), terminals.tolist(), strict=True)}
        )


def _check_size(area: str, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise LimitError(
            f"area {area} has {channels:,} channels, and the limit is {MAX_CHANNELS:,}: "
            "give transformers that no switch joins their own areas"
        )
