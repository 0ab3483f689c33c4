"""One module per command, each with a `Settings` model and a `run` function."""

from importlib import import_module
from types import ModuleType

COMMANDS = {
    "demo": "watch a simulated grid, with the review page and metrics; needs no broker",
    "inspect": "say what a readings file holds and whether it is good enough",
    "replay": "run the monitor over files of readings",
    "trial": "measure the monitor on your own readings, and plan the crews' visits",
    "serve": "review the alerts of a finished replay in a browser",
    "worker": "run the monitor live on Kafka",
    "publish": "send files of readings to Kafka",
    "simulate": "make readings whose truth is known",
    "score": "compare a replay with the truth, or with a field audit",
    "train": "fit a switch classifier",
}


def load(command: str) -> ModuleType:
    return import_module(f"topowatch.commands.{command}")


def all_setting_names() -> set[str]:
    """Slow, since it imports every command."""
    return {name for command in COMMANDS for name in load(command).Settings.model_fields}
