"""What a channel name, a unit or a quality mark says about a value."""

import math
import re
from functools import lru_cache

from topowatch.files.codes import (
    CIM_PHASES,
    CIM_VOLT,
    DLMS_VOLT,
    OTHER_QUANTITY,
    UNKNOWN,
    Meaning,
    Statistic,
    is_estimated_code,
    meaning_of_code,
)
from topowatch.files.form import ReadingFormat
from topowatch.files.paths import segments
from topowatch_core.readings import TERMINALS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TERMINAL_OF = {word: place for names in ("abc", "123", "rst") for place, word in enumerate(names)}
_VOLTS_PER_UNIT = {
    **dict.fromkeys(_words("kv kilovolt kilovolts"), 1000.0),
    **dict.fromkeys(_words("dv decivolt decivolts"), 0.1),
    **dict.fromkeys(_words("cv centivolt centivolts"), 0.01),
    **dict.fromkeys(_words("mv millivolt millivolts"), 0.001),
}
_VOLTAGE = _words(
    "v u volt volts voltage voltages spannung spanning tension tensione vrms urms vln pu"
).union(_VOLTS_PER_UNIT)
_FRACTION_OF_A_VOLT = re.compile(r"(?i)(?:[x*×] ?)?(?<![\d.])0[.,](0{0,2})1 ?v\b|\bv ?/ ?1(0{0,2})0\b")
_SCALER_AND_UNIT = re.compile(r"[(\[{](-?\d+)[,;] ?\w+[)\]}]")
_POWER_OF_PREFIX = {"k": 3, "kilo": 3, "d": -1, "deci": -1, "c": -2, "centi": -2, "m": -3, "milli": -3}
_STATISTIC_OF: dict[str, Statistic] = {
    **dict.fromkeys(_words("avg ave average mean mittelwert"), "average"),
    **dict.fromkeys(_words("inst instant instantaneous snapshot momentary momentan"), "snapshot"),
    **dict.fromkeys(_words("min max minimum maximum minima maxima peak lowest highest"), "extreme"),
}
_FILLER = _words(
    "l n ln phase phases code ph rms line to neutral channel ch terminal value values reading "
    "magnitude mag in"
)
_OTHER_VOLTAGE = _words(
    "thd harmonic harmonics angle sag swell dip count nominal rated unbalance threshold thresholds limit "
    "limits battery ab bc ca vab vbc vca uab ubc uca ll vll 12 23 31"
)
_OTHER_QUANTITY = _OTHER_VOLTAGE | _words(
    "kwh wh mwh kw w kvar var kvarh varh kva kvah i ia ib ic irms amp amps ampere amperes current currents "
    "strom energy power consumption demand active reactive apparent import export p q pf cos f hz freq "
    "frequency temp temperature"
)
_GLUED = re.compile(r"\b([vu])(?=(?:[abc]n?|[rst]|l|min|max|avg|mean)\b)")
_NOT_MEASURED = re.compile(
    r"(?<!not )(?<!non-)\b(?:estimat|substitut|interpolat|imputed|invalid|missing|ersatz|geschätzt)"
    r"|^(?:[es]\d*|f\d\d|est|sub|bad)$"
)
YES = _words("1 1.0 true t yes y x ja wahr")


def meaning_of(label: str, form: ReadingFormat) -> Meaning:
    for name, use in form.channels.items():
        if name.strip().casefold() == label.strip().casefold():
            terminal = TERMINALS.index(use) if use in TERMINALS else None
            return Meaning(voltage=use != "skip", other_quantity=use == "skip", terminal=terminal)
    return _usual_meaning(label.strip()[:200])


def meaning_of_header(header: str, form: ReadingFormat) -> Meaning:
    """Of a dotted path, the objects around the value have a say: `current.L1` is no voltage."""
    whole, (*around, last) = meaning_of(header, form), segments(header)
    is_position = last.startswith("[")
    if not is_position and (not around or (whole.voltage and header.count(".") > len(around))):
        return whole if around or header.strip() == last else meaning_of(last, form)
    meaning = UNKNOWN if is_position else meaning_of(last, form)
    for name in reversed(around):
        if not meaning.known or meaning.other_quantity:
            break
        outer = UNKNOWN if name in ("r", "s", "t") or name.startswith("[") else meaning_of(name, form)
        # A voltage stays one inside "power_quality", though not inside "thd".
        if outer.other_quantity and (not meaning.voltage or _OTHER_VOLTAGE.intersection(split_words(name))):
            return OTHER_QUANTITY
        meaning = Meaning(
            voltage=meaning.voltage or outer.voltage,
            terminal=outer.terminal if meaning.terminal is None else meaning.terminal,
            statistic="extreme" if outer.statistic == "extreme" else meaning.statistic or outer.statistic,
            scale=outer.scale if meaning.scale == 1 else meaning.scale,
        )
    return meaning


def meaning_of_phase(label: str, form: ReadingFormat) -> Meaning:
    """Under a header that says "phase", CIM's numbers are phases. Elsewhere 32 may be OBIS for L1."""
    meaning = meaning_of(label, form)
    if not meaning.known and (number := label.strip()[:9]).isdecimal() and int(number) in CIM_PHASES:
        return Meaning(terminal=CIM_PHASES[int(number)])
    return meaning


def meaning_of_unit(unit: str, form: ReadingFormat, header: str = "") -> Meaning:
    """In a unit column A is amperes, and whatever is no unit of voltage is another quantity."""
    unit = unit.strip()
    if unit == str(DLMS_VOLT) or (unit == str(CIM_VOLT) and header.lower().endswith("uom")):
        return Meaning(voltage=True)
    meaning = meaning_of(re.sub(r"(?<!\d)\.", "", unit), form)
    if unit and (not meaning.voltage or meaning.terminal is not None):
        return OTHER_QUANTITY
    return meaning


def factor_of(text: str, is_multiplier: bool) -> float:
    """What a scaler or a multiplier makes of a value; NaN if it is neither.

    A scaler is a power of ten. A multiplier over 1 is a current transformer's ratio, and leaves volts alone.
    """
    text = pair[1] if (pair := _SCALER_AND_UNIT.fullmatch(text.strip())) else text.strip()
    if text.lower() in ("", "none"):
        return 1.0
    try:
        number = float(_POWER_OF_PREFIX.get(text, text.replace(",", ".").replace("\u2212", "-")))
    except ValueError:
        return math.nan
    if 0 < number < 1:
        return number
    if is_multiplier and number >= 1 and text not in _POWER_OF_PREFIX:
        return 1.0
    number -= 256 * (128 <= number < 256)  # DLMS's signed byte, shown without its sign
    return 10.0**number if number.is_integer() and abs(number) <= 9 else math.nan


def is_estimated(mark: str, form: ReadingFormat) -> bool:
    mark = mark.strip().casefold()
    if _NOT_MEASURED.search(mark.replace("_", " ")) or is_estimated_code(mark):
        return True
    return mark in map(str.casefold, form.estimated_marks)


def split_words(label: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label).casefold()
    return re.findall(r"[^\W\d_]+|\d+", spaced)


@lru_cache(maxsize=4096)
def _usual_meaning(label: str) -> Meaning:
    if meaning := meaning_of_code(label):
        return meaning
    if re.fullmatch("(?i)(?:PhaseCode.)?s12n?", label):  # CIM's name for both legs of a split-phase service
        return Meaning()
    label = _FRACTION_OF_A_VOLT.sub(lambda found: f" {'dcm'[len(found[1] or found[2] or '')]}v ", label)
    if re.fullmatch(r"[+-][A-Za-z]|[A-Za-z][+-]", label):  # A+ and R- are energy registers
        return OTHER_QUANTITY
    label = re.sub(r"(?i)(?<![a-z\d])\d+[ _-]?min(?:utes?)?|(?<=^\d)\.0$", " ", label).replace("p.u.", "pu")
    words = _GLUED.sub(r"\1 ", " ".join(split_words(label))).split()
    words = [word[0] if word in ("an", "bn", "cn") else word.lstrip("0") or word for word in words]
    terminals = [_TERMINAL_OF[word] for word in words if word in _TERMINAL_OF]
    if _OTHER_QUANTITY.intersection(words) or len(terminals) > 1:
        return OTHER_QUANTITY
    if set(words) - _VOLTAGE - _FILLER - _TERMINAL_OF.keys() - _STATISTIC_OF.keys():
        return UNKNOWN
    statistics = [_STATISTIC_OF[word] for word in words if word in _STATISTIC_OF]
    return Meaning(
        voltage=not _VOLTAGE.isdisjoint(words),
        terminal=terminals[0] if terminals else None,
        statistic="extreme" if "extreme" in statistics else statistics[0] if statistics else "",
        scale=next((_VOLTS_PER_UNIT[word] for word in words if word in _VOLTS_PER_UNIT), 1.0),
    )
