"""Holds a replay of planted readings against what was planted, and one period against another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from topowatch.trial.planting import FIELDS, Planting, Splice
from topowatch.trial.reference import Place, Reference, by_meter, place_of
from topowatch_core import Alert, AreaRecords, Topology
from topowatch_core.alerts import CHANGE_KINDS, standing
from topowatch_core.scoring.intervals import Share
from topowatch_core.scoring.placement import best_names


@dataclass(frozen=True, slots=True)
class PlantedChange:
    area: str
    meter_id: str
    field: str
    planted_at: int  # epoch seconds
    hours: float | None
    """Until the alert that names the new place; None if none came."""


@dataclass(frozen=True, slots=True)
class Outcome:
    changes: list[PlantedChange]
    spoilt_reported: dict[str, Share]  # by field
    hidden_recovered: dict[str, Share]
    others: list[Alert]
    """Changes and mismatches that were not planted, and that the untouched readings do not raise.

    One that was withdrawn counts too: a crew may have gone out.
    """


class Names:
    """Where records give none, two replays may name the same phases and feeders differently."""

    def __init__(self, pairs: Collection[tuple[Place, Place]]) -> None:
        """Each pair is one meter, in the first replay and in the second."""
        tallies: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
        for first, second in pairs:
            if first.transformer == second.transformer:
                tallies["feeder", ""].update(filter(all, [(first.feeder, second.feeder)]))
                tallies["phase", first.transformer].update(
                    filter(all, zip(first.phases, second.phases, strict=True))
                )
        self._names = {key: best_names(tally) for key, tally in tallies.items() if tally}

    def in_second(self, place: Place) -> Place:
        feeders, phases = (self._names.get(key, {}) for key in (("feeder", ""), ("phase", place.transformer)))
        renamed = tuple(phases.get(phase, phase) for phase in place.phases)
        return Place(place.transformer, feeders.get(place.feeder, place.feeder), renamed)


def judge(
    records: AreaRecords,
    reference: Reference,
    planting: Planting,
    splices: Sequence[Splice],
    topology: Topology,
    alerts: Sequence[Alert],
    usual: Sequence[Alert],
) -> Outcome:
    """For one of the planting's replays. `usual` are the alerts of the untouched readings."""
    ids, channels = [meter.meter_id for meter in records.meters], by_meter(topology)
    found = {k: place_of(channels[ids[k]]) for k in reference.places}
    moved = {splice.meter for splice in splices}
    names = Names([(place, found[k]) for k, place in reference.places.items() if k not in moved])
    about: dict[str, list[Alert]] = defaultdict(list)
    for alert in sorted(alerts, key=lambda alert: alert.detected_at):
        about[alert.subject].append(alert)
    explained, stands = set[str](), {alert.id for alert in standing(alerts)}

    def telling(meter: int, kinds: Collection[str], field: str, place: Place, since: int = 0) -> list[Alert]:
        there = names.in_second(place)
        values = {
            "phase": {"".join(there.phases)},
            "feeder": {there.feeder, *reference.joined.get(place.feeder, ())},
            "transformer": {there.transformer},
        }
        # Where no record names the feeders, any of the right transformer's groups tells that transformer.
        unnamed = f"{there.transformer} group " if field != "feeder" else ()
        right = [
            a
            for a in about[ids[meter]]
            if a.kind in kinds and a.detected_at >= since
            if a.after in values.get(a.field, ()) or (a.field == "feeder" and a.after.startswith(unnamed))
        ]
        explained.update(alert.id for alert in right)
        return [
            alert for alert in right if alert.id in stands and (alert.field == "phase") == (field == "phase")
        ]

    changes = []
    for splice in splices:
        told = telling(splice.meter, CHANGE_KINDS, splice.field, splice.place, splice.at)
        hours = round((told[0].detected_at - splice.at) / 3600, 2) if told else None
        changes.append(PlantedChange(records.area, ids[splice.meter], splice.field, splice.at, hours))
    reported = dict.fromkeys(FIELDS, Share(0, 0))
    for meter, field in planting.spoilt.items():
        reported[field] += Share(bool(telling(meter, ["record_mismatch"], field, reference.places[meter])), 1)
    hidden = [(reference.places[k], found[k]) for k in planting.hidden]
    recovered = {field: _alike(hidden, names, field, blank_counts=True) for field in FIELDS[:2]}

    # A splice takes a meter to its donor's service transformer too.
    explained.update(a.id for k in moved for a in about[ids[k]] if a.field == "service_transformer")
    expected = {(alert.kind, alert.subject, alert.field) for alert in usual}
    others = [
        a
        for a in alerts
        if a.kind not in ("data_quality", "withdrawal")
        and a.id not in explained
        and (a.kind, a.subject, a.field) not in expected
    ]
    return Outcome(changes, reported, recovered, others)


def agreement(
    first: Topology, second: Topology, changed: Collection[str], switched: Collection[str] = ()
) -> dict[str, Share]:
    """By field, of the meters that both periods place.

    `changed` are the meters that moved in between, and `switched` the feeders whose supply may have.
    """
    earlier, later = by_meter(first), by_meter(second)
    pairs = [(place_of(earlier[meter]), place_of(later[meter])) for meter in earlier if meter not in changed]
    names = Names(pairs)
    comparable = {
        # Unnamed phases mean the same only within a transformer.
        "phase": [(one, other) for one, other in pairs if one.transformer == other.transformer],
        "feeder": pairs,
        "transformer": [(one, other) for one, other in pairs if one.feeder not in switched],
    }
    return {field: _alike(comparable[field], names, field, blank_counts=False) for field in FIELDS}


def _alike(pairs: Collection[tuple[Place, Place]], names: Names, field: str, blank_counts: bool) -> Share:
    """A meter counts once, with all its terminals. A blank in the second place is a miss, or is left out."""

    def value(place: Place) -> str:
        return "".join(place.phases) if field == "phase" else getattr(place, field)

    values = [(value(names.in_second(first)), value(second)) for first, second in pairs]
    if not blank_counts:
        values = [
            (one, other) for one, other in values if other and (field != "phase" or len(one) == len(other))
        ]
    judged = [one == other for one, other in values if one]
    return Share(sum(judged), len(judged))
