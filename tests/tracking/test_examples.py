"""The examples in the stages' docstrings."""

import doctest
from importlib import import_module
from pkgutil import walk_packages

import topowatch_core

STAGES = "numerics network estimate prediction identification meter_changes switches alerting tracker"


def test_every_example_runs():
    names = [module.name for module in walk_packages(topowatch_core.__path__, "topowatch_core.")]
    results = [doctest.testmod(import_module(name)) for name in names if name.split(".")[1] in STAGES.split()]
    assert sum(result.attempted for result in results) >= 7
    assert sum(result.failed for result in results) == 0
