import json
import ssl
import subprocess
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.live.registry import MILLISECONDS, READING, TENTHS, TERMINAL, StandInRegistry, record
from tests.live.test_decoding import GOOD, READ, decode, message, rows
from topowatch.files.avro import AvroSchema
from topowatch.files.form import ReadingFormat
from topowatch.files.registry import RegistryDown
from topowatch.live.decoding import Decoder
from topowatch.options.registry import RegistrySettings

VALUE = GOOD | {"timestamp": 1000 * READ[2]}
SAMPLE = record("Sample", timestamp=MILLISECONDS, channel=["null", TERMINAL], voltage="float")
EXACT = record("Exact", timestamp=MILLISECONDS, meter_id="string", channel="string", voltage=TENTHS)
LOCAL = {"type": "long", "logicalType": "local-timestamp-millis"}
EITHER = record(
    "Either", timestamp=MILLISECONDS, meter_id="string", channel="string", voltage=["string", "double"]
)


@pytest.fixture
def registry():
    with StandInRegistry() as started:
        yield started


def decoder(url, **more):
    reader = Decoder(ReadingFormat(), RegistrySettings(schema_registry=url, **more).registry())
    return lambda *values: reader.decode_values(values, lambda number: (None, None), None)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (READING, VALUE),
        (
            record("Batch", meter_id="string", readings={"type": "array", "items": SAMPLE}),
            {"meter_id": "007", "readings": [VALUE]},
        ),
        (
            record(
                "Change",
                before=["null", record("Old", a="int", b=record("B", c="string"))],
                after=["null", READING],
            ),
            {"after": VALUE},
        ),
        (
            record("Mapped", time=MILLISECONDS, meter="string", voltage={"type": "map", "values": "double"}),
            {"time": VALUE["timestamp"], "meter": "007", "voltage": {"L2": 231.5}},
        ),
        (
            record("Exact", time="long", meter="string", Vb=TENTHS),
            {"time": READ[2], "meter": "007", "Vb": Decimal("231.5")},
        ),
        ({"type": "array", "items": READING}, [VALUE]),
        (EITHER, VALUE),
        (
            EITHER | {"fields": [*EITHER["fields"], {"name": "replaces", "type": ["null", "Either"]}]},
            VALUE | {"replaces": None},
        ),
        (
            record("Local", time_utc=LOCAL, meter="string", Vb="double"),
            {"time_utc": VALUE["timestamp"], "meter": "007", "Vb": 231.5},
        ),
    ],
    ids=["flat", "list", "optional", "map", "decimal", "array", "union", "recursive", "local"],
)
def test_avro_gives_the_flat_reading(registry, capfd, schema, value):
    framed = registry.avro(registry.register(schema), value)
    decoded = decoder(registry.url)(framed, message(GOOD), framed)
    assert (rows(decoded), decoded.refusals, capfd.readouterr().err) == ([READ] * 3, [], "")


def test_an_id_that_is_a_decimal_keeps_every_digit(registry):
    schema = record("Row", time="long", meter=TENTHS | {"precision": 38, "scale": 10}, Vb="double")
    framed = registry.avro(
        registry.register(schema), {"time": READ[2], "meter": Decimal(10**18 + 1), "Vb": 231.5}
    )
    assert rows(decoder(registry.url)(framed)) == [(str(10**18 + 1), *READ[1:])]


def test_many_at_once_are_decoded_like_each_alone(registry):
    samples = ["null", {"type": "array", "items": ["null", SAMPLE]}]
    schema = record(
        "Batch", meter="string", part=["null", record("Part", samples=samples, n="int")], last="long"
    )
    sample = {"timestamp": 5, "channel": "L3", "voltage": 230.5}
    parts = [
        None,
        {"samples": None, "n": 1},
        {"samples": [], "n": 2},
        {"samples": [sample, None, sample], "n": 3},
    ]
    values = [{"meter": "M", "part": part, "last": n} for n, part in enumerate(parts * 2)]
    frame = registry.register(schema)
    assert (
        AvroSchema([json.dumps(schema)]).decode_all([registry.avro(frame, v) for v in values]).to_list()
        == values
    )


VOLTS = st.sampled_from([None, Decimal("231.5"), Decimal(230), Decimal("-0.1")])
BY_NAME = st.dictionaries(
    st.sampled_from(["L1", "L2", "Vc", "x"]), st.none() | st.fixed_dictionaries({"value": VOLTS})
)


@settings(
    derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.tuples(st.none() | BY_NAME, VOLTS), min_size=1, max_size=5))
def test_maps_decimals_and_named_types_are_read_alike_in_columns_and_one_by_one(registry, contents):
    by_name = {"type": "map", "values": ["null", record("Value", value=[TENTHS, "null"])]}
    schema = record("Row", time="long", meter=TENTHS, voltage=["null", by_name], energy="Value")
    assert isinstance(AvroSchema([json.dumps(schema)])._file_header, bytes)
    frame, read = registry.register(schema), decoder(registry.url)
    messages = [
        registry.avro(
            frame, {"time": READ[2], "meter": Decimal(n), "voltage": volts, "energy": {"value": other}}
        )
        for n, (volts, other) in enumerate(contents)
    ]
    in_columns = read(*messages)
    with patch.object(AvroSchema, "decode_all", lambda *_: None):
        one_by_one = read(*messages)
    assert sorted(rows(in_columns)) == sorted(rows(one_by_one))
    assert {one[:2] for one in in_columns.refusals} == {one[:2] for one in one_by_one.refusals}


def test_a_schema_may_refer_to_another(registry):
    registry.register(READING)
    frame = registry.register(record("Wrapper", data="Reading"), refers_to=1)
    assert rows(decoder(registry.url)(registry.avro(frame, {"data": VALUE}))) == [READ]


def test_framed_json_is_read_with_and_without_a_registry(registry):
    framed = registry.register({"type": "object"}, "JSON") + message(GOOD)
    assert rows(decoder(registry.url)(framed)) == rows(decode([framed], ReadingFormat())) == [READ]


def test_what_the_registry_lacks_or_topowatch_does_not_read_is_rejected_with_the_cause(registry):
    avro = registry.avro(registry.register(READING), VALUE)
    decoded = decoder(registry.url)(registry.register("", "PROTOBUF") + b"\0x", b"\0\0\0\0\x09x", avro)
    assert [refusal.detail[:25] for refusal in decoded.refusals] == [
        "it is PROTOBUF, which is ",
        "the registry has no schem",
    ]
    assert rows(decoded) == [READ]
    assert "--schema-registry" in decode([avro], ReadingFormat()).refusals[0].detail


def test_a_registry_that_is_down_rejects_nothing_and_known_schemas_need_none(registry):
    framed, read = registry.avro(registry.register(READING), VALUE), decoder(registry.url)
    registry.is_down = True
    with pytest.raises(RegistryDown, match="503"):
        read(framed)
    registry.is_down = False
    assert rows(read(framed)) == [READ]
    registry.is_down = True
    assert rows(read(framed)) == [READ]


@settings(
    derandomize=True, deadline=None, max_examples=90, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.sampled_from([READING, EITHER, EXACT]), st.integers(5, 30), st.integers(0, 3), st.binary(max_size=9)
)
def test_a_broken_avro_message_does_not_change_its_neighbours(registry, schema, at, cut, junk):
    frame = registry.register(schema)
    value = VALUE | {"voltage": Decimal("231.5")} if schema is EXACT else VALUE
    good, other = (registry.avro(frame, value | {"meter_id": meter}) for meter in ("007", "other"))
    decoded = decoder(registry.url)(good, other[:at] + junk + other[at + cut :], good)
    assert [row for row in rows(decoded) if row[0] == "007"] == [READ] * 2


def test_the_registry_is_reached_by_tls_with_a_password(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    given = {"ca": certificate, "certificate": certificate, "key": key, "user": "me", "password": "se:cret"}
    given = {f"schema_registry_{name}": value for name, value in given.items()}
    with StandInRegistry("me:se:cret", tls) as registry:
        framed = registry.avro(registry.register(READING), VALUE)
        assert rows(decoder(registry.url, **given)(framed)) == [READ]
        for wrong, words in (
            ({"schema_registry_password": "guess"}, "401"),
            ({"schema_registry_ca": None}, "CERT"),
        ):
            with pytest.raises(RegistryDown, match=words) as down:
                decoder(registry.url, **given | wrong)(framed)
            assert "guess" not in str(down.value)
