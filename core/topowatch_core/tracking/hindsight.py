"""Finds the changes that were too faint for the watch, once a thorough pass has overturned an answer."""

import numpy as np

from topowatch_core.alerts import Alert, Evidence, Kind, stable_id
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.beliefs import Beliefs, letters
from topowatch_core.tracking.evidence import meter_ids, trace_of
from topowatch_core.tracking.history import History
from topowatch_core.tracking.maths import Flags, Ints, masked_mean
from topowatch_core.tracking.picture import Picture, stated

SURE, LIKELY = 0.99, 0.85
"""The new answer need only be likely, since the dating tests it again."""
ONE_EVENT = 48
"""Intervals within which faint changes on one feeder cannot be told to be separate."""
SIGMAS = 3.5
"""By which the old place must fit better before the change, and the new one after it."""
NEAREST = 6
SHOWN_ROWS = 192


def late_changes(picture: Picture, history: History, before: Beliefs, now: int) -> list[Alert]:
    """`before` are the sites' beliefs as the pass found them."""
    columns = history.neighbourhood.columns
    after = picture.beliefs.of(columns)
    sure = (before.phase_confidence >= SURE) & (after.phase_confidence >= LIKELY)
    rephased = sure & (before.phase != after.phase)
    rephased &= before.transformer == after.transformer
    moved = (before.feeder != after.feeder) & (
        np.minimum(before.feeder_confidence, after.feeder_confidence) >= SURE
    )
    site_of, meters, alerts = (
        {column: site for site, column in enumerate(columns.tolist())},
        picture.meters(),
        [],
    )
    events: dict[tuple[str, int], str] = {}
    for meter_id in sorted({picture.channels.meter_ids[c] for c in columns[(rephased | moved)]}):
        channels = meters[meter_id]
        sites = [site_of[channel] for channel in channels if channel in site_of]
        site = max(sites, key=lambda site: rephased[site])
        old, new = before.feeder[site], after.feeder[site]
        changes: list[tuple[Kind, str, str, str]] = []
        phases = letters(before.phase[sites]), letters(after.phase[sites])
        if rephased[site] and len(sites) == len(channels) and len(set(phases[1])) == len(sites):
            changes.append(("phase_change", "phase", *phases))
        if (
            moved[site]
            and picture.circuit(old) != picture.circuit(new)
            and not picture.section_beside(old, picture.circuit(new))
        ):
            changes.append(("feeder_change", "feeder", old, new))
        places = [
            (after.feeder == at.feeder[site]) & (after.phase == at.phase[site]) & ~(rephased | moved)
            for at in (before, after)
        ]
        if not changes or not (found := _date(picture, history, site, places)):
            continue
        onset, evidence = found
        beliefs = picture.beliefs
        beliefs.since[channels] = onset
        key = next(
            (key for key in events if key[0] == new and abs(key[1] - onset) <= ONE_EVENT), (new, onset)
        )
        group = events.setdefault(key, stable_id(picture.records.area, *key))
        for change in changes:
            (beliefs.rephased if change[1] == "phase" else beliefs.moved)[channels] = True
            times = onset * INTERVAL_SECONDS, now
            alerts.append(
                Alert(
                    change[0],
                    picture.records.area,
                    meter_id,
                    *change[1:],
                    *times,
                    stated(SURE),
                    group,
                    evidence,
                )
            )
    return alerts


def _date(picture: Picture, history: History, site: int, places: list[Flags]) -> tuple[int, Evidence] | None:
    """The interval before which it followed the first place and from which the second, if there is one."""
    voltage, filled = history.rows[site], history.filled
    nearest: list[Ints] = []
    for place in places:
        others = np.flatnonzero(place & (np.arange(len(place)) != site))
        if not len(others):
            return None
        nearest.append(others[np.diff(filled[others] - filled[site]).var(axis=1).argsort()[:NEAREST]])
    old, new = (np.abs(np.diff(filled[site] - filled[near].mean(axis=0))) for near in nearest)
    lean = np.where(np.isnan(voltage[1:]), 0, (old - new) / (old + new + np.median(old + new) + 1e-9))
    climb = np.cumsum(lean)
    turn = int(climb.argmin())
    # Neighbouring steps share a reading, so they are worth about half as many.
    spread = np.sqrt(2 * lean.var() * np.array([turn + 1, len(lean) - turn])) + 1e-9
    sigmas = float((np.array([-climb[turn], climb[-1] - climb[turn]]) / spread).min())
    if sigmas < SIGMAS:
        return None

    shown = slice(max(0, turn - SHOWN_ROWS), turn + SHOWN_ROWS)
    series = {"meter": voltage[shown]}
    for name, near, part in zip(("before", "after"), nearest, (slice(turn), slice(turn, None)), strict=True):
        level = masked_mean(history.rows[near], axis=0)
        series[name] = (level + masked_mean((voltage - level)[part], axis=0))[shown]
    names = [meter_ids(picture, history.neighbourhood.columns[near]) for near in nearest]
    trace = trace_of(history.intervals[shown], series)
    return int(history.intervals[turn + 1]), Evidence(names[0], names[1], {"sigmas": round(sigmas, 1)}, trace)
