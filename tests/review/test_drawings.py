from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.review.examples import (
    GEOGRAPHY,
    RECORDS,
    START,
    change,
    fault,
    snapshot,
    store_with,
    topology,
    voltages,
)
from topowatch.gis.geography import Geography
from topowatch.review.clock import shown_in
from topowatch.review.diagram import Diagram
from topowatch.review.maps import area_map
from topowatch.review.plot import meter_plot, plot
from topowatch.review.snapshot import Snapshot
from topowatch_core.alerts import Trace
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord


def texts(picture: str, *tags: str) -> list[str]:
    return [element.text for element in ElementTree.fromstring(picture).iter() if element.tag in tags]


def lines(area: Snapshot) -> list[tuple]:
    """Each row's depth, node, switch, remark and channels."""

    def walk(row, depth):
        switch = row.switch.switch_id if row.switch else ""
        yield depth, row.node, switch, row.remark * bool(depth), sum(cell.channels for cell in row.cells)
        for child in row.below:
            yield from walk(child, depth + 1)

    return [line for root in Diagram(area, set()).trees for line in walk(root, 0)]


def plotted(alert, trace):
    return plot(store_with(alert).standing(alert.id), trace)


def test_a_meters_plot_gives_its_gap_to_the_old_and_the_new_neighbours():
    alert = change()
    times = [alert.changed_at + 900 * step for step in range(-2, 2)]
    series = {"meter": [0, None, 1, 1], "before": [0, 0, 0, 0], "after": [0.5, 0.5, 1, 1]}
    assert texts(plotted(alert, Trace(times, series)), "b", "strong")[:4] == [
        *("Against its old neighbours, on phase A", "gap before 0.00 V, after 1.00 V"),
        *("Against its new neighbours, on phase B", "gap before 0.50 V, after 0.00 V"),
    ]


def test_the_running_tally_is_lowest_at_the_change():
    panel = ElementTree.fromstring(plotted(change(), change().evidence.trace)).findall("svg")[-2]
    tally = panel.findall("svg/path")[-1].get("d")
    points = [tuple(map(int, point.split(","))) for point in tally[1:].removesuffix("h0").split()]
    change_x = float(panel.find("line").get("x1").removesuffix("%")) * 8
    lowest = max(y for _, y in points)
    assert any(y == lowest and abs(x - change_x) < 20 for x, y in points)
    assert points[0][1] < lowest > points[-1][1]


def test_the_time_axis_is_in_the_readers_zone():
    with shown_in("Asia/Kolkata"):
        axis = ElementTree.fromstring(plotted(change(), change().evidence.trace)).findall("svg")[-1]
    # The trace starts at 17:30 there and lasts 15 hours.
    assert [(text.text, text.get("x")) for text in axis][:2] == [("IST", "-52"), ("18:00", "3.2%")]


def test_a_meters_own_plot_lies_closest_to_its_phase():
    area = snapshot().with_voltages(voltages())
    gaps = [float(text.split()[2]) for text in texts(meter_plot(area, area.meters[1], area.recent), "strong")]
    assert gaps[1] < 0.05 < 1 < min(gaps[0], gaps[2])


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
    assert "The two sides of the switch" in texts(picture, "b")
    assert "nan" not in picture
    assert len(picture) < 25_000


def test_the_diagram_hangs_a_transferred_feeder_under_the_transformer_that_feeds_it_now():
    area = snapshot(S2="open", S3="closed")
    area.supply["F2"] = "T1"
    assert lines(area) == [
        (0, "T1", "", "", 0),
        (1, "F1", "S1", "", 6),
        (2, "F2", "S3", "", 2),
        (3, "", "S2", "to T2", 0),
        (0, "T2", "", "", 0),
        (1, "", "S2", "to F2", 0),
    ]


def test_a_closed_tie_between_two_supplies_is_called_a_ring():
    remarks = [remark for *_, remark, _ in lines(snapshot(S3="closed")) if remark]
    assert remarks == ["to F2, closing a ring", "to F1, closing a ring"]


def test_a_meter_whose_feeder_is_undecided_is_not_drawn_on_its_recorded_one():
    seen = topology()
    seen = replace(seen, channels=(replace(seen.channels[0], feeder=""), *seen.channels[1:]))
    assert {(1, "F1", "S1", "", 5), (1, "", "", "feeder undecided", 1)} <= set(
        lines(Snapshot.of(RECORDS, seen, START))
    )


def test_a_deep_section_names_the_one_that_feeds_it_and_numbers_sort_by_value():
    chain = [SwitchRecord(f"S{n}", f"F{n - 1}" if n else "T10", f"F{n}", "closed") for n in range(2_000)]
    meters = MeterRecord("m1", "T10", "F1999", "A"), MeterRecord("m2", "T2", "G", "A")
    branch = SwitchRecord("X", "F6", "Z", "closed")
    shown = lines(snapshot(AreaRecords("north", meters, (*chain, branch))))
    assert [node for depth, node, *_ in shown if not depth] == ["T2", "T10"]
    assert [(node, remark) for _, node, _, remark, _ in shown[-2:]] == [
        ("F1999", "from F1998"),
        ("Z", "from F6"),
    ]


NODES = st.sampled_from(["T1", "T2", "F1", "F2", "bar"])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(NODES, NODES, st.sampled_from(["open", "closed", ""])), max_size=8))
def test_any_switch_graph_shows_every_switch_and_every_channel_once(links):
    records = replace(RECORDS, switches=tuple(SwitchRecord(f"S{n}", *link) for n, link in enumerate(links)))
    shown = lines(snapshot(records))
    assert sum(channels for *_, channels in shown) == 8
    assert {switch for _, _, switch, *_ in shown} - {""} == {f"S{n}" for n in range(len(links))}


def mapped(area, geography=GEOGRAPHY, **others):
    store = store_with(area=area)
    store.set_geography({"north": geography} | others)
    return store


def marks(picture):
    return {
        link.find("title").text: [
            (use.get("href")[5:], use.get("x"), use.get("y")) for use in link.findall("use")
        ]
        for link in ElementTree.fromstring(picture).findall("a")
    }


def test_the_map_shows_meters_by_phase_and_switches_by_state_with_north_up():
    area = snapshot(m1="B", S3="closed")
    shown = marks(area_map(mapped(area), area))
    assert {title: [shape for shape, *_ in uses] for title, uses in shown.items()} == {
        "m1, 1 Mill Lane, phase B, recorded on phase A": ["B", "differs"],
        "m2, 2 Mill Lane, phase B": ["B"],
        "m3, 3 Mill Lane, phase C": ["C"],
        "m4, 4 Mill Lane, phase ABC": ["several"],
        "m5, 5 Mill Lane, phase A": ["A"],
        "m6, 6 Mill Lane, phase B": ["B"],
        "S3, closed, recorded open": ["closed", "differs"],
        "T1": ["transformer"],
        "T2, drawn amid its meters": ["transformer"],
    }
    (x2, y2), (x3, y3) = (
        [float(v[:-1]) for v in uses[0][1:]] for title, uses in shown.items() if title[:2] in ("m2", "m3")
    )
    # m3 lies 74.4 m east and 55.6 m north of m2, and the map is half as wide again as it is high.
    assert (x3 - x2) * 1.5 / (y2 - y3) == pytest.approx(74.4 / 55.6, rel=0.01)


def test_a_line_leads_from_a_misplaced_meter_to_its_transformer_in_another_area():
    seen = topology()
    seen = replace(
        seen, channels=(replace(seen.channels[0], transformer="T9", feeder="F9"), *seen.channels[1:])
    )
    area = Snapshot.of(RECORDS, seen, START)
    store = mapped(area, south=Geography(transformers={"T9": (8.002, 47.99)}))
    store.add_snapshot(snapshot(AreaRecords("south", (MeterRecord("s1", "T9", "F9", "A"),))))
    for around in (None, "m1"):
        picture = area_map(store, area, around=around)
        ends = [uses[0][1:] for title, uses in marks(picture).items() if title[:2] in ("m1", "T9")]
        line = ElementTree.fromstring(picture).findall("svg/path")[2].get("d")[1:].replace(",", " ").split()
        expected = [
            float(share[:-1]) * size for end in ends for share, size in zip(end, (60, 40), strict=True)
        ]
        assert list(map(int, line)) == pytest.approx(expected, abs=1)


def test_an_area_without_positions_has_no_map_and_one_point_has_one():
    area = snapshot()
    assert area_map(mapped(area, Geography(addresses={"m1": "1 Mill Lane"})), area) is None
    assert len(marks(area_map(mapped(area, Geography({"m1": (179.9999, -40.0)})), area))) == 2
