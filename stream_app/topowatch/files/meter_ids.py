"""Finds a reading's meter in the records, also if a tool has changed how its id is written."""

import re
import unicodedata
from collections.abc import Collection
from functools import cached_property

SPREADSHEET_NUMBER = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d\d")
"""What a spreadsheet makes of a long id. The last digits are lost."""


def name_key(name: str) -> str:
    """The same for names that differ only in case or Unicode form."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())


def id_key(meter_id: str) -> str:
    """The same for ids that differ only in case, Unicode form or leading zeros."""
    return name_key(meter_id).lstrip("0") or meter_id[:1]


class MeterIds:
    """
    >>> ids = MeterIds({"007", "08", "008"})
    >>> [ids.match(meter_id) for meter_id in ("7", "08", "8", "9")]
    ['007', '08', '8', '9']
    """

    def __init__(self, listed: Collection[str] = ()) -> None:
        self.listed = listed

    def match(self, meter_id: str) -> str:
        """The id as the records write it. It stays as it is if they have none like it, or several."""
        if meter_id in self.listed:
            return meter_id
        alike = self.alike(meter_id)
        return alike[0] if len(alike) == 1 else meter_id

    def lists(self, meter_id: str) -> bool:
        return self.match(meter_id) in self.listed

    def alike(self, meter_id: str) -> list[str]:
        """The recorded ids that differ from this one at most in case, Unicode form or leading zeros."""
        key = id_key(meter_id)
        return [key] * (key in self.listed) + self._by_key.get(key, [])

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        """Of the ids that are not their own key. It is made only when some id has no exact match."""
        by_key: dict[str, list[str]] = {}
        for meter_id in self.listed:
            if (key := id_key(meter_id)) != meter_id:
                by_key.setdefault(key, []).append(meter_id)
        return by_key


NO_IDS = MeterIds()
