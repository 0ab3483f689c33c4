"""When two spellings are one name: apart from letter case, Unicode form and, for ids, leading zeros."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d|\d[.,]\d+E\d\d", re.IGNORECASE)


def name_key(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def id_key(text: str) -> str:
    return name_key(text).lstrip("0") or text[:1]


def commonest_spellings(names: Iterable[str], key: Callable[[str], str] = name_key) -> dict[str, str]:
    """Each name -> the commonest of those with its key. The order of the names does not matter."""
    counts = Counter(names)
    best: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], -len(name), name)):
        best.setdefault(key(name), name)
    return {name: best[key(name)] for name in counts}


class IdMatcher:
    """Finds the recorded id that another file means.

    >>> matcher = IdMatcher(["007", "a1", "A1"])
    >>> matcher.match("7"), matcher.match("a1"), matcher.match("0a1")
    ('007', 'a1', None)
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)

    def match(self, text: str) -> str | None:
        """The same id, or else the only one with the same key."""
        if text in self._ids:
            return text
        rivals = self.rivals(text)
        return rivals[0] if len(rivals) == 1 else None

    def rivals(self, text: str) -> list[str]:
        return self._by_key.get(id_key(text), [])

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key = defaultdict(list)
        for known in sorted(self._ids):
            by_key[id_key(known)].append(known)
        return by_key


def rounded_ids(ids: Iterable[str]) -> str | None:
    """What to say, once, if a spreadsheet has turned long ids into numbers such as 1.2E+12."""
    example = next(filter(_ROUNDED.fullmatch, ids), None)
    return example and (
        f"a spreadsheet has rounded ids to numbers such as {example!r}, and their last digits are lost; "
        "export the file again with that column as text"
    )


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
