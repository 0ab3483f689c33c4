"""Tells which nominal voltage a service has, from its first reading."""

import numpy as np
from numpy.typing import NDArray

LOWEST, HIGHEST = 0.85, 1.15
"""The band of a working supply, per unit: EN 50160's lower limit, and room above it for PV."""
PER_UNIT, LOW, WYE, MAINS, HIGH = 1.0, 120.0, 208.0, 230.0, 277.0
LOW_SERVICES_END = 170.0
"""Volts. No service lies between 120 V plus its margin and 208 V less its margin."""
MAINS_CHOICES = ((217.0, WYE), (240.0, 230.0), (np.inf, 240.0))
"""(the area's median is below, its nominal). They are close, so one area must stick to one."""
SERVICE_208_BELOW = 0.92
"""Of the area's mains: 208 V is 0.87 of 240 V and 0.90 of 230 V, and no cable drops 8% for long."""
SERVICE_277_ABOVE = 263.0
"""Volts: ANSI C84.1's lower limit for 277 V, and more than a sunny day gives on 230 V."""


def is_service_voltage(voltage: NDArray[np.float32]) -> NDArray[np.bool_]:
    bands = ((PER_UNIT, PER_UNIT), (LOW, LOW), (WYE, HIGH))
    return np.logical_or.reduce(
        [(voltage >= LOWEST * low) & (voltage <= HIGHEST * high) for low, high in bands]
    )


def is_low_service(voltage: NDArray[np.float32]) -> NDArray[np.bool_]:
    return (voltage >= LOWEST * LOW) & (voltage < LOW_SERVICES_END)


def mains_nominal(voltage: NDArray[np.float32]) -> float:
    """The area's nominal in the 208 to 240 V family, from its channels' first voltages; 0 if it has none."""
    mains = voltage[(voltage > LOW_SERVICES_END) & (voltage < SERVICE_277_ABOVE)]
    if not len(mains):
        return 0.0
    median = np.median(mains)
    nominal = next(nominal for below, nominal in MAINS_CHOICES if median < below)
    return 2 * LOW if nominal == MAINS and is_low_service(voltage).any() else nominal


def nominal_of(voltage: float, mains: float) -> float:
    if voltage < LOW_SERVICES_END:
        return PER_UNIT if voltage < LOWEST * LOW else LOW
    if voltage >= SERVICE_277_ABOVE:
        return HIGH
    if voltage < SERVICE_208_BELOW * mains:
        return WYE
    return 2 * LOW if SERVICE_208_BELOW * voltage > mains else mains
