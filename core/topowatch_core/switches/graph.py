"""The links of an area that need watching."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.network.arrangement import Arrangement
from topowatch_core.network.districts import Arrangements, District, find_districts
from topowatch_core.network.layout import Layout
from topowatch_core.numerics import Flags, Ints


class LinkGraph:
    """All links in order, and each district's share. A feeder with one way in needs no watching."""

    def __init__(self, layout: Layout, metered: list[str], live: list[str]) -> None:
        self.layout, self.metered, self.live = layout, metered, live
        self.districts = find_districts(layout, set(metered), set(live))
        self.ends: list[tuple[str, str]] = []
        self.slices = []
        for district in self.districts:
            own = district.links if len(district.switches) > 1 or not district.sources else []
            self.slices.append(slice(len(self.ends), len(self.ends) + len(own)))
            self.ends += own
        self.district_of = np.repeat(
            np.arange(len(self.slices)), [own.stop - own.start for own in self.slices]
        )
        self.is_head = np.array([b in layout.transformers for _, b in self.ends], bool)
        self._joined: tuple[Arrangement | None, Flags] = None, np.empty(0, bool)

    @classmethod
    def of(cls, estimate: Estimate, sites: Flags, earlier: "LinkGraph | None") -> "LinkGraph":
        """Between the feeders on which these channels are. It is the `earlier` one if that still holds."""
        beliefs, layout = estimate.beliefs, estimate.layout
        places = set(zip(beliefs.transformer[sites], beliefs.feeder[sites], strict=True))
        metered = sorted({feeder for _, feeder in places} & estimate.arrangement.circuits.keys())
        unnamed = {transformer for transformer, feeder in places if feeder not in layout.feeders}
        live = sorted({*metered, *(node for name in unnamed for node in layout.heads.get(name, ()))})
        if earlier and (earlier.layout.digest, earlier.metered, earlier.live) == (
            layout.digest,
            metered,
            live,
        ):
            return earlier
        return cls(layout, metered, live)

    def joined(self, estimate: Estimate) -> Flags:
        """[links], as now believed."""
        if self._joined[0] is not estimate.arrangement:
            pairs = zip(self.districts, self.slices, strict=True)
            states = (
                options(estimate, district).joined[0] for district, own in pairs if own.stop > own.start
            )
            self._joined = estimate.arrangement, np.concatenate([np.empty(0, bool), *states])
        return self._joined[1]

    def rearranged(self, arrangement: Arrangement) -> Ints:
        """[links]: the interval in which a switch last moved on the circuit of either side, or 0."""
        moments = ([0, *arrangement.switchings(a), *arrangement.switchings(b)] for a, b in self.ends)
        return np.array(list(map(max, moments)), int)

    def on_loop(self, estimate: Estimate) -> Flags:
        """[links]: closed switches may join its sides another way, without passing a transformer."""
        circuit, looped = estimate.arrangement.circuit, estimate.arrangement.looped()
        links = zip(self.ends, self.joined(estimate), strict=True)
        return np.array(
            [circuit(a) == circuit(b) and (not joined or circuit(a) in looped) for (a, b), joined in links],
            bool,
        )

    def around(self, estimate: Estimate, links: Ints) -> set[str]:
        """The feeders and bars on the circuits at both sides of these links."""
        arrangement = estimate.arrangement
        circuits = {arrangement.circuit(node) for link in links for node in self.ends[link]}
        return {node for node, circuit in arrangement.circuits.items() if circuit in circuits}


def options(estimate: Estimate, district: District) -> Arrangements:
    """The district's arrangements, of which the first is the one believed."""
    return district.around(tuple(estimate.arrangement.closed[switch] for switch in district.switches))
