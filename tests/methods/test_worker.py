import json

from tests.live.case import QUICK, Case, HeadEnd, alerts_on, by_id
from tests.live.worker import Worker
from tests.methods.grids import bar_scenario
from topowatch.cli import main


def test_a_restarted_worker_says_what_replay_says_with_the_papers_methods(broker, prefix, tmp_path):
    case = Case.of(bar_scenario("01201200011"), tmp_path / "case")
    log = case.folder / "switching-log.csv"
    methods = ["--phase-method", "label-spreading", "--switch-method", "online", "--switching-log", str(log)]
    meters, switches = map(str, case.record_files)
    replay = ["replay", str(case.readings_file), "--meters", meters, "--switches", switches]
    assert main([*replay, "--out", str(tmp_path / "out"), *methods]) == 0
    replayed = by_id(map(json.loads, (tmp_path / "out/alerts.jsonl").read_text().splitlines()))
    assert "switch_change" in {alert["kind"] for alert in replayed.values()}

    head_end, early = HeadEnd(broker, prefix), case.day < 7
    for rows in (early, ~early):
        head_end.send(case.readings.take(rows))
        so_far = Case(case.folder, case.records, case.readings.take(rows))
        with Worker(broker, prefix, *case.record_files, [*QUICK, *methods]) as worker:
            so_far.wait_until_judged([worker])
            assert worker.stop() == 0
    assert alerts_on(broker, prefix) == replayed
