import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch.files.form import ReadingFormat
from topowatch.files.names import IdMatcher
from topowatch.live.decoding import Decoded, Decoder
from topowatch.live.rows import BYTES_AT_A_TIME, EXCERPT_BYTES, MAX_MESSAGE_BYTES

GOOD = {"timestamp": "2026-01-05T00:15:00Z", "meter_id": "007", "channel": "L2", "voltage": 231.5}
READ = ("007", 1, 1_767_572_100, 231.5)


def decode(values: list[bytes], form: ReadingFormat) -> Decoded:
    return Decoder(form).decode_values(values, lambda number: (None, None), None)


def message(content: object) -> bytes:
    return json.dumps(content).encode()


def rows(decoded: Decoded) -> list[tuple]:
    return [
        (one.meter_ids[meter], terminal, time, voltage)
        for one in (part.readings for part in decoded.parts)
        for meter, terminal, time, voltage in zip(one.meter, one.terminal, one.time, one.voltage, strict=True)
    ]


@pytest.mark.parametrize(
    "value",
    [
        message(GOOD),
        message([GOOD]),
        message(GOOD | {"timestamp": 1_767_572_100_000}),
        message(GOOD | {"timestamp": 1_767_572_100.0}),
        message(GOOD | {"timestamp": "2026-01-05T01:15:00+01:00", "voltage": "231,5"}),
        message(GOOD | {"meter_id": " 007 ", "firmware": {"major": 2}}),
        message({"Time": GOOD["timestamp"], "Device ID": "007", "type": "Vb", "value": 231.5}),
        message({"timestamp": GOOD["timestamp"], "meter_id": "007", "V_A": None, "V_B": 231.5}),
        b"\xef\xbb\xbf" + json.dumps(GOOD, indent=2).encode() + b"\r\n",
    ],
)
def test_each_form_gives_the_same_reading(value: bytes) -> None:
    decoded = decode([value], ReadingFormat())
    assert (rows(decoded), decoded.refusals) == ([READ], [])


def test_a_reading_without_a_channel_is_on_the_first_terminal() -> None:
    single = {key: value for key, value in GOOD.items() if key != "channel"}
    assert [row[1] for row in rows(decode([message(single), message(GOOD)], ReadingFormat()))] == [0, 1]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "malformed"),
        (b"", "malformed"),
        (b"\xff\xfe\x00", "malformed"),
        (message(GOOD)[:-1], "malformed"),
        (message(GOOD) + b"," + message(GOOD), "malformed"),
        (b"42", "malformed"),
        (b"{}", "malformed"),
        (message([0] * 1000), "malformed"),
        (message([{str(number): 0} for number in range(1000)]), "oversized"),
        pytest.param(b"[" * 100_000, "malformed", id="nested"),
        pytest.param(b" " * MAX_MESSAGE_BYTES + message(GOOD), "oversized", id="long"),
        (message({"meter_id": "007", "voltage": 230}), "malformed"),
        (message(GOOD | {"timestamp": "yesterday"}), "bad_timestamp"),
        (message(GOOD | {"timestamp": 10**40}), "bad_timestamp"),
        (message(GOOD | {"timestamp": "2026-01-05 00:15"}), "no_timezone"),
        (message(GOOD | {"voltage": "high"}), "bad_value"),
        (message(GOOD | {"voltage": None}), "missing_value"),
        (message(GOOD | {"channel": "L9"}), "unknown_channel"),
        (message(GOOD | {"meter_id": "x" * 100_000}), "bad_meter_id"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_message_is_refused_and_its_neighbours_are_read(value: bytes | None, reason: str) -> None:
    decoded = decode([message(GOOD), value, message([GOOD, GOOD])], ReadingFormat())
    assert rows(decoded) == [READ] * 3
    [refusal] = decoded.refusals
    assert (refusal.message, refusal.reason) == (1, reason)
    assert len(refusal.content) <= EXCERPT_BYTES


@pytest.mark.parametrize(
    "bad", [GOOD | {"voltage": float("nan")}, GOOD | {"timestamp": "\ud800"}, "text", None]
)
def test_a_bad_item_does_not_take_its_array_with_it(bad: object) -> None:
    decoded = decode([message([GOOD, bad, GOOD])], ReadingFormat())
    assert (rows(decoded), len(decoded.refusals)) == ([READ] * 2, 1)


def test_each_refusal_in_a_large_poll_shows_its_own_object() -> None:
    bad = [GOOD | {"meter_id": str(number), "timestamp": number} for number in range(4)]
    many = [GOOD] * (BYTES_AT_A_TIME // 50)
    contents = [[*many, bad[0]], [], bad[1], [bad[2], *many], GOOD, [GOOD, bad[3]]]
    decoded = decode(list(map(message, contents)), ReadingFormat())
    assert rows(decoded) == [READ] * (2 * len(many) + 2)
    refused = [(refusal.message, json.loads(refusal.content)) for refusal in decoded.refusals]
    assert refused == list(zip((0, 2, 3, 5), bad, strict=True))


def test_a_snapshot_is_used_only_while_its_channel_sends_no_averages() -> None:
    decoder = Decoder(ReadingFormat())

    def used(*readings: tuple[str, str, int]) -> list[float]:
        values = [
            message({"meter": meter, "obis": obis, "time": READ[2] + 3600 * hours, "value": 230 + place})
            for place, (meter, obis, hours) in enumerate(readings)
        ]
        return [row[3] - 230 for row in rows(decoder.decode_values(values, lambda _: (None, None), None))]

    assert used(("A", "32.7.0", 0), ("A", "32.24.0", 0), ("A", "52.7.0", 0), ("B", "32.7.0", 0)) == [1, 2, 3]
    assert used(("A", "32.7.0", 1), ("A", "32.7.0", -1), ("A", "32.7.0", 48)) == [1, 2]
    assert used(("A", "32.24.0", 9000)) == used(("A", "32.7.0", 49)) == [0]


def test_estimates_and_other_quantities_are_counted_but_not_refused() -> None:
    decoded = decode([message([GOOD | {"quality": "estimated"}, GOOD | {"channel": "kWh"}])], ReadingFormat())
    assert (rows(decoded), decoded.refusals) == ([], [])
    assert decoded.left_out == {"estimated": 1, "other_quantity": 1}


CELLS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers(), max_size=1)
)
OBJECTS = st.dictionaries(st.sampled_from([*GOOD, "V_A", "unit", "date"]) | st.text(max_size=3), CELLS)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary() | OBJECTS.map(message) | OBJECTS.map(lambda changes: message([GOOD | changes])))
def test_no_message_stops_the_next(value: bytes) -> None:
    assert READ in rows(decode([value, message(GOOD)], ReadingFormat()))


NAMELESS = message({key: value for key, value in GOOD.items() if key != "meter_id"})


@pytest.mark.parametrize(
    ("key", "headers", "columns"),
    [
        (b"007", None, {}),
        (b'"007"', [("id", b"9"), ("timestamp", b"1"), ("trace", None)], {}),
        (b'{"deviceId": "007"}', None, {}),
        (b'{"schema": {"type": "string"}, "payload": "007"}', None, {}),
        (b"north", [("meter-id", b"007")], {}),
        (b"007", None, {"@key": "meter_id"}),
        (b"007", None, {"key": "meter_id"}),
        (None, [("source", b"007")], {"@header.source": "meter_id"}),
    ],
)
def test_the_key_or_a_header_can_be_the_meter(key: bytes | None, headers: list | None, columns: dict) -> None:
    ids = IdMatcher([] if columns else ["7"])
    decoded = Decoder(ReadingFormat(columns=columns)).decode_values([NAMELESS], lambda _: (key, headers), ids)
    assert (rows(decoded), decoded.refusals) == ([READ], [])


def test_a_key_that_is_no_recorded_meter_is_not_taken_for_one_and_no_header_is_shown() -> None:
    outside = [(b"north", [("token", b"secret")]), (b"007", None), (None, None), (None, [("meter", b"007")])]
    decoded = Decoder(ReadingFormat()).decode_values([NAMELESS] * 4, outside.__getitem__, IdMatcher(["007"]))
    assert (rows(decoded), [refusal.message for refusal in decoded.refusals]) == ([READ] * 2, [0, 2])
    assert "@key" in decoded.refusals[0].detail
    assert b"secret" not in decoded.refusals[0].content


def test_xml_is_named() -> None:
    assert "XML" in decode([b'<?xml version="1.0"?><MeterReadings/>'], ReadingFormat()).refusals[0].detail
