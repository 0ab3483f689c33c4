from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from topowatch.gis.borders import find_borders
from topowatch.gis.records import read_records
from topowatch_core import Alert, AreaRecords, MeterRecord, Topology
from topowatch_core.channels import Channels
from topowatch_core.readings import TERMINALS
from topowatch_core.topology import ChannelAnswer
from topowatch_core.transformer_links.excerpt import Excerpt
from topowatch_core.transformer_links.neighbouring import find_relocations
from topowatch_core.transformer_links.regrouping import regroup
from topowatch_core.transformer_links.relocation import relocated, relocation_alerts
from topowatch_core.transformer_links.service_transformers import ServiceTransformers
from topowatch_core.window import Window
from topowatch_sim import Scenario, simulate_area

DAY = 96
TOWN = Scenario().but(days=6, grid={"transformers": 3, "homes": 50, "feeders": 3, "ties": 0})
SUBURB = Scenario().but(
    days=15, grid={"kind": "north-american", "homes": 90}, records={"service_transformers": True}
)


@cache
def simulated(scenario_name):
    """Deviations [intervals, channels], and each channel's truth."""
    area = simulate_area({"town": TOWN, "suburb": SUBURB}[scenario_name], seed=11)
    volts = np.concatenate([day.voltage for day in area.days()])
    truth = {(channel.meter_id, channel.channel): channel for channel in area.truth().channels}
    return volts / np.nanmedian(volts) - 1, [truth[channel] for channel in area.channels]


def area_of(transformer, recorded):
    deviation, truth = simulated("town")
    columns = [
        k for k, true in enumerate(truth) if recorded.get(true.meter_id, true.transformer) == transformer
    ]
    own = [truth[k] for k in columns]
    window = Window(28 * DAY)
    window.append(0, deviation[:, columns])
    channels = Channels([true.meter_id for true in own], [TERMINALS.index(true.channel) for true in own])
    answers = [
        ChannelAnswer(c.meter_id, c.channel, transformer, "", c.phase, 1, 0, 1, "majority") for c in own
    ]
    topology = Topology(transformer, tuple(answers), (), {transformer: "majority"}, {})
    return Excerpt.of(window, channels, topology), topology


def relocations_in_town(recorded):
    excerpts = {name: area_of(name, recorded)[0] for name in ("T1", "T2", "T3")}
    return [
        relocation
        for name, own in excerpts.items()
        for nearby in [
            dict.fromkeys(own.meter_ids, tuple((other, other) for other in excerpts if other != name))
        ]
        for relocation in find_relocations(own, nearby, excerpts.get)
    ]


def test_meters_recorded_across_an_edge_are_found_even_as_neighbours_and_in_both_directions():
    truth = simulated("town")[1]
    street = [true.meter_id for true in truth if true.feeder == "T1-F1"]
    other = next(true.meter_id for true in truth if true.transformer == "T2")
    recorded = dict.fromkeys(list(dict.fromkeys(street))[:3], "T2") | {other: "T1"}
    found = {
        (new.meter_id, TERMINALS[terminal], new.transformer, phase)
        for new in relocations_in_town(recorded)
        for terminal, (phase, _) in new.phases.items()
    }
    assert found == {(c.meter_id, c.channel, c.transformer, c.phase) for c in truth if c.meter_id in recorded}
    assert relocations_in_town({}) == []


def test_a_relocation_changes_the_answer_tells_the_wrong_records_and_withdraws_the_areas_claim():
    truth = simulated("town")[1]
    true = next(
        c for c in truth if c.transformer == "T1" and [o.meter_id for o in truth].count(c.meter_id) == 1
    )
    found, wrong = relocations_in_town({true.meter_id: "T2"}), sorted(set("ABC") - {true.phase})
    answer = next(
        c
        for c in relocated(area_of("T2", {true.meter_id: "T2"})[1], found).channels
        if c.meter_id == true.meter_id
    )
    assert (answer.transformer, answer.phase) == ("T1", true.phase)
    records = AreaRecords("T2", (MeterRecord(true.meter_id, "T2", phase=wrong[0]),))
    claim = Alert("record_mismatch", "T2", true.meter_id, "phase", *wrong, 0, 5, 0.99)
    assert [(a.field, a.after, a.withdraws) for a in relocation_alerts(records, found, [claim], 0, 9)] == [
        ("phase", wrong[1], claim.id),
        ("transformer", "T1", ""),
        ("phase", true.phase, ""),
    ]


def test_only_meters_at_an_edge_are_tested_and_only_against_transformers_nearby(tmp_path):
    street = [f"{k:03},T{k // 100},{k / 1e4},50" for k in range(300)]  # a house every 7 m
    (tmp_path / "meters.csv").write_text("\n".join(["meter_id,transformer,longitude,latitude", *street]))
    borders = find_borders(read_records(tmp_path / "meters.csv"))
    assert borders["T0"]["099"] == borders["T2"]["200"] == [("T1", "T1")]
    assert "050" not in borders["T0"] and len(borders["T1"]) < 30


@pytest.mark.parametrize(
    ("groups", "together", "moves"),
    [
        ([0, 0, 1, 1, 1], [(0, 1), (3, 4), (1, 2)], {2: 1}),
        ([0, 0, 1, 1, 1], [(0, 1), (2, 3), (1, 2)], {2: 1, 3: 1}),  # the wrong records are the majority
        ([0, 0, 1, 1], [(0, 1), (2, 3), (1, 2)], {}),  # a long lateral
        ([0, 1], [(0, 1)], {}),
        ([0, -1], [(0, 1)], {1: 0}),
    ],
)
def test_a_meter_is_moved_only_away_from_mates_that_it_does_not_fit(groups, together, moves):
    pairs = [(a, b) for b in range(len(groups)) for a in range(b)]
    assert regroup(np.array(groups), pairs, lambda *pair: 0.7 * (pair in together)).moves == moves


def test_a_wrong_service_transformer_is_a_mismatch_and_a_move_is_a_change_each_told_once():
    deviation, truth = simulated("suburb")
    names = [true.service_transformer for true in truth]
    large = [names.index(name) for name in dict.fromkeys(names) if names.count(name) >= 3]
    misrecorded, other, mover, hidden = large[:4]
    deviation = deviation.copy()
    deviation[5 * DAY :, mover] = deviation[5 * DAY :, hidden]
    kept = [k for k in range(len(truth)) if k != hidden]
    meters = [
        MeterRecord(truth[k].meter_id, service_transformer=names[other if k == misrecorded else k])
        for k in kept
    ]
    records, channels = AreaRecords("a", tuple(meters)), Channels([meter.meter_id for meter in meters])
    window, services, alerts = Window(28 * DAY), ServiceTransformers(), []
    for end in range(DAY, len(deviation) + 1, DAY):
        window.append(end - DAY, deviation[end - DAY : end, kept])
        alerts += services.at_midnight(
            records, window, channels, np.zeros(len(channels), int), end, end * 900
        )
    assert [(a.kind, a.subject, a.before, a.after) for a in alerts] == [
        ("record_mismatch", truth[misrecorded].meter_id, names[other], names[misrecorded]),
        ("feeder_change", truth[mover].meter_id, names[mover], names[hidden]),
    ]
    assert alerts[1].changed_at / 86_400 == pytest.approx(5, abs=1)

    def answer(records):
        channel = ChannelAnswer(truth[mover].meter_id, "L1", "", "", "", 0, 0, 0, "nothing")
        return (
            services.answered(Topology("a", (channel,), (), {}, {}), records).channels[0].service_transformer
        )

    assert answer(records) == names[hidden]
    assert (
        answer(replace(records, meters=tuple(replace(m, service_transformer="new") for m in meters))) == "new"
    )
