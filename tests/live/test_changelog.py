from itertools import count

from tests.live.broker import free_port
from topowatch.broker.sender import Sender
from topowatch.broker.topics import COMPACTED, ensure_topics
from topowatch.live.changelog import catch_up
from topowatch.live.checkpoints import TablePartition
from topowatch.live.settings import ServiceSettings


def test_a_reading_that_is_cut_short_again_and_again_misses_nothing(broker: str, prefix: str) -> None:
    settings, table = ServiceSettings(broker=broker, prefix=prefix), TablePartition("the table")
    ensure_topics(settings, {settings.topic("state"): COMPACTED}, partitions=2)
    catch_up(settings, 1, table, 0, lambda: True)
    assert table.entries == {}

    log = [(f"key {step % 70}", b"%d" % step if step % 3 else None) for step in range(200)]
    sender = Sender(settings)
    for key, value in log:
        sender.send(settings.topic("state"), value, key, 1)
    sender.send(settings.topic("state"), b"of another partition", "key 0", 0)
    sender.flush()
    for last in (0, 50, 51, 198):
        catch_up(settings, 1, table, len(log), lambda last=last: table.position < last)
        assert table.position == last
    catch_up(settings, 1, table, len(log), lambda: True)
    assert table.entries == {key: value for key, value in dict(log).items() if value}


def test_a_broker_that_is_away_does_not_hold_up_a_rebalance() -> None:
    polls, table = count(), TablePartition("the table")
    catch_up(ServiceSettings(broker=f"127.0.0.1:{free_port()}"), 0, table, 5, lambda: next(polls) < 3)
    assert table.position == -1
