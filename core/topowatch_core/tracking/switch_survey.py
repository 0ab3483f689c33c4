"""The thorough pass for switches: the arrangement that best explains the whole history."""

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import CLOSED, SwitchRecord
from topowatch_core.tracking.districts import District, find_districts
from topowatch_core.tracking.gaps import Steps
from topowatch_core.tracking.history import History
from topowatch_core.tracking.links import ONE_OPERATION, Links, Watched, watched_links
from topowatch_core.tracking.maths import Flags, Floats, softmax
from topowatch_core.tracking.picture import Picture, SwitchBelief
from topowatch_core.tracking.recent import LOOK_BACK
from topowatch_core.tracking.zoning import LEARN_FROM, lay_out, learn, unsettle

RECORD_NATS, KNOWN_NATS = 1.2, 6.0
"""The prior for a state from its record, and from the field or from having long been clear."""
HEAD_NATS = -0.5, 3.0
"""The range of what a head link says by itself: a long unmetered cable looks like an open switch."""
ESTABLISHED, ESTABLISH_FROM = 0.99, 256
"""A state this sure after this many rows is no longer a matter of opinion: if it flips, the grid changed."""
CERTAIN = 0.999


def survey_switches(picture: Picture, history: History, now: int) -> tuple[Links, list[Alert]]:
    """Judges every switch, and learns how the gaps behave."""
    sites, layout = picture.sites, picture.layout
    metered = sorted(set(sites.feeder) & set(picture.circuits))
    unnamed = set(sites.transformer[[feeder not in layout.feeders for feeder in sites.feeder]])
    live = sorted({*metered, *(node for transformer in unnamed for node in layout.heads[transformer])})
    ends, _ = watched_links(find_districts(layout, set(metered), set(live)))
    since, gaps = np.zeros(len(ends), int), lay_out(picture, history, ends)
    fed_by = [picture.conclusions.supply.get(feeder, "") for feeder in metered]
    watched = Watched(layout.digest, metered, fed_by, live, picture.beliefs.since.copy(), since)
    links = Links(picture, gaps, watched)
    for district, own in zip(links.districts, links.slices, strict=True):
        changed = max(links.beliefs[switch].changed for switch in district.switches)
        since[own] = changed and changed + ONE_OPERATION

    voltage = np.full((len(picture.beliefs.phase), history.rows.shape[1]), np.nan, np.float32)
    voltage[history.neighbourhood.columns] = history.rows
    zone_voltage = gaps.zone_voltage(voltage, np.ones(len(voltage), bool))
    starts, which = np.unique(np.append(since, history.intervals[::INTERVALS_PER_DAY]), return_inverse=True)
    inside = (history.intervals[: -gaps.lag, None] >= starts).astype(np.float32)
    sums = gaps.steps(zone_voltage, lambda values: values @ inside)
    odds = gaps.link_odds(gaps.closed_odds(sums))  # [links, starts]
    is_head = np.array([b in layout.transformers for _, b in ends], bool)
    odds[is_head] = odds[is_head].clip(*HEAD_NATS)

    alerts = []
    for district, own in zip(links.districts, links.slices, strict=True):
        start = int(which[own][0]) if own.stop > own.start else 0
        rows = int((history.intervals >= starts[start]).sum())
        if rows < LEARN_FROM:
            continue
        closed, chance = _likeliest(links, district, odds[own, start], now)
        beliefs = [links.beliefs[switch] for switch in district.switches]
        overturned = np.array([belief.established for belief in beliefs]) & (
            closed != links.around(district).closed[0]
        )
        if not overturned.any():
            _adopt(beliefs, closed, chance, rows)
        elif chance[overturned].min() >= CERTAIN:
            # The watch missed it. The day from which the new arrangement fits best is its date.
            support = (
                district.around(tuple(closed.tolist())).joined[0] @ odds[own]
                - links.joined()[own] @ odds[own]
            )
            day = start + int((support[start:] >= 0.9 * support[start:].max()).argmax())
            if starts[day] <= history.intervals[0] and not any(belief.changed for belief in beliefs):
                # It has been so all along: we were wrong, and the records are to be judged again.
                _adopt(beliefs, closed, chance, rows)
                wrong = {links.ids[switch] for switch in np.array(district.switches)[overturned]}
                settled = picture.conclusions.settled
                settled -= {key for key in settled if key[0] in wrong and key[1] == "state"}
                continue
            since[own], which[own] = max(starts[day], history.intervals[0]), day
            shown = (
                zone_voltage[:, -LOOK_BACK:],
                history.intervals[-LOOK_BACK:],
                {"log_odds": round(float(support[day]), 1)},
            )
            evidence = [links.evidence(switch, *shown) for switch in district.switches]
            alerts += links.rearrange(district, closed, chance, int(since[own][0]), now, evidence)

    # A head switch may be opened soon after a tie is closed, so its closed look is learnt from before.
    young = is_head & links.joined() & (since > history.stop - LOOK_BACK * history.baseline.stride)
    pairs, own_start = np.arange(len(gaps.link)), np.where(young, 0, which[: len(ends)])[gaps.link]
    steps = Steps(*(part[pairs, own_start][:, None] for part in (sums.count, sums.gap, sums.swing)))
    links.gaps = learn(gaps, steps, links.joined(), np.ones(len(ends), bool))
    unsettle(links.gaps, young[links.gaps.link])
    return links, alerts


def _adopt(beliefs: list[SwitchBelief], closed: Flags, chance: Floats, rows: int) -> None:
    for belief, is_closed, sure in zip(beliefs, closed.tolist(), chance.tolist(), strict=True):
        belief.closed = is_closed
        belief.confidence = max(sure, belief.confidence * belief.established)
        belief.established |= sure >= ESTABLISHED and rows >= ESTABLISH_FROM


def _likeliest(links: Links, district: District, odds: Floats, now: int) -> tuple[np.ndarray, Floats]:
    """Each switch's state in the best arrangement, and the chance of that state."""
    records = links.picture.records.switches
    leaning = np.array(
        [_leaning(records[switch], links.beliefs[switch], now) for switch in district.switches]
    )
    options = links.around(district)
    while True:
        scores = options.prior + options.closed @ leaning + (options.joined @ odds if len(odds) else 0)
        best = options.closed[scores.argmax()]
        if scores.max() <= scores[0] + 1e-9:
            return options.closed[0], softmax(scores) @ (options.closed == options.closed[0])
        options = district.around(tuple(best.tolist()))


def _leaning(record: SwitchRecord, belief: SwitchBelief, now: int) -> float:
    """The prior log odds that a switch is closed."""
    recorded = 1 if record.state == CLOSED else -1
    if record.state and belief.changed * INTERVAL_SECONDS < (record.confirmed_at or 0) <= now:
        return recorded * KNOWN_NATS
    if belief.established:
        return KNOWN_NATS if belief.closed else -KNOWN_NATS
    return recorded * RECORD_NATS if record.state and not belief.changed else 0.0
