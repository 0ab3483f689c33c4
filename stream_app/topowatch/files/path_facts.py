"""What a file's path says of its rows: folders named `channel=L2`, and a meter or terminal in its name."""

import re
from collections.abc import Sequence
from itertools import combinations_with_replacement
from urllib.parse import unquote

from topowatch.files.form import ReadingFormat
from topowatch.files.labels import meaning_of
from topowatch.files.names import IdMatcher
from topowatch.files.roles import candidates
from topowatch.files.sources import Source

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_DATE_OR_COUNT = re.compile(r"0*\d\d?|20\d\d(?:([-_.]?)[01]\d\1[0-3]\d|[-_.][01]\d)?")
_TERMINAL = re.compile(
    r"(?i)(?<![^\W_])(?:[vu]?l[123]|[vu][abc]|phase[ _-]?[abc123]|[357]2\.\d\d?\.0)(?![^\W_])"
)
"""Not a bare letter or digit, nor V2, which may be a version."""
_WORD = re.compile(r"[^\W_]+")


def folder_columns(source: Source, header: Sequence[str], form: ReadingFormat) -> dict[str, str]:
    """The `key=value` folders that give a role for which the table has no column."""
    pairs = (part.partition("=") for part in [*source.whole_path.parent.parts, source.name.stem])
    values = {unquote(key): unquote(value).replace(_NO_VALUE, "") for key, equals, value in pairs if equals}
    if not values:
        return {}
    if {"year", "month", "day"} <= values.keys():
        values["date"] = "-".join(values.pop(part) for part in ("year", "month", "day"))
    taken = {one.role for one in candidates(header, form.columns)} | {"voltage", "timestamp", "period"}
    keys, columns = list(values), {}
    for one in candidates(keys, form.columns):
        value = values[key := keys[one.position]]
        says_nothing = (one.role == "date" and (len(value) < 8 or form.date_format)) or (
            one.role == "quantity" and not meaning_of(value, form).known
        )
        if one.role not in taken and not says_nothing:
            columns[key] = value
    return columns


def meter_in_name(source: Source, sheet: str, ids: IdMatcher) -> str | None:
    """The one recorded id in the sheet's or the file's name, or else that of a folder or archive around."""
    if meter := _meter_in(sheet, ids) or _meter_in(source.name.stem, ids):
        return meter
    around = [name.removesuffix(".zip") for name in source.whole_path.parent.parts[-3:]]
    return next(filter(None, map(ids.match, filter(_may_be_an_id, reversed(around)))), None)


def terminal_in_name(source: Source, sheet: str, meter: str, form: ReadingFormat) -> int:
    """The one that the sheet's, the file's or its folder's name gives, or else the first."""
    for name in (sheet, source.name.stem, source.whole_path.parent.name):
        rest = name.casefold().replace(meter.casefold(), " ") if meter else name
        if terminals := {meaning_of(word, form).terminal for word in _TERMINAL.findall(rest)}:
            return (terminals.pop() or 0) if len(terminals) == 1 else 0
    return 0


def _meter_in(stem: str, ids: IdMatcher) -> str | None:
    if whole := ids.match(stem):
        return whole
    words = list(_WORD.finditer(stem))[:20]
    parts = [stem[first.start() : last.end()] for first, last in combinations_with_replacement(words, 2)]
    found = {part: meter for part in filter(_may_be_an_id, parts) if (meter := ids.match(part))}
    longest = {meter for part, meter in found.items() if not any(part in other != part for other in found)}
    return longest.pop() if len(longest) == 1 else None


def _may_be_an_id(text: str) -> bool:
    """A short number in a path is more likely that of a part or a day."""
    return not _DATE_OR_COUNT.fullmatch(text)
