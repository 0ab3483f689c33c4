"""Follows each meter's service transformer, where the records name some."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert, Evidence, Kind
from topowatch_core.channels import Channels
from topowatch_core.numerics import Ints
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords
from topowatch_core.stateful import Stateful
from topowatch_core.topology import Topology
from topowatch_core.transformer_links.coupling import NEAREST, Coupling
from topowatch_core.transformer_links.regrouping import APART, TOGETHER, regroup
from topowatch_core.transformer_links.steps import Series, means_over
from topowatch_core.window import Window

FIELD = "service_transformer"
EVERY_DAYS, JUDGED_DAYS, DATED_DAYS = 3, 7, 21
SAMPLE = 64
"""Meters that show the reading interval."""
FEWEST_ROWS = 150
"""A correlation's standard error is then 0.08, well under the step from APART to TOGETHER."""
SURE, UNTESTED, PARTED = 0.99, 0.9, 0.5
"""For a meter that moves with its mates, one that has none, and one that moves unlike them."""
CHANGE_ERRORS = 5.0
"""Standard errors between the correlation before and after, for a change rather than a wrong record."""


class ServiceTransformers(Stateful):
    SAVED: ClassVar = {
        "meter_id": "_meter_ids",
        "recorded": "_recorded",
        "name": "_names",
        "confidence": "_confidence",
    }

    def __init__(self) -> None:
        # All are [meters that have been judged].
        self._meter_ids: list[str] = []
        self._recorded: list[str] = []
        self._names: list[str] = []
        self._confidence: list[float] = []

    def at_midnight(
        self,
        records: AreaRecords,
        window: Window,
        channels: Channels,
        placed_since: Ints,
        midnight: int,
        now: int,
    ) -> list[Alert]:
        """`placed_since` [channels] and `midnight` are intervals, and `now` is the stream's time."""
        is_due = not self._meter_ids or midnight // INTERVALS_PER_DAY % EVERY_DAYS == 0
        if not is_due or not (believed := self._beliefs(records)):
            return []
        heard = list(enumerate(channels.meter_ids[: window.cells.shape[1]]))
        columns = {meter: column for column, meter in reversed(heard) if meter in believed}
        meters = sorted(columns)

        def read(days: int) -> Series:
            return window.read(
                midnight - days * INTERVALS_PER_DAY, midnight, np.array([columns[m] for m in meters], np.intp)
            ).T

        # Meters that have changed phase in these days share that step, whatever their transformers.
        deviation, placed = (
            read(JUDGED_DAYS),
            placed_since[[columns[m] for m in meters]],
        )
        deviation[np.arange(midnight - deviation.shape[1], midnight) < placed[:, None]] = np.nan
        stride = max((1, 2, 4), key=lambda rows: np.isfinite(_steps(deviation[:SAMPLE], rows)).sum())
        steps = _steps(deviation, stride)
        enough = np.isfinite(steps).sum(axis=1) >= FEWEST_ROWS
        meters, steps = [meter for meter, ok in zip(meters, enough, strict=True) if ok], steps[enough]
        if len(meters) <= NEAREST:
            return []
        names = np.array([believed[meter][0] for meter in meters])
        groups = np.where(names == "", -1, np.unique(names, return_inverse=True)[1])
        coupling = Coupling(steps, groups)
        found = regroup(groups, coupling.pairs(), coupling.correlation)

        for k, meter in enumerate(meters):
            if found.confirmed[k] or found.parted[k]:
                believed[meter] = str(names[k]), SURE if found.confirmed[k] else PARTED
        alerts, longer = [], Coupling(_steps(read(DATED_DAYS), stride), groups) if found.moves else coupling
        for k, partner in found.moves.items():
            before, after, products = str(names[k]), str(names[partner]), longer.products(k, partner)
            believed[meters[k]] = after, SURE if before else UNTESTED
            row = _change_point(products)
            first = int(np.isfinite(products).argmax()) if row is None else row + 1
            kind: Kind = "record_mismatch" if row is None else "feeder_change"
            mates = [
                [m for m, name in zip(meters, names, strict=True) if name == own and m != meters[k]]
                for own in (before, after)
            ]
            scores = {"correlation": round(coupling.correlation(k, partner), 2)}
            evidence = Evidence(tuple(mates[0][:NEAREST]), tuple(mates[1]), scores)
            since = min((midnight - (len(products) + 1 - first) * stride) * INTERVAL_SECONDS, now)
            if before:
                alerts.append(
                    Alert(kind, records.area, meters[k], FIELD, before, after, since, now, SURE, "", evidence)
                )
        self._meter_ids, self._recorded = list(believed), [m.service_transformer for m in records.meters]
        self._names, self._confidence = [b[0] for b in believed.values()], [b[1] for b in believed.values()]
        return alerts

    def answered(self, topology: Topology, records: AreaRecords) -> Topology:
        if not (believed := self._beliefs(records)):
            return topology
        channels = [
            replace(channel, service_transformer=name, service_transformer_confidence=confidence)
            for channel in topology.channels
            for name, confidence in [believed.get(channel.meter_id, ("", 0.0))]
        ]
        return replace(topology, channels=tuple(channels))

    def _beliefs(self, records: AreaRecords) -> dict[str, tuple[str, float]]:
        """Each meter's service transformer and confidence. A new record is believed until judged."""
        if not any(meter.service_transformer for meter in records.meters):
            return {}
        keys = zip(self._meter_ids, self._recorded, strict=True)
        judged = dict(zip(keys, zip(self._names, self._confidence, strict=True), strict=True))
        return {
            meter.meter_id: judged.get((meter.meter_id, name), (name, UNTESTED if name else 0.0))
            for meter in records.meters
            for name in [meter.service_transformer]
        }


def _steps(deviation: Series, stride: int) -> Series:
    return np.diff(means_over(np.ascontiguousarray(deviation), stride))


def _change_point(products: NDArray[np.float32]) -> int | None:
    """The first row from which two meters move together, if there were rows before it when they did not."""
    rows = np.flatnonzero(np.isfinite(products))
    values = products[rows].astype(float)
    if len(rows) < 2 * FEWEST_ROWS:
        return None
    count, sums = np.arange(1, len(rows)), np.cumsum(values)[:-1]
    before, after = sums / count, (values.sum() - sums) / count[::-1]
    errors = (after - before) / (values.std() * np.sqrt(1 / count + 1 / count[::-1]))
    best = int(errors.argmax())
    is_change = errors[best] >= CHANGE_ERRORS and before[best] < APART and after[best] >= TOGETHER
    return int(rows[best + 1]) if is_change else None
