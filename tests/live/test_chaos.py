from pathlib import Path

from tests.live import chaos
from tests.live.broker import Broker
from tests.live.case import Case


def test_kills_freezes_a_broker_restart_and_a_rebalance_lose_nothing(case: Case, tmp_path: Path) -> None:
    with Broker(tmp_path, chaos.BROKER_SETTINGS) as broker:
        struck = chaos.run(case, [broker], "chaos", faults=5)
    assert set(struck) == {"kill", "broker restart", "freeze", "leave and join", "broker freeze"}
