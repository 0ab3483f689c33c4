"""The other commands that a user waits for."""

from collections.abc import Callable, Iterator

from benchmarks.timing.running import TOPOWATCH, Bench, Cost, Row, timed


def small_and_large(what: str, run: Callable[[str], Cost]) -> Row:
    small, large = run("town"), run("large-area")
    return Row(what, f"{small.cpu:.1f} s for 270 meters, {large.cpu:.1f} s for 1,400")


def rows(bench: Bench) -> Iterator[Row]:
    seconds = min(timed(*TOPOWATCH, "--help").cpu for _ in range(3))
    yield Row("`topowatch --help`", f"{seconds:.2f} s", "≤ 0.3 s", seconds <= 0.3)
    seconds = min(timed(*TOPOWATCH, "replay", "--help").cpu for _ in range(3))
    yield Row("`topowatch replay --help`", f"{seconds:.2f} s")
    yield small_and_large("`simulate`", lambda name: bench.simulate(name, bench.new_path()))
    yield small_and_large("`inspect`", lambda name: bench.run("inspect", name))
    replay = bench.replay("large-area").cost.cpu
    for what, cost, most in (
        ("`replay --openmetrics`", bench.replay("large-area", "--openmetrics").cost, 1.3),
        ("`trial`", bench.run("trial", "large-area", "--out", bench.new_path()), 4),
    ):
        factor = cost.cpu / replay
        yield Row(f"{what}, 1,400 meters", f"{factor:.1f}× a replay", f"≤ {most}×", factor <= most)
