"""Watches the intakes' commits, and tells the monitors how far time has come."""

import logging
import math
import time
from threading import Event

from confluent_kafka import Consumer, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from topowatch.broker.sender import Sender
from topowatch.live.batches import HOLD_ALL, Mark
from topowatch.live.formats import pack
from topowatch.live.settings import ServiceSettings
from topowatch.live.watermarks import DAY, Progress, TopicWatermark, committed_watermark

TICK_SECONDS = 0.4
REQUEST_SECONDS = 3
UNANSWERED_SECONDS = 8
"""A frozen broker keeps its connections, so only its silence shows that the worker is cut off."""

logger = logging.getLogger(__name__)


class Timekeeper:
    """Runs in every worker. Only one sends marks, but each mark is true whoever sends it."""

    def __init__(self, settings: ServiceSettings, inner_partitions: int) -> None:
        self.sends_marks = False
        self.progress: dict[int, Progress] = {}
        self.ahead: set[int] = set()
        """The partitions that are more than a day ahead of the slowest."""
        self._settings, self.inner_partitions = settings, inner_partitions
        self._topic = settings.topic("readings")
        self._watermark = TopicWatermark(settings.idle_seconds)
        self._sender = Sender(settings)
        self._admin = AdminClient(settings.confluent() | {"log_level": 0})
        self._commits = Consumer(settings.confluent() | {"group.id": settings.intake_group, "log_level": 0})
        self._answered_at = -math.inf

    @property
    def ready(self) -> bool:
        return time.monotonic() - self._answered_at < UNANSWERED_SECONDS

    def run(self, stopping: Event) -> None:
        said, said_at, reachable = None, 0.0, True
        while not stopping.wait(TICK_SECONDS):
            now = time.time()
            try:
                self.progress = self._look()
            except KafkaException as error:
                if reachable:
                    logger.warning("Time stands still until Kafka answers again: %s", error.args[0].str())
                reachable = False
                continue
            if not reachable or time.time() - now > REQUEST_SECONDS / 2:
                self._watermark.interrupted(time.time())
            reachable, self._answered_at = True, time.monotonic()
            mark = self._watermark.observe(self.progress, now)
            slowest = mark.watermark
            self.ahead = {
                number
                for number, one in self.progress.items()
                if slowest is not None and (one.watermark or HOLD_ALL) > slowest + DAY
            }
            news = (mark.watermark, mark.idle, [one.read for one in self.progress.values()])
            if self.sends_marks and (news != said or now - said_at >= self._settings.idle_seconds):
                self._send(mark)
                said, said_at = news, now

    def _look(self) -> dict[int, Progress]:
        """Commits are asked for first, so that whatever comes in between counts as unread."""
        topic = self._admin.list_topics(self._topic, REQUEST_SECONDS).topics[self._topic]
        if topic.error:
            raise KafkaException(topic.error)
        partitions = [TopicPartition(self._topic, number) for number in sorted(topic.partitions)]
        commits = self._commits.committed(partitions, REQUEST_SECONDS)
        starts, ends = (
            self._offsets(partitions, spec) for spec in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        progress = {}
        for commit in commits:
            if commit.error:
                raise KafkaException(commit.error)
            number, watermark = commit.partition, committed_watermark(commit.metadata)
            progress[number] = Progress(max(commit.offset, starts[number]), ends[number], watermark)
        return progress

    def _offsets(self, partitions: list[TopicPartition], spec: OffsetSpec) -> dict[int, int]:
        answers = self._admin.list_offsets(
            dict.fromkeys(partitions, spec),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=REQUEST_SECONDS,
        )
        return {partition.partition: answer.result().offset for partition, answer in answers.items()}

    def _send(self, mark: Mark) -> None:
        for partition in range(self.inner_partitions):
            self._sender.send(self._settings.topic("batches"), pack(mark), partition=partition)
        self._sender.flush()
