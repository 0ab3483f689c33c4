"""Lets meters go on with other meters' readings."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from topowatch.trial.planting import Splice
from topowatch_core import Readings

NEVER = np.iinfo(np.int64).max


def spliced(batches: Iterable[Readings], splices: Sequence[Splice], meters: int) -> Iterator[Readings]:
    """A donor falls silent when its readings go to the other meter."""
    own_until, lent_from = np.full((2, meters), NEVER)
    heir, heir_terminal = np.zeros(meters, np.int32), np.full((meters, 3), -1, np.int8)
    for splice in splices:
        own_until[splice.meter] = lent_from[splice.donor] = splice.at
        heir[splice.donor], heir_terminal[splice.donor] = splice.meter, splice.terminals
    for readings in batches:
        meter, time = readings.meter, readings.time
        lent = time >= lent_from[meter]
        terminal = np.where(lent, heir_terminal[meter, readings.terminal], readings.terminal)
        kept = np.where(lent, terminal >= 0, time < own_until[meter])
        meter = np.where(lent, heir[meter], meter)
        yield Readings(readings.meter_ids, meter, terminal, time, readings.voltage).take(kept)
