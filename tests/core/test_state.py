"""Saved state, and new records."""

import json
from dataclasses import asdict, replace
from zipfile import ZipFile

import numpy as np
import pytest

from tests.core.area import DAY, assert_same_volts, causes, cut, every, feed, replay, shifted, table, volts
from tests.core.sample_state import EXPECTED, SAMPLES
from topowatch_core import AreaMonitor, AreaRecords, MeterRecord, Methods, Readings, StateError, SwitchRecord
from topowatch_core.state.pieces import RELEASED, VERSION, Group, from_pieces, to_pieces, version_of
from topowatch_sim import small_area


def size(pieces):
    return sum(map(len, pieces.values()))


def changed(before, after):
    return {name: piece for name, piece in after.items() if piece is not before.get(name)}


def as_json(value):
    return json.loads(json.dumps(asdict(value)))


def sample(version):
    with ZipFile(SAMPLES / f"version-{version}.zip") as archive:
        pieces = {name: archive.read(name) for name in archive.namelist()}
    expected = json.loads(pieces.pop(EXPECTED))
    saved = expected["records"]
    records = AreaRecords(
        saved["area"],
        tuple(MeterRecord(**meter) for meter in saved["meters"]),
        tuple(SwitchRecord(**switch) for switch in saved["switches"]),
    )
    return pieces, records, expected


@pytest.mark.parametrize("version", sorted(int(path.stem.split("-")[1]) for path in SAMPLES.glob("*.zip")))
def test_the_sample_of_each_version_restores_and_goes_on(version):
    pieces, records, expected = sample(version)

    monitor = AreaMonitor.restore(pieces, records)

    assert as_json(monitor.status()).items() >= expected["status"].items()
    phases = [answer.phase for answer in monitor.topology().channels]
    assert phases == [answer["phase"] for answer in expected["topology"]["channels"]]
    assert monitor.flush() == []
    assert monitor.status().stream_time > expected["status"]["stream_time"]


def edited(pieces, area, group, edit):
    """A whole and consistent save, but for one change to the arrays of a group."""
    groups = from_pieces(area, pieces)
    group = next(name for name in groups if name.startswith(group))
    arrays = groups[group].arrays()
    edit(arrays)
    result = to_pieces(area, groups | {group: Group.of(arrays)})
    manifest = json.loads(result["manifest"]) | {"version": version_of(pieces)}
    return result | {"manifest": json.dumps(manifest).encode()}


def test_a_migrated_state_is_saved_in_today_s_version_and_keeps_its_finished_days():
    pieces, records, _ = sample(1)
    migrated = AreaMonitor.restore(pieces, records)
    saved = migrated.export()
    assert version_of(saved) == VERSION
    assert saved["window-1964640-96.0"] is pieces["window-1964640-96.0"]
    again = AreaMonitor.restore(saved, records)
    assert (again.flush(), again.status()) == (migrated.flush(), migrated.status())
    np.testing.assert_array_equal(again.window.cells, migrated.window.cells)


def test_a_migrated_state_goes_on_for_days_without_repeating_a_fault():
    pieces, records, expected = sample(1)
    monitor, alerts = AreaMonitor.restore(pieces, records), []
    for day in small_area(days=4, grid={"homes": 12, "feeders": 2, "ties": 1}).days():
        day.readings.voltage[day.readings.meter == 0] *= 10
        alerts += monitor.update(shifted(day.readings, 4 * DAY))
    status = monitor.status()
    assert [alert for alert in alerts if alert.kind == "data_quality"] == []
    assert (status.faulty, status.coverage, status.gaps) == (expected["status"]["faulty"], 1, ())


@pytest.mark.parametrize(
    ("version", "group", "edit", "message"),
    [
        (1, "small", lambda a: a.pop("monitor._time"), "lacks its array 'monitor._time'"),
        (1, "small", lambda a: a.update(extra=np.zeros(1)), "unknown array 'extra'"),
        (2, "small", lambda a: a.pop("stream_time"), "lacks its array 'stream_time'"),
        (2, "small", lambda a: a.update(extra=np.zeros(1)), "unknown array 'extra'"),
        (2, "small", lambda a: a.update(stream_time=np.array(1.0)), "'stream_time' of type <f8, not <i8"),
        (2, "small", lambda a: a.update(stream_time=np.array([1])), r"'stream_time' of shape \(1,\)"),
        (2, "small", lambda a: a.update({"channels.second": np.array([1])}), r"shape \(1,\), not \(29,\)"),
        (2, "small", lambda a: a["roster.source_meter"].fill(24), "'roster.source_meter' that is out of"),
        (2, "window", lambda a: a.update(steps=a["steps"].astype(float)), "'steps' of type <f8"),
        (2, "window", lambda a: a.update(steps=np.tile(a["steps"], 2)), "more columns than channels"),
    ],
)
def test_arrays_that_the_schema_does_not_describe_are_refused(version, group, edit, message):
    pieces, records, _ = sample(1)
    if version > 1:
        pieces = AreaMonitor.restore(pieces, records).export()
    with pytest.raises(StateError, match=f"area {records.area} .*{message}"):
        AreaMonitor.restore(edited(pieces, records.area, group, edit), records)


def test_a_monitor_that_has_seen_nothing_restores():
    area = table(days=1)
    monitor = AreaMonitor.restore(AreaMonitor(area.records).export(), area.records)
    assert monitor.advance(2**40) + monitor.flush() == []
    assert (monitor.status().stream_time, monitor.status().coverage) == (None, 0)
    monitor.update(area.readings())
    monitor.flush()
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.update(manifest=b'{"version": 99}'), "format version 99.*upgrade topowatch"),
        (lambda p: p.update(manifest=b"\x80\x04pickle"), "damaged manifest"),
        (lambda p: p.pop("manifest"), "lacks its piece 'manifest'"),
        (lambda p: p.pop("small.0"), "lacks its piece 'small.0'"),
        (lambda p: p.update({"small.0": p["small.0"][:-1] + b"?"}), "damaged or mixes two saves"),
        (lambda p: p.update(manifest=p["manifest"].replace(b"area-1", b"other")), "state of area other"),
    ],
)
def test_state_that_cannot_be_used_is_refused_with_the_cause(spoil, message):
    area = table(days=1)
    pieces = replay(area)[0].export()
    spoil(pieces)
    with pytest.raises(StateError, match=message):
        AreaMonitor.restore(pieces, area.records)


def test_one_more_interval_rewrites_little():
    area = table(days=7)
    monitor = AreaMonitor(area.records)
    history, last = cut(area.readings(), [(6 * 96 + 50) * len(area.channels)])
    monitor.update(history)
    before = monitor.export()
    assert changed(before, monitor.export()) == {}
    monitor = AreaMonitor.restore(before, area.records)
    monitor.update(every(900, last)[0])
    rewritten = changed(before, monitor.export())
    assert sum(name.startswith("window") for name in rewritten) == 1
    assert size(rewritten) < size(before) / 2


def test_after_a_release_only_what_has_changed_is_exported_and_the_stored_rest_completes_it():
    area = table(days=3)
    readings, monitor, twin = area.readings(), AreaMonitor(area.records), AreaMonitor(area.records)
    early = readings.time < readings.time.max() - 7200
    for one in (monitor, twin):
        one.update(readings.take(early))
    stored = monitor.export()
    released = monitor.release_saved()
    assert [name for name, piece in released.items() if piece != RELEASED] == ["manifest"]
    assert monitor.export() == released

    for one in (monitor, twin):
        one.update(readings.take(~early))
    later = monitor.export()
    assert any(piece == RELEASED for name, piece in later.items() if name.startswith("array-"))
    assert {name: piece or stored[name] for name, piece in later.items()} == twin.export()


def test_state_stops_growing_and_a_full_window_restores():
    area = table(days=7)
    week, monitor, sizes = area.readings(), AreaMonitor(area.records), []
    for n in range(7):
        monitor.update(replace(week, time=week.time + n * 7 * DAY), watermark=area.times[-30] + n * 7 * DAY)
        sizes.append(size(monitor.export()))
    assert sizes[-1] < 1.02 * sizes[-3]
    assert sizes[-1] < 10_000 * len(area.channels)
    restored = AreaMonitor.restore(monitor.export(), area.records)
    np.testing.assert_array_equal(restored.window.cells, monitor.window.cells)
    restored.update(replace(week, time=week.time + 5 * 7 * DAY))
    assert restored.status().unused["repeat"] == len(week)


def test_five_thousand_channels_fit_in_small_pieces():
    ids, times = [f"meter-{n:05}" for n in range(5000)], 1_800_057_600 + 900 * np.arange(96)
    records = AreaRecords("large", tuple(MeterRecord(m, f"T{n // 100}") for n, m in enumerate(ids)))
    voltage = np.random.default_rng(0).normal(230, 1, (len(times), len(ids)))
    monitor = AreaMonitor(records)
    monitor.update(Readings.from_arrays(ids, times[:, None], voltage), watermark=int(times[20]))
    pieces = monitor.export()
    assert max(map(len, pieces.values())) == 500_000
    assert AreaMonitor.restore(pieces, records).status() == monitor.status()


def test_what_a_switch_method_has_learnt_is_part_of_the_state():
    class Learner:
        state = b""

        def export(self):
            return self.state

        def restore(self, state):
            self.state = state

    class Another(Learner):
        pass

    records, trained, fresh, another = table(days=1).records, Learner(), Learner(), Another()
    trained.state = b"weights"
    pieces = AreaMonitor(records, methods=Methods(switch=trained)).export()
    for method in (fresh, another):
        AreaMonitor.restore(pieces, records, methods=Methods(switch=method))
    assert (fresh.state, another.state) == (b"weights", b"")


@pytest.mark.parametrize("restart", [False, True])
def test_new_records_keep_the_history(restart):
    area = table(days=7)
    joining, leaving = area.meters(phases=1)[:2]

    def without(meter_id):
        return replace(
            area.records, meters=tuple(m for m in area.records.meters[::-1] if m.meter_id != meter_id)
        )

    days, monitor = every(DAY, area.readings()), AreaMonitor(without(joining))
    alerts = feed(monitor, days[:4])
    if restart:
        monitor = AreaMonitor.restore(monitor.export(), without(leaving))
    else:
        monitor.set_records(without(leaving))
    alerts += feed(monitor, days[4:]) + monitor.flush()

    assert causes(alerts) == [("unknown_meter", joining), ("unknown_meter", leaving)]
    assert monitor.status().unused == {"unknown_meter": 3 * 96}
    area.voltage[4 * 96 :, area.columns(leaving)] = np.nan
    assert_same_volts(volts(monitor, area), area.voltage)
