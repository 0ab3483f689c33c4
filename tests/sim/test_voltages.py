"""The simulator's voltages against cases worked out without power-grid-model."""

from dataclasses import replace

import numpy as np
import pytest

from tests.sim.grid_files import cable, load, write_grid
from topowatch_sim import SCENARIOS, simulate_area, small_area
from topowatch_sim.grid_file import read_grid_file
from topowatch_sim.power_flow import PowerFlow
from topowatch_sim.wiring import Wiring

BETWEEN = np.array([[1, -1], [-1, 1]])


def solve(wiring, watts, reactive):
    flow = PowerFlow(wiring)
    return flow.solve(watts[None], reactive[None], np.zeros((1, len(flow.set_points))), np.zeros((1, 3)))[0]


def test_a_load_on_one_phase_lowers_it_and_raises_the_others_as_worked_by_hand(tmp_path):
    # 4,600 W through 0.1 ohm of phase and 0.1 ohm of neutral: V (230 - V) = 0.2 * 4600, so V = 225.928
    # and I = 20.360 A. The neutral rises by 2.036 V, 120 degrees from the other two phases, which
    # leaves them at the root of 230^2 + 230 * 2.036 + 2.036^2 = 231.025 V.
    path = write_grid(
        tmp_path / "grid.json",
        node=[{"id": node, "u_rated": 230 * 3**0.5} for node in (1, 2)],
        source=[{"id": 3, "node": 1, "status": 1, "u_ref": 1.0, "sk": 1e15}],
        line=[cable(4, 1, 2)],
        asym_load=[load(5, 2, [1, 1, 1])],
    )
    grid = read_grid_file(path)
    grid = replace(grid, homes=[replace(grid.homes[0], connection_ohms=0.0)])
    volts = solve(Wiring(grid), np.array([4600.0, 0, 0]), np.zeros(3))
    assert volts == pytest.approx([225.928, 231.025, 231.025], abs=0.003)


def four_wire_voltages(wiring, power):
    """Nodal analysis with the neutral as a fourth wire, and each service cable as a phase-to-neutral path."""
    network = wiring.grid.network
    row = {node: k for k, node in enumerate(network["node"]["id"])}
    opened = {s.branch for s in wiring.grid.switches if s.switch_id not in wiring.closed}
    admittance = np.zeros((len(row), len(row)), complex)
    for line in network["line"]:
        if line["id"] not in opened:
            ends = [row[line["from_node"]], row[line["to_node"]]]
            admittance[np.ix_(ends, ends)] += BETWEEN / complex(line["r1"], line["x1"])
    admittance = np.kron(admittance, np.eye(4))  # wire 4 * node + 3 is the neutral
    fed = np.zeros(len(admittance), complex)
    for source in network["source"]:
        star, angle = 4 * row[source["node"]] + 3, np.arctan2(1, source["rx_ratio"])
        impedance = 3 * 230**2 / source["sk"] * np.exp(1j * angle)
        admittance[star, star] += 0.01  # a weak earth, which only fixes the potential
        for phase in range(3):
            winding = [star - 3 + phase, star]
            admittance[np.ix_(winding, winding)] += BETWEEN / impedance
            fed[winding] += BETWEEN[0] * 230 * source["u_ref"] * np.exp(-2j * np.pi / 3 * phase) / impedance
    terminals = [
        (4 * h.node + c, 4 * h.node + 3, h.connection_ohms) for h in wiring.homes for c in h.conductors
    ]
    live, neutral, service = map(np.array, zip(*terminals, strict=True))
    amperes = np.zeros(len(live), complex)
    for _ in range(30):
        injected = fed.copy()
        np.add.at(injected, np.r_[live, neutral], np.r_[-amperes, amperes])
        potential = np.linalg.solve(admittance, injected)
        volts = potential[live] - potential[neutral] - service * amperes
        amperes = np.conj(power / volts)
    return np.abs(volts)


@pytest.mark.parametrize("rings", [False, True])
def test_a_whole_town_agrees_with_a_four_wire_nodal_analysis(rings):
    wiring = Wiring(small_area().grid)
    flow = PowerFlow(wiring)
    if rings:
        for switch in wiring.grid.switches:
            wiring.operate(switch, True, 0)
    flow.follow_wiring()
    watts = np.random.default_rng(0).uniform(-1500, 3000, sum(len(home.conductors) for home in wiring.homes))
    volts = flow.solve(watts[None], 0.3 * watts[None], np.zeros((1, 2)), np.zeros((1, 3)))[0]
    expected = four_wire_voltages(wiring, watts * (1 + 0.3j))
    assert np.ptp(expected) > 2
    assert volts == pytest.approx(expected, abs=0.01)


def test_a_town_has_the_statistics_that_the_docs_give():
    area = simulate_area(SCENARIOS["town-winter"].but(days=4, events=()), seed=1)
    own = [channel.transformer == "T1" for channel in area.truth().channels]
    volts = np.concatenate([day.voltage for day in area.days()])[:, own]
    shared = np.nanmean(volts, axis=1)
    steps = np.diff(volts - shared[:, None], axis=0)
    gaps = np.nanmean(np.abs(steps[:, :, None] - steps[:, None, :]), axis=0) + 9 * np.eye(sum(own))
    assert 1.2 < shared.std() < 3
    assert 0.2 < np.median(np.nanmean(np.abs(steps), axis=0)) < 0.4
    assert 0.085 < np.median(gaps.min(axis=1)) < 0.12
    assert np.isnan(volts).mean() == pytest.approx(0.02, abs=0.005)


def test_pv_yields_nothing_at_night_and_far_more_in_summer():
    def pv(start):
        return np.array([day.pv for day in small_area(start=start, days=10, loads={"pv": 1}).days()])

    winter, summer = pv("2026-01-01"), pv("2026-06-15")
    assert not summer[:, :12].any()
    assert summer.sum() > 2.5 * winter.sum() > 0


def test_a_household_uses_about_3500_kwh_a_year_and_its_feature_says_so():
    area = small_area(start="2026-03-18", loads={"chargers": 0, "heat_pumps": 0}, records={"features": True})
    kilowatts = np.mean([day.load for day in area.days()]) / 1000 / 60
    assert kilowatts * 8760 == pytest.approx(3500, rel=0.2)
    assert np.mean([m.features["power"] for m in area.records.meters]) == pytest.approx(kilowatts, rel=0.05)
