"""Checks what people ask for, and turns it into decisions. Nothing is stored here."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from topowatch.review.decisions import (
    Action,
    Decision,
    DecisionRequest,
    RecordKey,
    Refused,
    Sighting,
    SightingsRequest,
    in_force,
    not_undone,
    stand_in,
    visit_id,
)
from topowatch.review.default_phases import is_default_phase, wrong_defaults
from topowatch.review.findings import Findings
from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import Standing
from topowatch.review.states import MeterState, SwitchState
from topowatch.review.values import FIXED_VALUES, possible_values
from topowatch.review.wording import last_decision, spoken
from topowatch_core.alerts import stable_id

CLOCK_MARGIN_SECONDS = 86_400
"""A visit's time may lie this far ahead, since a sheet may be in another zone."""
MAX_PROBLEMS = 20


class Decider:
    """Serves one request, during which the findings do not change."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._now = findings, datetime.now(UTC)
        self._made: list[Decision] = []
        self._snapshot = cache(findings.snapshot)
        self._stream_time = cache(findings.stream_time)
        self._states = cache(self._states_of)

    def decisions(self, request: DecisionRequest, standings: Sequence[Standing]) -> list[Decision]:
        """A repeat of the last request, as from a double click, gives that request's decisions again."""
        if request.action == "confirm" and len(standings) > 1:
            raise Refused("Confirm one alert at a time, each with what the crew saw.")
        name, note = _named(request.name), request.note.strip()
        revisions = {standings[0].id: request.revision, **request.revisions}
        if strangers := request.revisions.keys() - set(request.alerts):
            raise Refused(f"`revisions` names {min(strangers)}, which is not among `alerts`.")
        values = [self._value(request, standing) for standing in standings]
        stale = [s for s in standings if revisions.get(s.id) not in (None, s.revision)]
        if stale:
            lasts = [self._findings.histories.get(s.id, [None])[-1] for s in standings]
            repeats = [
                last
                for last, value in zip(lasts, values, strict=True)
                if last
                and (last.action, last.name, last.note, last.value) == (request.action, name, note, value)
            ]
            if len(repeats) == len(stale) == len(standings):
                return repeats
            raise self._overtaken(stale)
        for standing, value in zip(standings, values, strict=True):
            self._add(standing, request.action, name, note, value, self._seen_at(request.seen_at, standing))
        for standing in filter(is_default_phase, standings):
            self._decide_on_defaults(standing, name, note)
        return self._made

    def confirmations(self, request: SightingsRequest) -> list[Decision]:
        """A sighting that is on record already, as from a sheet that is sent twice, is not stored again."""
        problems, status = [], 400
        for sighting in request.sightings:
            try:
                self._confirm(sighting, _named(sighting.name.strip() or request.name))
            except Refused as refusal:
                problems.append(str(refusal))
                status = refusal.http_status
        if len(problems) > MAX_PROBLEMS:
            problems[MAX_PROBLEMS:] = [f"And {len(problems) - MAX_PROBLEMS:,} more."]
        if problems:
            raise Refused("\n".join(problems), status if len(problems) == 1 else 400)
        return self._made

    def _decide_on_defaults(self, summary: Standing, name: str, note: str) -> None:
        """Its meters' records are corrected for as long as it stands accepted."""
        decision = in_force([*summary.history, *(d for d in self._made if d.alert_id == summary.id)])
        others, done = self._findings.area_standings[summary.area], {d.alert_id for d in self._made}
        if decision and decision.action in ("accept", "confirm"):
            for alert in wrong_defaults(summary, self._snapshot(summary.area), others):
                own = Standing(alert.id, alert, summary.area, [], recorded=alert.before, proposal=alert.after)
                if own.id not in done:
                    self._add(own, "accept", name, note, alert.after, None)
        else:
            for own in others:
                if own.alert.group == summary.id and own.status == "accepted" and own.id not in done:
                    self._add(own, "undo", name, note, "", None)

    def _confirm(self, sighting: Sighting, name: str) -> None:
        subject, field, note = sighting.subject, sighting.field, sighting.note.strip()
        asset = "switch" if field == "state" else "meter"
        area = self._findings.directory.area_of(asset, subject)
        if area is None:
            raise Refused(f"The records list no {asset} {subject}.", 404)
        state, key = self._states(area)[asset, subject], visit_id(subject, field)
        said = self._about(area, subject, field)
        standing = self._findings.standings.get(key) or Standing(
            key, stand_in(RecordKey(area, subject, field)), area, [], is_visit=True
        )
        standing = replace(standing, recorded=state.compared(field)[0], proposal=state.shown(field))
        value = self._seen_value(
            standing, sighting.value, state.terminals if isinstance(state, MeterState) else 0
        )
        seen_at = self._seen_at(sighting.seen_at, standing)
        if any(made.alert_id == key and made.value != value for made in self._made):
            raise Refused(f"{subject} is given two values for its {spoken(field)}; keep one.")
        last = standing.decision if standing.status == "confirmed" else None
        if last and (last.name, last.note, last.value, last.seen_at) == (name, note, value, seen_at):
            self._made.append(last)
        elif said and sighting.revision not in (None, said[0].revision):
            raise self._overtaken(said[:1])
        else:
            self._add(standing, "confirm", name, note, value, seen_at)

    def _add(
        self, standing: Standing, action: Action, name: str, note: str, value: str, seen_at: int | None
    ) -> None:
        alert, undoes = standing.alert, ""
        if standing.is_visit and action not in ("confirm", "undo"):
            raise Refused(f"{alert.subject} has no such alert; its confirmation can only be undone.")
        if action == "undo":
            # Two alerts for one finding share their decisions, and each undo takes back another.
            left = not_undone([*standing.history, *(made for made in self._made if made.undoes)])
            if not left:
                raise Refused(f"There is no decision to undo for {alert.subject}.", 409)
            undoes = left[-1].id
        revision = len(self._findings.histories.get(standing.id, ())) + 1
        self._made.append(
            Decision(
                # The same on any worker, so that a request that reaches two of them is one decision.
                id=stable_id(standing.id, revision, action, name, note, value, seen_at),
                alert_id=standing.id,
                revision=revision,
                action=action,
                name=name,
                note=note,
                decided_at=self._now,
                value=value,
                recorded=standing.recorded,
                observed=standing.proposal,
                undoes=undoes,
                as_of=self._stream_time(standing.area),
                seen_at=seen_at if action == "confirm" else None,
                alert=None if standing.is_visit else alert,
                record=RecordKey(standing.area, alert.subject, alert.field) if standing.is_visit else None,  # type: ignore[arg-type]
            )
        )

    def _value(self, request: DecisionRequest, standing: Standing) -> str:
        given = request.value.strip()
        if request.action == "confirm":
            return self._seen_value(standing, given, len(standing.alert.after))
        if request.action != "accept":
            return ""
        if (
            given.casefold() not in ("", standing.proposal.casefold())
            and standing.alert.kind != "data_quality"
        ):
            raise Refused(
                f"Accepting takes {standing.proposal}. To record {given}, confirm it from the field."
            )
        return standing.proposal

    def _seen_value(self, standing: Standing, value: str, terminals: int) -> str:
        """As a record would hold it. A slip must not give the monitor a place that does not exist."""
        alert, value = standing.alert, value.strip()
        if alert.kind == "data_quality":
            return ""
        snapshot = self._snapshot(standing.area)
        known = possible_values(alert.field, terminals) or (snapshot.names(alert.field) if snapshot else [])
        if value in known or self._findings.directory.area_of(alert.field, value) is not None:
            return value
        alike = [one for one in known if one.casefold() == value.casefold()]
        if len(alike) == 1:
            return alike[0]
        if not value or alert.field in FIXED_VALUES:
            choices = f": one of {', '.join(known)}" if alert.field in FIXED_VALUES else ""
            raise Refused(f"Give the {spoken(alert.field)} that the crew saw at {alert.subject}{choices}.")
        if known:
            raise Refused(f"The records have no {spoken(alert.field)} {value}, as given for {alert.subject}.")
        return value

    def _seen_at(self, given: datetime | None, standing: Standing) -> int | None:
        if given is None:
            return None
        latest = max(self._now.timestamp(), self._stream_time(standing.area)) + CLOCK_MARGIN_SECONDS
        if not 0 < given.timestamp() <= latest:
            raise Refused(f"The visit to {standing.alert.subject} cannot have been on {given.date()}.")
        return int(given.timestamp())

    def _overtaken(self, stale: Sequence[Standing]) -> Refused:
        alert = stale[0].alert
        said = [d for s in self._about(stale[0].area, alert.subject, alert.field) for d in s.history]
        what = f" ({last_decision(max(said, key=lambda d: d.decided_at))})" if said else ""
        more = f" and on {len(stale) - 1:,} more" if len(stale) > 1 else ""
        return Refused(f"Someone has decided on {alert.subject}{what}{more} meanwhile. Look again.", 409)

    def _about(self, area: str, subject: str, field: str) -> list[Standing]:
        standings = self._findings.area_standings.get(area, ())
        return [s for s in standings if s.alert.subject == subject and s.alert.field == field]

    def _states_of(self, area: str) -> dict[tuple[str, str], MeterState | SwitchState]:
        snapshot: Snapshot | None = self._snapshot(area)
        assert snapshot is not None
        return {
            **{("meter", meter.meter_id): meter for meter in snapshot.meters},
            **{("switch", switch.switch_id): switch for switch in snapshot.switches},
        }


def _named(name: str) -> str:
    if not name.strip():
        raise Refused("Give your name, so that others can see who decided.")
    return name.strip()
