"""Dates a change over the whole history, once its old and its new place are known.

That finds what was too faint for the watch, what moved as a group, and what happened inside a long gap.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.beliefs import Beliefs
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Connection, Reconnection, Support
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import (
    Flags,
    Floats,
    Ints,
    change_point,
    logistic,
    masked_mean,
    sum_to_end,
    trailing_mean,
)
from topowatch_core.prediction.history import Past
from topowatch_core.prediction.likelihood import misfits

NEAREST = 6
SHOWN_ROWS = 192


@dataclass(frozen=True)
class Dating:
    onset: int  # an interval
    confidence: float
    """That it followed the old place before, and the new one after."""
    support: Support


def date_change(past: Past, channel: int, old: Flags, new: Flags) -> Dating | None:
    """When the channel stopped following the channels `old` and began to follow `new`, if it did."""
    seen = np.flatnonzero(~np.isnan(past.rows[channel]))
    if len(seen) < 4 * CHANGES.fewest_readings or not old.any() or not new.any():
        return None
    voltage, sampling = past.rows[channel, seen], past.baseline.sampling
    width = int(sampling.width[channel]) if channel < len(sampling.width) else 1
    nearest: list[Ints] = []
    levels: list[Floats] = []
    for place in map(np.flatnonzero, (old, new)):
        rows = past.rows[place]
        rows = trailing_mean(np.where(np.isnan(rows), masked_mean(rows, axis=0), rows), width)[:, seen]
        best = misfits(voltage[None], rows)[0].argsort()[:NEAREST]
        nearest.append(place[best])
        levels.append(rows[best].mean(axis=0))
    from_old, from_new = (np.abs(np.diff(voltage - level)) for level in levels)
    lean = (from_old - from_new) / (from_old + from_new + np.median(from_old + from_new) + 1e-9)
    # Neighbouring steps share a reading, so they are worth about half as many.
    variance = 2 * lean.var() + 1e-9
    turn = max(1, change_point(sum_to_end(lean) * 2 * np.abs(lean).mean() / variance))
    sigmas = float(
        min(
            -lean[:turn].sum() / np.sqrt(variance * turn),
            lean[turn:].sum() / np.sqrt(variance * (len(lean) - turn)),
        )
    )
    if sigmas < CHANGES.hindsight_sigmas:
        return None

    shown, series = slice(max(0, turn - SHOWN_ROWS), turn + SHOWN_ROWS), {"meter": voltage}
    for name, level, part in zip(("before", "after"), levels, (slice(turn), slice(turn, None)), strict=True):
        series[name] = level + (voltage - level)[part].mean()
    intervals = past.intervals[seen]
    support = Support(
        {"sigmas": round(sigmas, 1)},
        nearest[0],
        nearest[1],
        intervals[shown],
        {name: volts[shown] for name, volts in series.items()},
    )
    return Dating(int(intervals[turn] + intervals[turn + 1]) // 2 + 1, logistic(sigmas**2 / 2 - 2), support)


def overturned(estimate: Estimate, before: Beliefs, load_past: Callable[[], Past]) -> Iterator[Reconnection]:
    """The changes among the sure answers, `before`, that the estimate no longer holds."""
    after, arrangement, register = estimate.beliefs, estimate.arrangement, estimate.register
    rephased = (before.phase != after.phase) & (before.transformer == after.transformer)
    rephased &= (before.phase_confidence >= CHANGES.sure) & (
        after.phase_confidence >= CHANGES.hindsight_likely
    )
    moved = (before.feeder != after.feeder) & (
        np.minimum(before.feeder_confidence, after.feeder_confidence) >= CHANGES.sure
    )
    for channel in np.flatnonzero(moved).tolist():
        old, circuit = before.feeder[channel], arrangement.circuit(after.feeder[channel])
        moved[channel] = arrangement.circuit(old) != circuit and not arrangement.section_beside(old, circuit)
    stayed = (
        (before.phase == after.phase)
        & (before.feeder == after.feeder)
        & (before.transformer == after.transformer)
    )
    events: dict[tuple[str, int], str] = {}
    for meter_id in sorted({register.meter_ids[channel] for channel in np.flatnonzero(rephased | moved)}):
        channels = register.channels[meter_id]
        channel = max(channels, key=lambda channel: rephased[channel])
        if (before.phase[channels] < 0).any() or len(set(after.phase[channels])) < len(channels):
            continue
        places = (
            stayed & (after.transformer == at.transformer[channel]) & (after.phase == at.phase[channel])
            & ((after.feeder == at.feeder[channel]) | (not moved[channel]))
            for at in (before, after)
        )  # fmt: skip
        if not (dating := date_change(load_past(), channel, *places)):
            continue
        source = before if moved[channel] else after
        old = Connection(
            source.transformer[channel], source.feeder[channel], tuple(before.phase[channels].tolist())
        )
        new = Connection(
            after.transformer[channel], after.feeder[channel], tuple(after.phase[channels].tolist())
        )
        nearby = (
            key
            for key in events
            if key[0] == new.feeder and abs(key[1] - dating.onset) <= CHANGES.hindsight_event
        )
        key = next(nearby, (new.feeder, dating.onset))
        group = events.setdefault(key, stable_id(estimate.records.area, *key))
        # The dating is a second look at the new answer, so it removes part of that one's doubt.
        doubt = 1 - (after.feeder_confidence if moved[channel] else after.phase_confidence)[channel]
        compare = estimate.names_compare(old.transformer, new.transformer)
        yield Reconnection(
            channels,
            old,
            new,
            dating.onset,
            dating.confidence * (1 - doubt / 4),
            group,
            dating.support,
            compare,
        )
