"""Gives a transformer's three phase groups the names A, B and C, and says what those rest on."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.topology import NameBasis
from topowatch_core.tracking.beliefs import codes_of
from topowatch_core.tracking.maths import Flags, Floats, Ints, log_sum, one_hot, softmax
from topowatch_core.tracking.phases import RENAMINGS

RELIABILITIES = np.array([0.0, 0.3, 0.5, 0.7, 0.85, 0.95])
"""The shares of records that were looked up rather than filled in at random or by default."""
CLEAR_MAJORITY = 0.97
MANY_RECORDS = 15
FIELD_NATS = 12.0
"""The weight of one confirmation in the field: crews rarely err, but two of them outvote one."""


@dataclass(frozen=True, slots=True)
class Naming:
    names: Ints  # [3], the phase of each group
    basis: NameBasis
    certainty: float
    prior: Floats  # [channels, 3], what each record says about its channel's phase, in nats


def name_groups(groups: Floats, recorded: Ints, confirmed: Flags, polyphase: Flags, known: Ints) -> Naming:
    """From each channel's probability of each group, its recorded phase and its phase so far (-1: none)."""
    likelihood = _record_likelihood(recorded, polyphase)  # [reliabilities, channels, phases]
    # One wrong order of a three-phase meter's terminals is one mistake, not three.
    weight = np.where(polyphase, 0.5, 1.0)
    renamed = groups[:, np.argsort(RENAMINGS, axis=1)]  # [channels, renamings, phases]
    fit = np.log(np.einsum("qcp,crp->qrc", likelihood, renamed)) @ weight
    seen = one_hot(np.where(confirmed, recorded, -1), 3)
    by_field = FIELD_NATS * np.einsum("cp,crp->r", seen, renamed)
    by_records = log_sum(fit, axis=0)

    basis: NameBasis = "nothing"
    posterior = softmax(by_records)
    if posterior.max() >= CLEAR_MAJORITY:
        basis = "majority"
    if confirmed.any():
        # The records only choose among the namings that the field leaves open.
        posterior = softmax(by_field + np.maximum(by_records - by_records.max(), -FIELD_NATS / 2))
        if softmax(by_field).max() >= CLEAR_MAJORITY:
            basis = "field"
        else:
            basis = "majority" if posterior.max() >= CLEAR_MAJORITY else "nothing"
    renaming, certainty = int(posterior.argmax()), float(posterior.max())
    if basis == "nothing":
        certainty = 1.0  # of the grouping, which is all that such names claim
        if (known >= 0).any():
            renaming = int(np.einsum("cp,crp->r", one_hot(known, 3), renamed).argmax())

    reliability = softmax(fit[:, renaming]) * (basis != "nothing")
    prior = np.log(np.einsum("q,qcp->cp", reliability, likelihood) + 1e-9) * weight[:, None]
    return Naming(RENAMINGS[renaming], basis, certainty, prior + FIELD_NATS / 2 * seen * (basis != "nothing"))


def placeholders(values: list[str], wrong: Flags, polyphase: Flags) -> tuple[str, ...]:
    """The recorded values that many meters share and that are wrong more often than right."""
    names, code = codes_of(values)
    weight = np.where(polyphase, 1 / 3, 1)
    meters, misses = np.bincount(code, weight), np.bincount(code, weight * wrong)
    return tuple(names[k] for k in np.flatnonzero((meters >= MANY_RECORDS) & (2 * misses > meters)))


def _record_likelihood(recorded: Ints, polyphase: Flags) -> Floats:
    """A record that was not looked up is drawn from the mix of all records, so `A` for all says nothing."""
    says = one_hot(recorded, 3)
    mix = says[~polyphase].sum(axis=0) + 1
    by_chance = np.where(polyphase, 1 / 3, (mix / mix.sum())[recorded])
    reliability = RELIABILITIES[:, None, None]
    likelihood = 1 - reliability + reliability * says / by_chance[:, None]
    return np.where((recorded >= 0)[:, None], likelihood, 1.0)
