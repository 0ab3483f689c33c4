"""The Faust app: it shares the inner topic among workers, recovers the state and feeds the monitors."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import faust
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.types import TP

from topowatch.errors import Failure
from topowatch.live.changelog import catch_up
from topowatch.live.checkpoints import TablePartition
from topowatch.live.faust_internals import DisklessApp, GroupMember
from topowatch.live.monitors import Monitors
from topowatch.live.settings import ServiceSettings
from topowatch.metrics.collector import Metrics

QUEUED_MESSAGES = 32
"""Of up to 1 MB each. When the monitors fall behind, the rest waits in Kafka."""
FETCH_BYTES = 12 * 2**20
"""Of all partitions together. Larger answers, which the client copies, show in the peak of memory."""
FETCH_WAIT_MS = 300
"""While a fetch waits for partitions that have nothing new, one with a backlog gets nothing either."""
STALL_SECONDS = 10
"""A recovery that has not begun after this long, or was interrupted, is begun again."""

T = TypeVar("T")
logger = logging.getLogger(__name__)


class FaustHost:
    """Offsets are committed by checkpoints alone: Faust would also commit messages that it has dropped."""

    def __init__(self, settings: ServiceSettings, monitors: Monitors, metrics: Metrics) -> None:
        self.ready = False
        self._settings, self._monitors, self._metrics = settings, monitors, metrics
        self._tables: dict[int, TablePartition] = {}
        """Of the assigned partitions. A rebalance replaces the dictionary."""
        self._batches, self._state = settings.topic("batches"), settings.topic("state")
        self._thread = ThreadPoolExecutor(1, "monitors")
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._assignment: object | None = None
        """Stands for the present assignment; None during a rebalance."""
        self._restoring, self._stopping = asyncio.Lock(), False
        self._app = DisklessApp(settings.monitors_group, **_faust_settings(settings))
        self._member = GroupMember(self._app)
        raw: dict[str, Any] = {"key_serializer": "raw", "value_serializer": "raw", "allow_empty": True}
        self._app.agent(self._app.topic(self._batches, acks=False, **raw), name="monitors")(self._agent)
        self._app.on_partitions_revoked.connect(self._revoked)
        self._app.on_partitions_assigned.connect(self._assigned)
        self._app.on_rebalance_complete.connect(self._rebalanced)

    async def run(self) -> None:
        """Ends only by an exception."""
        tasks = [
            asyncio.create_task(work) for work in (self._run_app(), self._tend(), self._watch_recovery())
        ]
        try:
            await asyncio.gather(self._failure, *tasks)
        finally:
            for task in tasks[1:]:
                task.cancel()

    async def stop(self, save: bool) -> None:
        self.ready, self._assignment, self._stopping = False, None, True
        if save:
            await self._call(self._monitors.pause)
        await self._app.stop()

    async def _run_app(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        if not self._stopping:
            raise Failure(f"Faust has stopped: {self._app.crash_reason!r}")

    async def _agent(self, stream: faust.StreamT) -> None:
        async for event in stream.events():
            message, was_ready = event.message, self.ready
            in_order = await self._call(
                self._monitors.take, message.partition, message.offset, message.value or b""
            )
            self._metrics.consumed(self._batches, 1, self._backlog())
            if in_order is False and was_ready and self.ready:
                self._rejoin(f"partition {message.partition} must go back to its checkpoint")

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._call(self._monitors.tend)
            self._metrics.consumed(self._batches, 0, self._backlog())

    def _backlog(self) -> int:
        if not self.ready:
            return 0
        ends = self._app.monitor.tp_end_offsets
        positions = self._monitors.positions().items()
        return sum(max(0, (ends.get(TP(self._batches, n)) or 0) - offset) for n, offset in positions)

    async def _revoked(self, *_: Any, **__: Any) -> None:
        self.ready, self._assignment = False, None
        await self._call(self._monitors.pause)

    async def _assigned(self, _: Any, /, *assigned: Any, **__: Any) -> None:
        self._assignment = object()
        self._member.limit_fetches(FETCH_BYTES, FETCH_WAIT_MS)
        self._tables = {
            number: self._tables.get(number) or TablePartition(f"partition {number} of {self._state}")
            for number in sorted(one.partition for one in assigned[0])
        }
        # Not waited for: Faust ends the rebalance only after this returns.
        self._thread.submit(self._monitors.keep_only, set(self._tables))

    async def _rebalanced(self, *_: Any, **__: Any) -> None:
        """Faust waits for this, and then reads on from the committed offsets."""
        assignment, tables = self._assignment, self._tables
        if assignment is None:
            return
        try:
            async with self._restoring:
                await self._restore(assignment, tables)
        except KafkaError as error:
            logger.warning("Recovery is interrupted: %r", error)

    async def _restore(self, assignment: object, tables: dict[int, TablePartition]) -> None:
        def is_current() -> bool:
            return assignment is self._assignment and not self._failure.done()

        member = self._member
        inner = [TopicPartition(self._batches, number) for number in tables]
        changelog = {number: TopicPartition(self._state, number) for number in tables}
        starts = await member.ask(member.consumer.beginning_offsets(inner)) if tables else {}
        ends = await member.ask(member.consumer.end_offsets([*inner, *changelog.values()])) if tables else {}
        offsets: dict[TopicPartition, int] = {}
        for tp in inner:
            number, table, offset = tp.partition, tables[tp.partition], None
            while offset is None:  # twice, if another worker has had the partition in between
                await self._call(catch_up, self._settings, number, table, ends[changelog[number]], is_current)
                if not is_current():
                    return
                offset = await self._call(self._monitors.recover, number, table, starts[tp], ends[tp])
            offsets[tp] = offset
        if offsets and is_current():  # a spare worker has no partition
            await member.ask(member.consumer.commit(offsets))
        if is_current():
            self._thread.submit(self._monitors.resume, self._commit)
            self.ready = True

    def _commit(self, number: int, offset: int) -> bool:
        """Runs on the monitors' thread. True proves that no other worker has had the partition meanwhile."""
        member, changelog = self._member, TopicPartition(self._state, number)
        try:
            end = member.submit(member.consumer.end_offsets([changelog])).result()[changelog]
            member.submit(member.consumer.commit({TopicPartition(self._batches, number): offset})).result()
        except KafkaError as error:
            logger.warning("A checkpoint of partition %d is not committed: %r", number, error)
            self.ready = False
            return False
        self._tables[number].position = end - 1
        return True

    async def _watch_recovery(self) -> None:
        watched, since = None, time.monotonic()
        while True:
            await asyncio.sleep(1)
            if (
                self.ready
                or self._restoring.locked()
                or not self._assignment
                or self._assignment is not watched
            ):
                watched, since = self._assignment, time.monotonic()
            elif time.monotonic() - since > STALL_SECONDS:
                since = time.monotonic()
                self._rejoin("recovery has stalled")

    def _rejoin(self, why: str) -> None:
        """A rebalance is the one way in which Faust reliably goes back to the committed offsets."""
        logger.warning("Joining the group again: %s", why)
        self.ready = False
        self._member.rejoin()

    async def _call(self, method: Callable[..., T], *arguments: Any) -> T | None:
        """Faust would swallow an exception and go on, so it is turned into the end of the worker here."""
        if self._failure.done():
            return None
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(method, *arguments)))
        except Exception as error:
            if not self._failure.done():
                self._failure.set_exception(error)
            return None


def _faust_settings(settings: ServiceSettings) -> dict[str, Any]:
    return settings.faust() | {
        "env_prefix": "TOPOWATCH_FAUST_",  # or a stray BROKER_URL would count
        "web_enabled": False,
        "topic_allow_declare": False,
        "topic_disable_leader": True,
        "stream_wait_empty": False,
        "stream_buffer_maxsize": QUEUED_MESSAGES,
        "broker_session_timeout": settings.session_seconds,
        "broker_heartbeat_interval": settings.session_seconds / 10,
        "broker_rebalance_timeout": 300,  # the checkpoint that comes first must fit in
        # A look-up that failed while the broker was away would leave the group without topics until the next.
        "consumer_metadata_max_age_ms": 5_000,
        "consumer_max_fetch_size": 2 * 2**20,
    }
