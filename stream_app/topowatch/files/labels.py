"""What a channel name, a unit or a quality mark says about a value."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from topowatch.files.form import ReadingFormat
from topowatch_core.readings import TERMINALS

Statistic = Literal["average", "", "snapshot", "extreme"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TERMINAL_OF = {word: place for names in ("abc", "123", "rst") for place, word in enumerate(names)}
_VOLTS_PER_UNIT = {"kv": 1000.0, "mv": 0.001}
_VOLTAGE = _words("v u volt volts voltage voltages spannung spanning tension tensione vrms urms vln pu kv mv")
_STATISTIC_OF: dict[str, Statistic] = {
    **dict.fromkeys(_words("avg ave average mean mittelwert"), "average"),
    **dict.fromkeys(_words("inst instant instantaneous snapshot momentary momentan"), "snapshot"),
    **dict.fromkeys(_words("min max minimum maximum minima maxima peak lowest highest"), "extreme"),
}
_FILLER = _words("l n ln phase ph rms line to neutral channel ch terminal value reading magnitude mag in")
_OTHER_QUANTITY = _words(
    "kwh wh mwh kw w kvar var kvarh varh kva kvah i ia ib ic irms amp amps ampere amperes current strom "
    "energy power consumption demand active reactive apparent import export p q pf cos thd harmonic angle "
    "f hz freq frequency temp temperature sag swell dip count nominal rated unbalance ab bc ca vab vbc vca "
    "uab ubc uca ll vll 12 23 31"
)
_GLUED = re.compile(r"\b([vu])(?=(?:[abc]n?|[rst]|l|min|max|avg|mean)\b)")
_OBIS = re.compile(r"(?:\d+[-.]\d+[:.])?(\d+)\.(\d+)\.(\d+)|^([357]2)\.(\d+)()$")
_OBIS_TERMINAL = {32: 0, 52: 1, 72: 2, 12: None}
_OBIS_STATISTIC: dict[int, Statistic] = {
    7: "snapshot",
    **dict.fromkeys((4, 5, 14, 15, 24, 25, 27, 28), "average"),
    **dict.fromkeys((3, 6, 13, 16, 23, 26), "extreme"),
}
_NOT_MEASURED = re.compile(
    r"(?<!not )(?<!non-)\b(?:estimat|substitut|interpolat|imputed|invalid|missing|ersatz|geschätzt)"
    r"|^(?:e\d*|est|s|sub|bad)$"
)
YES = _words("1 1.0 true t yes y x ja wahr")


@dataclass(frozen=True, slots=True)
class Meaning:
    known: bool = True
    voltage: bool = False
    """The name says in so many words that this is a voltage."""
    other_quantity: bool = False
    terminal: int | None = None
    statistic: Statistic = ""
    scale: float = 1.0


def meaning_of(label: str, form: ReadingFormat) -> Meaning:
    for name, use in form.channels.items():
        if name.strip().casefold() == label.strip().casefold():
            terminal = TERMINALS.index(use) if use in TERMINALS else None
            return Meaning(voltage=use != "skip", other_quantity=use == "skip", terminal=terminal)
    return _usual_meaning(label.strip()[:200])


def meaning_of_unit(unit: str, form: ReadingFormat) -> Meaning:
    """In a unit column A is amperes, and whatever is no unit of voltage is another quantity."""
    meaning = meaning_of(unit.replace(".", ""), form)
    if unit.strip() and (not meaning.voltage or meaning.terminal is not None):
        return Meaning(other_quantity=True)
    return meaning


def is_estimated(mark: str, form: ReadingFormat) -> bool:
    mark = mark.strip().casefold()
    return bool(_NOT_MEASURED.search(mark.replace("_", " "))) or mark in map(
        str.casefold, form.estimated_marks
    )


def split_words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).casefold()
    return re.findall(r"[^\W\d_]+|\d+", spaced)


@lru_cache(maxsize=4096)
def _usual_meaning(label: str) -> Meaning:
    if code := _OBIS.search(label):
        return _obis_meaning(*(int(part or 0) for part in code.groups() if part is not None))
    if re.fullmatch(r"[+-][A-Za-z]|[A-Za-z][+-]", label):  # A+ and R- are energy registers
        return Meaning(other_quantity=True)
    label = re.sub(r"(?i)(?<![a-z\d])\d+[ _-]?min(?:utes?)?|(?<=^\d)\.0$", " ", label).replace("p.u.", "pu")
    words = _GLUED.sub(r"\1 ", " ".join(split_words(label))).split()
    words = [word[0] if word in ("an", "bn", "cn") else word.lstrip("0") or word for word in words]
    terminals = [_TERMINAL_OF[word] for word in words if word in _TERMINAL_OF]
    if _OTHER_QUANTITY.intersection(words) or len(terminals) > 1:
        return Meaning(other_quantity=True)
    if set(words) - _VOLTAGE - _FILLER - _TERMINAL_OF.keys() - _STATISTIC_OF.keys():
        return Meaning(known=False)
    statistics = [_STATISTIC_OF[word] for word in words if word in _STATISTIC_OF]
    return Meaning(
        voltage=not _VOLTAGE.isdisjoint(words),
        terminal=terminals[0] if terminals else None,
        statistic="extreme" if "extreme" in statistics else statistics[0] if statistics else "",
        scale=next((_VOLTS_PER_UNIT[word] for word in words if word in _VOLTS_PER_UNIT), 1.0),
    )


def _obis_meaning(quantity: int, processing: int, harmonic: int) -> Meaning:
    """Value groups C, D and E of IEC 62056-6-1."""
    if quantity not in _OBIS_TERMINAL or processing not in _OBIS_STATISTIC or harmonic:
        return Meaning(other_quantity=True)
    return Meaning(voltage=True, terminal=_OBIS_TERMINAL[quantity], statistic=_OBIS_STATISTIC[processing])
