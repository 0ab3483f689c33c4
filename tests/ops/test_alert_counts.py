"""The dashboards count each alert once, whatever happened to the worker around it."""

import pytest

from tests.ops.panels import STEPS, queries, results
from tests.ops.servers import prometheus
from tests.ops.tools import promtool

START, MINUTES = 1_769_817_600, 2 * STEPS
LIVES = [
    # instance, first minute, the counter in each minute from then on
    ("one", 5, [3] * 10 + [4] * 10),  # raised three before its first scrape
    ("one", 27, [1] * 10),  # restarted
    ("one", 39, [2] * 5 + [None] * 8 + [2] * 5),  # restarted again; then some scrapes failed
    ("two", 60, [0] * 5 + [1] * 16),  # took the area over
]
RAISED = 4 + 1 + 2 + 1


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, counts, adoptions = tmp_path_factory.mktemp("counts"), [], []
    for instance, first, values in LIVES:
        labels = f'job="topowatch",instance="{instance}",area="north"'
        for minute, value in enumerate(values, first):
            if value is not None:
                at = START + 60 * minute
                counts += [f'topowatch_alerts_total{{{labels},kind="phase_change"}} {value} {at}']
                adoptions += [f"topowatch_area_adopted_timestamp_seconds{{{labels}}} {first} {at}"]
    (folder / "metrics.om").write_text("\n".join([*counts, *adoptions, "# EOF\n"]))
    promtool("tsdb", "create-blocks-from", "openmetrics", folder / "metrics.om", folder / "data")
    with prometheus(folder, [], []) as started:
        yield started


@pytest.mark.parametrize("board", ["fleet", "area"])
def test_bars_marks_and_totals_add_up_to_the_alerts(server, board):
    counting = [target for _, target in queries(board) if "topowatch_alerts_total" in target["expr"]]
    counting = [target for target in counting if "record_mismatch" not in target["expr"]]
    assert len(counting) >= 3
    for target in counting:
        found = results(server, target, "north", START, START + 60 * MINUTES)
        shown = [float(value) for one in found for _, value in one.get("values") or [one["value"]]]
        assert sum(shown) == RAISED, target["expr"]
