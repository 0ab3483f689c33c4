"""Voltages over time: panels of lines above one time axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from topowatch.review import clock, svg

WIDTH = 800
"""In the units of the lines. A unit of height is a pixel."""
MAX_POINTS = 400
"""Two units a point. Longer traces are averaged down to it."""
BRIDGED_STEPS = 8
"""A line runs on across this many missing points, so that hourly meters give a line and an outage a gap."""
TICK_HOURS = (1, 2, 3, 6, 12, 24, 48, 96, 168, 336)

# Looking the numbers up is several times as fast as formatting them, and a report has many plots.
_DOWN = np.array([str(unit) for unit in range(WIDTH + 1)], object)
_ACROSS = _DOWN + ","


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    values: NDArray  # [points], volts
    colour: str = svg.INK
    dashes: str = "none"


@dataclass(frozen=True, slots=True)
class Panel:
    heading: str
    lines: Sequence[Line]
    remark: str = ""
    height: int = 120
    shaded: bool = False
    """The gap between its two lines is shaded. All such panels share one scale."""
    has_scale: bool = True


def chart(
    label: str, times: NDArray, panels: Sequence[Panel], marked: tuple[int, int] | None = None
) -> Markup:
    """`marked` is the start and the end of a time to point out, which may be one moment."""
    x = _across(times, times)
    mark = ""
    if marked:
        left, right = _across(np.clip(marked, times[0], times[-1]), times).tolist()
        mark = f'<rect x="{_share(left)}" width="{_share(right - left)}" height="100%" class="span"/>'
        mark += "".join(
            f'<line x1="{_share(at)}" x2="{_share(at)}" y2="100%" class="mark"/>'
            for at in sorted({left, right})
        )
    shaded = [line.values for panel in panels if panel.shaded for line in panel.lines]
    parts = [
        _panel(
            panel, x, np.concatenate(shaded if panel.shaded else [one.values for one in panel.lines]), mark
        )
        for panel in panels
    ]
    return Markup(
        f'<div class="chart" role="img" aria-label="{escape(label)}">{"".join(parts)}{_axis(times)}</div>'
    )


def thinned(values: NDArray) -> NDArray:
    size = math.ceil(len(values) / MAX_POINTS)
    if size <= 1:
        return values
    starts, present = np.arange(0, len(values), size), np.isfinite(values)
    counts = np.add.reduceat(present, starts, dtype=int)
    return np.add.reduceat(np.where(present, values, 0), starts) / np.where(counts, counts, np.nan)


def mean_gap(gap: NDArray) -> str:
    present = np.abs(gap[np.isfinite(gap)])
    return f"{present.mean():.2f} V" if len(present) else "unknown"


class _Scale:
    """Volts to pixels below a panel's top, between round numbers."""

    def __init__(self, shown: NDArray, height: int) -> None:
        low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
        rough = max(high - low, 0.01) / max(height // 30, 1)
        decade = 10 ** math.floor(math.log10(rough))
        self.step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        self.low, self.high, self.height = low - rough / 8, high + rough / 8, height

    def pixels(self, volts: NDArray) -> NDArray:
        down = (self.high - volts) * (self.height / (self.high - self.low))
        return np.where(np.isfinite(down), down + 0.5, 0).astype(int)

    def ticks(self) -> NDArray:
        return np.arange(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1) * self.step


def _panel(panel: Panel, x: NDArray, shown: NDArray, mark: str) -> str:
    scale = _Scale(shown, panel.height)
    ticks = scale.ticks() if panel.has_scale else np.empty(0)
    levels = scale.pixels(ticks).tolist()
    points = [(_ACROSS[x] + _DOWN[scale.pixels(line.values)]).tolist() for line in panel.lines]
    layer = [svg.line("".join(f"M0 {y}H{WIDTH}" for y in levels), svg.RULE)]
    if panel.shaded:
        (own, other), (first, second) = points, panel.lines
        shade = "".join(
            f"M{' '.join([own[i] for i in run])} {' '.join([other[i] for i in reversed(run)])}Z"
            for run in _runs(first.values - second.values)
        )
        layer.append(f'<path d="{shade}" fill="{second.colour}" fill-opacity=".22"/>')
    for line, along in zip(panel.lines, points, strict=True):
        path = "".join(f"M{' '.join([along[i] for i in run])}h0" for run in _runs(line.values))
        layer.append(
            svg.line(path, line.colour, 1.4, line.dashes, "round" if line.dashes == "none" else "butt")
        )
    labels = [svg.text("-6", str(y + 4), f"{v:.5g} V", "end") for v, y in zip(ticks, levels, strict=True)]
    keys = [svg.key(line.name, line.colour, line.dashes) for line in panel.lines if line.name]
    remark = f"<strong>{escape(panel.remark)}</strong>" if panel.remark else ""
    return (
        f'<p><b>{escape(panel.heading)}</b> {remark} {" ".join(keys)}</p><svg height="{panel.height}">'
        f"{svg.stretched(WIDTH, panel.height, layer)}{mark}{''.join(labels)}</svg>"
    )


def _axis(times: NDArray) -> str:
    start, stop = int(times[0]), int(times[-1])
    hours = next((hours for hours in TICK_HOURS if stop - start <= hours * 3600 * 8), TICK_HOURS[-1])
    labels = []
    # Ticks lie on the zone's own hours, and its offset can change within the plot.
    first = int(clock.local(start + 3599).replace(minute=0, second=0).timestamp())
    for tick in range(first, stop + 1, 3600):
        there = clock.local(tick)
        count, rest = divmod(there.toordinal() * 24 + there.hour, hours)
        if not rest:
            # A narrow screen shows every second tick.
            style = "middle" + " strong" * (there.hour == 0) + " spare" * (count % 2)
            at = _share(min(int(_across(np.array(tick), times)), WIDTH - 16))
            labels.append(svg.text(at, "14", there.strftime("%H:%M" if there.hour else "%d %b"), style))
    zone = svg.text("-52", "14", clock.local(stop).tzname() or "")
    return f'<svg height="20">{zone}{"".join(labels)}</svg>'


def _across(moments: NDArray, times: NDArray) -> NDArray:
    return ((moments - times[0]) * (WIDTH / (times[-1] - times[0]))).astype(int)


def _share(units: int) -> str:
    return f"{100 * units / WIDTH:.1f}%"


def _runs(values: NDArray) -> list[list[int]]:
    present = np.flatnonzero(np.isfinite(values))
    cuts = (np.flatnonzero(present[1:] - present[:-1] > BRIDGED_STEPS) + 1).tolist()
    indices = present.tolist()
    return [indices[a:b] for a, b in zip([0, *cuts], [*cuts, len(indices)], strict=True) if b > a]
