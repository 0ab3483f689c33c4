import tracemalloc

from topowatch.live.records_watch import RecordsWatch
from topowatch.options.records import RecordsSettings


def test_loading_makes_no_objects_for_all_meters_at_once(tmp_path):
    def peak_bytes(meters: int) -> int:
        rows = (f"M{n},T{n // 500},F{n // 100},A,{n} High Street" for n in range(meters))
        (tmp_path / "meters.csv").write_text("\n".join(["meter_id,transformer,feeder,phase,address", *rows]))
        watch = RecordsWatch(RecordsSettings(meters=tmp_path / "meters.csv"))
        tracemalloc.start()
        try:
            watch.load()
            assert watch.areas.meters == meters
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(500)  # imports
    assert peak_bytes(40_000) / 40_000 < 400  # a row and a record for each would take 1,000
