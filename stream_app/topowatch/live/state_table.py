"""The Faust table that holds the monitors' checkpoints, and that Faust restores from its changelog."""

import logging
from collections.abc import Iterable
from typing import Any

from faust.stores import memory
from faust.types import TP, EventT

from topowatch.live.checkpoints import TablePartition
from topowatch.live.faust_internals import TableWithOwnStore


class PartitionedStore(memory.Store):
    """Partition number -> TablePartition.

    Faust's own memory store keeps what it wrote for partitions that it has lost, and reads all of its own
    writes again at every rebalance.
    """

    logger = logging.getLogger("faust")

    def apply_changelog_batch(self, batch: Iterable[EventT], to_key: Any, to_value: Any) -> None:
        for event in batch:
            message: Any = event.message
            table = self.data.get(message.partition)
            if table and message.offset > table.position:
                table.apply({message.key.decode(errors="replace"): message.value})
                table.position = message.offset

    def persisted_offset(self, tp: TP) -> int:
        return self.data[tp.partition].position

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        topic = self.table.changelog_topic.get_topic_name()
        self.data = {
            tp.partition: self.data.get(tp.partition)
            or TablePartition(f"partition {tp.partition} of {topic}")
            for tp in assigned
            if tp.topic == topic
        }


class StateTable(TableWithOwnStore):
    """Written through `TablePartition.save`, because Faust's own writes cannot be waited for."""

    store_class = PartitionedStore

    @property
    def partitions_held(self) -> dict[int, TablePartition]:
        store: Any = self.data
        return store.data
