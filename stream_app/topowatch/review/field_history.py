"""All that is said about one field of one record, and what follows for it.

What a crew saw outranks all else, until the grid changes or the record is edited to a third value.
"""

from topowatch.review.decisions import Decision, sighting_order
from topowatch.review.standing import CORRECTING, WAITING, Correction, Standing
from topowatch.review.states import MeterState, SwitchState
from topowatch.review.values import as_groups, is_decided, is_group
from topowatch_core.alerts import CHANGE_KINDS, Alert


class FieldHistory:
    def __init__(
        self,
        chain: list[Standing],
        latest: list[Standing],
        withdrawn: set[str],
        state: MeterState | SwitchState | None,
        as_of: int,
    ) -> None:
        """`chain` is in order of detection, and `latest` is its last finding. `state` is as of `as_of`."""
        self._chain, self._withdrawn, self._as_of = chain, withdrawn, as_of
        self._latest = {standing.id for standing in latest}
        self._field = field = chain[0].alert.field
        self._recorded = state.compared(field)[0] if state else None
        self._observed = state.compared(field)[1] if state else ""
        self._record_date = state.valid_from if state else None
        self._unnamed = field == "phase" and not (isinstance(state, MeterState) and state.is_named)
        # An alert is also withdrawn when the record catches up with it. Its change has still happened.
        self._told = [
            standing
            for standing in chain
            if standing.status != "rejected"
            and (standing.id not in withdrawn or standing.alert.after == self._observed)
        ]

    def settle(self) -> Correction | None:
        for standing in self._chain:
            self._compare_with_record(standing)
        self._close_overtaken()
        for standing in self._chain:
            if standing.id in self._withdrawn and not self._outlives_withdrawal(standing):
                standing.close("The monitor has withdrawn this alert.")
        decided = [(s.decision, s) for s in self._chain if s.decision and s.status in CORRECTING]
        decision, first = max(decided, key=_rank, default=(None, None))
        for standing in self._chain:
            if decision and first and standing is not first:
                self._yield_to(standing, first, decision)
            is_against_crew = first is not None and first.seen not in ("", standing.proposal)
            if standing.status in WAITING and not is_against_crew and self._is_in_record(standing):
                standing.close("The record says the same now, so there is nothing to correct.")
        return self._correction(first, decision) if first and decision else None

    def _compare_with_record(self, standing: Standing) -> None:
        alert, decision = standing.alert, standing.decision
        standing.recorded, standing.unnamed = self._recorded, self._unnamed
        # A confirmation elsewhere can rename the phases, so today's letters outrank those in the alert.
        is_current = standing.id in self._latest and self._as_of >= alert.detected_at
        is_renamed = self._field == "phase" and is_current and is_decided(self._observed)
        value = self._observed if is_renamed or standing.is_visit else alert.after
        standing.proposal = as_groups(value) if self._unnamed else value
        if standing.is_visit and not decision:
            standing.close("This was undone.")
        elif standing.status in WAITING and standing.proposal != standing.after:
            standing.reason = f"Since this alert the voltages have come to say {standing.proposal}."
        elif decision and standing.status in CORRECTING:
            self._check_decision(standing, decision)

    def _check_decision(self, standing: Standing, decision: Decision) -> None:
        """Nothing is exported but what was decided on, and never over a newer edit of the record."""
        expected = (None, "", decision.recorded, standing.alert.before, standing.value)
        if standing.value != decision.value and not (self._unnamed or is_group(decision.value)):
            standing.status = "open"
            standing.reason = f"{decision.value} was accepted, but the voltages now say {standing.value}."
        elif decision.recorded is not None and self._recorded not in expected:
            standing.close(f"The record has been edited to {self._recorded} since this was decided.")

    def _close_overtaken(self) -> None:
        for index, earlier in enumerate(self._told):
            later = next((s for s in self._told[index + 1 :] if self._overtakes(s.alert, earlier)), None)
            if later is None or earlier.status == "closed":
                continue
            is_return = later.alert.after == earlier.alert.before
            # There and back again leaves nothing to correct, unless the way there may have reached the GIS.
            is_in_order = self._recorded in (None, "", later.alert.after) or self._unnamed
            if is_return and is_in_order and earlier.status in WAITING and not later.decision:
                later.close("This only undoes an earlier alert, so there is nothing to correct.", earlier.id)
            reason = "The grid has undone this." if is_return else "A later alert has overtaken this."
            earlier.close(reason, later.id)

    def _overtakes(self, later: Alert, earlier: Standing) -> bool:
        decision = earlier.decision
        if decision and earlier.seen:
            is_other = later.after != earlier.seen or self._unnamed
            return later.kind in CHANGE_KINDS and is_other and _is_after(later, decision)
        # Under version 1, accepting an alert that had closed itself brought it back.
        is_revived = decision is not None and decision.version == 1 and not _is_after(later, decision)
        return later.after != earlier.alert.after and not is_revived

    def _outlives_withdrawal(self, standing: Standing) -> bool:
        if standing.status == "accepted":
            return self._recorded == standing.value
        return standing.status not in WAITING

    def _yield_to(self, standing: Standing, first: Standing, decision: Decision) -> None:
        """Only one value can hold for the record."""
        if standing.value == first.value:
            if first.seen and standing.status in WAITING:
                standing.status, standing.decision, standing.related = "confirmed", decision, first.id
                standing.reason = "A crew has seen the same."
        elif first.seen:
            seen = f"A crew saw {self._field.replace('_', ' ')} {first.seen}"
            if standing.status in WAITING and _is_after(standing.alert, decision):
                standing.reason, standing.related = f"{seen}, and that stays in the exports.", first.id
            elif standing.status in (*WAITING, *CORRECTING):
                standing.close(f"{seen}, which outranks this.", first.id)
        elif standing.status in CORRECTING:
            standing.close(f"{first.value} was accepted later.", first.id)

    def _is_in_record(self, standing: Standing) -> bool:
        """An earlier correction may still be on its way to the GIS, unless the record is newer."""
        is_exported = any(
            s.decision
            and s.decision.action in ("accept", "confirm")
            and s.decision.value != standing.proposal
            and (self._record_date or 0) <= s.alert.detected_at < standing.alert.detected_at
            for s in self._chain
        )
        is_current = self._as_of >= standing.alert.detected_at
        return is_current and not is_exported and self._recorded == standing.proposal != ""

    def _correction(self, standing: Standing, decision: Decision) -> Correction:
        alert = standing.alert
        changes = [s.alert for s in self._told if s.alert.kind in CHANGE_KINDS]
        seen_at = decision.seen_at or decision.as_of
        if standing.crew_differs and not (changes and changes[-1].after == standing.seen):
            return Correction(standing, decision, standing.value, seen_at)
        confidence = None if standing.is_visit else alert.confidence
        if changes:
            # Inside a gap, the new value is sure only from the gap's end.
            since = changes[-1].changed_until or changes[-1].changed_at
            return Correction(standing, decision, standing.value, since, changes[-1].changed_at, confidence)
        if not standing.is_visit:
            watched_from = alert.changed_at if standing.seen else None
            return Correction(standing, decision, standing.value, watched_from, None, confidence)
        # The day of the visit would void the row's other fields for all the time before it.
        is_borne_out = decision.observed == standing.seen
        return Correction(standing, decision, standing.value, None if is_borne_out else seen_at)


def _rank(pair: tuple[Decision, Standing]) -> tuple:
    decision, standing = pair
    return bool(standing.seen), sighting_order(decision), standing.id == decision.alert_id


def _is_after(alert: Alert, decision: Decision) -> bool:
    """Without the time of a visit, all that was not known at the decision may have come after it."""
    if decision.seen_at is not None and alert.kind in CHANGE_KINDS:
        return (alert.changed_until or alert.changed_at) > decision.seen_at
    return alert.detected_at > decision.as_of
