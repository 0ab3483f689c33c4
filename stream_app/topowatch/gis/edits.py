"""Hands out the corrections asset by asset, and keeps account of those that found no place."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from topowatch.files.corrections import Corrections
from topowatch.gis.geography import on_the_globe

if TYPE_CHECKING:
    from topowatch.gis.placing import PlacedGrid

NOT_APPLIED = "not_applied"
FIELDS = ("phase", "feeder", "transformer", "service_transformer", "state")


class Edits:
    def __init__(
        self, placed: "PlacedGrid", meter_at: Mapping[str, str], meters: Corrections, switches: Corrections
    ) -> None:
        """`meter_at` has the meter of each service point or load, by its place in the file."""
        self._placed, self._meter_at = placed, meter_at
        self._cells = {"meter": meters, "switch": switches}
        self._left = {
            (kind, name, field): text
            for kind, corrections in self._cells.items()
            for name, cells in corrections.items()
            for field, text in cells.items()
            if text and field in FIELDS
        }

    def of_meter(self, place: str) -> Mapping[str, str]:
        return self._cells["meter"].get(self._meter_at.get(place, ""), {})

    def of_switch(self, switch_id: str) -> Mapping[str, str]:
        return self._cells["switch"].get(switch_id, {})

    def meter_done(self, place: str, *fields: str) -> None:
        for field in fields:
            self._left.pop(("meter", self._meter_at.get(place, ""), field), None)

    def switch_done(self, switch_id: str) -> None:
        self._left.pop(("switch", switch_id, "state"), None)

    def left(self) -> list[dict[str, str]]:
        return [
            {"subject": name, "field": field, "corrected": text}
            for (_, name, field), text in self._left.items()
        ]

    def new_node(self, place: str, node: int, nodes: int) -> int | None:
        """The nearest of the first `nodes` on the meter's new feeder, or else at its new transformer."""
        cells, tracing = self.of_meter(place), self._placed.tracing
        feeder, transformer = cells.get("feeder"), cells.get("transformer")
        if feeder in tracing.reach:
            sections = {feeder}
        else:
            supplied = {section for section, source in tracing.supply.items() if source == transformer}
            sections = supplied - {transformer} or supplied
        if not (choices := [k for k, section in enumerate(tracing.sections[:nodes]) if section in sections]):
            return None
        self.meter_done(place, "transformer", *["feeder"] * (feeder in tracing.reach))
        if node in choices:
            return node
        spots = on_the_globe(self._placed.model.positions[[node, *choices]])
        return choices[np.nan_to_num(np.linalg.norm(spots[1:] - spots[0], axis=1), nan=np.inf).argmin()]
