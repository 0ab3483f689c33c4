"""A whole replay with each of the papers' methods, and the training of the switch classifiers."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from benchmarks.timing.commands import small_and_large
from benchmarks.timing.running import Bench, Cost, Row
from topowatch.methods import MethodSettings


def rows(bench: Bench) -> Iterator[Row]:
    def replay(option: str, method: str, name: str) -> Cost:
        return bench.replay(name, option, method).cost

    def log(name: str) -> tuple:
        return "--switching-log", bench.case(name) / "switching-log.csv"

    def model(method: str, name: str) -> tuple:
        return "--switch-method", method, "--switch-model", bench.scratch / f"{name}-{method}.skops"

    def train(method: str, name: str) -> Cost:
        return bench.run("train", name, *model(method, name), *log(name))

    def classify(method: str, name: str) -> Cost:
        return bench.replay(name, *model(method, name)).cost

    def learn(name: str) -> Cost:
        return bench.replay(name, "--switch-method", "online", *log(name)).cost

    for task in ("phase", "feeder"):
        for method in _methods(task):
            yield small_and_large(f"`--{task}-method {method}`", partial(replay, f"--{task}-method", method))
    for method in _methods("switch"):
        if method == "online":
            yield small_and_large("`--switch-method online`", learn)
        else:
            yield small_and_large(f"`train --switch-method {method}`", partial(train, method))
            yield small_and_large(f"`--switch-method {method}`", partial(classify, method))


def _methods(task: str) -> list[str]:
    choices = get_args(MethodSettings.model_fields[f"{task}_method"].annotation)
    return [method for method in choices if method != "default"]
