"""The account of what a source of readings gave, and of what it left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.layout import Layout
from topowatch.files.names import IdMatcher, rounded_ids
from topowatch_core.readings import Readings
from topowatch_core.services import is_service_voltage

SAMPLE = 1000
"""Voltages of each batch that are looked at."""
LEAST_PLAUSIBLE = 0.05
"""Of the voltages that are not 0. Fewer than this, and it is the unit that is wrong, not some meters."""
_SCALES = (0.1, 0.01, 0.001, 1000, 10, 100)


@dataclass(slots=True)
class Tally:
    name: str
    """Of the source, for messages."""
    ids: IdMatcher
    usable: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    """Reason -> the first place where it applied, and the fix. Only for faults of the input."""
    layouts: dict[tuple[str, ...], Layout] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    """Files that are no table."""
    without_readings: list[str] = field(default_factory=list)
    """Tables without a usable reading."""
    ambiguous: dict[str, list[str]] = field(default_factory=dict)
    """An id of the readings -> the recorded ids that it might be."""
    _sampled: int = 0
    _plausible: int = 0
    _typical: float = 0.0

    def show(self, examples: dict[str, str]) -> None:
        self.examples = examples | self.examples

    def add(self, readings: Readings) -> None:
        self.usable += len(readings)
        sample = readings.voltage[:: len(readings) // SAMPLE + 1]
        if len(sample := sample[sample > 0]):
            self._sampled += len(sample)
            self._plausible += int(np.count_nonzero(is_service_voltage(sample)))
            self._typical = self._typical or float(np.partition(sample, len(sample) // 2)[len(sample) // 2])

    def spelled(self, meter_ids: Sequence[str]) -> list[str]:
        """As the records write them."""
        matches = list(map(self.ids.match, meter_ids))
        unlisted = [one for one, match in zip(meter_ids, matches, strict=True) if not match]
        if problem := rounded_ids(unlisted):
            raise BadInput(f"{self.name}: {problem}")
        self.ambiguous |= {one: rivals for one in unlisted if (rivals := self.ids.rivals(one))}
        return [match or one for one, match in zip(meter_ids, matches, strict=True)]

    def refuse_if_absurd(self, form: ReadingFormat) -> None:
        if not self.usable:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
            problem = f"has no usable voltage reading ({counts or 'no rows'}); export voltages"
            hint = ", or map a channel with --channels NAME=L1" if counts else ""
            raise BadInput(*self.examples.values() or [f"{self.name}: {problem}{hint}"])
        if self._plausible < LEAST_PLAUSIBLE * self._sampled:
            fitting = [s for s in _SCALES if is_service_voltage(np.array([self._typical * s], np.float32))[0]]
            fix = (
                f"give --scale {fitting[0] * form.scale:g}"
                if fitting
                else "check the column, or give --scale"
            )
            raise BadInput(
                f"{self.name}: the voltages are about {self._typical:.5g}, which no supply gives; {fix}"
            )
