"""The parts that place channels, each on a few made-up voltages."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from topowatch_core.identification.busbar import depths_of, weights_by_depth
from topowatch_core.identification.encompassing import Encompassing
from topowatch_core.identification.feeders import Drops
from topowatch_core.identification.linkage import average_linkage
from topowatch_core.identification.naming import Witnesses, name_groups
from topowatch_core.identification.outsiders import busbar_slopes
from topowatch_core.identification.phase_count import merge_groups, second_opinion
from topowatch_core.identification.phases import Grouping, group_phases
from topowatch_core.identification.timing import beyond_lag, beyond_timing
from topowatch_core.numerics import one_hot, softmax

ROWS = 1000


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal((*shape, ROWS)).astype(np.float32)


def transformer(noise, feeders, length, busbar=0.3):
    """The drops [channels, rows] of equal feeders, with one home a phase at each step; phases; feeders."""
    load = noise(feeders, length, 3)
    current = np.cumsum(load[:, ::-1], axis=1)[:, ::-1]
    cable = 0.1 * np.cumsum(1.25 * current - 0.25 * current.sum(axis=2, keepdims=True), axis=1)
    drop = busbar * load.sum(axis=(0, 1)) / np.sqrt(feeders * length) + cable + 0.05 * load
    feeder, _, phase = np.indices(load.shape[:3]).reshape(3, -1)
    return drop.reshape(-1, ROWS), phase, feeder


def test_the_busbar_is_not_looked_for_in_the_crowd(noise):
    medium, cable = noise(), noise()
    voltage = medium + np.vstack([0 * cable, *[cable] * 9]) + 0.05 * noise(10)
    level = voltage.mean(axis=0)
    assert (voltage - level).var(axis=1).argmax() == 0
    depth = depths_of(voltage - level, level)
    assert weights_by_depth(depth, np.zeros(10, int))[:, 0].argmax() == 0


@pytest.mark.parametrize(("site", "supplier"), [(0, 0), (29, 0), (30, 1), (32, 1)])
def test_a_site_sides_with_its_own_transformer_whatever_its_record(noise, site, supplier):
    farms = noise() + 1.5 * noise(3)
    voltage = np.vstack([transformer(noise, 2, 5)[0], farms]).cumsum(axis=1)
    label = np.repeat([0, 1], [30, 3])
    label[site] = 1 - supplier
    nats = Encompassing(voltage, np.arange(33)).nats(np.array([site]), np.array([[0, 1]]), label)[0]
    assert nats[supplier] > nats[1 - supplier] + 3


def test_a_lone_farm_is_not_drawn_to_the_stiff_transformer_that_predicts_it_best(noise):
    voltage = np.vstack([transformer(noise, 2, 5, busbar=0.05)[0], noise(3)]).cumsum(axis=1)
    label = np.repeat([0, 1], [30, 3])
    nats = Encompassing(voltage, np.arange(33)).nats(np.array([30]), np.array([[0, 1]]), label)[0]
    assert abs(nats[0] - nats[1]) < 1


def test_phases_are_grouped_across_feeders_without_records(noise):
    drop, phase, _ = transformer(noise, 4, 5)
    none = np.full(len(phase), -1)
    grouping = group_phases(
        np.cov(drop - drop.mean(axis=0)), drop.var(axis=1), np.arange(60), ROWS, none, none, False
    )
    assert len(set(zip(grouping.scores.argmax(axis=1), phase, strict=True))) == 3
    assert grouping.certainty(np.zeros((60, 3)), most=20).min() > 0.99


@pytest.mark.parametrize(("phases", "expected"), [([0, 0, 0], 1), ([0, 0, 1], 2), ([0, 1, 2], 3)])
def test_groups_are_merged_down_to_the_phases_that_there_are(noise, phases, expected):
    groups = np.repeat(np.arange(3), 2)
    correlation = np.corrcoef(noise(3)[np.array(phases)[groups]] + 0.3 * noise(6))
    into, _ = merge_groups(correlation, groups, np.arange(6), True, None)
    assert len(set(into)) == expected


def test_sections_of_one_cable_are_in_series_and_feeders_are_not(noise):
    drop, phase, feeder = transformer(noise, 3, 8)
    section = np.where((feeder == 2) & (np.arange(72) % 24 >= 12), 3, feeder)
    drops = Drops(np.cov(drop - drop.mean(axis=0)), drop.var(axis=1), phase, np.arange(72), ROWS)
    assert np.argwhere(np.triu(drops.in_series(section, 4), 1)).tolist() == [[2, 3]]


def test_a_long_service_follows_its_busbar_and_a_stranger_does_not(noise):
    drop, phase, _ = transformer(noise, 4, 5)
    steps = np.vstack([drop, drop[0] + noise(), noise()])
    known = np.arange(62) < 60
    slope, doubt = busbar_slopes(steps, np.append(phase, [0, 0]), steps.var(axis=1), known)
    assert slope[60] > 0.6 > 0.3 > slope[61]
    assert doubt[60:].max() < 0.15


def test_groups_that_are_makes_count_for_nothing():
    make, moment = np.arange(40) % 2, np.full(40, 0.5)
    assert beyond_timing(make, moment, make) == 0
    assert beyond_timing(np.arange(40) // 10, moment, make) == 1


@pytest.mark.parametrize(
    ("slips", "names", "basis"), [([0], [0, 1, 2], "majority"), ([0, 1, 2], [1, 2, 0], "field")]
)
def test_one_confirmation_does_not_rename_a_transformer_but_a_few_do(slips, names, basis):
    groups, confirmed = np.arange(60) % 3, np.isin(np.arange(60), slips)
    witnesses = Witnesses((groups + confirmed) % 3, confirmed, np.zeros(60, bool), np.full(60, -1))
    naming = name_groups(one_hot(groups, 3), witnesses)
    assert (naming.names.tolist(), naming.basis) == (names, basis)
    assert naming.certainty > 0.99


def test_groups_that_lag_each_other_count_for_nothing(noise):
    level, groups = noise(), np.arange(6) // 3
    late = 0.3 * (np.roll(level, -1) - level)
    assert beyond_lag(groups, noise(2)[groups] * 0.3 + groups[:, None] * late, level) == 0
    assert beyond_lag(groups, noise(2)[groups] * 0.3, level) == 1


def test_few_channels_are_sure_only_if_plain_clustering_agrees():
    groups = np.arange(9) % 3
    grouping = Grouping(20 * one_hot(groups, 3), np.zeros((0, 9)), np.zeros((0, 6)))
    assert second_opinion(grouping, (groups + 1) % 3, True) is grouping
    chance = softmax(second_opinion(grouping, np.append(1, groups[1:]), False).scores).max(axis=1)
    assert chance[0] < 0.8 < chance[1:].min() <= chance.max() < 0.99


@pytest.mark.parametrize("points", [2, 3, 50])
def test_average_linkage_is_that_of_scipy(noise, points):
    distance = pdist(noise(points)[:, :3])
    found = average_linkage(squareform(distance))
    found[:, :2].sort(axis=1)
    assert found == pytest.approx(linkage(distance, "average"), rel=1e-4)
