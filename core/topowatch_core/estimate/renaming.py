"""Recognises the transformers and feeders that new records call by another name."""

from collections import Counter
from collections.abc import Container, Mapping

from topowatch_core.numerics import Names

UNNAMED = " group "
"""Between a transformer and a number, in the name of a feeder that no record names."""


def new_names(believed: Names, recorded: Names, listed: Container[str]) -> dict[str, str]:
    """Old name -> new name, from [channels] twice. The records have dropped the old name, and give most
    of its channels one that nothing had before.

    >>> import numpy as np
    >>> believed, recorded = np.array([["T1", "T1", "T1", "T2"], ["North", "North", "T2", "T2"]])
    >>> new_names(believed, recorded, {"North", "T2"})
    {'T1': 'North'}
    """
    names = set(believed.tolist())
    found: dict[str, str] = {}
    for old in sorted(name for name in names if name and name not in listed and UNNAMED not in f" {name}"):
        votes = Counter(name for name in recorded[believed == old].tolist() if name)
        for new, count in votes.most_common(1):
            if 2 * count > votes.total() and new not in names and new not in found.values():
                found[old] = new
    return found


def renamed(name: str, names: Mapping[str, str]) -> str:
    """
    >>> renamed("T1 group 2", {"T1": "North"})
    'North group 2'
    """
    transformer, unnamed, number = name.rpartition(UNNAMED)
    return names.get(name) or (names.get(transformer, transformer) + unnamed + number)
