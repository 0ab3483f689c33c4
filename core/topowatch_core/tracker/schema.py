"""The tracker's part of a monitor's state: every key, type and shape. This is the stored format.

Moments are intervals since 1970 unless they say otherwise. The arrays of the model are there once a pass has
fitted them, and those of the links if there are switches to watch.
"""

from msgspec import Struct

from topowatch_core.alerts import Kind
from topowatch_core.estimate.holds import Reason
from topowatch_core.state.schema import BYTE, FLAG, FLOAT32, FLOAT64, INT8, INT32, INT64, TEXT, Array
from topowatch_core.topology import NameBasis

DOCUMENTS = {name: Array(BYTE, (name,)) for name in ("progress", "conclusions", "ledger", "records")}
"""JSON, of the types below."""

_CHANNELS = ("channels",)
BELIEFS = {
    "channel.transformer": Array(TEXT, _CHANNELS),
    "channel.feeder": Array(TEXT, _CHANNELS),
    "channel.phase": Array(INT8, _CHANNELS),
    "channel.transformer_confidence": Array(FLOAT64, _CHANNELS),
    "channel.feeder_confidence": Array(FLOAT64, _CHANNELS),
    "channel.phase_confidence": Array(FLOAT64, _CHANNELS),
    "channel.epistemic": Array(FLOAT64, _CHANNELS),
    "channel.aleatoric": Array(FLOAT64, _CHANNELS),
    "channel.since": Array(INT64, _CHANNELS),
    "channel.steady": Array(FLAG, _CHANNELS),
    "channel.rephased": Array(FLAG, _CHANNELS),
    "channel.moved": Array(FLAG, _CHANNELS),
    "channel.event": Array(TEXT, _CHANNELS),
    "channel.depth": Array(FLOAT64, _CHANNELS),
    "channel.beside_busbar": Array(FLAG, _CHANNELS),
    "channel.outsider": Array(FLAG, _CHANNELS),
}

_SURVEYED, _MODELLED = ("surveyed channels",), ("modelled channels",)
MODEL = {
    "sampling.stride": Array(INT64),
    "sampling.delay": Array(INT64, _SURVEYED),
    "sampling.period": Array(INT64, _SURVEYED),
    "sampling.width": Array(INT64, _SURVEYED),
    "sampling.moment": Array(FLOAT32, _SURVEYED),
    "sampling.quarter": Array(INT64),
    "baseline.centre": Array(FLOAT32, _SURVEYED),
    "baseline.weight": Array(FLOAT32, _SURVEYED),
    "baseline.transformer": Array(INT64, _SURVEYED),
    "baseline.wander": Array(FLOAT64),
    "baseline.deepest_dip": Array(FLOAT32, _SURVEYED),
    "baseline.resolution": Array(FLOAT32, _SURVEYED),
    "neighbours.is_site": Array(FLAG, _MODELLED),
    "neighbours.transformer": Array(INT64, _MODELLED),
    "neighbours.fill_donors": Array(INT32, (*_MODELLED, "fill donors"), index_into="modelled channels"),
    "neighbours.fill_weights": Array(FLOAT32, (*_MODELLED, "fill donors")),
    "neighbours.members": Array(INT32, ("clusters", "cluster members")),
    "predictions.donors": Array(INT32, ("series", "donors"), index_into="modelled channels"),
    "predictions.weights": Array(FLOAT32, ("series", "donors")),
    "predictions.memory": Array(FLOAT32, ("series",)),
    "predictions.error": Array(FLOAT32, ("series",)),
    "places.of_channel": Array(INT64, _MODELLED),
    "places.since": Array(INT64, _MODELLED),
    "places.transformer": Array(TEXT, ("places",)),
    "places.feeder": Array(TEXT, ("places",)),
    "places.phase": Array(INT64, ("places",), index_into=3),
}

MODEL_DEFAULTS = {"sampling.quarter": -1}
"""For the arrays that a state of this version may lack."""

LINKS = {
    "links.graph": Array(TEXT),
    "links.metered": Array(TEXT, ("metered feeders",)),
    "links.fed_by": Array(TEXT, ("metered feeders",)),
    "links.live": Array(TEXT, ("live nodes",)),
    "links.since": Array(INT64, ("links",)),
    "links.placed": Array(INT64, ("zoned channels",)),
    "gaps.lag": Array(INT64),
    "gaps.zones": Array(INT64, ("zones", "zone members")),
    "gaps.scatter": Array(FLOAT64, ("zones", 2)),
    "gaps.link": Array(INT64, ("pairs",), index_into="links"),
    "gaps.phases": Array(INT64, ("pairs",), index_into=9),
    "gaps.ends": Array(INT64, ("pairs", 6), index_into="zones"),
    "gaps.noise": Array(FLOAT64, ("pairs", 2)),
    "gaps.share": Array(FLOAT64, ("pairs", 2)),
    "gaps.doubt": Array(FLOAT64, ("pairs", 2)),
    "gaps.level": Array(FLOAT64, ("pairs", 2)),
    "gaps.spread": Array(FLOAT64, ("pairs", 2)),
    "gaps.prior": Array(FLOAT64, ("pairs",)),
    "gaps.renaming_prior": Array(FLOAT64, ("links", 6)),
}


class Strict(Struct, forbid_unknown_fields=True):
    pass


class SavedHold(Strict):
    reason: Reason
    scope: str
    until: int
    onset: int
    rival: int
    lead_needed: float
    doubt: float = 0.0


class Progress(Strict):
    first: int
    today: int
    last_survey: int
    next_survey: int
    backlog: tuple[int, int] | None
    holds: list[SavedHold]
    has_last_look: bool = False


class SavedSwitch(Strict):
    closed: bool
    confidence: float
    established: bool
    changed: int


class SavedTally(Strict):
    closed: bool | None
    nats: float
    onset: int
    confidence: float


class SavedNames(Strict):
    basis: NameBasis
    certainty: float
    placeholders: tuple[str, ...]


class Conclusions(Strict):
    switches: dict[str, SavedSwitch]
    tallies: dict[str, SavedTally]
    supply: dict[str, str]
    phase_names: dict[str, SavedNames]
    laterals: dict[str, int]


class SavedAlert(Strict):
    kind: Kind
    area: str
    subject: str
    field: str
    before: str
    after: str
    changed_at: int  # epoch seconds, like the other times here
    detected_at: int
    confidence: float
    group: str
    changed_from: int | None
    changed_until: int | None
    recurrence: int
    expected: bool
    recorded: str
    observed: str


class SavedLedger(Strict):
    alerts: list[SavedAlert]
    withdrawn: list[str]


class Records(Strict):
    checksum: int
    """Of all the records in force."""
    subjects: dict[str, tuple[int, int]]
    """A checksum of each one's record, and when that last changed."""
