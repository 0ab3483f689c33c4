"""A replay, through promtool, into a real Prometheus and the dashboards' own queries."""

import json
from datetime import datetime

import pytest

from tests.ops.areas import Area, write_csv, write_records
from tests.ops.panels import queries, results, without_data
from tests.ops.servers import prometheus
from tests.ops.tools import AWKWARD_NAME, promtool
from topowatch.cli import main
from topowatch.metrics.area import STATE_VALUES
from topowatch_core.readings import TERMINALS
from topowatch_sim import Event

pytestmark = pytest.mark.xdist_group("ops-backfill")
END = 1_769_817_600  # a midnight in January 2026
HOUR = 3600


@pytest.fixture(scope="module")
def area():
    return Area(AWKWARD_NAME, 0, END, Event(kind="phase", day=6.4), Event(kind="transfer_across", day=8.8))


@pytest.fixture(scope="module")
def replays(area, tmp_path_factory):
    """The folder with the outputs `plain` and `sampled`."""
    folder = tmp_path_factory.mktemp("backfill")
    meters, switches = write_records(folder, [area])
    rows = [
        (time, day.meter_ids[meter], TERMINALS[terminal], voltage)
        for day in area.days
        for time, meter, terminal, voltage in zip(day.time, day.meter, day.terminal, day.voltage, strict=True)
    ]
    readings = write_csv(folder / "readings.csv", "timestamp,meter_id,channel,voltage", rows)
    replay = ["replay", str(readings), "--meters", str(meters), "--switches", str(switches), "--out"]
    assert main([*replay, str(folder / "plain")]) == 0
    assert main([*replay, str(folder / "sampled"), "--openmetrics"]) == 0
    return folder


@pytest.fixture(scope="module")
def server(replays):
    files = (replays / "sampled" / "metrics.om", replays / "prometheus" / "data")
    promtool("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=720h", *files)
    with prometheus(replays / "prometheus", [], []) as started:
        yield started


def test_sampling_changes_no_result(replays):
    for name in ("alerts.jsonl", "meters.csv", "switches.csv"):
        assert (replays / "sampled" / name).read_bytes() == (replays / "plain" / name).read_bytes()


@pytest.mark.parametrize("board", ["fleet", "area"])
def test_a_backfilled_replay_fills_every_panel_but_the_live_ones(server, area, board):
    live_only = {"Open alerts", "Behind the clock"}
    assert without_data(server, board, AWKWARD_NAME, area.start, END - HOUR // 2) <= live_only


def test_the_timeline_shows_each_switch_that_turned(server, area, replays):
    (timeline,) = (target for title, target in queries("area") if title == "Switch states")
    undecided = STATE_VALUES[""]
    shown = {
        series["metric"]["switch"]: [int(value) for _, value in series["values"] if int(value) != undecided]
        for series in results(server, timeline, AWKWARD_NAME, area.start + 7 * 24 * HOUR, END)
    }
    turned = {switch: states[-1] for switch, states in shown.items() if len(set(states)) > 1}
    assert turned == {switch: STATE_VALUES[state] for switch, state in area.switchings()}


def test_each_alert_is_counted_from_the_end_of_its_hour(server, replays):
    lines = (replays / "plain" / "alerts.jsonl").read_text().splitlines()
    times = [datetime.fromisoformat(json.loads(line)["detected_at"]).timestamp() for line in lines]
    for hour in {time // HOUR * HOUR + step for time in times for step in (0, HOUR)}:
        assert server.values("sum(topowatch_alerts_total)", time=hour) == [sum(time < hour for time in times)]


def test_the_counters_add_up_to_the_alerts(server, replays):
    alerts = list(map(json.loads, (replays / "plain" / "alerts.jsonl").read_text().splitlines()))
    assert server.values("sum(topowatch_alerts_total)", time=END) == [len(alerts)]
