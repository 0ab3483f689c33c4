"""Tells which nominal voltage a service has, from its first reading."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LOWEST, HIGHEST = 0.82, 1.2
"""The band of a working supply, per unit. It is wider than the standards allow."""
PER_UNIT, LOW, WYE, MAINS, HIGH = 1.0, 120.0, 208.0, 230.0, 277.0
PER_UNIT_BELOW = 2.0
"""A smaller value is not in volts."""
LOW_SERVICES_END = 170.0
"""Volts. No service lies between 120 V plus its margin and 208 V less its margin."""
WYE_END = 220.0
"""Volts: ANSI C84.1's upper limit for 208 V, and its lower limit for 240 V."""
MAINS_CHOICES = ((217.0, WYE), (240.0, 230.0), (np.inf, 240.0))
"""(the area's median is below, its nominal). They are close, so one area must stick to one."""
THREE_PHASE_SHARE, THREE_PHASE_BELOW = 0.05, 244.0
"""With so many three-phase meters it is a 230/400 V grid up to 6% above that."""
SERVICE_208_BELOW = 0.93
"""Of the area's level: 208 V is 0.87 of 240 V and 0.90 of 230 V, and few cables drop 7%."""
OTHER_SERVICE_SPREADS = 6
"""Standard deviations that part another service from the area's. On a weak grid, 208 V is a low 230 V."""
SERVICE_277_ABOVE = 263.0
"""Volts: ANSI C84.1's lower limit for 277 V, and more than a sunny day gives on 230 V."""


def is_service_voltage(voltage: NDArray[np.float32]) -> NDArray[np.bool_]:
    bands = ((PER_UNIT, PER_UNIT), (LOW, LOW), (WYE, HIGH))
    return np.logical_or.reduce(
        [(voltage >= LOWEST * low) & (voltage <= HIGHEST * high) for low, high in bands]
    )


def is_low_service(voltage: NDArray[np.float32]) -> NDArray[np.bool_]:
    return (voltage >= LOWEST * LOW) & (voltage < LOW_SERVICES_END)


class Level(NamedTuple):
    """What an interval's meters in the 208 to 240 V family read."""

    volts: float
    """Their median; 0 if there are none."""
    spread: float
    """The standard deviation among those around the median, which another service's do not raise."""


def mains_level(voltage: NDArray[np.float32]) -> Level:
    mains = np.sort(voltage[(voltage > LOW_SERVICES_END) & (voltage < SERVICE_277_ABOVE)])
    if not len(mains):
        return Level(0.0, 0.0)
    median = mains[len(mains) // 2]
    # Four tenths of normal values lie within 0.52 standard deviations.
    return Level(float(median), float(np.sort(np.abs(mains - median))[len(mains) * 2 // 5]) / 0.52)


def mains_nominal(level: Level, has_low_services: bool, three_phase_share: float) -> float:
    """The share is of the meters that read such voltages on three terminals."""
    nominal = next(nominal for below, nominal in MAINS_CHOICES if level.volts < below)
    if nominal == WYE and MAINS - level.volts < OTHER_SERVICE_SPREADS * level.spread:
        nominal = MAINS
    if MAINS <= level.volts < THREE_PHASE_BELOW and three_phase_share >= THREE_PHASE_SHARE:
        nominal = MAINS
    return 2 * LOW if nominal == MAINS and has_low_services else nominal


def declared_nominal(nominal: NDArray, has_service_transformers: bool, given: float | None) -> NDArray:
    """[channels]: the nominal that the utility answers for, from those of the first readings.

    British and Australian 230 V grids run at 245 V, so 240 V needs another sign of North America.
    """
    if given:
        return np.where((nominal >= WYE) & (nominal < HIGH), given, nominal)
    is_north_american = has_service_transformers or (nominal == LOW).any()
    return nominal if is_north_american else np.where(nominal == 2 * LOW, MAINS, nominal)


def nominal_of(voltage: float, mains: float, level: Level) -> float:
    """`mains` is the area's nominal, and `level` what its meters read at this moment."""
    if voltage < LOW_SERVICES_END:
        return PER_UNIT if voltage < PER_UNIT_BELOW else LOW
    if voltage >= SERVICE_277_ABOVE:
        return HIGH
    if abs(voltage - level.volts) < OTHER_SERVICE_SPREADS * level.spread:
        return mains
    if voltage < min(SERVICE_208_BELOW * level.volts, WYE_END):
        return WYE
    return 2 * LOW if mains == WYE and voltage > WYE_END else mains
