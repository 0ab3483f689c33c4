"""Brokers as other people set them up: they compress, delete, and are shared with other clients."""

from confluent_kafka import OFFSET_END, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ConfigSource

from tests.live.broker import wait_until
from tests.live.case import QUICK, Case, HeadEnd
from tests.live.worker import Worker, read_topic
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.live.batches import pack_deliveries
from topowatch.live.service import prepare_topics
from topowatch_core.alerts import iso_time


def test_topics_are_created_within_confluent_clouds_limits(broker: str, prefix: str) -> None:
    prepare_topics(KafkaSettings(broker=broker, prefix=prefix, partitions=1))
    admin = AdminClient({"bootstrap.servers": broker})
    topics = [ConfigResource("topic", f"{prefix}.{role}") for role in ("batches", "state")]
    given = {
        entry.name: entry.value
        for answer in admin.describe_configs(topics).values()
        for entry in answer.result().values()
        if entry.source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    }
    assert given.keys() <= {"cleanup.policy", "retention.ms", "segment.bytes", "segment.ms"}
    assert int(given["segment.bytes"]) >= 50 * 2**20


def test_compressed_topics_and_foreign_commits_are_read_and_what_expires_unread_is_reported(
    broker: str, prefix: str, case: Case
) -> None:
    settings, admin = (
        KafkaSettings(broker=broker, prefix=prefix, partitions=1),
        AdminClient({"bootstrap.servers": broker}),
    )
    readings, batches, state = map(settings.topic, ("readings", "batches", "state"))
    prepare_topics(settings)

    def compress(topic: str, codec: str) -> None:
        entry = ConfigEntry("compression.type", codec, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        admin.incremental_alter_configs([resource])[resource].result()

    def expire(topic: str) -> None:
        [deletion] = admin.delete_records([TopicPartition(topic, 0, OFFSET_END)]).values()
        deletion.result()

    compress(batches, "lz4")
    compress(state, "zstd")
    other = Consumer({"bootstrap.servers": broker, "group.id": f"{prefix}.intake"})
    other.commit(offsets=[TopicPartition(readings, 0, 0, '{"owner": "other"}')], asynchronous=False)
    other.close()

    head_end, (first, lost, third, *_) = HeadEnd(broker, prefix), case.days()
    head_end.send(first)
    with Worker(broker, prefix, *case.record_files, [*QUICK, "--idle-seconds", "0.5"]) as worker:
        Case(case.folder, case.records, first).wait_until_judged([worker])
        assert [one.value for one in worker.samples("topowatch_expired_messages_total")] == [0, 0]
        assert worker.stop() == 0

        head_end.send(lost)
        sender = Sender(settings)
        sender.send(batches, next(pack_deliveries([(min(case.records), lost.take(slice(1)))], 0)))
        sender.flush()
        expire(readings)
        expire(batches)
        compress(batches, "snappy")
        head_end.send(third)
        worker.start()
        wait_until(lambda: worker.metric("topowatch_readings_total") == len(third), "the third day")
        assert worker.metric("topowatch_expired_messages_total", topic=readings) == len(lost)
        assert worker.metric("topowatch_expired_messages_total", topic=batches) >= 1

        # What has been read may go.
        expire(readings)
        head_end.send(case.days()[3].take(slice(10)))
        wait_until(lambda: worker.metric("topowatch_readings_total") == len(third) + 10, "more readings")
        assert worker.stop() == 0

    alerts = read_topic(broker, f"{prefix}.alerts")
    [loss] = [one for one in alerts if one["field"] == "readings_expired"]
    assert loss["after"] == f"{len(lost):,} messages of partition 0, from offset {len(first)}"
    assert (loss["changed_from"], loss["changed_until"]) == (
        iso_time(first.time[-1]),
        iso_time(third.time[0]),
    )
    assert {one["area"]: one["changed_at"] for one in alerts if one["field"] == "batches_expired"} == (
        dict.fromkeys(case.records, iso_time(first.time[-1]))
    )
