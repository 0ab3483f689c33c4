import numpy as np
import polars as pl
import pytest

from tests.files.reading import epoch, write
from topowatch.cli import main
from topowatch.replay.fitness import Qualities

START = epoch("2026-01-05T00:00Z")


def readings(days, minutes=15, step=0.1, meters=12, polled=False, unbalance=1.0):
    random = np.random.default_rng(0)
    time = np.arange(START, START + days * 86_400, minutes * 60)
    level = 230 + random.normal(0, 1.5, len(time))
    phases = level + random.normal(0, unbalance, (3, len(time)))
    return pl.concat(
        pl.DataFrame(
            {
                "Time": time + 60 * meter * polled,
                "Device ID": f"M{meter}",
                "Voltage (V)": np.round((phases[meter % 3] + random.normal(0, 0.3, len(time))) / step) * step,
                "Firmware": "1.2",
            }
        )
        for meter in range(meters)
    )


@pytest.fixture
def inspect(tmp_path, capsys):
    def inspect(frame, *options):
        frame.write_csv(tmp_path / "r.csv")
        assert main(["inspect", str(tmp_path / "r.csv"), *map(str, options)]) == 0
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return inspect


def test_inspect_says_what_it_understood(inspect, tmp_path):
    frame = readings(days=8).filter(pl.int_range(pl.len()) % 10 != 3)
    scaled = (pl.col("Device ID") == "M1") & (pl.col("Time") > START + 5 * 86_400)
    frame = frame.with_columns(pl.col("Voltage (V)") * pl.when(scaled).then(10).otherwise(1))
    meters = "meter_id,area\n" + "".join(f"M{meter},north\n" for meter in (*range(11), 99))
    lines = inspect(frame, "--meters", write(tmp_path, meters, "meters.csv"))
    expected = [
        "meter_id: Device ID",
        "ignored: Firmware",
        "Span: 2026-01-05 00:00 UTC to 2026-01-12 23:45 UTC (8.0 days)",
        "Interval: 15 min (12 channels)",
        "Coverage: 90.0%",
        "Resolution: 0.1 V",
        "Meters without records: 1 (M11); replay rejects their readings",
        "Wrong scale: M1",
        "Unobserved: 1 meter without voltage (M99)",
        "Switch states: not without a table of switches: give --switches or --grid",
    ]
    assert [line for line in expected if line not in lines] == []


def test_a_wrong_clock_does_not_stretch_the_span(inspect):
    frame = readings(days=3)
    lines = inspect(pl.concat([frame, frame.head(5).with_columns(pl.col("Time") + 40 * 365 * 86_400)]))
    assert "Span: 2026-01-05 00:00 UTC to 2026-01-07 23:45 UTC (3.0 days)" in lines
    assert "5 not used: wrong clock" in lines


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ({"days": 0.25}, "Phases: not yet: give about 2 days"),
        ({"days": 3, "step": 1}, "Changes: not yet: give about 14 days"),
        ({"days": 14, "step": 1}, "Changes: yes, within a day or more, given coarse resolution"),
        (
            {"days": 3, "minutes": 60, "polled": True},
            "Interval: 60 min (12 channels), each meter at its own minute",
        ),
        ({"days": 14, "minutes": 240}, "Changes: no: readings are over 60 minutes apart"),
        ({"days": 3, "meters": 2}, "Changes: no: there are fewer than 9 usable channels"),
    ],
)
def test_inspect_says_whether_the_readings_are_good_enough(inspect, data, line):
    assert line in inspect(readings(**data))


@pytest.mark.parametrize(
    "data", [{"days": 0.25}, {"days": 3, "meters": 60}, {"days": 3, "unbalance": 0, "step": 1}]
)
def test_the_verdict_on_phases_is_what_replay_does_and_replay_says_why(inspect, tmp_path, capsys, data):
    is_yes = "Phases: yes" in inspect(readings(**data))
    assert main(["replay", str(tmp_path / "r.csv"), "--out", str(tmp_path / "out")]) == 0
    found = pl.read_csv(tmp_path / "out" / "meters.csv")
    assert is_yes == ((found["phase_confidence"] >= 0.9).mean() >= 0.9)
    assert ("phases blank: " in capsys.readouterr().out) == found["phase"].has_nulls()


def test_an_outage_is_not_blamed_on_a_meter_that_never_sent_a_voltage(inspect):
    frame = readings(days=2, meters=20)
    is_dark = (pl.col("Device ID") > "M3") & pl.col("Time").is_between(START + 86_400, START + 90_000)
    lines = inspect(frame.with_columns(pl.col("Voltage (V)") * ~(is_dark | (pl.col("Device ID") == "M0"))))
    assert "Outage: the meters without records" in lines
    assert [line for line in lines if "M0" in line] == ["Unobserved: 1 meter without voltage (M0)"]


def test_files_are_inspected_without_the_workers_password(inspect, tmp_path):
    config = write(tmp_path, 'broker = "localhost:1"\nsecurity_protocol = "SASL_SSL"', "settings.toml")
    assert "Read 1,152 readings from 1 file." in inspect(readings(days=1), "--config", config)


def test_inspect_lists_the_makes_by_how_they_sample(inspect):
    frame = readings(days=4, meters=60, unbalance=0.5)
    make, volts, hour = (
        pl.col("Device ID").str.slice(1).cast(int) // 15,
        "Voltage (V)",
        pl.col("Time") // 3600,
    )
    means = frame.filter(make == 0).group_by("Device ID", hour * 3600).agg(pl.mean(volts).round(1))
    ends = frame.filter(make == 1).with_columns(pl.col("Time") + 900)
    lines = inspect(pl.concat([means, ends, frame.filter(make > 1)], how="diagonal"))
    assert {line for line in lines if "channels: every" in line} == {
        "30 channels: every 15 min or less",
        "15 channels: every 15 min or less, stamped 15 min later",
        "15 channels: every 60 min, means",
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"days": 3}, "about 14 days"),
        ({"channels": 4, "days": 3}, "fewer than 9 usable channels"),
        ({"is_polled": True}, "read at its own minute"),
        ({}, "not clear enough, given a long interval"),
    ],
)
def test_the_reason_for_a_blank_is_the_first_that_applies(change, words):
    data = {"channels": 50, "days": 20, "interval": 60, "resolution": 0.1, "coverage": 0.9} | change
    assert words in Qualities(**data).why_blank("feeder")


def test_a_gap_is_named(inspect):
    lines = inspect(readings(days=3).filter(~pl.col("Time").is_between(START + 86_400, START + 107_999)))
    gap = "Gap: no readings from 2026-01-06 00:00 UTC to 2026-01-06 06:00 UTC in the meters without records"
    assert gap in lines
