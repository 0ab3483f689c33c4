import tracemalloc

import pytest

from topowatch.files.names import IdMatcher
from topowatch.gis.geography import Geography
from topowatch.live import unlisted
from topowatch.live.batches import Batch
from topowatch.live.packed_records import UNLISTED, PackedAreas, PackedRecords
from topowatch.live.unlisted import Unlisted
from topowatch_core import AreaRecords, MeterRecord, Readings, SwitchRecord

DAY = 86_400


def fleet(**areas: list[str]) -> PackedRecords:
    return PackedRecords(
        (name, AreaRecords(name, tuple(map(MeterRecord, ids)))) for name, ids in areas.items()
    )


def rows_of(readings: Readings) -> list[tuple[str, int]]:
    return [
        (readings.meter_ids[meter], time) for meter, time in zip(readings.meter, readings.time, strict=True)
    ]


def test_records_come_back_as_they_were() -> None:
    meter = MeterRecord("007", "T1", "F1", "BCA", features={"r0": 0.25}, valid_from=900)
    north = AreaRecords("north", (meter,), (SwitchRecord("S1", "T1", "F1", "open"),))
    assert dict(PackedRecords([("north", north)])) == {"north": north}
    places = {"north": Geography({"007": (8.5, 47.25)}, addresses={"007": "Mill Lane 1"})}
    assert dict(PackedAreas(places.items(), Geography)) == places


def test_readings_are_sorted_into_areas_under_the_ids_that_files_would_match() -> None:
    areas = {"north": ["007", "a1"], "south": ["A1", "Å2", "8"]}
    written = ["7", "8", "a1", "0a1", "A1", "å2", "9", "007"]
    readings = Readings.from_arrays(written, range(len(written)), 230)
    found = {area: rows_of(own) for area, _, own in fleet(**areas).by_area(readings)}
    matched = [IdMatcher([*areas["north"], *areas["south"]]).match(one) for one in written]
    assert found == {
        **{area: [(one, n) for n, one in enumerate(matched) if one in ids] for area, ids in areas.items()},
        UNLISTED: [("0a1", 3), ("9", 6)],
    }


def test_other_workers_meters_take_little_memory() -> None:
    ids = {f"area-{area}": [f"{area:04d}{meter:08d}" for meter in range(200)] for area in range(50)}
    tracemalloc.start()
    packed = fleet(**ids)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < 80 * packed.meters


def kept(*days: int) -> Unlisted:
    store = Unlisted({})
    for day in days:
        store.keep(Batch.of(UNLISTED, Readings.from_arrays(["new", "other"], day * DAY, 230)), day * DAY)
    return store


def test_unlisted_readings_wait_seven_days_and_across_a_restart_for_their_record() -> None:
    store = Unlisted(kept(1, 3, 8).pieces(8 * DAY))
    assert list(store.take_listed(fleet(north=["old"]), 9 * DAY)) == []
    for meter, listed in {"new": ["new"], "other": ["new", "other"]}.items():
        taken = store.take_listed(fleet(north=listed), 9 * DAY)
        assert [(area, *rows_of(own)) for area, own in taken] == [
            ("north", (meter, day * DAY)) for day in (3, 8)
        ]
    assert store.pieces(9 * DAY) == {}


def test_past_their_limit_the_oldest_unlisted_readings_go(monkeypatch: pytest.MonkeyPatch) -> None:
    newest = kept(2, 3).pieces(3 * DAY)
    monkeypatch.setattr(unlisted, "MAX_BYTES", sum(map(len, newest.values())))
    assert kept(1, 2, 3).pieces(3 * DAY) == newest
