"""Counts what a monitor has been given, and what became of it."""

import numpy as np

from topowatch_core.arrays import NEVER
from topowatch_core.monitor.pipeline import Pipeline
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.status import Status


def status_of(area: Pipeline) -> Status:
    interval, stop = area.timeline.sampler.interval(), area.window.stop
    start = max(stop - INTERVALS_PER_DAY, area.timeline.first)
    usable = ~np.isnan(area.window.read(start, stop))
    expected = usable.size * min(1, INTERVAL_SECONDS / (interval or INTERVAL_SECONDS))
    observed = area.screen.columns.observed_meters()
    silent = {area.roster.meter_ids[n] for n in np.flatnonzero(area.timeline.silent_meters())}
    wrong_clocks = dict.fromkeys(silent.intersection(area.reporting.wrong_clocks), "wrong_clock")
    return Status(
        stream_time=area.time if area.time > NEVER else None,
        readings=area.readings,
        pending=area.timeline.held(),
        unused={reason: count for reason, count in sorted(area.unused.items()) if count},
        channels=len(area.channels),
        coverage=min(1.0, int(np.count_nonzero(usable)) / expected) if expected else 0.0,
        unobserved=tuple(area.roster.meter_ids[n] for n in np.flatnonzero(area.roster.is_listed & ~observed)),
        faulty=dict(sorted((wrong_clocks | dict(area.screen.faults())).items())),
        resolution=area.timeline.sampler.resolution(),
        interval=interval,
        gaps=area.timeline.gaps.found(),
        late_meters=int(np.count_nonzero(area.timeline.waiting.late_meters())),
    )
