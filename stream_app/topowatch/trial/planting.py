"""Chooses the changes to plant in an area's readings, and the records to hide and to spoil."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, permutations

import numpy as np

from topowatch.trial.donors import Donors
from topowatch.trial.reference import Place, Reference
from topowatch.trial.survey import Survey
from topowatch.trial.timing import Timing
from topowatch_core import AreaRecords, MeterRecord
from topowatch_core.records import PHASES

FIELDS = ("phase", "feeder", "transformer")
MOST_TOUCHED = 0.4
"""Of a feeder's sure meters, in one replay: moved away, or silenced to lend their readings."""
METERS_A_CHANGE = 8
"""An area with fewer gets its changes in two replays: in one, so many would move that it would be another."""
SPOILT_SHARE, HIDDEN_SHARE = 0.04, 0.15
"""Of the sure meters: for each field, given a wrong record; and left without phase and feeder."""


@dataclass(frozen=True, slots=True)
class Splice:
    """From `at` on, the meter goes on with the donor's readings. It is its own donor if it is rewired."""

    field: str
    meter: int
    donor: int
    at: int  # epoch seconds
    terminals: tuple[int, ...]  # for each of the donor's, the meter's that takes it, or -1
    place: Place
    """Where the meter then is."""


@dataclass(frozen=True, slots=True)
class Planting:
    """Meters are places in the user's records."""

    replays: list[list[Splice]]
    """No meter is moved in two of them."""
    spoilt: dict[int, str]  # meter -> the field
    hidden: list[int]
    records: AreaRecords


class Planter:
    def __init__(self, records: AreaRecords, survey: Survey, reference: Reference, seed: int) -> None:
        self._records, self._survey, self._reference = records, survey, reference
        self._places, self._rng = reference.places, np.random.default_rng(seed)
        self._donors = Donors(survey, reference.places)
        self._moved: set[int] = set()

    def draw(self, wanted: dict[str, int]) -> Planting:
        """`wanted` is by field. An area gives as many as it can."""
        is_large = len(self._places) >= METERS_A_CHANGE * sum(wanted.values())
        free = self._shuffled(self._places)
        first = self._replay({field: n if is_large else -(-n // 2) for field, n in wanted.items()}, free)

        meters, spoilt = list(self._records.meters), {}
        for field in FIELDS:
            wrong = ((k, record) for k in list(free) if (record := self._spoil(k, field)))
            for k, record in islice(wrong, round(SPOILT_SHARE * len(self._places))):
                meters[k], spoilt[k] = record, field
                del free[k]
        hidden = [k for k in free if (meters[k].phase or meters[k].feeder) and not meters[k].phase_confirmed]
        hidden = hidden[: round(HIDDEN_SHARE * len(self._places))]
        for k in hidden:
            meters[k] = replace(meters[k], phase="", feeder="")

        left = Counter(wanted) - Counter(splice.field for splice in first)
        second = self._replay(left, self._shuffled(k for k in self._places if k not in spoilt))
        replays = [first, second] if second else [first]
        return Planting(replays, spoilt, hidden, replace(self._records, meters=tuple(meters)))

    def _shuffled(self, meters: Iterable[int]) -> dict[int, None]:
        return dict.fromkeys(self._rng.permutation(list(meters)).tolist())

    def _replay(self, wanted: Mapping[str, int], free: dict[int, None]) -> list[Splice]:
        """The fields take turns."""
        sizes = Counter(map(self._group, self._places))
        room = Counter({group: int(MOST_TOUCHED * size) for group, size in sizes.items()})
        timing = Timing(self._survey, self._reference.changes, self._rng)
        sources = {field: self._splices(field, free, room, timing) for field in FIELDS}
        rounds = range(max(wanted.values(), default=0))
        turns = (field for turn in rounds for field in FIELDS if turn < wanted[field])
        return [splice for field in turns if (splice := next(sources[field], None))]

    def _group(self, meter: int) -> tuple[str, str]:
        return self._places[meter].transformer, self._places[meter].feeder

    def _splices(
        self, field: str, free: dict[int, None], room: Counter[tuple[str, str]], timing: Timing
    ) -> Iterator[Splice]:
        """Takes the meters that it uses out of `free` and `room`."""
        for meter in sorted(free, key=lambda k: bool(self._donors.has_mates[k])):
            if meter not in free or meter in self._moved or room[self._group(meter)] < 1:
                continue
            spare = room - Counter([self._group(meter)])
            splice = self._splice(
                field, meter, [k for k in free if k != meter and spare[self._group(k)]], timing
            )
            if splice:
                for k in {meter, splice.donor}:
                    room[self._group(k)] -= 1
                    del free[k]
                self._moved.add(meter)
                yield splice

    def _splice(self, field: str, meter: int, others: list[int], timing: Timing) -> Splice | None:
        place = self._places[meter]
        if field == "phase" and len(set(place.phases) - {""}) == len(PHASES):
            order = list(permutations(range(3)))[self._rng.integers(1, 6)]
            rewired = tuple(place.phases[order.index(terminal)] for terminal in range(3))
            return Splice(field, meter, meter, timing.draw([place]), order, replace(place, phases=rewired))

        for donor in self._donors.ranked(meter, others, nearest_first=field == "phase"):
            there = self._places[donor]
            if self._is_move(field, place, there) and (phases := self._phases_at(field, place, there)):
                terminals = tuple(phases.index(p) if p and p in phases else -1 for p in there.phases)
                return Splice(
                    field, meter, donor, timing.draw([place, there]), terminals, replace(there, phases=phases)
                )
        return None

    def _is_move(self, field: str, here: Place, there: Place) -> bool:
        if field == "phase":
            return (here.transformer, here.feeder) == (there.transformer, there.feeder)
        if there.feeder in self._reference.joined.get(here.feeder, ()):
            return False
        if field == "feeder":
            return here.transformer == there.transformer and "" != here.feeder != there.feeder != ""
        return here.transformer != there.transformer

    def _phases_at(self, field: str, here: Place, there: Place) -> tuple[str, ...] | None:
        """Those of the meter's terminals, if the donor has each of them once."""
        own, lent = ([phase for phase in place.phases if phase] for place in (here, there))
        if len(set(own)) < len(own) or len(set(lent)) < len(lent):
            return None
        if field != "phase":
            return here.phases if set(own) <= set(lent) else None
        new = [phase for phase in lent if phase not in own]
        if len(own) > 1 or not new:
            return None
        phase = new[self._rng.integers(len(new))]
        return tuple(old and phase for old in here.phases)

    def _spoil(self, meter: int, field: str) -> MeterRecord | None:
        """Only a record that agrees with the voltages can be made wrong."""
        record, place = self._records.meters[meter], self._places[meter]
        if field == "phase":
            if (
                record.phase != "".join(place.phases)
                or record.phase_confirmed
                or place.transformer not in self._reference.named
            ):
                return None
            turn = self._rng.integers(1, 3)
            return replace(record, phase="".join(PHASES[(PHASES.index(p) + turn) % 3] for p in record.phase))
        if not getattr(record, field) or getattr(record, field) != getattr(place, field):
            return None
        for k in self._shuffled(self._places):
            there = self._places[k]
            if self._is_move(field, place, there) and getattr(self._records.meters[k], field) == getattr(
                there, field
            ):
                return replace(
                    record, transformer=there.transformer, feeder=there.feeder if field == "feeder" else ""
                )
        return None
