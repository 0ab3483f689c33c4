"""Dates a change over the whole history, once its old and its new place are known.

That finds what was too faint for the watch, what moved as a group, and what happened inside a long gap.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.beliefs import Beliefs
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Connection, Reconnection, Support
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import (
    Floats,
    Ints,
    change_point,
    less_trend,
    logistic,
    masked_mean,
    sum_to_end,
    trailing_mean,
)
from topowatch_core.prediction.history import Past
from topowatch_core.prediction.likelihood import misfits

NEAREST = 6
TREND_READINGS, BLOCK_READINGS = 4, 8
SHOWN_ROWS = 192


@dataclass(frozen=True)
class Dating:
    onset: int  # an interval
    sigmas: float
    """By which it followed the old place before and the new one after, whichever is less."""
    support: Support

    @property
    def confidence(self) -> float:
        return logistic(self.sigmas**2 / 2 - CHANGES.hindsight_search_nats)


def date_change(past: Past, channel: int, old: Ints, new: Ints, odds_after: float = 0.0) -> Dating | None:
    """When the channel stopped following the channels `old` and began to follow `new`, if it did.

    `odds_after` is what the watch has already found for its following `new` now.
    """
    channels = np.union1d([channel], np.append(old, new))
    intervals, table = past.rows(channels)
    voltage, sampling = table[np.searchsorted(channels, channel)], past.baseline.sampling
    at_old, at_new = (table[np.searchsorted(channels, place)] for place in (old, new))
    # A silent place would seem to sit at the shared level, which fits any meter near the busbar.
    seen = np.flatnonzero(~(np.isnan(voltage) | np.isnan(at_old).all(axis=0) | np.isnan(at_new).all(axis=0)))
    if len(seen) < 4 * CHANGES.fewest_readings:
        return None
    voltage, width = voltage[seen], int(sampling.width[channel]) if channel < len(sampling.width) else 1
    nearest: list[Ints] = []
    levels: list[Floats] = []
    for place, rows in ((old, at_old), (new, at_new)):
        rows = trailing_mean(np.where(np.isnan(rows), masked_mean(rows, axis=0), rows), width)[:, seen]
        best = misfits(voltage[None], rows)[0].argsort()[:NEAREST]
        nearest.append(place[best])
        levels.append(rows[best].mean(axis=0))
    reach = TREND_READINGS
    gaps = np.pad(voltage - np.array(levels), ((0, 0), (reach, reach)), "reflect")
    from_old, from_new = np.abs(less_trend(gaps, reach))
    lean = (from_old - from_new) / (from_old + from_new + np.median(from_old + from_new) + 1e-9)
    # Neighbouring readings lean together, which the steps between blocks of them show.
    blocks = lean[: len(lean) // BLOCK_READINGS * BLOCK_READINGS].reshape(-1, BLOCK_READINGS).sum(axis=1)
    variance = (
        max(float(np.mean(np.diff(blocks) ** 2)) / 2 / BLOCK_READINGS, float(np.mean(np.diff(lean) ** 2)) / 2)
        + 1e-9
    )
    climb = sum_to_end(lean - lean.mean())
    turn = max(1, int(climb.argmax()))
    before, after = lean[:turn].mean(), lean[turn:].mean()
    turn = max(1, change_point(sum_to_end(lean - (before + after) / 2) * (after - before) / variance))
    sigmas_before = -lean[:turn].sum() / np.sqrt(variance * turn)
    sigmas_after = lean[turn:].sum() / np.sqrt(variance * (len(lean) - turn))
    sigmas = float(min(sigmas_before, max(sigmas_after, np.sqrt(odds_after) * (sigmas_after > 1))))
    if sigmas < CHANGES.hindsight_sigmas[1]:
        return None

    shown, series = slice(max(0, turn - SHOWN_ROWS), turn + SHOWN_ROWS), {"meter": voltage}
    for name, level, part in zip(("before", "after"), levels, (slice(turn), slice(turn, None)), strict=True):
        series[name] = level + (voltage - level)[part].mean()
    intervals = intervals[seen]
    support = Support(
        {"sigmas": round(sigmas, 1)},
        nearest[0],
        nearest[1],
        intervals[shown],
        {name: volts[shown] for name, volts in series.items()},
    )
    return Dating(int(intervals[turn - 1] + intervals[turn]) // 2 + 1, sigmas, support)


def overturned(estimate: Estimate, before: Beliefs, past: Past) -> Iterator[Reconnection]:
    """The changes among the answers, `before`, that the estimate no longer holds."""
    after, dated = estimate.beliefs, list(_date_overturned(estimate, before, past))
    events: list[tuple[str, int]] = []
    for channels, moved, dating in sorted(dated, key=lambda found: -found[2].sigmas):
        first, source = channels[0], before if moved else after
        old = Connection(
            source.transformer[first], source.feeder[first], tuple(before.phase[channels].tolist())
        )
        new = Connection(after.transformer[first], after.feeder[first], tuple(after.phase[channels].tolist()))
        cable, confidence = estimate.arrangement.cable(new.feeder), dating.confidence
        nearby = [
            at for name, at in events if name == cable and abs(at - dating.onset) <= CHANGES.hindsight_event
        ]
        if nearby:
            # The moment is then no longer searched for, and a change beside another is no surprise.
            confidence = logistic(dating.sigmas**2 / 2 + CHANGES.hindsight_search_nats)
        elif dating.sigmas >= CHANGES.hindsight_sigmas[0]:
            events.append((cable, dating.onset))
        else:
            continue
        group = stable_id(estimate.records.area, cable, nearby[0] if nearby else dating.onset)
        # The dating is a second look at the new answer, so it removes part of that one's doubt.
        doubt = 1 - (after.feeder_confidence if moved else after.phase_confidence)[channels].min()
        compare = estimate.names_compare(old.transformer, new.transformer)
        yield Reconnection(
            channels, old, new, dating.onset, confidence * (1 - doubt / 4), group, dating.support, compare
        )


def _date_overturned(
    estimate: Estimate, before: Beliefs, past: Past
) -> Iterator[tuple[list[int], bool, Dating]]:
    """Each such meter's channels, whether its feeder has changed, and the clearest dating among them."""
    after, arrangement, register = estimate.beliefs, estimate.arrangement, estimate.register
    same_transformer = before.transformer == after.transformer
    stayed = same_transformer & (before.phase == after.phase) & (before.feeder == after.feeder)
    rephased = same_transformer & (before.phase != after.phase) & (before.phase >= 0)
    rephased &= after.phase_confidence >= CHANGES.hindsight_likely
    moved = (before.feeder != after.feeder) & (
        np.minimum(before.feeder_confidence, after.feeder_confidence) >= CHANGES.sure
    )
    for channel in np.flatnonzero(moved).tolist():
        old, circuit = before.feeder[channel], arrangement.circuit(after.feeder[channel])
        moved[channel] = arrangement.circuit(old) != circuit and not arrangement.section_beside(old, circuit)

    def place(beliefs: Beliefs, channel: int) -> Ints:
        there = (
            stayed
            & (after.transformer == beliefs.transformer[channel])
            & (after.phase == beliefs.phase[channel])
        )
        return np.flatnonzero(there & (after.feeder == beliefs.feeder[channel]) if moved[channel] else there)

    for meter_id in sorted({register.meter_ids[channel] for channel in np.flatnonzero(rephased | moved)}):
        channels = register.channels[meter_id]
        if (before.phase[channels] >= 0).all() and len(set(after.phase[channels])) == len(channels):
            changed = (channel for channel in channels if rephased[channel] or moved[channel])
            datings = filter(None, (date_change(past, c, place(before, c), place(after, c)) for c in changed))
            if dating := max(datings, key=lambda dating: dating.sigmas, default=None):
                yield channels, bool(moved[channels].any()), dating
