"""Scenarios, grids, meters and records."""

import doctest
import gc
import re
import tracemalloc
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from tests.sim.grid_files import two_feeders
from topowatch_sim import (
    SCENARIOS,
    Event,
    Fleet,
    Scenario,
    ScenarioError,
    catalogue,
    load_scenario,
    simulate_area,
    small_area,
)
from topowatch_sim.grid_file import read_grid_file, true_records


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_built_in_scenario_gives_plausible_readings_and_its_changes(name):
    scenario = SCENARIOS[name].but(days=2 if name.startswith("field") else 3)
    area = simulate_area(scenario, seed=5)
    volts = np.concatenate([day.readings.voltage for day in area.days()])
    if scenario.solver == "linear":
        # These grids are weaker, and a mean over a time that was partly dark can be anything.
        assert 170 < np.quantile(volts[volts > 0], 0.002) < volts.max() < 280
    else:
        assert 195 < volts[volts > 0].min() < volts.max() < 265
    assert len(area.truth().changes) >= sum(
        event.count or 0 for event in scenario.events if event.kind != "tap"
    )


def test_the_same_seed_gives_the_same_output_and_another_does_not():
    def output(seed):
        area = simulate_area(SCENARIOS["hard-events"].but(days=2), seed)
        return [day.readings.voltage.tobytes() for day in area.days()], area.records, area.truth()

    assert output(3) == output(3)
    assert all(one != other for one, other in zip(output(3), output(4), strict=True))


def test_an_endless_area_streams_in_constant_memory():
    days = small_area(Event(kind="outage", every_days=1), Event(kind="gap", every_days=1), days=None).days()

    def memory_after(count):
        for _ in islice(days, count):
            pass
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = memory_after(20), memory_after(60)
    finally:
        tracemalloc.stop()
    assert late - early < 50_000  # one day's readings are 170 kB


def test_areas_share_no_name_and_stream_in_time_order():
    fleet = Fleet(SCENARIOS["small"].but(areas=12, days=1))
    names = [name for area in fleet.records for name in area.transformers()]
    names += fleet.meter_ids + [switch.switch_id for area in fleet.records for switch in area.switches]
    assert len(set(names)) == len(names)
    (day,) = fleet.days()
    assert (np.diff(day.readings.time) >= 0).all()
    last = day.areas[-1].readings
    own = day.readings.meter == fleet.meter_ids.index(last.meter_ids[7])
    assert day.readings.voltage[own].tolist() == last.voltage[last.meter == 7].tolist()


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [("CN1", [28] * 3), ("CN2", [28, 23, 28]), ("SN", [23] * 3), ("SNL", [23] * 3), ("SNB", [23] * 3)],
)
def test_the_papers_networks_have_their_feeders(kind, sizes):
    grid = {"kind": kind, "feeders": 3, "one_phase": True, "three_phase": 0}
    area = simulate_area(Scenario().but(grid=grid))
    assert [count for _, count in sorted(Counter(m.feeder for m in area.records.meters).items())] == sizes
    assert {meter.phase for meter in area.records.meters} == {"A"}


def test_the_longer_network_has_more_impedance():
    def furthest(kind):
        area = simulate_area(Scenario().but(grid={"kind": kind}, records={"features": True}))
        return max((meter.features for meter in area.records.meters), key=lambda features: features["r1"])

    assert furthest("SNL")["r1"] == pytest.approx(2 * furthest("SN")["r1"], rel=0.01)
    assert furthest("SN")["r0"] == pytest.approx(4 * furthest("SN")["r1"], rel=0.01)


def test_homes_on_one_connection_and_phase_see_one_voltage():
    exact = {"noise_percent": 0, "accuracy_class": 0}
    area = small_area(grid={"homes_per_connection": 5, "three_phase": 0}, meters=exact)
    distinct = np.unique(next(area.days()).voltage, axis=1).shape[1]
    assert distinct == len({(home.connection, home.conductors) for home in area.grid.homes}) < 50


@pytest.mark.parametrize("minutes", [1, 10, 15, 60])
def test_meters_report_once_an_interval_at_their_resolution(minutes):
    area = small_area(meters={"interval_minutes": minutes, "resolution": 0.5})
    readings = next(area.days()).readings
    assert len(readings) == len(area.channels) * 1440 // minutes
    assert not (readings.time % (60 * minutes)).any()
    assert set(readings.voltage % 1) == {0, 0.5}


def test_each_polled_meter_keeps_its_own_minute():
    readings = next(small_area(meters={"interval_minutes": 60, "polled": True}).days()).readings
    minutes = set(zip(readings.meter.tolist(), (readings.time % 3600).tolist(), strict=True))
    assert len(minutes) == 60
    assert len({minute for _, minute in minutes}) > 25
    assert (np.diff(readings.time) >= 0).all()


def wrong_and_blank(field, **errors):
    right, planted = small_area().records.meters, small_area(records=errors).records.meters
    pairs = [(getattr(a, field), getattr(b, field)) for a, b in zip(right, planted, strict=True)]
    return sum(b not in (a, "") for a, b in pairs), sum(not b for _, b in pairs)


def test_records_have_just_the_errors_asked_for():
    assert wrong_and_blank("phase") == (0, 0)
    assert wrong_and_blank("phase", phase_blank=0.5, phase_wrong=0.3) == (9, 30)
    assert wrong_and_blank("feeder", feeder_blank=0.25, feeder_wrong=0.2) == (9, 15)
    assert wrong_and_blank("transformer", transformer_wrong=2) == (2, 0)
    assert len(small_area(records={"unlisted": 2}).records.meters) == 58
    area = small_area(records={"switches_wrong": 3})
    assert len(set(area.records.switches) - set(area.truth().switches)) == 3


def test_confirmed_phases_stay_right_when_everyone_else_is_on_a():
    planted = small_area(records={"all_phase_a": True, "phase_confirmed": 0.1}).records.meters
    confirmed = [meter for meter in planted if meter.phase_confirmed]
    right = {meter.meter_id: meter.phase for meter in small_area().records.meters}
    assert [meter.phase == right[meter.meter_id] for meter in confirmed] == [True] * 6
    assert {meter.phase for meter in planted if not meter.phase_confirmed} == {"A", "ABC"}


def test_a_stray_is_recorded_here_and_truly_nowhere_here():
    area = small_area(grid={"strays": 2})
    assert len({channel.meter_id for channel in area.truth().channels if not channel.feeder}) == 2
    assert len(area.records.meters) == 62
    assert "outside" not in repr(area.records) + repr(area.truth())


def test_a_grid_file_gives_feeders_switches_and_phases(tmp_path):
    records = true_records(read_grid_file(two_feeders(tmp_path / "grid.json")))
    assert [(m.meter_id, m.transformer, m.feeder, m.phase) for m in records.meters] == [
        ("31", "T20", "F3", "B"),
        ("32", "T20", "F3", "ABC"),
        ("33", "T20", "F5", "C"),
        ("34", "T20", "F5", "ABC"),
    ]
    assert [(s.switch_id, s.from_node, s.to_node, s.state) for s in records.switches] == [
        ("11", "T20", "F3", "closed"),
        ("13", "T20", "F5", "closed"),
        ("15", "F3", "F5", "open"),
    ]


def test_a_grid_file_is_simulated_in_any_switch_state(tmp_path):
    two_feeders(tmp_path / "grid.json")
    (tmp_path / "own.toml").write_text('days = "endless"\ngrid.file = "grid.json"\nmeters.lost = 0')
    area = simulate_area(load_scenario(tmp_path / "own.toml"))
    days = area.days()
    area.set_switches({"11": "open"})
    assert (next(days).voltage == 0).all(axis=0).tolist() == [True] * 4 + [False] * 4
    area.set_switches({"15": "closed"})
    assert np.abs(next(days).voltage - 231).max() < 15


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-5], "cannot be read as power-grid-model JSON"),
        (lambda text: text.replace('"source"', '"sym_gen"'), "with nodes and a source"),
        (lambda text: text.replace('"node": 6', '"node": 66'), r"\[34\]"),
        (lambda text: text.replace('"status": 1, "type"', '"status": 0, "type"'), "needs a sym_load"),
    ],
)
def test_a_broken_grid_file_is_refused_with_the_cause(tmp_path, spoil, message):
    path = two_feeders(tmp_path / "grid.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ScenarioError, match=message):
        read_grid_file(path)


def test_a_grid_that_cannot_carry_its_load_says_so():
    area = small_area(grid={"homes": 600, "length_scale": 10}, loads={"scale": 10})
    with pytest.raises(ScenarioError, match=r"loads\.scale"):
        next(area.days())


def test_the_examples_in_the_docs_run(tmp_path):
    assert doctest.testmod(catalogue) == (0, 2)
    page = (Path(__file__).parents[2] / "docs/simulator.md").read_text()
    (tmp_path / "example.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0])
    scenario = load_scenario(tmp_path / "example.toml")
    assert scenario.records == SCENARIOS["town-summer"].records
    assert {event.kind for event in scenario.events} == {"phase", "transfer", "outage"}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
