"""Whether a link is closed shows in the gap between the voltages on its two sides.

A *zone* is a few neighbouring channels of one feeder and phase. Nobody records where on a feeder a
switch sits, so every pair of zones across a link is a candidate. Where the link is closed, the right
pair's gap is small and holds still. The yardstick is the *swing*: the drop that both take against the
busbar. At a feeder's head the gap is from its start to the busbar, and the swing is the drop along it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from topowatch_core.numerics import Flags, Floats, Ints
from topowatch_core.prediction.neighbours import weighted_sums

OPEN, CLOSED = 0, 1
"""The columns of what is known by state."""
_PER_PAIR = "link", "phases", "noise", "share", "doubt", "level", "spread", "prior"


@dataclass(frozen=True)
class Gaps:
    lag: int
    """A *step* is a reading less the mean of so many rows before it."""
    zones: Ints  # [zones, members], channels; padded with -1
    scatter: Floats  # [zones, 2], the variance that members' disagreement usually gives a step and a level
    link: Ints  # [pairs], ascending
    phases: Ints  # [pairs], 3 * the first side's phase + the second's; ascending within a link
    ends: Ints  # [pairs, 6], zones: the gap is 0 - 1, and the swing is 2 + 3 - 4 - 5
    noise: Floats  # [pairs, 2], the variance that meters' errors add to a step of the gap and of the swing
    share: Floats  # [pairs, states], the variance of the gap's steps over the swing's
    doubt: Floats  # [pairs, states], the standard deviation of each share's logarithm
    level: Floats  # [pairs, states], the gap's mean; when open, less the gap between the busbars
    spread: Floats  # [pairs, states], the variance of that mean over a few hours
    prior: Floats  # [pairs], log chance of being the right pair of its link and phases
    renaming_prior: Floats  # [links, renamings]

    @cached_property
    def members(self) -> tuple[Ints, sparse.csr_array]:
        """The channels in any zone, and [zones, those channels] with a 1 for each member."""
        channels = np.flatnonzero(np.bincount(self.zones[self.zones >= 0]))
        return channels, weighted_sums(np.searchsorted(channels, self.zones), self.zones >= 0, len(channels))

    @cached_property
    def is_head(self) -> Flags:
        """[pairs]: between a feeder's start and its busbar."""
        return self.ends[:, 0] == self.ends[:, 4]

    def busbars(self, pairs: Ints) -> Ints:
        """The zones that stand for a busbar in these pairs."""
        return np.union1d(self.ends[pairs, 5], self.ends[pairs[~self.is_head[pairs]], 4])

    def only(self, pairs: Flags | Ints) -> "Gaps":
        """These pairs, and the zones that they use."""
        used, ends = np.unique(self.ends[pairs], return_inverse=True)
        per_pair = {name: getattr(self, name)[pairs] for name in _PER_PAIR}
        zones, scatter = self.zones[used], self.scatter[used]
        return replace(self, zones=zones, scatter=scatter, ends=ends.reshape(-1, 6), **per_pair)

    def updated(self, new: "Gaps", links: Flags) -> "Gaps":
        """With the pairs of `new` in place of those of these [links]."""
        names = *_PER_PAIR, "zones", "scatter"
        joined: dict[str, Any] = {name: np.concatenate([vars(self)[name], vars(new)[name]]) for name in names}
        both = replace(
            self,
            ends=np.concatenate([self.ends, new.ends + len(self.zones)]),
            renaming_prior=np.where(links[:, None], new.renaming_prior, self.renaming_prior),
            **joined,
        )
        kept = np.flatnonzero(np.append(~links[self.link], links[new.link]))
        return both.only(kept[np.argsort(both.link[kept], kind="stable")])
