"""The `topowatch` command. It imports only the command that is asked for, so that help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from topowatch.errors import Failure
from topowatch.process import tune

COMMANDS = {
    "demo": "watch a simulated grid, with the review page and metrics; needs no broker",
    "inspect": "say what a readings file holds and whether it is good enough",
    "replay": "run the monitor over files of readings",
    "serve": "review the alerts of a finished replay in a browser",
    "worker": "run the monitor live on Kafka",
    "publish": "send files of readings to Kafka",
    "simulate": "make readings whose truth is known",
    "score": "compare a replay with the truth, or with a field audit",
    "train": "fit a switch classifier",
}


def main(arguments: Sequence[str] | None = None) -> int:
    tune()
    parser = argparse.ArgumentParser(
        prog="topowatch",
        description="Find and watch a distribution grid's topology from smart meter voltages.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    chosen, options = parser.parse_known_args(arguments)

    from topowatch.settings import load_settings

    command = import_module(f"topowatch.commands.{chosen.command}")
    try:
        command.run(load_settings(command.Settings, chosen.command, options))
        sys.stdout.flush()
    except Failure as failure:
        for problem in failure.problems:
            print(f"topowatch: {problem}", file=sys.stderr)
        return failure.exit_status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:  # a full disk, or a folder that may not be written
        print(f"topowatch: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 1
    return 0
