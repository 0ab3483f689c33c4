"""An area on a map, drawn from its own records: no tile comes from elsewhere."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from markupsafe import Markup

from topowatch.gis.geography import EARTH_METRES, Geography, Point
from topowatch.review import svg
from topowatch.review.diagram import moved_subjects
from topowatch.review.rendering import address
from topowatch.review.snapshot import Snapshot
from topowatch.review.states import MeterState
from topowatch.review.store import ReviewStore
from topowatch.review.values import is_decided
from topowatch.review.wording import difference

WIDTH, HEIGHT = 6_000, 4_000
"""In the units of the lines. The style sheet gives a map the same proportions."""
SURROUNDINGS_METRES = 300
"""The least width of a map, and that of the map around one meter or switch."""
MARGIN, CLOSE_MARGIN = 1.12, 1.45
CROWDED = 100
"""With more marks, a phone draws them smaller until it is zoomed."""
MAX_NAMED_METERS = 2_000
"""With more in view, only those that need a look have a name and a link."""


@dataclass(frozen=True, slots=True)
class _View:
    centre: Point
    metres: float  # its width

    @classmethod
    def around(cls, points: Sequence[Point], margin: float) -> "_View":
        first = cls(points[0], 1)
        offsets = first.metres_from_centre(points)
        low, high = offsets.min(0), offsets.max(0)
        east, north = ((low + high) / 2 / first.metres_a_degree()).tolist()
        width = margin * max((high - low) * (1, WIDTH / HEIGHT))
        return cls((points[0][0] + east, points[0][1] + north), max(width, SURROUNDINGS_METRES))

    def metres_a_degree(self) -> np.ndarray:
        return np.array([math.cos(math.radians(self.centre[1])), 1]) * math.radians(EARTH_METRES)

    def metres_from_centre(self, points: Sequence[Point]) -> np.ndarray:
        degrees = (np.reshape(points, (-1, 2)) - self.centre + 180) % 360 - 180
        return degrees * self.metres_a_degree()

    def units(self, points: Sequence[Point]) -> np.ndarray:
        scaled = self.metres_from_centre(points) * (WIDTH / self.metres, -WIDTH / self.metres)
        return np.rint(scaled + np.array([WIDTH, HEIGHT]) / 2).astype(int)

    def placed(self, points: dict[str, Point]) -> dict[str, tuple[int, int]]:
        """Those in view."""
        units = zip(points, *self.units(list(points.values())).T.tolist(), strict=True)
        return {name: (x, y) for name, x, y in units if 0 <= x <= WIDTH and 0 <= y <= HEIGHT}


def area_map(
    store: ReviewStore,
    snapshot: Snapshot,
    *,
    around: str | None = None,
    visits: Collection[str] = (),
    links: bool = True,
) -> Markup | None:
    """`around` is a meter or a switch to look at closely. None if there is nothing to draw."""
    geography = store.locations.areas.get(snapshot.area, Geography())
    points = geography.switches | geography.meters
    if not points or (around is not None and around not in points):
        return None
    transformers = store.locations.transformers(snapshot)
    misplaced = {
        meter.meter_id: meter.observed.transformer
        for meter in snapshot.meters
        if {"feeder", "transformer"} & set(meter.differs) and meter.meter_id in points
    }
    for name in set(misplaced.values()) - transformers.keys():
        other = store.snapshot(store.area_of("transformer", name) or "")
        if other and name in (there := store.locations.transformers(other)):
            transformers[name] = there[name]
    misplaced = {meter: name for meter, name in misplaced.items() if name in transformers}
    if around is None:
        view = _View.around([*points.values(), *transformers.values()], MARGIN)
    else:
        source = [transformers[misplaced[around]]] if around in misplaced else []
        view = _View.around([points[around], *source], CLOSE_MARGIN)
    ties = [[points[meter], transformers[name]] for meter, name in misplaced.items()]
    layer = [*_cables(view, geography, snapshot), svg.line(_path(view, ties), svg.ORANGE, 1.5, "5 3")]
    marks = _Marks(store, snapshot.area, links, moved_subjects(store.standings(snapshot.area)))
    marks.add_meters(view.placed(geography.meters), snapshot.meters, layer)
    marks.add_switches(view.placed(geography.switches), snapshot)
    marks.add_transformers(view.placed(transformers), geography.transformers.keys())
    framed = view.placed({name: points[name] for name in (*visits, around) if name in points})
    marks.parts += [_use("visit" if name in visits else "here", at) for name, at in framed.items()]
    density = "crowded" if len(marks.parts) > CROWDED else "sparse"
    return Markup(
        f'<svg role="group" class="{density}" aria-label="Map of area {escape(snapshot.area)}">'
        f"{svg.stretched(WIDTH, HEIGHT, layer)}{''.join(marks.parts)}{_scale_bar(view)}</svg>"
    )


class _Marks:
    """The shapes are defined in the map's legend."""

    def __init__(self, store: ReviewStore, area: str, links: bool, moved: set[str]) -> None:
        self.parts: list[str] = []
        self._store, self._area, self._links, self._moved = store, area, links, moved

    def add_meters(
        self, places: dict[str, tuple[int, int]], meters: list[MeterState], layer: list[str]
    ) -> None:
        dots: dict[str, list[str]] = {}
        for meter in sorted(meters, key=lambda meter: bool(meter.differs)):
            name, phase = meter.meter_id, meter.observed.phase
            if name not in places:
                continue
            shape = (
                "undecided" if meter.silent or not is_decided(phase) else "several" if phase[1:] else phase
            )
            told = difference(meter, name in self._moved)
            if len(places) > MAX_NAMED_METERS and not told:
                dots.setdefault(shape, []).append("M{} {}h0".format(*places[name]))
                continue
            answer = (
                "no voltage"
                if meter.silent or not meter.channels
                else f"phase {meter.shown('phase') or 'undecided'}"
            )
            title = ", ".join(filter(None, [name, self._store.address(name), answer, told]))
            self._add(
                "meter", name, title, _use(shape, places[name]) + _use("differs", places[name]) * bool(told)
            )
        colours = svg.PHASE_COLOURS | {"several": svg.INK, "undecided": svg.MUTED}
        layer += [svg.line("".join(path), colours[shape], 3, ends="round") for shape, path in dots.items()]

    def add_switches(self, places: dict[str, tuple[int, int]], snapshot: Snapshot) -> None:
        # Those of one cabinet lie on each other, so the ones that tell most come last.
        for switch in sorted(snapshot.switches, key=lambda switch: (switch.differs, switch.observed)):
            if at := places.get(switch.switch_id):
                is_marked = switch.differs or switch.switch_id in self._moved
                title = f"{switch.switch_id}, {switch.observed or 'undecided'}"
                title += f", recorded {switch.recorded}" * switch.differs
                shapes = _use(switch.observed or "unknown", at) + _use("differs", at) * is_marked
                self._add("switch", switch.switch_id, title, shapes)

    def add_transformers(self, places: dict[str, tuple[int, int]], surveyed: Collection[str]) -> None:
        for name, (x, y) in places.items():
            title = name + ", drawn amid its meters" * (name not in surveyed)
            side = "end" if x > 0.8 * WIDTH else "start"
            label = svg.text(*_percent((x, y)), name, f"strong halo {side}")
            self._add("transformer", name, title, _use("transformer", (x, y)) + label)

    def _add(self, asset: str, name: str, title: str, shapes: str) -> None:
        # The tables have the same links, so the keyboard need not pass through these.
        goal = address(f"/{asset}", id=name, area=self._area if asset == "transformer" else None)
        tag = f'a href="{escape(goal)}" tabindex="-1"' if self._links else "g"
        self.parts.append(f"<{tag}><title>{escape(title)}</title>{shapes}</{tag[0]}>")


def _cables(view: _View, geography: Geography, snapshot: Snapshot) -> Iterator[str]:
    dark = snapshot.dark_feeders()
    yield svg.line(_path(view, [c.points for c in geography.cables if c.section not in dark]), "#8b96a1", 1.3)
    yield svg.line(_path(view, [c.points for c in geography.cables if c.section in dark]), svg.INK, 2, "1 4")


def _path(view: _View, lines: list[list[Point]]) -> str:
    """Of the lines that reach into view."""
    lines = [line for line in lines if line]
    if not lines:
        return ""
    units, ends = view.units([point for line in lines for point in line]), np.cumsum([0, *map(len, lines)])
    low, high = np.minimum.reduceat(units, ends[:-1]), np.maximum.reduceat(units, ends[:-1])
    shown = np.flatnonzero(((low <= (WIDTH, HEIGHT)) & (high >= 0)).all(1))
    numbers, starts = units.ravel().tolist(), (2 * ends).tolist()
    return "".join(f"M{' '.join(map(str, numbers[starts[n] : starts[n + 1]]))}" for n in shown.tolist())


def _scale_bar(view: _View) -> str:
    decade = 10 ** math.floor(math.log10(view.metres / 5))
    metres = max(decade * factor for factor in (1, 2, 5) if decade * factor <= view.metres / 5)
    label = f"{metres // 1000:,} km" if metres >= 1000 else f"{metres} m"
    bar = f'<line x1="2%" x2="{2 + 100 * metres / view.metres:.2f}%" y1="22" y2="22" class="mark"/>'
    return bar + svg.text("2%", "16", f"{label}; north is up", "halo")


def _use(shape: str, at: tuple[int, int]) -> str:
    return '<use href="#map-{}" x="{}" y="{}"/>'.format(shape, *_percent(at))


def _percent(at: tuple[int, int]) -> tuple[str, str]:
    return f"{100 * at[0] / WIDTH:.2f}%", f"{100 * at[1] / HEIGHT:.2f}%"
