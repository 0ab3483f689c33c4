"""Nested objects give the readings of the flat form, from a file and from messages alike."""

import json
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.files import shapes
from tests.files.reading import epoch, read, refusal, write
from tests.live.test_decoding import decode
from topowatch.files.form import ReadingFormat
from topowatch.files.limits import MAX_KEYS
from topowatch.live import rows as message_rows
from topowatch_core.readings import TERMINALS

T = epoch("2026-01-31T14:15Z")
METERS = {
    "007": [(T + 900 * step, "L1", 230.25 + step) for step in range(4)],
    "M2": [(T + 900 * step, t, 228.5 + step - at) for step in range(2) for at, t in enumerate(TERMINALS)],
}
CLEAN = sorted((time, meter, t, volts) for meter, rows in METERS.items() for time, t, volts in rows)
SHAPES = [*((shape, {}) for shape in shapes.WITHOUT_SETTINGS), (shapes.dlms_buffer, shapes.DLMS_SETTINGS)]
each_shape = pytest.mark.parametrize(("shape", "form"), SHAPES, ids=[shape.__name__ for shape, _ in SHAPES])


def objects(shape):
    return [one for meter, rows in METERS.items() for one in shape(meter, rows)]


def decoded(contents, **form):
    result = decode([json.dumps(one).encode() for one in contents], ReadingFormat(**form))
    readings = [
        (int(time), one.meter_ids[meter], TERMINALS[terminal], round(float(volts), 3))
        for one in (part.readings for part in result.parts)
        for time, meter, terminal, volts in zip(one.time, one.meter, one.terminal, one.voltage, strict=True)
    ]
    return sorted(readings), [refusal.reason for refusal in result.refusals], result.left_out


@each_shape
def test_each_shape_of_message_gives_the_flat_readings(shape, form):
    assert decoded(objects(shape), **form) == (CLEAN, [], {})
    assert decoded([objects(shape)], **form) == (CLEAN, [], {})


@each_shape
def test_each_shape_of_file_gives_the_flat_readings(tmp_path, shape, form):
    lines = "\n".join(map(json.dumps, objects(shape)))
    assert read(write(tmp_path, lines, "r.jsonl"), **form) == (CLEAN, {})
    assert read(write(tmp_path, json.dumps(objects(shape), indent=1), "r.json"), **form) == (CLEAN, {})


def in_short_runs(contents, **form):
    """All but the first are parsed by the keys that were learned from those before."""
    with patch.object(message_rows, "BYTES_AT_A_TIME", 2 * len(json.dumps(contents[0]))):
        return decoded(contents, **form)


@each_shape
def test_learned_keys_change_no_reading(shape, form):
    assert in_short_runs(objects(shape) * 9, **form) == decoded(objects(shape) * 9, **form)


def test_a_key_that_comes_or_goes_after_the_keys_were_learned_counts():
    def content(**voltage):
        return {"meter": "M", "time": T, "voltage": voltage}

    usual, others = content(value=230), [content(value=0.23, unit="kV"), content(L1=230)]
    assert in_short_runs([usual] * 4 + [others[0]] * 4 + [others[1]])[:2] == (
        [(T, "M", "L1", 230)] * 9,
        [],
    )


def test_a_part_that_was_constant_may_change():
    def content(flag, value):
        return {"meter": "M", "time": T, "voltage": value, "qualities": [{"flag": flag}]}

    contents = [content("A", 230)] * 40 + [content("estimated", 1), content("A", 230)]
    with patch.object(message_rows, "BYTES_AT_A_TIME", 1000):
        assert decoded(contents) == ([(T, "M", "L1", 230)] * 41, [], {"estimated": 1})


def test_shapes_that_share_a_poll_do_not_change_each_other():
    contents = [one for shape in shapes.WITHOUT_SETTINGS for one in objects(shape)]
    assert decoded(contents) == (sorted(CLEAN * len(shapes.WITHOUT_SETTINGS)), [], {})


@pytest.mark.parametrize("shape", [shapes.terminals, shapes.list_per_meter, shapes.cim_interval_blocks])
def test_parquet_may_hold_structs_and_lists(tmp_path, shape):
    pl.read_json(json.dumps(objects(shape)).encode()).write_parquet(tmp_path / "r.parquet")
    assert read(tmp_path / "r.parquet") == (CLEAN, {})


def test_a_document_may_be_one_object_over_many_lines(tmp_path):
    document = {"export": {"readings": objects(shapes.flat)}}
    assert read(write(tmp_path, json.dumps(document, indent=2), "r.json")) == (CLEAN, {})


def test_a_file_may_give_one_voltage_as_a_number_and_three_as_an_object(tmp_path):
    lines = [{"meter": "A", "time": T, "voltage": 230}, {"meter": "B", "time": T, "voltage": {"L2": 231}}]
    path = write(tmp_path, "\n".join(map(json.dumps, lines)), "r.jsonl")
    assert read(path) == ([(T, "A", "L1", 230), (T, "B", "L2", 231)], {})


def test_cim_estimates_and_energies_are_left_out():
    [message] = shapes.cim_readings("M", METERS["007"])
    readings = message["Payload"]["MeterReadings"]["MeterReading"][0]["Readings"]
    readings[1]["ReadingQualities"].append({"ReadingQualityType": {"ref": "3.8.0"}})
    readings[2]["ReadingType"]["ref"] = shapes.CIM_ENERGY
    del readings[3]["ReadingQualities"]
    expected = [(T, "M", "L1", 230.25), (T + 2700, "M", "L1", 233.25)]
    assert decoded([message]) == (expected, [], {"estimated": 1, "other_quantity": 1})


@pytest.mark.parametrize(
    "values",
    [
        {"current": {"L1": 5}},
        {"thd": {"voltage": 1.0}},
        {"voltage": {"max": 240}},
        {"buffer": [[T, 230, 231]]},
    ],
)
def test_what_is_no_plain_voltage_is_not_taken_for_one(values):
    assert decoded([{"meter": "M", "time": T} | values])[:2] == ([], ["malformed"])


def test_a_list_of_values_needs_the_length_of_its_intervals():
    message = {"meter": "M", "start": T, "values": [230, 231]}
    assert decoded([message])[:2] == ([], ["no_interval"] * 2)
    assert decoded([message], interval_minutes=30)[0] == [(T, "M", "L1", 230), (T + 1800, "M", "L1", 231)]


def test_meters_as_keys_past_the_limit_are_refused_with_the_fix(tmp_path):
    line = json.dumps({f"M{number}": {"voltage": 230} for number in range(MAX_KEYS + 1)})
    assert "as values, and not as keys" in refusal(write(tmp_path, line, "r.jsonl"))


KEYS = st.sampled_from(
    ["meter", "time", "voltage", "value", "L1", "names", "quality", "schema", "payload", "#", "", "a.b"]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2**70, 230.5, T, "M", "", "L2"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(
        VALUES | st.dictionaries(KEYS, VALUES).map(lambda more: {"meter": "X", "time": T} | more), max_size=3
    )
)
def test_no_nested_message_changes_its_neighbours(contents):
    readings = decoded([*contents, *objects(shapes.terminals)])[0]
    assert [row for row in readings if row[1] in METERS] == CLEAN


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.dictionaries(KEYS | st.just('"'), VALUES), VALUES)
def test_any_message_is_read_alike_by_learned_keys(more, other):
    content = {"meter": "X", "time": T, "voltage": 230} | more
    contents = [*[content] * 5, content | {"value": other}]
    (readings, reasons, left_out), expected = in_short_runs(contents), decoded(contents)
    assert (readings, set(reasons), left_out) == (expected[0], set(expected[1]), expected[2])
