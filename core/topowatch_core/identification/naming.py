"""Gives a transformer's phase groups the names A, B and C, and says what those rest on."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, log_sum, one_hot, softmax
from topowatch_core.topology import NameBasis

RELIABILITIES = np.array([0.0, 0.3, 0.5, 0.7, 0.85, 0.95])
"""The shares of records that were looked up rather than filled in at random or by default."""


@dataclass(frozen=True, slots=True)
class Witnesses:
    """What is known of some channels' phases besides their voltages. Every array is [channels]."""

    recorded: Ints  # -1: none
    confirmed: Flags
    polyphase: Flags
    known: Ints  # the answer so far; -1: none


@dataclass(frozen=True, slots=True)
class Naming:
    names: Ints  # [3], the phase of each group
    basis: NameBasis
    certainty: float
    prior: Floats  # [channels, 3], what each record says about its channel's phase, in nats


def name_groups(groups: Floats, own: Witnesses, others: Witnesses | None = None) -> Naming:
    """From each channel's probability of each group. The area's `others` show how good records are here."""
    mix = one_hot(own.recorded[~own.polyphase], 3).sum(axis=0) + 1
    reliability = np.zeros(len(RELIABILITIES))
    if others is not None:
        mix += (
            one_hot(others.recorded[~others.polyphase], 3).mean(axis=0) * 30
            if (~others.polyphase).any()
            else 0
        )
        placed = np.flatnonzero(others.known >= 0)
        fit = np.log(_record_likelihood(others, mix)[:, placed, others.known[placed]]).sum(axis=1)
        reliability = np.maximum(fit - fit.max(), -4)
    likelihood = _record_likelihood(own, mix)  # [reliabilities, channels, phases]
    # One wrong order of a three-phase meter's terminals is one mistake, not three.
    weight = np.where(own.polyphase, 0.5, 1.0)
    renamed = groups[:, np.argsort(RENAMINGS, axis=1)]  # [channels, renamings, phases]
    fit = np.log(np.einsum("qcp,crp->qrc", likelihood, renamed)) @ weight + reliability[:, None]
    seen = one_hot(np.where(own.confirmed, own.recorded, -1), 3)
    by_field = IDENTIFICATION.field_nats * np.einsum("c,cp,crp->r", weight, seen, renamed)
    by_records = log_sum(fit, axis=0)
    # Renamings that differ only on groups without a member are one naming.
    occupied = np.unique(groups.argmax(axis=1))
    same = (RENAMINGS[:, None, occupied] == RENAMINGS[:, occupied]).all(axis=2)

    if own.confirmed.any():
        against = (seen * (1 - renamed[:, by_records.argmax()])).sum(axis=1) @ np.where(
            own.polyphase, 1 / 3, 1
        )
        most = IDENTIFICATION.most_record_nats[bool(against > 1.5)]
        by_records = np.maximum(by_records - by_records.max(), -most)
    posterior = same @ softmax(by_field + by_records)
    renaming, certainty = int(posterior.argmax()), float(posterior.max())
    basis: NameBasis = "nothing"
    if (same @ softmax(by_field))[renaming] >= IDENTIFICATION.clear_majority:
        basis, certainty = "field", max(certainty, float((same @ softmax(by_field))[renaming]))
    elif certainty >= IDENTIFICATION.clear_majority:
        basis = "majority"
    elif certainty < ANSWERS.least:
        # Such names claim only the grouping, which is no news on one phase, and no match for a record.
        if (own.recorded >= 0).any():
            certainty = certainty if len(occupied) == 1 else ANSWERS.short_of_sure
        else:
            certainty = 1.0
        if (own.known >= 0).any():
            # The letters stay, as far as the crews' word on some of them allows.
            kept = np.einsum("cp,crp->r", one_hot(own.known, 3), renamed)
            renaming = int(
                np.where(by_field > by_field.max() - IDENTIFICATION.field_nats / 2, kept, -1).argmax()
            )

    shares = softmax(fit[:, renaming]) * (basis != "nothing")
    prior = np.log(np.einsum("q,qcp->cp", shares, likelihood) + 1e-9) * weight[:, None]
    return Naming(
        RENAMINGS[renaming], basis, certainty, prior + IDENTIFICATION.field_nats * seen * (basis != "nothing")
    )


def renaming_between(old: Ints, new: Ints) -> Ints:
    """[4]: the new name of each old phase, and of -1, by what most channels' two answers say.

    >>> renaming_between(np.array([0, 0, 1, 2, -1]), np.array([1, 1, 0, 2, 2])).tolist()
    [1, 0, 2, -1]
    """
    agreeing = ((RENAMINGS[:, old] == new) & (old >= 0)).sum(axis=1)
    return np.append(RENAMINGS[agreeing.argmax()], -1)


def placeholders(values: list[str], wrong: Flags, polyphase: Flags) -> tuple[str, ...]:
    """The recorded values that many meters share and that are wrong more often than right."""
    names, code = codes_of(values)
    weight = np.where(polyphase, 1 / 3, 1)
    meters, misses = np.bincount(code, weight), np.bincount(code, weight * wrong)
    return tuple(
        names[k] for k in np.flatnonzero((meters >= IDENTIFICATION.many_records) & (2 * misses > meters))
    )


def _record_likelihood(witnesses: Witnesses, mix: Floats) -> Floats:
    """A record that was not looked up is drawn from the mix of all records, so `A` for all says nothing."""
    recorded, reliability = witnesses.recorded, RELIABILITIES[:, None, None]
    by_chance = np.where(witnesses.polyphase, 1 / 3, (mix / mix.sum())[recorded])
    likelihood = 1 - reliability + reliability * one_hot(recorded, 3) / by_chance[:, None]
    return np.where((recorded >= 0)[:, None], likelihood, 1.0)
