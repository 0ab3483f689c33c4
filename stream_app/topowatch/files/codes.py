"""The numeric codes of metering standards: OBIS, CIM reading types, phases and qualities, DLMS units."""

import re
from dataclasses import dataclass
from typing import Literal

Statistic = Literal["average", "", "snapshot", "extreme"]


@dataclass(frozen=True, slots=True)
class Meaning:
    known: bool = True
    voltage: bool = False
    """The name says in so many words that this is a voltage."""
    other_quantity: bool = False
    terminal: int | None = None
    statistic: Statistic = ""
    scale: float = 1.0


UNKNOWN, OTHER_QUANTITY = Meaning(known=False), Meaning(other_quantity=True)
DLMS_VOLT, CIM_VOLT = 35, 29

_OBIS = re.compile(
    r"(?<!\d)(?<!\d\.)(?:\d+[-.]\d+[:.])?(\d+)\.(\d+)\.(\d+)(?:\.\d+)?(?!\.?\d)|^([357]2)\.(\d+)()$"
    r"|^1-\d+[-:](\d+)-(\d+)-(\d+)-\d+$"
)
_OBIS_BYTES = re.compile(r"(?i)(?:0x)?01[\da-f]{2}([\da-f]{6})ff")
_OBIS_TERMINAL = {32: 0, 52: 1, 72: 2, 12: None}
_OBIS_STATISTIC: dict[int, Statistic] = {
    7: "snapshot",
    **dict.fromkeys((4, 5, 14, 15, 24, 25, 27, 28), "average"),
    **dict.fromkeys((3, 6, 13, 16, 23, 26), "extreme"),
}
_READING_TYPE = re.compile(r"(?<![\d.])\d+(?:\.-?\d+){17}(?!\.?\d)")
_CIM_VOLTAGE_KINDS = (0, 54, 158)
_CIM_AGGREGATES: dict[int, Statistic] = {
    **dict.fromkeys((0, 12, 26), ""),
    2: "average",
    **dict.fromkeys((8, 9, 16, 17, 23, 24, 25), "extreme"),
}
"""Any other is no measurement: a threshold, the excess over one, or the nominal voltage."""
_CIM_INSTANTANEOUS = 12
CIM_PHASES = {128: 0, 129: 0, 64: 1, 65: 1, 32: 2, 33: 2}
"""The bits of A, B and C, alone and with the neutral's."""
_CIM_SERVICES = (0, 768, 769, 784)
"""No phase, or both legs of a split-phase service."""
_CIM_NOT_MEASURED = re.compile(r"\d\.(?:7|8|12)\.\d+")
"""The categories edited, estimated and projected."""


def meaning_of_code(label: str) -> Meaning | None:
    """None if the label holds no code."""
    if code := _READING_TYPE.search(label):
        return _reading_type([int(part) for part in code[0].split(".")])
    if code := _OBIS.search(label):
        return _obis(*(int(part or 0) for part in code.groups() if part is not None))
    if code := _OBIS_BYTES.fullmatch(label):
        return _obis(*bytes.fromhex(code[1]))
    return None


def is_estimated_code(mark: str) -> bool:
    return bool(_CIM_NOT_MEASURED.fullmatch(mark))


def _obis(quantity: int, processing: int, harmonic: int) -> Meaning:
    """Value groups C, D and E of IEC 62056-6-1."""
    if quantity not in _OBIS_TERMINAL or processing not in _OBIS_STATISTIC or harmonic:
        return OTHER_QUANTITY
    return Meaning(voltage=True, terminal=_OBIS_TERMINAL[quantity], statistic=_OBIS_STATISTIC[processing])


def _reading_type(fields: list[int]) -> Meaning:
    """The 18 fields of IEC 61968-9. Green Button's espi.xsd lists most of their numbers."""
    aggregate, accumulation, kind, harmonic = fields[1], fields[3], fields[6], fields[7]
    phase, power_of_ten, unit = fields[14:17]
    is_volts = kind in _CIM_VOLTAGE_KINDS and unit == CIM_VOLT and abs(power_of_ten) <= 9
    is_supply = harmonic <= 1 and phase in (*CIM_PHASES, *_CIM_SERVICES)
    if not is_volts or not is_supply or aggregate not in _CIM_AGGREGATES:
        return OTHER_QUANTITY
    statistic = _CIM_AGGREGATES[aggregate] or ("snapshot" if accumulation == _CIM_INSTANTANEOUS else "")
    return Meaning(
        voltage=True, terminal=CIM_PHASES.get(phase), statistic=statistic, scale=10.0**power_of_ten
    )
