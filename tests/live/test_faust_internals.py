"""Fails when a new Faust or aiokafka changes a private member that the worker relies on."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import faust
import pytest
from aiokafka.consumer.fetcher import Fetcher

from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import ensure_topics
from topowatch.live import faust_internals
from topowatch.live.faust_internals import DisklessApp, GroupMember


def test_no_other_module_of_the_service_reaches_into_an_object() -> None:
    adapter = Path(faust_internals.__file__)
    reaching = [
        f"{path.name}: {ast.unparse(node)}"
        for path in {*adapter.parent.glob("*.py")} - {adapter}
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if ast.unparse(node) not in (f"self.{node.attr}", f"cls.{node.attr}", "os._exit")
    ]
    assert reaching == []


def test_the_fetcher_reads_the_limits_that_are_set() -> None:
    source = inspect.getsource(Fetcher._get_actions_per_node)
    assert "self._fetch_max_bytes" in source
    assert "self._fetch_max_wait_ms" in source


def test_a_started_app_leaves_no_folder_and_its_member_answers_and_joins_again(
    broker: str, prefix: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    settings = KafkaSettings(broker=broker, prefix=prefix)
    ensure_topics(settings, {prefix: {}}, partitions=1)

    async def run() -> None:
        quiet = {"web_enabled": False, "topic_allow_declare": False, "topic_disable_leader": True}
        app, assignments = DisklessApp(prefix, **settings.faust(), **quiet), asyncio.Queue()
        member = GroupMember(app)

        @app.agent(app.topic(prefix))
        async def agent(stream: faust.StreamT) -> None:
            async for _ in stream:
                pass

        @app.on_partitions_assigned.connect
        async def assigned(_: object, partitions: set, **__: object) -> None:
            assignments.put_nowait(partitions)

        starting = asyncio.create_task(app.start())
        try:
            first = await assignments.get()
            member.limit_fetches(1000, 10)
            assert prefix in await member.ask(member.consumer.topics())
            member.rejoin()
            assert await assignments.get() == first
        finally:
            await starting
            await app.stop()

    asyncio.run(asyncio.wait_for(run(), 120))
    assert not any(tmp_path.iterdir())
