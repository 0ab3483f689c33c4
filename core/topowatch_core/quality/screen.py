"""Runs every check over the intervals that are due."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import widened
from topowatch_core.channels import Channels
from topowatch_core.quality.columns import Columns
from topowatch_core.quality.conflicts import BriefConflicts
from topowatch_core.quality.findings import Finding
from topowatch_core.quality.following import HOUR
from topowatch_core.quality.series import CONTEXT, Series
from topowatch_core.quality.supply import SupplyEvent
from topowatch_core.quality.unbalance import Unbalance
from topowatch_core.quality.values import Values
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import Roster
from topowatch_core.window import Window


@dataclass(slots=True)
class Run:
    """Intervals with one set of columns. Any faults were found in the first of them."""

    grid: Grid
    deviation: NDArray[np.float32]  # [intervals, channels], per unit
    findings: list[Finding] = field(default_factory=list)
    events: list[SupplyEvent] = field(default_factory=list)


class Screen(Stateful):
    """Each check looks only backwards and carries its sums on, so it cannot tell how input was batched."""

    SAVED: ClassVar = {
        "columns": "columns",
        "values": "values",
        "series": "series",
        "conflicts": "conflicts",
        "unbalance": "unbalance",
    }

    def __init__(self, roster: Roster, channels: Channels, window: Window, unused: Counter[str]) -> None:
        self.roster, self.window, self.unbalance = roster, window, Unbalance()
        self.columns = Columns(roster, channels)
        self.values, self.series = Values(roster, unused), Series(roster, unused)
        self.conflicts = BriefConflicts(roster, self.values.suspicion, self.series.suspicion)

    def widen(self) -> None:
        self.columns.widen()
        for part in (
            self.values.suspicion,
            self.values.supply,
            self.values.levels,
            self.series,
            self.conflicts,
        ):
            part.widen(len(self.roster.meter))

    def start_day(self, midnight: int) -> None:
        stop = self.window.stop
        self.columns.start_day()
        self.values.supply.start_day()
        self.values.levels.start_day()
        yesterday = self.window.read(stop - INTERVALS_PER_DAY, stop)
        self.series.start_day(yesterday, self.columns.source[: yesterday.shape[1]], after_gap=midnight > stop)

    def runs(self, grid: Grid) -> Iterator[Run]:
        """Columns change between the runs, so each must be used before the next is asked for."""
        self.columns.note_offsets(grid)
        self.conflicts.note(grid)
        start = 0
        while start < len(grid):
            self.columns.admit(grid.part(start, start + 1), self.series.recent.stop)
            stop = self.columns.first_applicant(grid, start + 1)
            yield from self._checked(grid.part(start, stop))
            start = stop

    def late(self, grid: Grid) -> tuple[NDArray[np.float32], list[Finding]]:
        """The usable deviations [intervals, channels] of readings whose interval has been judged."""
        row = self.columns.first_applicant(grid, 0)
        while row < len(grid):
            self.columns.admit(grid.part(row, row + 1), self.series.recent.stop)
            row = self.columns.first_applicant(grid, row + 1)
        self.columns.note_offsets(grid)
        deviation, findings = self.values.screen_late(grid, self.columns.nominal)
        area = self.window.read(grid.start - CONTEXT - HOUR, grid.start + len(grid))
        area = widened(area, len(self.columns.source), np.nan)
        np.copyto(
            area[-len(grid) :],
            deviation.take(self.columns.source, axis=1),
            where=np.isnan(area[-len(grid) :]),
        )
        findings += self.series.screen_late(grid, deviation, area)
        return deviation.take(self.columns.source, axis=1), findings

    def faults(self) -> list[tuple[str, str]]:
        """The meters' ids and causes, of those that have been reported and still last."""
        return [
            (self.roster.meter_id(source), suspicion.symptoms[symptom].cause)
            for suspicion in (self.series.suspicion, self.values.suspicion)
            for symptom, source in zip(*suspicion.reported.nonzero(), strict=True)
        ]

    def _checked(self, grid: Grid) -> Iterator[Run]:
        deviation, findings, events = self.values.screen(grid, self.columns.nominal)
        findings += self.series.screen(grid, deviation)
        deviation = deviation.take(self.columns.source, axis=1)
        findings_at, events_at = defaultdict(list), defaultdict(list)
        for finding in findings:
            findings_at[finding.interval - grid.start].append(finding)
        for event in events:
            events_at[event.interval - grid.start].append(event)
        for start, stop in pairwise(sorted({0, len(grid), *findings_at, *events_at})):
            yield Run(grid.part(start, stop), deviation[start:stop], findings_at[start], events_at[start])
