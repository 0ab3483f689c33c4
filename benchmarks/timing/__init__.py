"""The parts of `python -m benchmarks.speed`. Each has `rows(bench)`."""
