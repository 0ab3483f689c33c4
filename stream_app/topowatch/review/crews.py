"""The visit plan for what is in the review now, and the accuracy that the crews' answers show."""

from dataclasses import replace

from topowatch.review.decisions import Decision, not_undone
from topowatch.review.standing import WAITING
from topowatch.review.store import ReviewStore
from topowatch.review.values import is_decided, is_group
from topowatch.review.visit_plan import AUDIT, Visit, audit_visit, finding_visits
from topowatch_core.scoring.intervals import Share

AUDITED_FIELDS = ("phase", "feeder", "transformer")


def planned(store: ReviewStore, areas: list[str]) -> list[Visit]:
    """For these areas. The random sample is the fleet's, less the meters that a crew has seen."""
    naming = [visit for area in areas for visit in store.naming_visits(area)]
    waiting = [
        replace(s.alert, area=area, before=s.before, after=s.proposal)
        for area in areas
        for s in store.standings(area)
        if s.status in WAITING
    ]
    left = [visit for visit in sample(store) if visit.area in areas and not _sightings(store, visit)]
    return [*naming, *finding_visits(waiting), *left]


def sample(store: ReviewStore) -> list[Visit]:
    return [audit_visit(meter.area, meter.name) for meter in store.drawn(AUDIT)]


def measured(store: ReviewStore) -> tuple[Share, dict[str, Share]]:
    """How much of the random sample has been visited, and by field how often the voltages were right."""
    visited, right = Share(0, 0), dict.fromkeys(AUDITED_FIELDS, Share(0, 0))
    for visit in sample(store):
        sightings = _sightings(store, visit)
        visited += Share(bool(sightings), 1)
        for field, decision in sightings.items():
            said = decision.observed or ""
            is_named = (
                is_decided(said) and not is_group(said)
                if field == "phase"
                else store.area_of(field, said) is not None
            )
            right[field] += Share(said == decision.value, 1) if is_named else Share(0, 0)
    return visited, right


def _sightings(store: ReviewStore, visit: Visit) -> dict[str, Decision]:
    """The first of each field: by a second visit, the monitor has been told the answer."""
    standings = store.standings(visit.area)
    own = (s for s in standings if s.alert.subject == visit.subject and s.alert.field in AUDITED_FIELDS)
    seen = [d for standing in own for d in not_undone(standing.history) if d.action == "confirm"]
    return {d.field: d for d in sorted(seen, key=lambda decision: decision.decided_at, reverse=True)}
