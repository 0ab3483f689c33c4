"""The ways in which records write phases and switch states."""

import re
from collections.abc import Iterable, Mapping, Sequence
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
BLANKS = {*NO_VALUE, "<null>", "(null)", "unknown"}
_UNKNOWN = {*BLANKS, "unk", "tbd"}
_SPLIT_PHASE = re.compile(r"s(?:1|2|12)n?")
"""CIM's legs of a 120/240 V service, which say nothing of the phase behind its transformer."""
_BIT_HEADERS = ("phasedesig", "phasesnormal", "phasescurrent")
ARCGIS_BITS = {"0": "", "4": "A", "2": "B", "1": "C", "6": "AB", "5": "AC", "3": "BC", "7": "ABC"}
_CIM_NUMBERS = {
    str(32 * int(bits) + neutral): p for bits, p in ARCGIS_BITS.items() if p for neutral in (0, 1)
}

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
    text = text.strip().casefold().removeprefix("phasecode.")
    if text in _UNKNOWN or _COUNT_OF_PHASES.fullmatch(text) or _SPLIT_PHASE.fullmatch(text):
        return ""
    names = re.findall(r"L\d|[^\W_]", re.sub(r"^phase|n$|(?<=\d)\.0$", "", text).upper())
    for spelling in spellings:
        if names and len(set(names)) == len(names) and set(names) <= set(spelling):
            return "".join(PHASES[spelling.index(name)] for name in names)
    return None


class PhaseColumn:
    """How one column writes phases. `own` is the user's map, which comes first."""

    def __init__(self, header: str, texts: Sequence[str], own: Mapping[str, str]) -> None:
        self._spellings, self._usual = phase_spellings(texts), phase_spelling_of(texts)
        numbers = {text.removesuffix(".0") for text in set(texts)} & {*ARCGIS_BITS, *_CIM_NUMBERS}
        codes = {}
        # 1, 2 and 3 alone would be bits for a grid without phase A.
        if key_of(header).startswith(_BIT_HEADERS) and numbers and not "3" in numbers <= set("0123"):
            codes = ARCGIS_BITS
        elif numbers & (_CIM_NUMBERS.keys() - {"32"}):
            codes = _CIM_NUMBERS
        self._codes = {**own, **{code: phase for code, phase in codes.items() if code not in own}}
        self._phases = {code.casefold(): phase for code, phase in self._codes.items()}
        self.counts_phases = not self._codes and counts_phases(texts)

    def read(self, text: str) -> str | None:
        coded = self._phases.get(text.casefold().removesuffix(".0"))
        return read_phase(text, self._spellings) if coded is None else coded

    def write(self, phase: str) -> str:
        """In letters where the column's codes cannot say it, such as BCA among bits."""
        if self._codes and phase:
            return next((code for code, meant in self._codes.items() if meant == phase), phase)
        return phase.translate(str.maketrans(dict(zip(PHASES, self._usual, strict=True))))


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
