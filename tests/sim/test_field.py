"""The linear solver, makes of meter, and the grids and events of the field scenarios."""

from collections import defaultdict

import numpy as np
import pytest
from power_grid_model import LoadGenType

from topowatch_sim import SCENARIOS, Event, Make, simulate_area, small_area
from topowatch_sim.linear_flow import LinearFlow
from topowatch_sim.loads import Households
from topowatch_sim.makes import MetersOfMakes
from topowatch_sim.power_flow import PowerFlow
from topowatch_sim.regulators import DEAD_BAND, SET_POINT
from topowatch_sim.scenario import MeterSpec
from topowatch_sim.wiring import Wiring

EXACT = {"noise_percent": 0, "accuracy_class": 0, "lost": 0, "resolution": 0.001, "step_minutes": 1}
MINUTES = np.arange(0, 86_400, 60)
EVERY_MINUTE = (Make(interval_minutes=1),)


def by_minute(*events, makes=EVERY_MINUTE, **changes):
    return small_area(*events, solver="linear", meters=EXACT | {"makes": makes}, **changes)


def table(area):
    """[minutes, channels], without the first minute, which has no reading."""
    return np.concatenate([day.voltage for day in area.days()])[1:]


@pytest.mark.parametrize(("name", "share"), [("field-snapshots", 0.01), ("field-weak-village", 0.05)])
def test_the_linear_solver_follows_power_grid_model_before_and_after_a_switching(name, share):
    scenario = SCENARIOS[name].but(grid={"homes": 60})
    wiring, rng = Wiring(simulate_area(scenario).grid), np.random.default_rng(0)
    households = Households(wiring.homes, scenario.loads, 60, rng)
    power = households.draw(MINUTES)
    inputs = power.watts[::20], power.reactive[::20], rng.normal(0, 0.01, (72, 2)), np.zeros((72, 3))
    flows = PowerFlow(wiring, LoadGenType.const_current), LinearFlow(wiring, households.mean_terminal_watts())
    for switch in wiring.grid.switches[-1], wiring.grid.switches[0]:
        exact, linear = (flow.solve(*inputs) for flow in flows)
        own = exact - exact.mean(axis=1, keepdims=True)
        assert (linear - exact).std() < share * np.diff(own, axis=0).std()
        wiring.operate(switch, switch.switch_id not in wiring.closed, 0)
        for flow in flows:
            flow.follow_wiring()


@pytest.mark.parametrize(
    ("make", "window", "earliest", "latest"),
    [
        (Make(), 900, 0, 0),
        (Make(stamp="start"), 900, 900, 900),
        (Make(value="snapshot"), 60, 0, 0),
        (Make(value="snapshot", clock_seconds=40), 60, -160, 160),
        (Make(interval_minutes=60, value="polled"), 60, -3600, -60),
        (Make(interval_minutes=60, value="polled", stamp="start"), 60, 0, 3540),
        (Make(interval_minutes=60, value="polled", stamp="own"), 60, 0, 0),
    ],
)
def test_a_make_samples_when_it_says_however_the_day_is_cut(make, window, earliest, latest):
    # The voltage is a clock, so a reading tells the middle of its own window.
    homes = small_area().grid.homes
    meters = MetersOfMakes(homes, MeterSpec(**EXACT, makes=[make]), np.random.default_rng(0))
    volts = np.tile((200 + (MINUTES + 30) / 1000)[:, None], sum(len(home.conductors) for home in homes))
    parts = [meters.measure(MINUTES[rows], volts[rows]) for rows in np.split(np.arange(1440), [7, 8, 500])]
    _, taken_at, meter, _, stamps, values = map(np.concatenate, zip(*parts, strict=True))

    until = np.array([sampling.until for sampling in meters.sampling().values()])
    assert (values - 200) * 1000 == pytest.approx(stamps + until[meter] - window / 2, abs=0.6)
    assert earliest <= until.min() <= until.max() <= latest
    assert np.ptp(until) >= (latest - earliest) / 3
    assert (stamps % (60 * make.interval_minutes)).any() == (make.stamp == "own")
    assert (np.diff(taken_at) >= 0).all()
    assert 0 <= 1440 / make.interval_minutes - len(values) / len(meters.meter) <= 1


def test_makes_share_out_the_meters_and_keep_their_own_interval_and_resolution():
    area = by_minute(makes=[Make(share=3), Make(interval_minutes=60, resolution=1)], days=1)
    readings = next(area.days()).readings
    hourly = np.array([sampling.make == 1 for sampling in area.sampling().values()])
    assert 0.1 < hourly.mean() < 0.4
    assert not (readings.time[hourly[readings.meter]] % 3600).any()
    assert not (readings.voltage[hourly[readings.meter]] % 1).any()
    assert (readings.voltage[~hourly[readings.meter]] % 1).any()


@pytest.mark.parametrize("zero_in_dark", [0, 1])
def test_a_reconnected_home_alone_is_dark_for_a_while(zero_in_dark):
    event = Event(kind="phase", dark_minutes=60, working_hours=True)
    area = by_minute(event, makes=[Make(interval_minutes=1, zero_in_dark=zero_in_dark)], days=1)
    volts = table(area)
    minute, channel = np.nonzero(volts == 0 if zero_in_dark else np.isnan(volts))
    (change,) = area.truth().changes
    assert {area.channels[k][0] for k in channel} == {change.subject}
    assert 8 * 60 <= minute[0] == change.changed_at % 86_400 // 60 <= 16 * 60
    assert np.ptp(minute) + 1 == len(minute) <= 60


def test_small_transformers_keep_their_phases_through_every_change():
    events = [Event(kind=kind, count=60) for kind in ("phase", "feeder", "service_transformer")]
    grid, records = {"small_transformers": [1, 1, 2, 2, 3]}, {"transformer_phases": True}
    area = small_area(*events, grid=grid, records=records, days=1)
    list(area.days())
    phases = defaultdict(set)
    for channel in area.truth().channels:
        phases[channel.transformer].add(channel.phase)
    counts = {meter.transformer: meter.transformer_phases for meter in area.records.meters}
    assert counts == {"T1": 3, "T2": 3, "P1": 1, "P2": 1, "P3": 2, "P4": 2, "P5": 3}
    assert all(len(phases[name]) <= count for name, count in counts.items())


def test_on_a_star_star_transformer_one_phase_s_load_raises_the_others():
    def rise(ratio):
        wiring = Wiring(small_area(grid={"zero_sequence_ratio": ratio, "three_phase": 0}).grid)
        loaded = np.array([[home.conductors == (0,) for home in wiring.homes]])
        flow, still = PowerFlow(wiring), (np.zeros((1, 2)), np.zeros((1, 3)))
        volts = flow.solve(2000.0 * loaded, 0.0 * loaded, *still)
        return np.ptp(volts[~loaded])

    assert rise(10) > 2 * rise(1)


def test_a_regulator_holds_each_phase_in_its_band():
    def first_behind(regulators):
        scenario = SCENARIOS["field-regulated"].but(days=2, events=(), loads={"scale": 6})
        wiring = Wiring(simulate_area(scenario.but(grid={"regulators": regulators})).grid)
        return wiring, PowerFlow(wiring)

    (_, plain), (wiring, regulated) = first_behind(0), first_behind(1)
    nodes = np.array([home.node for home in wiring.homes])
    (regulator,) = wiring.grid.regulators
    sensed = np.flatnonzero(nodes >= regulator.behind.start)[0]
    unloaded = np.zeros((3, len(nodes)))
    inputs = unloaded, unloaded, np.array([[-0.05], [0.0], [0.06]]), np.zeros((3, 3))
    before, after = plain.solve(*inputs) / 240, regulated.solve(*inputs) / 240
    assert after[:, sensed] == pytest.approx(SET_POINT, abs=DEAD_BAND)
    assert (after == before)[:, nodes < regulator.behind.start].all()

    heavy = unloaded + 2500 * np.array([home.conductors == (0,) for home in wiring.homes])
    lift = (regulated.solve(heavy, *inputs[1:]) - plain.solve(heavy, *inputs[1:]))[1, sensed:]
    assert lift[heavy[0, sensed:] > 0].min() > lift[heavy[0, sensed:] == 0].max() + 3


def test_medium_voltage_switching_parts_two_transformers_and_is_no_change():
    area = by_minute(Event(kind="medium_switch", day=1), days=2, supply={"hourly_drift": 0.006})
    first = np.array([channel.transformer == "T1" for channel in area.truth().channels])
    volts = table(area)[::15]
    apart = np.diff(volts[:, first].mean(axis=1) - volts[:, ~first].mean(axis=1))
    assert apart[97:].std() > 3 * apart[:95].std()
    assert area.truth().changes == ()


def test_wrong_service_transformers_are_the_next_along_the_line():
    area = simulate_area(SCENARIOS["field-regulated"])
    true = {channel.meter_id: channel.service_transformer for channel in area.truth().channels}
    line = list(dict.fromkeys(true[home.meter_id] for home in area.grid.homes))
    apart = [line.index(m.service_transformer) - line.index(true[m.meter_id]) for m in area.records.meters]
    assert np.bincount(np.abs(apart)).tolist() == [669, 31]


def test_the_weak_village_has_the_statistics_that_the_docs_give():
    area = simulate_area(SCENARIOS["field-weak-village"].but(days=5, events=()))
    volts = np.concatenate([day.voltage for day in area.days()]).reshape(120, 60, -1)
    volts = np.fmax.reduce(volts, axis=1)[1:]
    shared = np.nanmean(steps := np.diff(volts, axis=0), axis=1)
    own = steps - shared[:, None]
    nearest = np.nanstd(own[:, :, None] - own[:, None], axis=0) + 99 * np.eye(own.shape[1])
    assert shared.std() == pytest.approx(1.5, rel=0.25)
    assert np.median(np.nanstd(own, axis=0)) == pytest.approx(5.8, rel=0.25)
    assert np.median(nearest.min(axis=1)) == pytest.approx(4.2, rel=0.25)
