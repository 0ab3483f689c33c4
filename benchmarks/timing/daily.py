"""A day's `replay --state` on 100,000 meters, against the four weeks before it."""

from collections.abc import Iterator

from benchmarks.timing.fleet import Fleet
from benchmarks.timing.running import Bench, Row

METERS, HISTORY_DAYS = 100_000, 28
MOST_SHARE = 1 / 5


def rows(bench: Bench) -> Iterator[Row]:
    fleet, state = Fleet(bench, METERS, HISTORY_DAYS + 2), bench.new_path()
    history = fleet.replay(fleet.days[:HISTORY_DAYS], "--state", state)
    yield Row(
        f"{HISTORY_DAYS} days of {fleet.meters:,} meters",
        f"{fleet.readings() / 1e6:.0f} M readings in {history.cpu:.0f} s, {history.megabytes:,.0f} MB, "
        f"a state of {state.stat().st_size / 1e6:.0f} MB",
    )
    for number, day in enumerate(fleet.days[HISTORY_DAYS:], HISTORY_DAYS + 1):
        cost = fleet.replay([day], "--state", state)
        share = cost.cpu / history.cpu
        measured = f"{share:.0%} of that ({cost.cpu:.0f} s), {cost.megabytes:,.0f} MB"
        yield Row(f"… day {number} from that state", measured, f"≤ {MOST_SHARE:.0%}", share <= MOST_SHARE)
