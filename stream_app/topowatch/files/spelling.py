"""The ways in which records write phases and switch states."""

import re
from collections.abc import Iterable
from functools import lru_cache

from topowatch.files.cells import NO_VALUE
from topowatch.files.headers import key_of
from topowatch_core.records import CLOSED, OPEN, PHASES

Spelling = tuple[str, ...]

PHASE_SPELLINGS: tuple[Spelling, ...] = (
    ("A", "B", "C"),
    ("L1", "L2", "L3"),
    ("1", "2", "3"),
    ("R", "S", "T"),
)
RED_YELLOW_BLUE = ("R", "Y", "B")
STATE_SPELLINGS: tuple[Spelling, ...] = (
    ("open", "closed"),
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("off", "on"),
    ("o", "c"),
    ("no", "nc"),
    ("opened", "close"),
    ("offen", "geschlossen"),
)
METERS_ON_ALL_PHASES = 30
"""Among this many meters, none is on phase 2 by chance once in 200,000 times."""
_TRUTH_VALUES = STATE_SPELLINGS[1:4]
_UNKNOWN = {*NO_VALUE, "unknown", "unk", "tbd"}
_COUNT_OF_PHASES = re.compile(r"(?:[13]|single|three)[ -]?(?:p|ph|phase|~)")


def phase_spellings(column: Iterable[str]) -> tuple[Spelling, ...]:
    """Where Y is a phase, B is blue: the third."""
    has_yellow = any(re.fullmatch("[RYB]*Y[RYB]*", text.strip().upper()) for text in set(column))
    return (RED_YELLOW_BLUE,) if has_yellow else PHASE_SPELLINGS


def counts_phases(column: Iterable[str]) -> bool:
    """Whether the column says how many phases a meter has, 1 or 3, and not which."""
    values = [text for text in column if text]
    return len(values) >= METERS_ON_ALL_PHASES and set(values) == {"1", "3"}


@lru_cache(maxsize=1024)
def read_phase(text: str, spellings: tuple[Spelling, ...] = PHASE_SPELLINGS) -> str | None:
    """One of A, B and C per terminal; "" if the record does not say; None if it is no phase."""
    text = text.strip().casefold()
    if text in _UNKNOWN or _COUNT_OF_PHASES.fullmatch(text):
        return ""
    names = re.findall(r"L\d|[^\W_]", re.sub(r"^phase|n$|(?<=\d)\.0$", "", text).upper())
    for spelling in spellings:
        if names and len(set(names)) == len(names) and set(names) <= set(spelling):
            return "".join(PHASES[spelling.index(name)] for name in names)
    return None


def read_phase_count(text: str) -> int | None:
    """1, 2 or 3, from "3", "single phase" or the phases themselves; 0 if the record does not say."""
    text = text.strip().casefold()
    if count := re.fullmatch(r"(?:([123])(?:\.0)?|(single|two|three))(?:[ -]?(?:p|ph|phase|~))?", text):
        return int(count[1] or ("single", "two", "three").index(count[2]) + 1)
    phases = read_phase(text, PHASE_SPELLINGS[:2])
    return None if phases is None else len(phases)


def read_state(text: str, header: str = "state") -> str | None:
    """OPEN or CLOSED; "" if the record does not say; None if it is no state."""
    text = text.strip().casefold().removesuffix(".0").removeprefix("normally ")
    if text in _UNKNOWN:
        return ""
    return next(((OPEN, CLOSED)[pair.index(text)] for pair in _state_spellings(header) if text in pair), None)


def phase_spelling_of(column: Iterable[str]) -> Spelling:
    """The spelling that fits most of a column's different values."""
    values = set(column)
    return max(
        phase_spellings(values), key=lambda one: sum(bool(read_phase(text, (one,))) for text in values)
    )


def state_spelling_of(column: Iterable[str], header: str) -> Spelling:
    """The words for open and for closed that fit most of a column's values, in the column's letter case."""
    written = {text.strip().casefold(): text.strip() for text in column}
    pair = max(_state_spellings(header), key=lambda pair: len(written.keys() & set(pair)))
    sample = next((written[word] for word in pair if word in written), "")
    return tuple(
        word.upper() if sample.isupper() else word.title() if sample.istitle() else word for word in pair
    )


def _state_spellings(header: str) -> list[Spelling]:
    """Under a header such as "is_open", 1 means open."""
    flipped = key_of(header).endswith("open")
    return [pair[::-1] if flipped and pair in _TRUTH_VALUES else pair for pair in STATE_SPELLINGS]
