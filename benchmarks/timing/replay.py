"""The whole process of `topowatch replay`, and how it grows."""

import sys
from collections.abc import Iterator

from benchmarks.timing.running import FIELD_KINDS, Bench, Replay, Row, timed

TO_CSV = (
    "import polars, sys; polars.scan_parquet(sys.argv[1]).sink_csv(sys.argv[2], datetime_format='%FT%TZ')"
)
FLAT_MEMORY = 1.25
"""The alerts and their evidence are held until the end, so memory cannot be quite flat."""


def rows(bench: Bench) -> Iterator[Row]:
    bench.replay("town")  # writes the bytecode, and brings the libraries into the page cache
    town, large, many = map(bench.replay, ("town", "large-area", "five-areas"))
    yield Row("One area of 270 meters", _speed(town))
    for what, name, run in (
        ("One area of 1,400 meters", "large-area", large),
        ("Five areas of 300 meters", "five-areas", many),
    ):
        yield Row(what, _speed(run))
        if bench.baseline:
            baseline = timed(*bench.baseline, bench.case(name), bench.new_path()).cpu
            factor = baseline / run.cost.cpu
            yield Row("… against the baseline", f"{factor:.1f}× ({baseline:.1f} s)", "≥ 5×", factor >= 5)
    for kind in FIELD_KINDS:
        run = bench.replay(kind)
        yield Row(f"Five areas of `{kind}`", _speed(run), "≥ half of that", 2 * _rate(run) >= _rate(many))
    small = bench.replay("small-areas")
    yield Row("2,000 areas of 10 homes, 3 days", _speed(small), "≥ 0.3 M", _rate(small) >= 300_000)

    csv = bench.scratch / "readings.csv"
    timed(sys.executable, "-c", TO_CSV, bench.case("five-areas") / "readings.parquet", csv)
    yield _growth("… from CSV, against Parquet", many, bench.replay("five-areas", readings=csv), 1.5)
    towns, months = bench.replay("ten-towns"), bench.replay("ten-months")
    yield _growth("Ten times the areas", town, towns, 11)
    yield _growth("Ten times the days", town, months, 11)
    before, after = town.cost.megabytes, months.cost.megabytes
    yield Row("… peak memory", f"{before:.0f} → {after:.0f} MB", "flat", after <= FLAT_MEMORY * before)
    few, more = bench.replay("500-channels"), bench.replay("5000-channels")
    yield _growth(f"One area, {few.channels:,} → {more.channels:,} channels", few, more, 20)
    most = bench.replay("10000-channels")
    megabytes = most.cost.megabytes
    yield Row(f"One area of {most.channels:,} channels", _speed(most), "< 500 MB", megabytes < 500)
    yield _two_jobs(towns, bench.replay("ten-towns", "--jobs", 2))

    state = bench.new_path()
    channels = bench.replay("town", "--state", state).channels
    size = state.stat().st_size / channels / 1000
    yield Row("State after 28 days, with its alerts", f"{size:.1f} kB a channel", "≤ 10 kB", size <= 10)


def _rate(run: Replay) -> float:
    return run.readings / run.cost.cpu


def _speed(run: Replay) -> str:
    millions, cost = run.readings / 1e6, run.cost
    return (
        f"{millions:.1f} M readings in {cost.cpu:.1f} s: {millions / cost.cpu:.2f} M a second, "
        f"{cost.megabytes:.0f} MB"
    )


def _growth(what: str, before: Replay, after: Replay, most: float) -> Row:
    factor = after.cost.cpu / before.cost.cpu
    return Row(what, f"{factor:.1f}× the time ({after.cost.cpu:.1f} s)", f"≤ {most}×", factor <= most)


def _two_jobs(one: Replay, two: Replay) -> Row:
    files = [path.relative_to(one.out) for path in one.out.rglob("*") if path.is_file()]
    is_same = all((one.out / file).read_bytes() == (two.out / file).read_bytes() for file in files)
    factor = one.cost.wall / two.cost.wall
    measured = f"{factor:.2f}× by the wall clock, {'identical' if is_same else 'DIFFERENT'} output"
    return Row("`--jobs 2` on ten areas", measured, "≥ 1.7×", is_same and factor >= 1.7)
