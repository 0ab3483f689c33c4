"""Reaches the broker, and creates the topics that are missing."""

import time
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata
from confluent_kafka.cimpl import NewTopic

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import Failure

COMPACTED = {
    "cleanup.policy": "compact",
    # Only closed segments are compacted, and a starting worker reads all that is not. Managed brokers
    # refuse much smaller or shorter segments, and any setting of the cleaner.
    "segment.bytes": str(64 * 2**20),
    "segment.ms": str(6 * 3600 * 1000),
}
_ADVICE = {
    KafkaError._AUTHENTICATION: "check --sasl-user, --sasl-mechanism and the password",
    KafkaError._SSL: "check --tls-ca, --tls-certificate and that --broker is the name in its certificate",
}


def ensure_topics(
    settings: KafkaSettings, configs: Mapping[str, Mapping[str, str]], partitions: int | None = None
) -> dict[str, int]:
    """Each topic's number of partitions. One that exists is left as it is, and needs no admin rights."""
    settings.ssl_context()  # says which option is wrong if a file is unusable
    settings.tokens()  # and why there is no token, which librdkafka does not
    errors: list[KafkaError] = []
    config: dict[str, Any] = {"error_cb": errors.append, "log_level": 0}
    admin = AdminClient(settings.confluent() | config)
    deadline = time.monotonic() + settings.connect_seconds
    asked = False
    while True:
        existing = _metadata(admin, settings, errors, deadline).topics
        missing = [name for name in configs if name not in existing]
        if not missing:
            return {name: len(existing[name].partitions) for name in configs}
        if not asked:
            count, replicas = partitions or settings.partitions, settings.replication or -1
            _create(admin, [NewTopic(name, count, replicas, config=dict(configs[name])) for name in missing])
            asked, deadline = True, time.monotonic() + settings.connect_seconds
        elif time.monotonic() > deadline:
            raise Failure(
                *(f"topic {name} is not visible; grant this user Describe on it" for name in missing)
            )
        time.sleep(0.1)


def _metadata(
    admin: AdminClient, settings: KafkaSettings, errors: list[KafkaError], deadline: float
) -> ClusterMetadata:
    while True:
        try:
            return admin.list_topics(timeout=2)
        except KafkaException as exception:
            admin.poll(0)
            causes = [error for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
            cause = causes[-1] if causes else exception.args[0]
            # Trying a wrong password again and again can lock the account.
            if cause.code() == KafkaError._AUTHENTICATION or time.monotonic() > deadline:
                advice = _ADVICE.get(cause.code(), "check that it runs, --broker and --security-protocol")
                raise Failure(
                    f"cannot reach the Kafka broker at {settings.broker} ({cause.str()}); {advice}"
                ) from None


def _create(admin: AdminClient, topics: list[NewTopic]) -> None:
    problems = []
    for name, creation in admin.create_topics(topics).items():
        try:
            creation.result()
        except KafkaException as exception:
            error = exception.args[0]
            if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                problems.append(
                    f"topic {name} is missing and cannot be created ({error.str()}); have it created"
                )
    if problems:
        raise Failure(*problems)
