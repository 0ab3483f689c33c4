"""Puts a transformer's phase groups, their number, their names and the records together."""

import numpy as np

from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.estimate.beliefs import PhaseNames
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.naming import Witnesses, name_groups, placeholders, renaming_between
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.phase_count import count_phases
from topowatch_core.identification.phases import group_phases
from topowatch_core.identification.signals import Signals
from topowatch_core.identification.timing import beyond_lag
from topowatch_core.methods.interface import ChannelMethod
from topowatch_core.network.wiring import per_meter_posterior
from topowatch_core.numerics import one_hot, softmax
from topowatch_core.quick_numpy import median, percentile


def find_phases(signals: Signals, method: ChannelMethod | None) -> Placement | None:
    estimate, channels, landmarks = signals.estimate, signals.channels, signals.landmarks
    beliefs, register = estimate.beliefs, estimate.register
    # Where much has just changed, neither records nor earlier answers speak for the present.
    fresh = np.isin(beliefs.feeder[channels], list(estimate.laterals))
    speaks = estimate.record_speaks(beliefs.rephased, signals.history.stop)
    all_recorded, known = np.where(speaks, register.phase, -1), beliefs.phase[channels]
    recorded = np.where(fresh, -1, all_recorded[channels])
    # A doubt is shared by a whole branch, where its channels' earlier answers would add up to a certainty.
    carried = signals.carried(beliefs.phase_confidence * (beliefs.phase_confidence >= ANSWERS.sure))
    values = {}
    if method:
        if not (verdict := signals.ask(method, recorded, 3)):
            return None
        scores = np.log(verdict.probability + 1e-9)
        for name, nats in (("epistemic", verdict.epistemic), ("aleatoric", verdict.aleatoric)):
            values[name] = np.full(len(channels), np.nan) if nats is None else nats
    else:
        settled = bool(percentile(beliefs.phase_confidence[channels], 5) > ANSWERS.sure)
        hint = np.where(carried > 1, known, recorded)[landmarks]
        grouping = group_phases(
            signals.covariance,
            signals.depth,
            signals.meter[landmarks],
            signals.rows,
            hint,
            known[landmarks],
            settled,
        )
        grouping, count_certainty = count_phases(signals, grouping)
        scores = signals.spread(grouping.scores)

    confirmed = estimate.confirmed()
    own = Witnesses(recorded, confirmed[channels] & (recorded >= 0), register.polyphase[channels], known)
    rest = np.flatnonzero((beliefs.transformer != signals.transformer) & (all_recorded >= 0))
    sure = np.where(beliefs.phase_confidence[rest] > 0.9, beliefs.phase[rest], -1)
    naming = name_groups(
        softmax(scores),
        own,
        Witnesses(all_recorded[rest], confirmed[rest], register.polyphase[rest], sure),
    )
    certainty = np.ones(len(channels))
    posterior = softmax(scores[:, np.argsort(naming.names)])
    if own.confirmed.any():  # earlier answers speak for the groups, not for their letters
        known = renaming_between(known, posterior.argmax(axis=1))[known]
    if not method:
        carried = np.where(beliefs.rephased[channels], IDENTIFICATION.changed_nats, carried)
        overturned = fresh & (posterior.argmax(axis=1) != known)
        prior = naming.prior + (carried * ~overturned)[:, None] * one_hot(known, 3)
        most = (
            signals.days
            * IDENTIFICATION.nats_per_day[bool(own.polyphase.mean() >= IDENTIFICATION.tied_share)]
        )
        by_branch = grouping.certainty(prior[landmarks][:, naming.names], most)
        certainty[:] = median(by_branch)
        certainty[landmarks] = by_branch
        if naming.basis == "nothing":  # records that agree with the groups know nothing of timing
            certainty *= np.interp(
                grouping.discord, IDENTIFICATION.discord[1:], (1, 1 - IDENTIFICATION.discord_doubt)
            )
            certainty *= signals.beyond_timing(grouping.scores.argmax(axis=1))
            if not signals.history.baseline.sampling.is_polled:
                certainty *= beyond_lag(scores.argmax(axis=1), signals.signal, signals.level)
        certainty *= count_certainty[scores.argmax(axis=1)]
        posterior = per_meter_posterior(scores[:, np.argsort(naming.names)] + prior, signals.meter)
    phase = posterior.argmax(axis=1)
    unreliable = placeholders(
        [register.records[c].phase for c in channels], (recorded >= 0) & (recorded != phase), own.polyphase
    )
    has_flipped = (known >= 0) & (renaming_between(known, phase)[known] != phase) & ~fresh
    has_flipped &= signals.rows >= IDENTIFICATION.flip_from_rows
    doubt = IDENTIFICATION.flip_doubt * beliefs.phase_confidence[channels] * has_flipped
    values |= {"phase": phase, "phase_confidence": posterior.max(axis=1) * certainty * (1 - doubt)}
    names = PhaseNames(naming.basis, naming.certainty, unreliable)
    if naming.basis == "nothing" and fresh.mean() > 0.5:
        names = estimate.names(signals.transformer)  # the groups have kept the names that they had
    return Placement(channels, values, {signals.transformer: names})
