"""Whether a link is closed shows in the gap between the voltages on its two sides.

A *zone* is a few neighbouring channels of one feeder and phase. Nobody records where on a feeder a
switch sits, so every pair of zones across a link is a candidate. Where the link is closed, the right
pair moves as one: the steps of its gap are small beside the steps that both take against the busbar.
At a feeder's head the gap is from its start to the busbar, and the yardstick is the drop along it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags, Floats, Ints, log_sum
from topowatch_core.prediction.neighbours import weighted_sums
from topowatch_core.switches.parameters import SWITCHES


@dataclass(frozen=True)
class Steps:
    """Sums over some rows. Every array is [pairs, spans]."""

    count: Floats
    gap: Floats
    swing: Floats


@dataclass(frozen=True)
class Gaps:
    lag: int
    zones: Ints  # [zones, members], channels; padded with -1
    link: Ints  # [pairs], ascending
    phases: Ints  # [pairs], 3 * the first side's phase + the second's; ascending within a link
    ends: Ints  # [pairs, 6], zones: the gap is 0 - 1, and the swing is 2 + 3 - 4 - 5
    noise: Floats  # [pairs, 2], the variance that meters' errors add to a step of the gap and of the swing
    share: Floats  # [pairs, 2], the gap's variance over the swing's, when open and when closed
    doubt: Floats  # [pairs, 2], the standard deviation of each share's logarithm
    prior: Floats  # [pairs], log chance of being the right pair of its link and phases
    renaming_prior: Floats  # [links, renamings]

    @cached_property
    def _members(self) -> tuple[Ints, sparse.csr_array]:
        """The channels in any zone, and [zones, those channels] with a 1 for each member."""
        channels = np.unique(self.zones[self.zones >= 0])
        return channels, weighted_sums(np.searchsorted(channels, self.zones), self.zones >= 0, len(channels))

    @property
    def is_head(self) -> Flags:
        """[pairs]: between a feeder's start and its busbar. The swing is then that along the feeder."""
        return self.ends[:, 0] == self.ends[:, 4]

    def among(self, links: slice) -> Flags:
        """[pairs]: those of these links."""
        return (self.link >= links.start) & (self.link < links.stop)

    def busbars(self, pairs: Ints) -> Ints:
        """The zones that stand for a busbar in these pairs."""
        return np.union1d(self.ends[pairs, 5], self.ends[pairs[~self.is_head[pairs]], 4])

    def only(self, pairs: Flags) -> "Gaps":
        """These pairs, and the zones that they use."""
        used, ends = np.unique(np.append(self.ends[pairs], len(self.zones) - 1), return_inverse=True)
        per_pair = {
            name: getattr(self, name)[pairs]
            for name in ("link", "phases", "noise", "share", "doubt", "prior")
        }
        return replace(self, zones=self.zones[used], ends=ends[:-1].reshape(-1, 6), **per_pair)

    def zone_voltage(self, voltage: Floats, usable: Flags) -> Floats:
        """[zones, rows], from [channels, rows]."""
        channels, members = self._members
        voltage = voltage[channels]
        seen = ~np.isnan(voltage) & usable[channels, None]
        count = members @ seen.astype(np.float32)
        return (members @ np.where(seen, voltage, np.float32(0))) / np.where(count > 0, count, np.nan)

    def steps(self, zone_voltage: Floats, add_up: Callable[[Floats], Floats]) -> Steps:
        """`add_up` sums [pairs, rows - lag] into [pairs, spans]."""
        seen = ~np.isnan(zone_voltage)
        known, length = np.where(seen, zone_voltage, np.float32(0)), zone_voltage.shape[1] - self.lag
        total, count = (
            sum(part[:, k : k + length] for k in range(self.lag)) for part in (known, seen.astype(np.float32))
        )
        step, ends = (
            zone_voltage[:, self.lag :] - total / np.where(count > 0, count, np.nan),
            self.ends,
        )
        gap = step[ends[:, 0]] - step[ends[:, 1]]
        swing = step[ends[:, 2]] + step[ends[:, 3]] - step[ends[:, 4]] - step[ends[:, 5]]
        missing = np.isnan(gap + swing)
        gap[missing], swing[missing] = 0, 0
        return Steps(add_up((~missing).astype(np.float32)), add_up(gap * gap), add_up(swing * swing))

    def true_swing(self, steps: Steps) -> Floats:
        """[pairs, spans]: its variance less the meters' own. A faint one must not make a head look open."""
        noise = self.noise[:, [1]]
        least = np.where(self.is_head[:, None], noise, 0.2 * noise)
        return np.maximum(steps.swing / np.maximum(steps.count, 1) - noise, least)

    def closed_odds(self, steps: Steps) -> Floats:
        """[pairs, spans]: the log likelihood ratio of closed to open."""
        count, noise = np.maximum(steps.count, 1), self.noise
        swing = self.true_swing(steps)
        seen = np.log(np.maximum(steps.gap / count, 1e-9))
        sampling = 2 * SWITCHES.steps_per_sample / count
        hours = SWITCHES.hourly_doubt**2 * np.minimum(1, 32 / count)
        expected = [np.log(noise[:, [0]] + self.share[:, [state]] * swing) for state in (0, 1)]
        # A gap quieter than a closed one is closed, and one wilder than an open one is open.
        seen = np.clip(seen, expected[1] - 0.5, expected[0] + 0.5)
        scores = []
        for state in (0, 1):
            signal = 1 - noise[:, [0]] * np.exp(-expected[state])
            variance = sampling + (self.doubt[:, [state]] ** 2 + hours) * signal**2 + 0.01
            scores.append(-0.5 * ((seen - expected[state]) ** 2 / variance + np.log(variance)))
        return np.where(steps.count >= 3, scores[1] - scores[0], 0)

    def by_renaming(self, odds: Floats) -> Floats:
        """[links, renamings, spans]: the phases on the two sides need not bear the same names."""
        key = 9 * self.link + self.phases
        by_phases = np.zeros((9 * len(self.renaming_prior), odds.shape[1]))
        if len(key):
            starts = np.flatnonzero(np.diff(key, prepend=-1))
            chances = np.exp(np.clip(odds, -40, 40) + self.prior[:, None])
            by_phases[key[starts]] = np.log(np.add.reduceat(chances, starts, axis=0))
        capped = by_phases.clip(-SWITCHES.most_nats_per_phase, SWITCHES.most_nats_per_phase).reshape(
            -1, 3, 3, odds.shape[1]
        )
        return capped[:, np.arange(3), RENAMINGS].sum(axis=2) + self.renaming_prior[:, :, None]

    def renaming_odds(self, steps: Steps) -> Floats:
        """[links, renamings], from one span: which phases meet, if the link is closed."""
        return self.by_renaming(self.closed_odds(steps))[:, :, 0]

    def link_odds(self, odds: Floats) -> Floats:
        """[links, spans]: the log likelihood ratio of closed to open, from that of each pair."""
        return log_sum(self.by_renaming(odds), axis=1)
