"""Tests the meters at an area's edge against the neighbouring areas, on whichever worker those are.

<prefix>.excerpts   each day's excerpt of every area that has neighbours; compacted

Nothing of this is in a checkpoint: a worker that starts reads the topic and comes to the same findings.
"""

import logging
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from threading import Event

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import COMPACTED, ensure_topics
from topowatch.gis.borders import Edge
from topowatch.live.formats import pack, unpack
from topowatch_core import Alert, AreaMonitor, Topology
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.transformer_links.excerpt import Excerpt
from topowatch_core.transformer_links.neighbouring import Transformer, find_relocations
from topowatch_core.transformer_links.relocation import Relocation, relocated, relocation_alerts

PIECE_BYTES = 500_000
"""Half of Kafka's default limit for a message."""
POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


class _Piece(msgspec.Struct):
    area: str
    checksum: int  # of the whole, so that pieces of two excerpts never mix
    index: int
    count: int
    content: bytes


class BorderExchange:
    """`run` has a thread of its own; the other methods are the monitors'. Each entry has one writer."""

    def __init__(self, settings: KafkaSettings, borders: Callable[[], "PackedBorders"]) -> None:
        self._settings, self._borders = settings, borders
        self._offered: dict[str, tuple[int, PackedBorders]] = {}  # the day, and the records that it was under
        self._found: dict[str, tuple[list[Relocation], int]] = {}  # with the start of their readings
        self._told: dict[str, object] = {}
        self._has_topic = Event()

    def has_news(self, area: str) -> bool:
        is_due = area in self._borders().areas and area not in self._offered and self._has_topic.is_set()
        return is_due or self._found.get(area) is not self._told.get(area)

    def exchange(
        self, monitor: AreaMonitor, topology: Topology, earlier: Callable[[str], Sequence[Alert]]
    ) -> tuple[Topology, list[Alert]]:
        """Offers the excerpt if one is due, and returns its topology with the relocations, and new alerts."""
        area, borders = monitor.records.area, self._borders()
        version = monitor.window.stop // INTERVALS_PER_DAY, borders
        if area in borders.areas and self._has_topic.is_set() and self._offered.get(area) != version:
            self._offered[area] = version
            if topology.channels:
                self._send(area, Excerpt.of(monitor.window, monitor.channels, topology))
        found, alerts = self._found.get(area), []
        relocations, since = found or ([], 0)
        if relocations and found is not self._told.get(area):
            said, now = earlier(area), monitor.status().stream_time or since
            known = {alert.id for alert in said}
            alerts = [
                a
                for a in relocation_alerts(monitor.records, relocations, said, since, now)
                if a.id not in known
            ]
        self._told[area] = found
        return relocated(topology, relocations), alerts

    def release(self, area: str) -> None:
        self._offered.pop(area, None)
        self._told.pop(area, None)

    def run(self, stopping: Event) -> None:
        while not self._borders().areas:
            if stopping.wait(POLL_SECONDS):
                return
        topic = self._settings.topic("excerpts")
        partitions = range(ensure_topics(self._settings, {topic: COMPACTED}, partitions=1)[topic])
        self._has_topic.set()
        consumer = Consumer(self._settings.confluent_reader(topic))
        try:
            self._follow(consumer, [TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions], stopping)
        finally:
            consumer.close()

    @cached_property
    def _sender(self) -> Sender:
        return Sender(self._settings)

    def _send(self, area: str, excerpt: Excerpt) -> None:
        whole = msgspec.msgpack.encode(excerpt)
        starts = range(0, len(whole), PIECE_BYTES)
        for index, start in enumerate(starts):
            piece = _Piece(area, zlib.crc32(whole), index, len(starts), whole[start : start + PIECE_BYTES])
            self._sender.send(self._settings.topic("excerpts"), pack(piece), f"{area} {index}")
        self._sender.flush()

    def _follow(self, consumer: Consumer, beginning: list[TopicPartition], stopping: Event) -> None:
        """Keeps the excerpts of this worker's areas and their neighbours, and tests when all are read."""
        pieces: dict[str, dict[int, _Piece]] = {}
        unread, changed = set[int](), set[str]()
        while not stopping.is_set():
            if not unread:
                borders, hosted = self._borders(), list(self._offered)
                needs = {area: {area, *borders.neighbours.get(area, ())} for area in hosted}
                wanted = set().union(*needs.values())
                if wanted - pieces.keys():
                    consumer.assign(beginning)
                    unread = {partition.partition for partition in beginning}
                else:
                    for area in (area for area in hosted if needs[area] & changed):
                        self._test(area, borders.edge(area), pieces)
                    changed = set()
                pieces = {area: pieces.get(area, {}) for area in wanted}
            if not pieces and not unread:
                stopping.wait(POLL_SECONDS)
                continue
            for message in consumer.consume(500, POLL_SECONDS):
                if (error := message.error()) and error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                elif error:
                    logger.warning("Reading the excerpts: %s", error.str())
                elif (piece := _piece_of(message.value() or b"")) and piece.area in pieces:
                    pieces[piece.area][piece.index] = piece
                    changed.add(piece.area)

    def _test(
        self, area: str, edge: dict[str, list[Transformer]], pieces: dict[str, dict[int, _Piece]]
    ) -> None:
        def excerpt_of(name: str) -> Excerpt | None:
            if not (first := pieces[name].get(0)):
                return None
            whole = b"".join(pieces[name].get(index, first).content for index in range(first.count))
            return (
                msgspec.msgpack.decode(whole, type=Excerpt) if zlib.crc32(whole) == first.checksum else None
            )

        if own := excerpt_of(area):
            relocations = find_relocations(own, edge, excerpt_of)
            if relocations or self._found.get(area, [None])[0]:
                self._found[area] = relocations, own.since()


class PackedBorders:
    """The whole fleet's, in little memory."""

    def __init__(self, borders: Iterable[tuple[str, Edge]]) -> None:
        self._edges: dict[str, bytes] = {}
        self.neighbours: dict[str, set[str]] = {}
        for area, edge in borders:
            self._edges[area] = zlib.compress(msgspec.msgpack.encode(edge))
            self.neighbours[area] = {name for near in edge.values() for name, _ in near}
        self.areas = set(self._edges).union(*self.neighbours.values())

    def edge(self, area: str) -> dict[str, list[Transformer]]:
        if area not in self._edges:
            return {}
        return msgspec.msgpack.decode(zlib.decompress(self._edges[area]), type=dict[str, list[Transformer]])


def _piece_of(packed: bytes) -> _Piece | None:
    try:
        return unpack(packed, _Piece, "the excerpts' topic")
    except ValueError as error:
        logger.error("A message on the excerpts' topic is skipped: %s", error)
        return None
