"""The plots that show why an alert was raised, and a meter's and a transformer's recent voltages.

A shaded panel lays two voltages over each other. A meter that moved has a gap to its old neighbours
after the change, and to its new ones before it:

    old neighbours  ~~~~~~|▓▒▓▓▒▓
    new neighbours  ▓▒▓▓▒▓|~~~~~~
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from topowatch.review import svg
from topowatch.review.chart import Line, Panel, chart, mean_gap, thinned
from topowatch.review.snapshot import Recent, Snapshot
from topowatch.review.standing import Standing
from topowatch.review.states import MeterState
from topowatch.review.wording import has_terminals, phase_name, place, sentence
from topowatch_core.alerts import CHANGE_KINDS, Trace
from topowatch_core.readings import TERMINALS
from topowatch_core.records import PHASES
from topowatch_core.voltages import Balance, mean_of_present

DASHED = "4 2"
TALLY = "Running tally: falls while the old neighbours fit better, rises while the new ones do"


def plot(standing: Standing, trace: Trace | None) -> Markup | None:
    """None if the alert has nothing to plot."""
    if trace is None or len(trace.times) < 2:
        return None
    times = thinned(np.array(trace.times, float))
    series = {name: thinned(np.array(values, float)) for name, values in trace.series.items()}
    panels = _panels(standing, {name: s for name, s in series.items() if np.isfinite(s).any()})
    if not panels:
        return None
    alert = standing.alert
    start, stop = alert.changed_from or alert.changed_at, alert.changed_until or alert.changed_at
    is_change = alert.kind in CHANGE_KINDS and times[0] <= stop and start <= times[-1]
    gaps = [np.abs(panel.lines[0].values - panel.lines[1].values) for panel in panels]
    for at, gap in enumerate(gaps):
        around = f"gap before {mean_gap(gap[times < start])}, after {mean_gap(gap[times >= stop])}"
        panels[at] = replace(panels[at], remark=around if is_change else f"mean gap {mean_gap(gap)}")
    if is_change and len(panels) == 2:
        # On coarse or noisy meters the gaps differ too little to see, but their running sum still turns.
        tally = Line("", np.nancumsum(gaps[0] - gaps[1]), svg.MUTED)
        panels.append(Panel(TALLY, [tally], height=44, has_scale=False))
    return chart(sentence(standing), times, panels, (start, stop) if is_change else None)


def meter_plot(snapshot: Snapshot, meter: MeterState, recent: Recent | None) -> Markup | None:
    """Its hourly voltage and, for a single channel, how that follows each phase around it."""
    columns = [at for at, (name, _) in enumerate(recent.channels if recent else ()) if name == meter.meter_id]
    if not (recent and columns and np.isfinite((volts := recent.volts())[:, columns]).any()):
        return None
    lines = [
        Line(terminal, volts[:, at], *_style(PHASES[TERMINALS.index(terminal)]))
        for at in columns
        for terminal in [recent.channels[at][1]]
    ]
    panels = [Panel("Hourly mean voltage", lines)]
    if len(columns) == 1:
        panels += _against_phases(volts[:, columns[0]], _phases_around(snapshot, meter, recent), meter)
    times = recent.until - 3600 * np.arange(len(volts), 0, -1) + 1800
    return chart(f"The recent voltage of meter {meter.meter_id}", times, panels)


def balance_plot(balances: Sequence[Balance], is_named: bool) -> Markup | None:
    volts = np.array([balance.volts for balance in balances], float)
    if len(balances) < 2 or not np.isfinite(volts).any():
        return None
    lines = [
        Line(phase_name(phase, is_named), values, *_style(phase))
        for phase, values in zip(PHASES, volts.T, strict=True)
        if np.isfinite(values).any()
    ]
    heading, times = "Mean voltage by phase", np.array([balance.until for balance in balances]) - 43_200
    return chart(heading, times, [Panel(heading, lines, height=180)])


def _style(phase: str) -> tuple[str, str]:
    return svg.PHASE_COLOURS[phase], svg.PHASE_DASHES[phase]


def _panels(standing: Standing, series: dict[str, NDArray]) -> list[Panel]:
    if series.keys() >= {"from", "to"}:
        sides = Line("from side", series["from"]), Line("to side", series["to"], svg.BLUE, DASHED)
        return [Panel("The two sides of the switch", sides, height=220, shaded=True)]
    is_change = standing.alert.kind in CHANGE_KINDS
    against = (
        ("before", "old" if is_change else "recorded", standing.before, svg.ORANGE),
        ("after", "new" if is_change else "observed", standing.after, svg.BLUE),
    )
    is_several = has_terminals(standing)
    return [
        Panel(
            f"Against its {which} neighbours{'' if is_several else f', on {place(standing, value)}'}",
            [
                Line("one terminal" if is_several else "this meter", series["meter"]),
                Line(f"{which} neighbours", series[name], colour, DASHED),
            ],
            shaded=True,
        )
        for name, which, value, colour in against
        if name in series and "meter" in series
    ]


def _phases_around(snapshot: Snapshot, meter: MeterState, recent: Recent) -> dict[str, NDArray]:
    """The mean voltage of the other channels on its feeder, or else its transformer, by phase."""
    volts = recent.volts()
    field = "feeder" if meter.observed.feeder else "transformer"
    phases = {
        other.meter_id: other.observed.phase
        for other in snapshot.meters
        if other is not meter and other.compared(field)[1] == meter.compared(field)[1]
    }
    letters = np.array(
        [
            phase if len(phase) < 2 else phase[TERMINALS.index(terminal) :][:1]
            for name, terminal in recent.channels
            for phase in [phases.get(name, "")]
        ]
    )
    means = {phase: mean_of_present(volts[:, letters == phase], 1) for phase in PHASES}
    return {phase: values for phase, values in means.items() if np.isfinite(values).any()}


def _against_phases(own: NDArray, around: dict[str, NDArray], meter: MeterState) -> Iterator[Panel]:
    if len(around) < 2:
        return
    level = np.mean(list(around.values()), 0)
    for phase, values in around.items():
        # Relative changes, since the meter may be on another service voltage or have a gain error.
        mine, theirs = (one / np.nanmean(one) * np.nanmean(own) for one in (own, values))
        mine, theirs = (one - level / mean_of_present(level, 0) * np.nanmean(own) for one in (mine, theirs))
        if np.isfinite(mine - theirs).any():
            mine = mine - np.nanmean(mine - theirs)
            lines = Line("this meter", mine), Line("the others", theirs, svg.PHASE_COLOURS[phase], DASHED)
            heading = f"Against the meters around it on {phase_name(phase, meter.is_named)}"
            yield Panel(heading, lines, f"mean gap {mean_gap(mine - theirs)}", 70, shaded=True)
