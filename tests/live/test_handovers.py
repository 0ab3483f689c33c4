"""Two workers with one partition each, and Kafka's place taken by lists."""

import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

from tests.review.examples import store_with
from topowatch.live.batches import Mark, partition_of
from topowatch.live.checkpoints import TablePartition
from topowatch.live.formats import pack
from topowatch.live.hosting import Hosting
from topowatch.live.monitors import Monitors
from topowatch.live.outlets import Outlets
from topowatch.live.packed_records import PackedRecords
from topowatch.live.settings import ServiceSettings
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch.monitor_factory import MonitorFactory
from topowatch_core import AreaMonitor, AreaRecords, MonitorSettings
from topowatch_core.methods.interface import Methods
from topowatch_core.regrouping import listed_meters
from topowatch_sim import small_area

SETTINGS = ServiceSettings(broker="127.0.0.1:9092")
OLD, NEW = (next(name for name in "abcdefgh" if partition_of(name, 2) == number) for number in (0, 1))


class Fleet:
    def __init__(self, records: AreaRecords) -> None:
        self.batches: list[list[bytes]] = [[], []]
        self.changelogs: list[dict] = [{}, {}]
        self.alerts: list = []
        self.records = [SimpleNamespace(areas=PackedRecords([(records.area, records)])) for _ in range(2)]
        self.outlets: Any = SimpleNamespace(
            review=store_with(),
            metrics=Metrics(900, News(3600)),
            alert=self.alerts.extend,
            earlier_alerts=lambda _: [],
            flush=lambda: None,
            sender=SimpleNamespace(send=self._send, flush=lambda: None),
            _batches=SETTINGS.topic("batches"),
        )
        self.outlets.deliver = partial(Outlets.deliver, self.outlets)
        self.workers = [self.started(number) for number in (0, 1)]

    def _send(self, topic: str, value: bytes, key: str | None = None, partition: int = 0) -> None:
        if topic == SETTINGS.topic("batches"):
            self.batches[partition].append(value)
        else:
            self.changelogs[partition][key] = value

    def table(self, number: int) -> TablePartition:
        table = TablePartition("the table")
        table.apply(self.changelogs[number])
        return table

    def started(self, number: int) -> Monitors:
        hosting = Hosting(MonitorFactory(MonitorSettings(), lambda _: Methods()), self.outlets, SETTINGS)
        monitors = Monitors(SETTINGS, 2, self.records[number], hosting)
        monitors.recover(number, self.table(number), 0, len(self.batches[number]))
        monitors.resume(lambda *_: True)
        return monitors

    def restart(self, number: int) -> None:
        self.workers[number].pause()
        self.workers[number] = self.started(number)

    def run(self) -> None:
        for number, worker in enumerate(self.workers):
            self.batches[number].append(pack(Mark(None, time.time(), idle=True)))
            while (offset := worker.positions()[number]) < len(self.batches[number]):
                worker.take(number, offset, self.batches[number][offset])


@pytest.mark.parametrize("is_running", [True, False], ids=["while it runs", "while it is stopped"])
def test_a_renamed_area_keeps_its_history_though_its_new_worker_hears_of_it_last(is_running: bool) -> None:
    area = small_area(days=6, grid={"homes": 15}, records={"phase_wrong": 0.2})
    days, renamed = [day.readings for day in area.days()], replace(area.records, area=NEW)
    fleet = Fleet(replace(area.records, area=OLD))
    fleet.outlets.deliver([(OLD, day) for day in days[:4]], 2, time.time())
    fleet.run()
    told = list(fleet.alerts)
    assert "record_mismatch" in {alert.kind for alert in told}

    # The fifth day is still addressed to the old name.
    fleet.outlets.deliver([(OLD, days[4])], 2, time.time())
    if not is_running:
        fleet.workers[0].pause()
    fleet.records[0].areas = PackedRecords([(NEW, renamed)])
    if not is_running:
        fleet.workers[0] = fleet.started(0)
    fleet.run()
    fleet.restart(1)
    fleet.records[1].areas = PackedRecords([(NEW, renamed)])
    fleet.outlets.deliver([(NEW, days[5])], 2, time.time())
    fleet.run()
    for number in (0, 1):
        fleet.restart(number)

    old, new = (fleet.table(number).load().pieces for number in (0, 1))
    assert (old, list(new)) == ({OLD: {}}, [NEW])
    window = AreaMonitor.restore(new[NEW], renamed).window
    assert np.isfinite(window.read(window.stop - 6 * 96, window.stop)).all()
    assert not {alert.subject for alert in fleet.alerts[len(told) :]} & {alert.subject for alert in told}


def test_an_area_that_lost_meters_while_its_worker_was_stopped_is_saved_without_them() -> None:
    area = small_area(days=3, grid={"homes": 15})
    whole = replace(area.records, area=OLD)
    fleet = Fleet(whole)
    fleet.outlets.deliver([(OLD, day.readings) for day in area.days()], 2, time.time())
    fleet.run()
    split = {OLD: replace(whole, meters=whole.meters[5:]), NEW: AreaRecords(NEW, whole.meters[:5])}
    fleet.workers[0].pause()
    fleet.records[0].areas = fleet.records[1].areas = PackedRecords(split.items())
    fleet.workers[0] = fleet.started(0)
    fleet.run()
    for number, (name, records) in enumerate(split.items()):
        fleet.restart(number)
        monitor = AreaMonitor.restore(fleet.table(number).load().pieces[name], records)
        assert {one.meter_id for one in monitor.topology().channels} == {m.meter_id for m in records.meters}
        assert {*listed_meters(fleet.table(number).load().pieces[name])} == {
            m.meter_id for m in records.meters
        }
