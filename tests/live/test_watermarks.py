import numpy as np
import pytest

from topowatch.live.batches import HOLD_ALL
from topowatch.live.watermarks import (
    DAY,
    NO_OPINION,
    PartitionWatermark,
    Progress,
    TopicWatermark,
    committed_watermark,
)
from topowatch_core import Readings

START = 20_000 * DAY
UNUSED = Progress(0, 0, None)


def watermark_after(stream: list[tuple[int, int]], poll: int) -> int:
    """The stream holds (meter, time)."""
    watermark = PartitionWatermark(idle_seconds=10)
    meter, time = np.array(stream).T
    readings = Readings([str(n) for n in range(40)], meter, meter * 0, time, time * 0.0)
    for start in range(0, len(stream), poll):
        watermark.add(readings, np.arange(len(stream))[start : start + poll])
    return watermark.value(now=0)


@pytest.mark.parametrize("poll", [1, 7, 10_000])
class TestOnePartition:
    def test_in_time_order_it_is_the_present(self, poll: int) -> None:
        stream = [(meter, START + 900 * step) for step in range(10) for meter in range(40)]
        assert watermark_after(stream, poll) == START + 900 * 9

    def test_during_a_day_per_meter_it_is_the_start_of_that_day(self, poll: int) -> None:
        stream = [(meter, START + 900 * step) for meter in range(20) for step in range(96)]
        assert watermark_after(stream, poll) == START

    @pytest.mark.parametrize("wrong", [START - 9_000 * DAY, START + 200 * DAY])
    def test_a_few_wrong_clocks_do_not_move_it(self, poll: int, wrong: int) -> None:
        assert (
            watermark_after([(meter, START if meter < 37 else wrong) for meter in range(40)], poll) == START
        )

    def test_it_moves_with_a_single_meter(self, poll: int) -> None:
        assert watermark_after([(0, START + 3600 * hour) for hour in range(73)], poll) == START + 2 * DAY


def test_a_partition_that_gets_only_bad_messages_lets_go() -> None:
    watermark = PartitionWatermark(idle_seconds=10)
    for now in range(12):
        watermark.add_unusable(now)
    assert (watermark.value(now=5), watermark.value(now=11)) == (HOLD_ALL, NO_OPINION)


def test_the_slowest_partition_holds_time_until_it_has_been_quiet() -> None:
    topic, slow = TopicWatermark(idle_seconds=10), Progress(5, 5, START)
    marks = [topic.observe({0: slow, 1: Progress(n, n, START + DAY), 2: UNUSED}, now=n) for n in (1, 10, 11)]
    assert [mark.watermark for mark in marks] == [START, START, START + DAY]


def test_unread_messages_hold_time_however_long_their_worker_is_dead() -> None:
    topic, progress = (
        TopicWatermark(idle_seconds=10),
        {0: Progress(5, 9, START), 1: Progress(7, 7, START + DAY)},
    )
    marks = [topic.observe(progress, now) for now in (1, 10_000)]
    assert [(mark.watermark, mark.idle, mark.read_until) for mark in marks] == [(START, False, 0)] * 2


@pytest.mark.parametrize("later", [(105, 1), (111, 2)], ids=["the producer stops", "it goes on"])
def test_when_the_first_readings_come_every_partition_is_waited_for_a_while(later: tuple[int, int]) -> None:
    topic = TopicWatermark(idle_seconds=10)
    topic.observe({0: UNUSED, 1: UNUSED}, now=100)
    marks = [topic.observe({0: Progress(n, n, START), 1: UNUSED}, now) for now, n in [(101, 1), later]]
    assert [mark.watermark for mark in marks] == [HOLD_ALL, START]


def test_quiet_input_first_lets_go_and_then_is_idle_but_not_across_an_outage_of_the_broker() -> None:
    topic, progress = TopicWatermark(idle_seconds=10), {0: Progress(5, 5, START)}
    marks = [topic.observe(progress, now) for now in (0, 10, 20)]
    topic.interrupted(now=100)
    marks.append(topic.observe(progress, now=101))
    assert [(mark.watermark, mark.idle) for mark in marks] == [
        (START, False),
        (None, False),
        (None, True),
        (START, False),
    ]


def test_reading_keeps_up_with_the_wall_clock_though_something_is_always_unread() -> None:
    topic = TopicWatermark(idle_seconds=10)
    marks = [topic.observe({0: Progress(10 * now, 10 * now + 5, START)}, now) for now in (1, 2, 3)]
    assert [mark.read_until for mark in marks] == [0, 1, 2]


@pytest.mark.parametrize(
    ("behind", "unread", "holds"),
    [(2 * DAY, 0, False), (2 * DAY, 4, True), (DAY - 900, 0, True)],
    ids=["late meters", "a backlog", "a nightly delivery under way"],
)
def test_a_partition_of_late_meters_does_not_hold_the_present(behind: int, unread: int, holds: bool) -> None:
    progress = {0: Progress(5, 5 + unread, START - behind), 1: Progress(7, 7, START)}
    mark = TopicWatermark(idle_seconds=10).observe(progress, now=START + 600)
    assert mark.watermark == START - behind * holds


@pytest.mark.parametrize("metadata", [None, "", '{"owner": "connect"}', "AQAAAY0=", "-5", "9" * 30, "²"])
def test_another_clients_commit_carries_no_watermark(metadata: str | None) -> None:
    assert committed_watermark(metadata) is None
