"""The one plot that shows why an alert was raised.

Each panel lays two voltages over each other and shades the gap. A meter that moved has a gap to its
old neighbours after the change, and to its new ones before it:

    old neighbours  ~~~~~~|▓▒▓▓▒▓
    new neighbours  ▓▒▓▓▒▓|~~~~~~
"""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from topowatch.review import svg
from topowatch.review.standing import Standing
from topowatch.review.wording import has_terminals, place, sentence
from topowatch_core.alerts import CHANGE_KINDS, Trace

WIDTH, LEFT, RIGHT = 880, 56, 868
PANELS_HEIGHT, PANEL_HEADING, GAP_LABELS = 300, 26, 18  # pixels; the labels lie within each panel
TALLY_HEIGHT = 44
MAX_POINTS = 400
"""Two pixels a point. Longer traces are averaged down to it."""
BRIDGED_STEPS = 8
"""A line runs on across this many missing points, so that hourly meters give a line and an outage a gap."""
TICK_HOURS = (1, 2, 3, 6, 12, 24, 48, 96, 168, 336)

# Looking the numbers up is several times as fast as formatting them, and a report has many plots.
_DOWN = np.array([str(pixel) for pixel in range(WIDTH)], object)
_ACROSS = _DOWN + ","


@dataclass(frozen=True, slots=True)
class _Panel:
    heading: str
    own_name: str
    own: NDArray  # [points], volts
    other_name: str
    other: NDArray  # [points], volts
    colour: str


def plot(standing: Standing, trace: Trace | None) -> Markup | None:
    """None if the alert has nothing to plot."""
    if trace is None or len(trace.times) < 2:
        return None
    times = _thinned(np.array(trace.times, float))
    series = {name: _thinned(np.array(values, float)) for name, values in trace.series.items()}
    panels = _panels(standing, {name: s for name, s in series.items() if np.isfinite(s).any()})
    if not panels:
        return None
    x = _across(times, times)
    alert = standing.alert
    is_change = alert.kind in CHANGE_KINDS and times[0] <= alert.changed_at <= times[-1]
    change = int(_across(np.array(alert.changed_at), times)) if is_change else None
    shown = np.concatenate([values for panel in panels for values in (panel.own, panel.other)])
    scale = _Scale(float(np.nanmin(shown)), float(np.nanmax(shown)), PANELS_HEIGHT // len(panels))
    parts = []
    for index, panel in enumerate(panels):
        parts += _draw(panel, x, scale, index * (scale.height + PANEL_HEADING + 8) + PANEL_HEADING, change)
    bottom = len(panels) * (scale.height + PANEL_HEADING + 8)
    if change is not None and len(panels) == 2:
        parts += _tally(panels[0], panels[1], x, bottom + PANEL_HEADING, change)
        bottom += PANEL_HEADING + TALLY_HEIGHT + 8
    return svg.picture(WIDTH, bottom + 16, sentence(standing), parts + _time_axis(times, bottom + 10))


def _panels(standing: Standing, series: dict[str, NDArray]) -> list[_Panel]:
    if series.keys() >= {"from", "to"}:
        heading = "The two sides of the switch"
        return [_Panel(heading, "from side", series["from"], "to side", series["to"], svg.BLUE)]
    is_change = standing.alert.kind in CHANGE_KINDS
    against = (
        ("before", "old" if is_change else "recorded", standing.before, svg.ORANGE),
        ("after", "new" if is_change else "observed", standing.after, svg.BLUE),
    )
    return [
        _Panel(
            f"Against its {which} neighbours{_where(standing, value)}",
            "one terminal" if has_terminals(standing) else "this meter",
            series["meter"],
            f"{which} neighbours",
            series[name],
            colour,
        )
        for name, which, value, colour in against
        if name in series and "meter" in series
    ]


def _where(standing: Standing, value: str) -> str:
    return "" if has_terminals(standing) else f", on {place(standing, svg.shortened(value, 30))}"


class _Scale:
    """Volts to pixels below a panel's top, between round numbers."""

    def __init__(self, low: float, high: float, height: int) -> None:
        self.height = height
        rough = max(high - low, 0.01) / (height // 30)
        decade = 10 ** math.floor(math.log10(rough))
        self.step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        self.low, self.high = low - rough / 8, high + rough / 8

    def pixels(self, volts: NDArray) -> NDArray:
        return GAP_LABELS + (self.high - volts) * ((self.height - GAP_LABELS) / (self.high - self.low))

    def ticks(self) -> NDArray:
        return np.arange(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1) * self.step


def _draw(panel: _Panel, x: NDArray, scale: _Scale, top: int, change: int | None) -> list[str]:
    ticks = scale.ticks()
    levels = (scale.pixels(ticks) + top).astype(int).tolist()
    parts = [svg.line("".join(f"M{LEFT} {y}H{RIGHT}" for y in levels), svg.RULE)]
    parts += [
        svg.text(LEFT - 6, y + 4, f"{v:.3g} V", anchor="end") for v, y in zip(ticks, levels, strict=True)
    ]

    own, other = (_points(x, scale.pixels(values) + top) for values in (panel.own, panel.other))
    gap = np.abs(panel.own - panel.other)
    shade = "".join(
        f"M{' '.join([own[i] for i in run])} {' '.join([other[i] for i in reversed(run)])}Z"
        for run in _runs(gap)
    )
    parts += [
        f'<path d="{shade}" fill="{panel.colour}" fill-opacity=".22"/>',
        svg.line(_path(own, panel.own), svg.INK, 1.3, ends="round"),
        svg.line(_path(other, panel.other), panel.colour, 1.5, "4 2"),
        svg.text(LEFT, top - 8, panel.heading, svg.INK, bold=True),
        svg.line(f"M{RIGHT - 290} {top - 12}h22", svg.INK, 1.5),
        svg.text(RIGHT - 263, top - 8, panel.own_name),
        svg.line(f"M{RIGHT - 160} {top - 12}h22", panel.colour, 1.5, "4 2"),
        svg.text(RIGHT - 133, top - 8, panel.other_name),
    ]
    if change is None:
        return [*parts, svg.text(RIGHT, top + 12, f"mean gap {_mean(gap)}", svg.INK, "end", bold=True)]
    before, after = f"gap before {_mean(gap[x < change])}", f"after {_mean(gap[x >= change])}"
    middle = min(max(change, LEFT + 130), RIGHT - 90)
    return [
        *parts,
        svg.line(f"M{change} {top + GAP_LABELS * (middle != change)}V{top + scale.height}", svg.INK, 1.5),
        svg.text(middle - 8, top + 12, before, svg.INK, "end", bold=True),
        svg.text(middle + 8, top + 12, after, svg.INK, bold=True),
    ]


def _tally(old: _Panel, new: _Panel, x: NDArray, top: int, change: int) -> list[str]:
    """On coarse or noisy meters the gaps differ too little to see, but their running sum still turns."""
    tally = np.nancumsum(np.abs(old.own - old.other) - np.abs(new.own - new.other))
    y = top + (tally.max() - tally) * (TALLY_HEIGHT / max(np.ptp(tally), 0.01))
    heading = "Running tally: falls while the old neighbours fit better, rises while the new ones do"
    return [
        svg.text(LEFT, top - 8, heading, svg.INK, bold=True),
        svg.line(f"M{change} {top}v{TALLY_HEIGHT + 4}", svg.INK, 1.5),
        svg.line(_path(_points(x, y), tally), svg.MUTED, 2),
    ]


def _time_axis(times: NDArray, y: int) -> list[str]:
    start, stop = int(times[0]), int(times[-1])
    step = 3600 * next((hours for hours in TICK_HOURS if stop - start <= hours * 3600 * 9), TICK_HOURS[-1])
    ticks = range(-(-start // step) * step, stop + 1, step)
    parts = [svg.text(0, y, "UTC")]
    for tick, x in zip(ticks, _across(np.array(ticks), times).tolist(), strict=True):
        is_midnight = tick % 86_400 == 0
        label = datetime.fromtimestamp(tick, UTC).strftime("%d %b" if is_midnight else "%H:%M")
        parts.append(svg.text(min(x, WIDTH - 22), y, label, anchor="middle", bold=is_midnight))
    return parts


def _across(moments: NDArray, times: NDArray) -> NDArray:
    return (LEFT + (moments - times[0]) * ((RIGHT - LEFT) / (times[-1] - times[0]))).astype(int)


def _thinned(values: NDArray) -> NDArray:
    size = math.ceil(len(values) / MAX_POINTS)
    if size <= 1:
        return values
    starts, present = np.arange(0, len(values), size), np.isfinite(values)
    counts = np.add.reduceat(present, starts, dtype=int)
    return np.add.reduceat(np.where(present, values, 0), starts) / np.where(counts, counts, np.nan)


def _points(x: NDArray, y: NDArray) -> list[str]:
    pixels = np.where(np.isfinite(y), y + 0.5, 0).astype(int)
    return (_ACROSS[x] + _DOWN[pixels]).tolist()


def _runs(values: NDArray) -> list[list[int]]:
    present = np.flatnonzero(np.isfinite(values))
    cuts = (np.flatnonzero(present[1:] - present[:-1] > BRIDGED_STEPS) + 1).tolist()
    indices = present.tolist()
    return [indices[a:b] for a, b in zip([0, *cuts], [*cuts, len(indices)], strict=True) if b > a]


def _path(points: list[str], values: NDArray) -> str:
    return "".join(f"M{' '.join([points[i] for i in run])}h0" for run in _runs(values))


def _mean(gap: NDArray) -> str:
    present = gap[np.isfinite(gap)]
    return f"{present.sum() / len(present):.2f} V" if len(present) else "unknown"
