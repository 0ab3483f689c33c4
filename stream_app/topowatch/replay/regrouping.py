"""Carries history from the areas of a state to those that today's records put their meters in."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from topowatch.errors import BadInput
from topowatch.replay.state import State
from topowatch_core import AreaRecords, StateError
from topowatch_core.alerts import stable_id
from topowatch_core.regrouping import regroup
from topowatch_core.state.pieces import MANIFEST, area_of

T = TypeVar("T")


class Regrouped:
    """What changes waits in `folder`, since a whole fleet may have been renamed."""

    def __init__(self, state: State, records: Mapping[str, AreaRecords], folder: Path) -> None:
        self.state, self._folder, self._written = state, folder, 0
        self._pieces: dict[str, Path] = {}
        self._parcels: dict[str, list[Path]] = defaultdict(list)
        area_of_meter = {meter.meter_id: name for name, area in records.items() for meter in area.meters}
        self.grouping = stable_id(*(text for pair in sorted(area_of_meter.items()) for text in pair))
        if self.grouping == state.ledger.grouping:
            return
        try:
            for pieces in (pieces for pieces in state.all_pieces() if MANIFEST in pieces):
                area, (rest, parcels) = area_of(pieces), regroup(pieces, area_of_meter, records)
                for successor, packed in parcels.items():
                    self._parcels[successor].append(self._write(packed))
                if parcels and area in records:
                    self._pieces[area] = self._write(rest)
                elif parcels:
                    state.drop(area)
        except StateError as error:
            raise BadInput(f"--state: {error}") from None

    def pieces(self, area: str) -> dict[str, bytes]:
        return (
            _read(self._pieces[area], dict[str, bytes]) if area in self._pieces else self.state.pieces(area)
        )

    def parcels(self, area: str) -> list[bytes]:
        return [parcel for path in self._parcels.get(area, ()) for parcel in _read(path, list[bytes])]

    def _write(self, value: object) -> Path:
        self._written += 1
        path = self._folder / f"regrouped-{self._written}.msgpack"
        path.write_bytes(msgspec.msgpack.encode(value))
        return path


def _read(path: Path, kind: type[T]) -> T:
    return msgspec.msgpack.decode(path.read_bytes(), type=kind)
