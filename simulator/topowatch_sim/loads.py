"""Households: a smooth base load, appliances that switch on and off, and PV."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.drift import DAY_SECONDS, hour_of_day, winter
from topowatch_sim.grids.grid import Home
from topowatch_sim.scenario import LoadSpec
from topowatch_sim.sun import ROOF_HOURS, Sun

# How likely something is to start in each hour of the day.
AT_HOME = np.array([2, 1, 0.7, 0.7, 1, 3, 7, 10, 10, 10, 10, 12, 13, 11, 9, 9, 11, 14, 17, 17, 15, 12, 9, 5])
EVENING = np.array([1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 6, 10, 10, 8, 6, 4, 3, 2.0])
WASHING = np.array([1, 0, 0, 0, 1, 3, 12, 18, 12, 6, 4, 3, 2, 2, 2, 2, 3, 4, 6, 7, 7, 7, 5, 2.0])
ALWAYS = np.ones(24)


class Appliance(NamedTuple):
    starts_per_day: float
    winter_gain: float
    """The share by which it starts more often in midwinter, and less often in midsummer."""
    hours: NDArray[np.float64]
    minutes: tuple[float, float]
    watts: tuple[float, float]
    balanced: bool = False
    """In a three-phase home, it draws from all three."""


HOUSEHOLD = (
    Appliance(6, 0.0, ALWAYS, (10, 30), (50, 130)),  # fridges and pumps
    Appliance(7, 0.3, AT_HOME, (20, 180), (40, 300)),  # lights and screens
    Appliance(4, 0.1, AT_HOME, (3, 15), (600, 2400)),  # kettles and the like
    Appliance(1.2, 0.15, AT_HOME, (15, 70), (500, 2200)),  # cooking and washing
)
EXTRAS = {
    "charger": Appliance(0.5, 0.1, EVENING, (60, 300), (3400, 3700), balanced=True),
    "heat_pump": Appliance(7, 0.85, ALWAYS, (30, 100), (1200, 2200), balanced=True),
    "shower": Appliance(1.5, 0.0, WASHING, (4, 12), (7500, 10_500)),
    "thermostat": Appliance(30, 0.1, AT_HOME, (1, 5), (800, 3000)),
}
THREE_PHASE_GAIN = 2.0
"""Where a charger or a heat pump can have three phases, it is this much larger."""
BASE_WATTS = 190.0
PV_WATTS_PER_TERMINAL = (2000, 4600)


@dataclass(frozen=True, slots=True)
class Power:
    """[steps, terminals]: those of every home, in order."""

    watts: NDArray[np.float64]
    """Drawn from the grid, less PV."""
    reactive: NDArray[np.float64]
    pv: NDArray[np.float64]  # [steps], the total


class Households:
    def __init__(self, homes: list[Home], spec: LoadSpec, step_seconds: int, rng: np.random.Generator):
        self._rng, self._step, self._sun = rng, step_seconds, Sun(step_seconds, rng)
        self._terminals = np.array([len(home.conductors) for home in homes])
        self._first = np.cumsum(self._terminals) - self._terminals
        self._home = np.repeat(np.arange(len(homes)), self._terminals)
        self.size = spec.scale * rng.lognormal(-0.08, 0.4, len(homes)) * self._terminals**0.4
        """[homes], against the average household."""
        shares = {"pv": spec.pv, "charger": spec.chargers, "heat_pump": spec.heat_pumps}
        # These draw nothing from the generator unless a scenario has them.
        optional = {"shower": spec.showers, "thermostat": spec.thermostats}
        shares |= {name: share for name, share in optional.items() if share}
        self._extras = {name: use for name, use in EXTRAS.items() if name in shares}
        self._pv_absorbs = spec.pv_absorbs
        self.owns = {name: rng.random(len(homes)) < share for name, share in shares.items()}
        """[homes]. A change shows from the next midnight."""
        self._pv_watts = rng.uniform(*PV_WATTS_PER_TERMINAL, len(homes))
        self._roof = rng.integers(len(ROOF_HOURS), size=len(homes))[self._home]
        self._reactive_share = rng.uniform(0.1, 0.4, len(homes))[self._home]
        self._overnight = np.zeros((DAY_SECONDS // step_seconds, len(self._home)))

    def mean_watts(self) -> NDArray[np.float64]:
        """[homes], over a year, without PV."""

        def mean(use: Appliance) -> float:
            return float(use.starts_per_day * np.mean(use.minutes) * np.mean(use.watts) / 1440)

        gain = np.where(self._terminals > 1, THREE_PHASE_GAIN, 1)
        extras = sum(self.owns[name] * mean(use) * gain**use.balanced for name, use in self._extras.items())
        return self.size * (BASE_WATTS + sum(map(mean, HOUSEHOLD))) + extras

    def mean_terminal_watts(self) -> NDArray[np.float64]:
        return (self.mean_watts() / self._terminals)[self._home]

    def draw(self, times: NDArray[np.int64]) -> Power:
        """One whole day."""
        steps, width, season = len(times), len(self._home), winter(int(times[0]))
        uses = [self._runs(use, self.size, season) for use in HOUSEHOLD]
        uses += [self._runs(use, self.owns[name], season) for name, use in self._extras.items()]
        moment, terminal, jump = (np.concatenate(column) for column in zip(*uses, strict=True))

        # A jump partway through a step counts in that step's mean for the part that is left.
        step, part = np.divmod(moment / self._step, 1)
        cell = step.astype(np.intp) * width + terminal
        jumps = np.bincount(
            np.r_[cell, cell + width], np.r_[jump * (1 - part), jump * part], 2 * steps * width
        )
        running = jumps.reshape(2 * steps, width).cumsum(axis=0)
        demand = running[:steps] + self._overnight
        self._overnight = running[steps:]

        activity = np.interp(hour_of_day(times), np.arange(24), AT_HOME / AT_HOME.mean(), period=24)
        demand += np.outer(BASE_WATTS * (0.6 + 0.4 * activity), (self.size / self._terminals)[self._home])
        pv = self._sun.draw(times)[:, self._roof] * (self._pv_watts * self.owns["pv"])[self._home]
        reactive = demand * self._reactive_share
        if self._pv_absorbs:
            reactive += self._pv_absorbs * pv
        return Power(demand - pv, reactive, pv.sum(axis=1))

    def _runs(self, use: Appliance, weight: NDArray, season: float) -> tuple[NDArray, NDArray, NDArray]:
        """Each switching on and off: the second of the day, the terminal, and the jump in watts."""
        rng = self._rng
        starts = rng.poisson(weight * use.starts_per_day * (1 + use.winter_gain * season))
        home = np.repeat(np.arange(len(starts)), starts)
        on = 3600 * np.interp(
            rng.random(len(home)), np.r_[0, use.hours.cumsum()] / use.hours.sum(), range(25)
        )
        off = on + 60 * rng.uniform(*use.minutes, len(home))
        watts, terminals = rng.uniform(*use.watts, len(home)), self._terminals[home]
        if use.balanced:
            watts *= np.where(terminals > 1, THREE_PHASE_GAIN / terminals, 1)
            run, terminal = np.nonzero(np.arange(3) < terminals[:, None])
            home, on, off, watts = home[run], on[run], off[run], watts[run]
        else:
            terminal = rng.integers(terminals)
        return np.r_[on, off], np.tile(self._first[home] + terminal, 2), np.r_[watts, -watts]
