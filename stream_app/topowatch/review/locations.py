"""Where the fleet's assets are. It comes from the records that each server has, and never passes Kafka."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import median

from topowatch.gis.geography import Geography, Point
from topowatch.review.snapshot import Snapshot


class Locations:
    def __init__(self, areas: Mapping[str, Geography]) -> None:
        self.areas = areas

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Of the whole fleet, so a worker that nobody browses does without."""
        return {meter: text for area in self.areas.values() for meter, text in area.addresses.items()}

    def meters_at(self, words: Sequence[str]) -> list[str]:
        """Those whose id and address together hold every word, the shortest address first.

        A number is a house's before it is part of an id or of a longer number.
        """
        found = self._folded
        for word in words:
            found = [pair for pair in found if word in pair[0]]
        numbers = [f" {word} " for word in words if word[0].isdigit()]
        if numbers:
            found = sorted(found, key=lambda pair: not all(n in pair[0].replace(",", " ") for n in numbers))
        return [meter for _, meter in found]

    @cached_property
    def _folded(self) -> list[tuple[str, str]]:
        ordered = sorted(self.addresses.items(), key=lambda pair: len(pair[1]))
        return [(f" {meter} {text} ".casefold(), meter) for meter, text in ordered]

    def transformers(self, snapshot: Snapshot) -> dict[str, Point]:
        """One without a position of its own stands amid the meters that are recorded on it."""
        geography, points = self.areas.get(snapshot.area, Geography()), defaultdict(list)
        for meter in snapshot.meters:
            if meter.recorded.transformer and meter.meter_id in geography.meters:
                points[meter.recorded.transformer].append(geography.meters[meter.meter_id])
        amid = {name: (median(p[0] for p in own), median(p[1] for p in own)) for name, own in points.items()}
        return amid | geography.transformers
