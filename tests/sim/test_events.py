"""Each event does to the voltages what its truth says, and nothing else."""

from typing import get_args

import numpy as np
import pytest

from topowatch_sim import SCENARIOS, Event, ScenarioError, simulate_area, small_area
from topowatch_sim.events.schedule import ACTIONS
from topowatch_sim.scenario import ChangeKind, DisturbanceKind

GRID = {"feeders": 5, "homes": 60, "bars": [4]}
EXACT = {"noise_percent": 0, "resolution": 0.001}


def run(*events, days=2, **changes):
    area = small_area(*events, days=days, **({"grid": GRID, "meters": EXACT} | changes))
    before, simulated = area.truth(), list(area.days())
    return area, before, simulated, np.concatenate([day.voltage for day in simulated])


def columns_of(area, meter_id):
    return [k for k, (meter, _) in enumerate(area.channels) if meter == meter_id]


def state_of(truth):
    values = {("switch_change", switch.switch_id): switch.state for switch in truth.switches}
    for c in truth.channels:
        values["phase_change", c.meter_id] = values.get(("phase_change", c.meter_id), "") + c.phase
        values["feeder_change", c.meter_id] = c.feeder
    return values


@pytest.fixture(scope="module")
def undisturbed():
    return run(days=3)[-1]


def test_every_kind_has_an_action():
    assert ACTIONS.keys() == {*get_args(ChangeKind), *get_args(DisturbanceKind)}


@pytest.mark.parametrize("kind", get_args(ChangeKind))
def test_a_change_moves_voltages_from_its_moment_on_and_its_log_leads_to_the_truth(kind, undisturbed):
    area, before, _, volts = run(Event(kind=kind, day=0.5))
    assert np.allclose(volts[:48], undisturbed[:48], atol=0.005)
    assert np.abs(volts[48] - undisturbed[48]).max() > 0.02
    state = state_of(before)
    assert area.truth().changes[0].changed_at == area.scenario.start_time + 43_200
    for change in area.truth().changes:
        assert state[change.kind, change.subject] == change.before != change.after
        state[change.kind, change.subject] = change.after
    assert state == state_of(area.truth())
    assert kind == "switch" or volts.min() > 200


@pytest.mark.parametrize("kind", sorted(set(get_args(ChangeKind)) - {"ring_then_open"}))
def test_an_undone_change_leaves_no_trace(kind, undisturbed):
    area, before, _, volts = run(Event(kind=kind, day=0.5, undo_after_hours=24))
    assert (area.truth().channels, area.truth().switches) == (before.channels, before.switches)
    assert np.allclose(volts[144:], undisturbed[144:192], atol=0.005)


@pytest.mark.parametrize("kind", get_args(DisturbanceKind))
def test_a_disturbance_shows_in_the_readings_but_is_no_change(kind, undisturbed):
    area, _, days, volts = run(Event(kind=kind, day=0.5, at_once=1 if kind == "tap" else 3), days=3)
    stamps_differ = any((day.readings.time != day.taken_at).any() for day in days)
    assert stamps_differ or not np.allclose(volts, undisturbed, atol=0.02)
    assert area.truth().changes == ()
    assert {happening.kind for happening in days[0].happenings} == {kind}


def test_a_meter_that_changed_phase_follows_its_new_neighbours():
    area, before, days, volts = run(Event(kind="phase", day=1))
    (change,) = days[1].changes
    (column,) = columns_of(area, change.subject)

    def phase_of_closest(rows):
        gaps = np.abs(np.diff(volts[rows] - volts[rows][:, [column]], axis=0)).mean(axis=0)
        return before.channels[np.argsort(gaps)[1]].phase

    assert (phase_of_closest(slice(96)), phase_of_closest(slice(96, None))) == (change.before, change.after)


def test_a_scheduled_event_takes_its_subject_and_target():
    meter = next(m for m in small_area().records.meters if m.phase == "A" and m.feeder == "T1-F1")
    area = small_area(
        Event(kind="phase", day=0, subject=meter.meter_id, to="C"),
        Event(kind="feeder", day=0.25, subject=meter.meter_id, to="T2-F2"),
        days=1,
    )
    assert [(c.subject, c.before, c.after) for c in next(area.days()).changes] == [
        (meter.meter_id, "A", "C"),
        (meter.meter_id, "T1-F1", "T2-F2"),
    ]
    assert next(c for c in area.truth().channels if c.meter_id == meter.meter_id).transformer == "T2"


def test_a_change_during_an_outage_is_hidden_until_the_supply_returns():
    area, _, days, volts = run(Event(kind="phase", day=0.5, outage_hours=2))
    (column,) = columns_of(area, days[0].changes[0].subject)
    assert np.flatnonzero(volts[:, column] == 0).tolist() == list(range(48, 56))


def test_an_outage_darkens_what_is_fed_through_the_feeder_too():
    tail = next(s for s in small_area().records.switches if "." in s.switch_id and s.state == "closed")
    area, before, _, volts = run(Event(kind="outage", day=0, subject=tail.from_node), days=1, grid={})
    dark = {c.feeder for c, v in zip(before.channels, volts[0], strict=True) if v == 0}
    assert dark == {tail.from_node, tail.to_node}
    assert area.truth().channels == before.channels


def test_a_ring_keeps_the_transformers_until_it_is_opened_elsewhere():
    area = small_area(Event(kind="ring_then_open", day=0.5), days=2, grid={"ties": 1})
    before, days = area.truth().channels, area.days()
    assert [change.after for change in next(days).changes] == ["closed"]
    assert area.truth().channels == before
    assert [change.after for change in next(days).changes] == ["open"]
    assert area.truth().channels != before


@pytest.mark.parametrize("names_differ", [False, True])
def test_a_transferred_section_takes_its_new_transformers_phase_names(names_differ):
    area, before, _, _ = run(Event(kind="transfer_across", day=0), grid={"phase_names_differ": names_differ})
    pairs = zip(before.channels, area.truth().channels, strict=True)
    assert {old.phase != new.phase for old, new in pairs if old.transformer != new.transformer} == {
        names_differ
    }
    assert {change.kind for change in area.truth().changes} == {"switch_change"}


def test_a_backfeed_opens_a_feeders_head():
    area, *_ = run(Event(kind="backfeed", day=0), days=1)
    (opened,) = (change.subject for change in area.truth().changes if change.after == "open")
    assert next(s for s in area.truth().switches if s.switch_id == opened).from_node in ("T1", "T2")


def test_a_service_transformers_meters_change_together():
    events = [Event(kind="service_transformer", day=0, at_once=5)]
    grid, records = {"kind": "north-american", "feeders": 1}, {"service_transformers": True}
    area, *_ = run(*events, days=1, grid=grid, records=records)
    moved = {change.subject for change in area.truth().changes}
    services = {m.service_transformer for m in area.records.meters if m.meter_id in moved}
    assert moved == {m.meter_id for m in area.records.meters if m.service_transformer in services}
    assert len(moved) > len(services)


def test_a_meter_sends_nothing_before_it_joins_or_after_it_leaves():
    area, _, days, volts = run(Event(kind="join", day=0.5), Event(kind="leave", day=0.75), days=1)
    joined, left = (columns_of(area, happening.subject)[0] for happening in days[0].happenings)
    assert np.flatnonzero(np.isnan(volts[:, joined])).tolist() == list(range(48))
    assert np.flatnonzero(np.isnan(volts[:, left])).tolist() == list(range(72, 96))
    assert area.truth().channels[left].phase == ""


def test_drawn_changes_spare_the_warm_up_and_the_last_days():
    area = small_area(Event(kind="phase", count=30), days=7)
    assert [len(day.changes) > 0 for day in area.days()] == [False] * 3 + [True] * 3 + [False]
    assert len({change.subject for change in area.truth().changes}) == 30


def test_switching_for_months_never_leaves_a_feeder_dark():
    kinds = ("transfer", "transfer_across", "backfeed", "bar", "ring_then_open")
    events = [
        Event(kind=kind, every_days=1, undo_after_hours=hours) for kind in kinds for hours in (None, 30)
    ]
    area, _, _, volts = run(*events, days=40, warm_up_days=0)
    assert len(area.truth().changes) > 200
    assert volts.min() > 150


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (Event(kind="bar", day=0), "see grid.bars"),
        (Event(kind="phase", day=0, subject="M0"), "M0 is not one"),
        (Event(kind="phase", day=0, to="D"), "`to` among"),
        (Event(kind="feeder", day=0, to="nowhere"), "a feeder named nowhere"),
        (Event(kind="switch", day=0, to="ajar"), "open or closed"),
    ],
)
def test_an_impossible_event_says_what_it_needs(event, message):
    with pytest.raises(ScenarioError, match=message):
        next(small_area(event).days())


def test_chosen_switch_states_hold_from_the_next_day():
    area = simulate_area(SCENARIOS["small"].but(grid={"kind": "bar", "transformers": 5, "homes": 10}))
    names = [switch.switch_id for switch in area.records.switches if switch.to_node == "BAR1"]
    assert len(names) == 5
    area.set_switches({names[0]: "closed", names[1]: "closed", "SW-T1-F1": "open"})
    day = next(area.days())
    assert len(day.changes) == 3
    assert day.voltage.min() > 200
    assert {c.transformer for c in area.truth().channels if c.feeder == "T1-F1"} == {"T2"}
    with pytest.raises(ScenarioError, match="SW-0"):
        area.set_switches({"SW-0": "open"})
