"""Tells the two passes of the hour that local clocks repeat in autumn apart, by the order of the rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.normalise import Cells
from topowatch.files.skips import Skip
from topowatch_core.readings import Readings

ORDERLY_SHARE = 0.65
"""Of the steps in time from row to row, the share that go one way in an ordered file. A shuffled one
has half; one that is ordered by meter steps back once per meter."""


SECONDS_PER_WEEK = 7 * 86_400
"""Epoch weeks start on a Thursday, so none of them starts within a weekend's clock change."""


class RepeatedHour:
    """Holds one file's readings of such hours until all of the file has been seen."""

    def __init__(self) -> None:
        self._held: list[pl.DataFrame] = []
        self._forward = self._backward = 0

    def hold(self, cells: Cells) -> None:
        if cells.fold is None:
            return
        readings = cells.readings
        channel = readings.meter.astype(np.int64) * 3 + readings.terminal
        order = np.argsort(channel, kind="stable")
        steps = np.diff(readings.time[order])[np.diff(channel[order]) == 0]
        if not len(steps):  # so many channels that none stands twice in this piece
            steps = np.diff(readings.time)
        self._forward += int((steps > 0).sum())
        self._backward += int((steps < 0).sum())
        held = cells.take(cells.skip == Skip.REPEATED_HOUR)
        columns = {name: getattr(held.readings, name) for name in ("terminal", "time", "voltage")}
        meter_id = pl.Series(readings.meter_ids, dtype=pl.String).gather(held.readings.meter)
        self._held.append(
            pl.DataFrame(columns | {"meter_id": meter_id, "fold": held.fold, "snapshot": held.snapshot})
        )

    def resolve(self) -> tuple[Readings, NDArray[np.bool_]] | None:
        """The held readings whose pass is certain, and which of them are snapshots."""
        steps = self._forward + self._backward
        if not self._held or max(self._forward, self._backward) < ORDERLY_SHARE * steps:
            return None
        held = pl.concat(self._held)
        if self._backward > self._forward:
            held = held.reverse()
        time = pl.col("time")
        hour = ["meter_id", "terminal", "snapshot", time // SECONDS_PER_WEEK]
        steps_back = (time.diff() < 0).fill_null(False).cum_sum().over(hour)
        held = held.with_columns(run=steps_back).with_columns(runs=pl.col("run").max().over(hour) + 1)
        # Ordered by local time, or hourly, the passes alternate: 02:00, 02:00, 02:15, 02:15.
        stamp, voltage = [*hour, time], pl.col("voltage")
        paired = (pl.col("runs") == 1) & (pl.len().over(stamp) > 1)
        is_later = (voltage != voltage.first()) | ((voltage.n_unique() == 1) & (pl.int_range(pl.len()) > 0))
        second_pass = (
            pl.when(paired)
            .then(is_later.over(stamp))
            .when((pl.col("runs") > 1) & (pl.col("run") < 2))
            .then(pl.col("run") == 1)
        )
        held = held.with_columns(time + second_pass * pl.col("fold")).drop_nulls("time")
        meter_ids, meter = np.unique(held["meter_id"].to_numpy(), return_inverse=True)
        columns = (held[name].to_numpy() for name in ("terminal", "time", "voltage"))
        readings = Readings(meter_ids.tolist(), meter.astype(np.int32), *columns)
        return readings, held["snapshot"].to_numpy()
