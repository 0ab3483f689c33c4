"""Fixtures for every test that needs Kafka."""

import os
import uuid
from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """HOST:PORT of a real broker: the one in TOPOWATCH_TEST_BROKER, or else one started for this run."""
    if named := os.environ.get("TOPOWATCH_TEST_BROKER"):
        yield named
        return
    from tests.live.broker import Broker

    with Broker(tmp_path_factory.mktemp("broker")) as started:
        yield started.address


@pytest.fixture
def prefix() -> str:
    """A topic prefix that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
