"""The `topowatch` command. It imports only the command that is asked for, so that help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence

from topowatch.commands import COMMANDS, all_setting_names, load
from topowatch.errors import Failure
from topowatch.process import tune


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

    command, summary = load(chosen.command), COMMANDS[chosen.command]
    try:
        command.run(load_settings(command.Settings, chosen.command, options, summary, all_setting_names))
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
