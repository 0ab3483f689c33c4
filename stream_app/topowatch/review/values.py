"""The fields of a record that can be corrected, and the values that they can take."""

import re
from itertools import permutations
from typing import Literal

from topowatch_core.records import CLOSED, OPEN, PHASES

RecordField = Literal["phase", "feeder", "transformer", "service_transformer", "state"]
METER_FIELDS: tuple[RecordField, ...] = ("phase", "feeder", "transformer", "service_transformer")
PHASE_VALUES = tuple("".join(order) for count in (1, 2, 3) for order in permutations(PHASES, count))
FIXED_VALUES = {"phase": PHASE_VALUES, "state": (OPEN, CLOSED)}
UNDECIDED = "?"
"""Stands for one undecided channel in the phase of a meter that has several."""
_GROUP_NUMBERS = dict(zip(PHASES, "123", strict=True))


def possible_values(field: str, terminals: int) -> list[str]:
    """What a crew can have seen of a phase or a switch. A meter has a letter for each terminal, if known."""
    values = FIXED_VALUES.get(field, ())
    return [value for value in values if field == "state" or terminals in (0, len(value))]


def is_decided(phase: str) -> bool:
    return bool(phase) and UNDECIDED not in phase


def as_groups(phase: str) -> str:
    """A becomes "group 1", and BCA "groups 2/3/1"."""
    numbers = "/".join(_GROUP_NUMBERS.get(letter, UNDECIDED) for letter in phase)
    return phase and f"group{'s' * (len(phase) > 1)} {numbers}"


def is_group(value: str) -> bool:
    return value.startswith("group")


def natural(name: str) -> tuple[list[str | int], str]:
    """Sorts T2 before T10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
