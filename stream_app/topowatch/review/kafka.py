"""The review of a live fleet. Every worker writes its own areas to Kafka and reads everyone's.

<prefix>.review      alerts with their evidence, and area snapshots; compacted
<prefix>.decisions   one decision as JSON, keyed by its id so that compaction keeps them all
"""

import hashlib
import logging
import threading
import zlib
from pathlib import Path

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition

from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import COMPACTED, ensure_topics
from topowatch.errors import BadInput, Failure
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.gis.settings import GridSource
from topowatch.review.decisions import Decision, Refused
from topowatch.review.formats import (
    FORMAT_VERSION,
    AreaEntry,
    Entry,
    Versioned,
    decode_versioned,
    pack_entries,
    unpack_entries,
)
from topowatch.review.store import ReviewStore

PIECE_BYTES = 500_000
"""Half of Kafka's default limit for a message."""
DECISION_SECONDS = 15
"""How long a person waits to hear that their decision is stored."""

logger = logging.getLogger(__name__)


class _Piece(Versioned):
    """Part of an entry. The key is the entry's name with the index."""

    name: str
    digest: bytes  # of the whole, so that pieces of two snapshots never mix
    index: int
    count: int
    content: bytes


class KafkaStore(ReviewStore):
    """It takes in only what it reads back from the topics, so every worker shows the same."""

    def __init__(
        self,
        settings: KafkaSettings,
        meters: Path | None = None,
        switches: Path | None = None,
        form: ReadingFormat = DEFAULT_FORMAT,
        grid: GridSource | None = None,
    ) -> None:
        super().__init__(meters, switches, form, grid)
        self._settings = settings
        self._review, self._decisions = settings.topic("review"), settings.topic("decisions")
        self._pieces: dict[str, list[_Piece]] = {}  # of the entries that are not whole yet
        self._news = threading.Condition(self._lock)
        self._stopping = threading.Event()
        self._reader = threading.Thread(target=self._read, name="review", daemon=True)
        self._has_read_all = False

    def start(self) -> None:
        configs = {self._review: COMPACTED, self._decisions: COMPACTED}
        self._partitions = ensure_topics(self._settings, configs, partitions=1)
        self._sender = Sender(self._settings)
        self._reader.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._reader.is_alive():
            self._reader.join()

    @property
    def ready(self) -> bool:
        """It has read all that was there at the start."""
        return self._has_read_all and self._reader.is_alive()

    def flush(self) -> None:
        self._sender.flush()

    def refresh(self) -> None:
        if not self.ready:
            raise Refused("This worker has not read the review from Kafka yet. Try again shortly.", 503)

    def _keep_entries(self, entries: list[Entry]) -> None:
        for entry in entries:
            name = f"area {entry.summary.area}" if isinstance(entry, AreaEntry) else f"alert {entry.alert.id}"
            packed = pack_entries([entry])
            digest = hashlib.sha256(packed).digest()[:8]
            partition = zlib.crc32(name.encode()) % self._partitions[self._review]
            starts = range(0, len(packed), PIECE_BYTES)
            for index, start in enumerate(starts):
                piece = _Piece(
                    FORMAT_VERSION, name, digest, index, len(starts), packed[start : start + PIECE_BYTES]
                )
                self._sender.send(self._review, msgspec.msgpack.encode(piece), f"{name} {index}", partition)

    def _keep_decisions(self, decisions: list[Decision]) -> None:
        def are_stored() -> bool:
            return all(map(self._findings.has, decisions))

        for decision in decisions:
            self._sender.send(self._decisions, decision.to_json(), decision.id)
        with self._news:
            if not self._news.wait_for(are_stored, DECISION_SECONDS):
                raise Failure("Kafka does not answer. The decision may still arrive: look again later.")

    def _read(self) -> None:
        consumer = Consumer(self._settings.confluent_reader(self._review))
        unread = {(topic, number) for topic, count in self._partitions.items() for number in range(count)}
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for topic, number in unread])
        try:
            while not self._stopping.is_set():
                first = consumer.poll(0.3)
                news: list[Entry | Decision] = []
                for message in [] if first is None else [first, *consumer.consume(5_000, 0)]:
                    error = message.error()
                    if error is None:
                        news += self._decode(message)
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unread -= {(message.topic(), message.partition())}
                    else:
                        logger.warning("Reading the review: %s", error.str())
                with self._news:
                    self._take_in(news)
                    self._has_read_all = not unread
                    self._news.notify_all()
        finally:
            consumer.close()

    def _decode(self, message: Message) -> list[Entry] | list[Decision]:
        source, value = f"topic {message.topic()}, offset {message.offset()}", message.value()
        if value is None:
            return []
        try:
            if message.topic() == self._decisions:
                return [Decision.from_json(value, source)]
            piece = decode_versioned(msgspec.msgpack.decode, value, _Piece, source)
            earlier = self._pieces.pop(piece.name, [])
            pieces = [*(p for p in earlier if p.digest == piece.digest and p.index != piece.index), piece]
            if len(pieces) < piece.count:
                self._pieces[piece.name] = pieces
                return []
            return unpack_entries(b"".join(p.content for p in sorted(pieces, key=lambda p: p.index)), source)
        except BadInput as error:
            logger.error("Left out of the review: %s", error)
            return []
