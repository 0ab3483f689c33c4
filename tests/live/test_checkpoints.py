import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest

from topowatch.errors import Failure
from topowatch.live.batches import (
    MAX_MESSAGE_BYTES,
    Commit,
    Delivery,
    Expiry,
    Mark,
    pack_deliveries,
    readings_of,
)
from topowatch.live.checkpoints import AreaNote, Checkpoint, TablePartition
from topowatch.live.formats import FORMAT_VERSION, unpack
from topowatch_core import Readings
from topowatch_core.state.pieces import RELEASED

SAMPLES = Path(__file__).parent / "samples"
Log = list[tuple[str, bytes | None]]


def state(step: int) -> Checkpoint:
    """Like a window: each step adds a piece, drops one, changes one and keeps one."""
    pieces = {"kept": b"kept", "changed": bytes([step]), f"day {step}": b"new", f"day {step - 1}": b"new"}
    return Checkpoint(step, 4, {"north": AreaNote(step, 1.5)}, {"north": pieces})


def recovered(log: Log) -> TablePartition:
    table = TablePartition("the table")
    table.apply(dict(log))
    return table


def save(table: TablePartition, step: int, log: Log, is_owner: bool = True) -> bool:
    def write(entries: Mapping[str, bytes | None]) -> None:
        log.extend(entries.items())

    return table.save(state(step), lambda: None, write, lambda offset: is_owner)


def test_a_changelog_cut_anywhere_gives_a_whole_checkpoint_that_can_be_built_on() -> None:
    table, log, ends = recovered([]), Log(), []
    for step in range(1, 5):
        save(table, step, log)
        ends.append(len(log))
    for cut in range(len(log) + 1):
        rest, finished = log[:cut], sum(end <= cut for end in ends)
        successor = recovered(rest)
        assert successor.load() in (state(finished) if finished else None, state(finished + 1))
        save(successor, 9, rest)
        assert recovered(rest).load() == state(9)


def test_unchanged_pieces_are_written_once_and_the_table_does_not_grow() -> None:
    table, log, sizes = recovered([]), Log(), set()
    for step in range(1, 50):
        save(table, step, log)
        sizes.add(len(recovered(log).entries))
    assert len(sizes) == 1
    assert [value for _, value in log].count(b"kept") == 1


@pytest.mark.parametrize("head_start", range(4))
def test_a_former_owner_that_wakes_up_and_saves_does_no_harm(head_start: int) -> None:
    former, log = recovered([]), Log()
    save(former, 1, log)
    owner = recovered(log)
    owner.load()
    for step in range(2, 2 + head_start):
        save(owner, step, log)
    assert not save(former, 20, log, is_owner=False)
    assert recovered(log).load() in (state(20), state(1 + head_start))
    save(owner, 30, log)
    assert recovered(log).load() in (state(20), state(30))
    save(owner, 31, log)
    assert recovered(log).load() == state(31)


def test_a_piece_that_only_kafka_holds_is_kept_and_never_overwritten_by_its_stand_in() -> None:
    table, log, light = recovered([]), Log(), state(2)
    light.pieces["north"]["kept"] = RELEASED
    save(table, 1, log)
    table.hold("north", {"kept": RELEASED})
    assert table.save(light, lambda: None, lambda entries: log.extend(entries.items()), lambda _: True)
    assert recovered(log).load() == state(2)

    table.apply({key: None for key, value in log if value == b"kept"})
    assert not table.is_whole()
    assert not table.save(light, lambda: None, lambda _: pytest.fail("it writes"), lambda _: True)


def test_an_owner_that_slept_until_the_deletions_were_compacted_away_knows_that_it_is_behind() -> None:
    former, log = recovered([]), Log()
    save(former, 1, log)
    assert former.is_whole()
    owner = recovered(log)
    owner.load()
    save(owner, 2, log)
    former.apply(recovered(log).entries)
    assert not former.is_whole()


def test_alerts_are_stored_before_the_state_that_will_not_raise_them_again() -> None:
    steps: list[str] = []
    recovered([]).save(
        state(1),
        lambda: steps.append("alerts"),
        lambda _: steps.append("state"),
        lambda _: steps.append("offset"),
    )
    assert steps == ["alerts", "state", "state", "offset"]


def test_a_table_that_has_lost_pieces_is_not_taken_for_an_empty_one() -> None:
    table, log = recovered([]), Log()
    save(table, 1, log)
    with pytest.raises(Failure, match="no whole checkpoint"):
        recovered([entry for entry in log if entry[1] != b"kept"]).load()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_sample_of_each_format_version_is_read(version: int) -> None:
    sample = json.loads((SAMPLES / f"version-{version}.json").read_text())
    assert recovered([(key, bytes.fromhex(value)) for key, value in sample["table"].items()]).load() == state(
        1
    )
    assert unpack(bytes.fromhex(sample["mark"]), Delivery | Mark, "") == Mark(900, 2.5, False)
    [batch] = unpack(bytes.fromhex(sample["delivery"]), Delivery | Mark, "").batches
    one = readings_of([batch])
    assert (batch.area, one.meter_ids[one.meter[0]], *one.terminal, *one.time, *one.voltage) == (
        ("north", "007", 2, 900, 230.5)
    )
    if version >= 2:
        assert unpack(bytes.fromhex(sample["expiry"]), Expiry, "") == Expiry(
            3, Commit(70, 900), 100, 1800, 2.5
        )


def test_a_newer_format_version_is_refused() -> None:
    with pytest.raises(Failure, match=f"the table has format version {FORMAT_VERSION + 1}.*upgrade"):
        recovered([("000000000001.abc.manifest", bytes([FORMAT_VERSION + 1, 0x90]))]).load()


def test_a_delivery_of_any_size_travels_in_messages_that_kafka_takes() -> None:
    meter = np.arange(60_000, dtype=np.int32)[::-1] % 20_000
    ids = [f"{number:0200d}" for number in range(20_000)]
    sent = Readings(ids, meter, (meter % 3).astype(np.int8), np.arange(60_000), meter.astype(np.float32))
    messages = list(pack_deliveries([("north", sent)], at=0))
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    came = readings_of([batch for packed in messages for batch in unpack(packed, Delivery, "").batches])
    assert [came.meter_ids[n] for n in came.meter] == [ids[n] for n in meter]
    for column in ("terminal", "time", "voltage"):
        np.testing.assert_array_equal(getattr(came, column), getattr(sent, column))
