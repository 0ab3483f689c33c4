"""Planted changes, through Kafka, a worker, Prometheus and Alertmanager, to a webhook."""

import time
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import pytest

from tests.live.broker import wait_until
from tests.live.worker import Worker
from tests.ops.areas import Area, write_csv, write_records
from tests.ops.panels import without_data
from tests.ops.servers import alertmanager, prometheus
from tests.ops.tools import AWKWARD_NAME
from topowatch.broker.settings import KafkaSettings
from topowatch.live.publisher import publish
from topowatch_core.alerts import iso_time
from topowatch_sim import Event

pytestmark = pytest.mark.xdist_group("ops-paging")
GRID_RULES = ("TopowatchSwitchChanged", "TopowatchSupplyFault", "TopowatchMeterMoved")
FIRING = f'ALERTS{{alertname=~"{"|".join(GRID_RULES)}"}}'
CADENCE = ["--cadence-minutes", "2880"]  # history is then what is over 85 hours old
QUICK = ["--idle-seconds", "1", "--partitions", "2", "--session-seconds", "6"]


def recent_areas():
    """They end last midnight, so history ends between day 7.5 and day 8.5, by the time of day."""
    end = int(time.time()) // 86_400 * 86_400
    transfer = Event(kind="transfer_across", day=9.3)  # within one transformer, it could take days to show
    moves = [Event(kind="phase", day=day) for day in (8.6, 8.65, 8.7)]  # any one of them makes the ticket
    return SimpleNamespace(
        first=Area(AWKWARD_NAME, 0, end, *moves, transfer),
        announced=Area("announced", 1, end, transfer),
        history=Area("history", 2, end, Event(kind="transfer_across", day=5.8)),
        fault=Area("fault", 3, end, Event(kind="blown_fuse", day=9.5)),
    )


def notified(notifications):
    return [
        (notification["receiver"], alert)
        for notification in notifications
        for alert in notification["alerts"]
        if alert["labels"]["alertname"] in GRID_RULES
    ]


def routed(notifications):
    keys = ("area", "event", "switch", "state")
    return {(receiver, *map(alert["labels"].get, keys)) for receiver, alert in notified(notifications)}


def due(areas):
    return {
        *(("page", AWKWARD_NAME, "switch_change", *switching) for switching in areas.first.switchings()),
        ("ticket", AWKWARD_NAME, "phase_change", None, None),
        ("page", "fault", "supply_fault", None, None),
    }


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    """Everything has been published and judged, and Prometheus has seen it."""
    folder, prefix = tmp_path_factory.mktemp("paging"), f"test-{uuid4().hex}"
    areas = recent_areas()
    every_area = list(vars(areas).values())
    announced = [(one.subject, iso_time(one.changed_at), one.after) for one in areas.announced.changes]
    log = write_csv(folder / "log.csv", "switch_id,timestamp,state", announced)
    options = [*CADENCE, *QUICK, "--switching-log", str(log)]
    with ExitStack() as running:
        records = write_records(folder, every_area)
        worker, successor = (Worker(broker, prefix, *records, options) for _ in range(2))
        running.enter_context(worker)
        address, notifications = running.enter_context(alertmanager(folder / "alertmanager"))
        targets = [f"127.0.0.1:{one.port}" for one in (worker, successor)]
        server = running.enter_context(prometheus(folder / "prometheus", targets, [address]))
        worker.wait_ready()
        areas_seen = "count(min_over_time(topowatch_area_set_aside[5s] offset 2s))"
        wait_until(lambda: server.values(areas_seen) == [len(every_area)], "the first scrapes")
        wait_until(lambda: server.get("alertmanagers")["activeAlertmanagers"], "Alertmanager to be found")

        started = int(time.time()) - 2
        area_of = {meter.meter_id: area.records.area for area in every_area for meter in area.records.meters}
        days = [day for same_day in zip(*(area.days for area in every_area), strict=True) for day in same_day]
        publish(days, KafkaSettings(broker=broker, prefix=prefix), area_of)
        newest = max(day.time.max() for day in days)
        wait_until(
            lambda: server.values("min(topowatch_stream_time_seconds)") == [newest], "the last interval"
        )
        wait_until(lambda: routed(notifications) >= due(areas), "the notifications")
        wait_until(lambda: not server.values(FIRING), "the changes to stop firing")
        yield SimpleNamespace(
            areas=areas,
            worker=worker,
            successor=successor,
            server=server,
            notifications=notifications,
            started=started,
        )


def test_a_first_change_reaches_the_webhook_but_history_and_announced_switching_do_not(stack):
    got, wanted = routed(stack.notifications), due(stack.areas)
    assert got >= wanted
    # Whether some other meter is thought to have moved is a matter of accuracy, not of paging.
    assert all(
        receiver == "ticket" and event in ("phase_change", "feeder_change")
        for receiver, _, event, *_ in got - wanted
    )
    # The quiet ones were found all the same.
    for area in ("history", "announced"):
        assert stack.server.values(f'topowatch_alerts_total{{area="{area}", kind="switch_change"}}') == [2]


def test_a_notification_links_to_its_area_on_the_review_page(stack):
    alert = next(
        alert for _, alert in notified(stack.notifications) if alert["labels"]["event"] == "switch_change"
    )
    link = urlsplit(alert["annotations"]["review"])
    assert parse_qs(link.query)["area"] == [AWKWARD_NAME]
    assert alert["labels"]["switch"] in stack.worker.get(f"{link.path}?{link.query}")


@pytest.mark.parametrize("board", ["fleet", "area", "service"])
def test_every_panel_has_data(stack, board):
    assert without_data(stack.server, board, AWKWARD_NAME, stack.started, int(time.time())) == set()


def test_an_unknown_area_has_no_data(stack):
    assert "Switch states" in without_data(stack.server, "area", "nowhere", stack.started, int(time.time()))


def test_an_idle_worker_has_no_backlog(stack):
    """A leftover count would look like a stuck worker to the rules."""
    wait_until(lambda: stack.server.values("topowatch_backlog_messages") == [0, 0], "both topics to be read")


def test_neither_a_restart_nor_a_move_to_another_worker_fires_again(stack):
    """This comes last, as it leaves no worker running."""
    server, news = stack.server, "topowatch_news_timestamp_seconds"
    before, since = server.values(f"sum({news})"), time.time()

    def shown_by(worker):
        series = f'{news}{{instance="127.0.0.1:{worker.port}"}}'
        # For a few seconds, so that the rules have been evaluated on it.
        return server.values(f"sum({series} and {series} offset 3s)") == before

    stack.worker.kill()
    wait_until(lambda: not server.values(f"{news} or {news} offset 3s"), "Prometheus to miss the worker")
    stack.worker.start()
    wait_until(lambda: shown_by(stack.worker), "the news to be back")
    with stack.successor:
        assert stack.worker.stop() == 0
        wait_until(lambda: shown_by(stack.successor), "the news to move")
        assert server.values(f"count_over_time({FIRING}[{int(time.time() - since)}s])") == []
