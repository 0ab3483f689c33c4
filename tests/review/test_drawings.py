from dataclasses import replace
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.review.examples import RECORDS, START, change, fault, snapshot, store_with
from topowatch.review.diagram import diagram
from topowatch.review.plot import plot
from topowatch_core.alerts import Trace
from topowatch_core.records import SwitchRecord


def texts(picture: str) -> list[str]:
    elements = ElementTree.fromstring(picture).findall(".//{*}text")
    return [" ".join(filter(None, element.itertext())) for element in elements]


def plotted(alert, trace):
    return plot(store_with(alert).standing(alert.id), trace)


def test_a_meters_plot_gives_its_gap_to_the_old_and_the_new_neighbours():
    alert = change()
    times = [alert.changed_at + 900 * step for step in range(-2, 2)]
    series = {"meter": [0, None, 1, 1], "before": [0, 0, 0, 0], "after": [0.5, 0.5, 1, 1]}
    assert [
        text for text in texts(plotted(alert, Trace(times, series))) if text.startswith(("Ag", "gap", "af"))
    ] == [
        *("Against its old neighbours, on phase A", "gap before 0.00 V", "after 1.00 V"),
        *("Against its new neighbours, on phase B", "gap before 0.50 V", "after 0.00 V"),
    ]


def test_the_running_tally_is_lowest_at_the_change():
    *_, mark, tally = ElementTree.fromstring(plotted(change(), change().evidence.trace)).findall("{*}path")
    points = [tuple(map(int, point.split(","))) for point in tally.get("d")[1:].removesuffix("h0").split()]
    change_x = int(mark.get("d")[1:].split()[0])
    lowest = max(y for _, y in points)
    assert any(y == lowest and abs(x - change_x) < 20 for x, y in points)
    assert points[0][1] < lowest > points[-1][1]


def test_an_alert_without_voltages_has_no_plot():
    assert plotted(fault(), None) is None
    assert plotted(change(), Trace([0, 900], {"meter": [None, None], "before": [1, 2]})) is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.none() | st.floats(-80, 80), min_size=2, max_size=9),
    st.sampled_from([1, 300]),
    st.floats(-1, 3),
)
def test_any_trace_gives_a_small_well_formed_plot(values, repeats, day):
    values = [*values, 0.0] * repeats
    trace = Trace([START + 900 * step for step in range(len(values))], {"from": values, "to": values})
    picture = plotted(change("S3", "open", "closed", day=day), trace)
    assert "The two sides of the switch" in texts(picture)
    assert "nan" not in picture
    assert len(picture) < 25_000


def test_the_diagram_hangs_a_transferred_feeder_under_the_transformer_that_feeds_it_now():
    area = snapshot(S2="open", S3="closed")
    area.supply["F2"] = "T1"
    assert [text for text in texts(diagram(area)) if text[0] in "TFS"] == [
        "T1 phase names from most records",
        "F1 S1 closed",
        "F2 S3 closed ◆ recorded open",
        "S2 open, to T2 ◆ recorded closed",
        "T2 phase names from most records",
        "S2 open, to F2 ◆ recorded closed",
    ]


NODES = st.sampled_from(["T1", "T2", "F1", "F2", "bar"])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(NODES, NODES, st.sampled_from(["open", "closed", ""])), max_size=8))
def test_any_switch_graph_shows_every_switch_and_every_channel_once(links):
    records = replace(RECORDS, switches=tuple(SwitchRecord(f"S{n}", *link) for n, link in enumerate(links)))
    shown = texts(diagram(snapshot(records)))
    assert sum(int(text) for text in shown if text.isdigit()) == 8
    assert all(f"S{n} " in " ".join(shown) for n in range(len(links)))
