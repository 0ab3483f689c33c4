"""An area as a tree of what feeds what now, with a dot per channel under its phase.

T1                           A       B       C      undecided
├─■─ F1  S1 closed           ●●●● 4  ●●◆ 3   ●● 2
│    ├─□╌ S4 open, to F3
│    └─■─ F2  S2 closed      ●● 2    ●●● 3   ● 1    ● 1
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from html import escape

from markupsafe import Markup

from topowatch.review import svg
from topowatch.review.snapshot import UNDECIDED, MeterState, Snapshot, SwitchState
from topowatch.review.standing import as_groups
from topowatch.review.wording import NAME_BASES
from topowatch_core.records import CLOSED, OPEN, PHASES

WIDTH, COLUMNS_LEFT, COLUMN_WIDTH = 1120, 480, 160
ROW, INDENT, MAX_DEPTH = 26, 44, 5  # pixels, pixels, levels
DOT, DOTS_PER_LINE, MAX_DOT_LINES = 10, 12, 8  # past these lines only the count grows
COLUMNS = PHASES + UNDECIDED
PHASE_COLOURS = ("#0b62a4", "#1a7f64", "#7a4fa3", "#8b96a1")

Link = Callable[[str], str]
"""The address at which a meter or a switch is shown."""


@dataclass(slots=True)
class _Row:
    depth: int
    node: str
    """Blank for a switch that leads to a node with a row elsewhere."""
    switch: SwitchState | None = None
    leads_to: str = ""
    meters: list[MeterState] = field(default_factory=list)
    remark: str = ""


def diagram(snapshot: Snapshot, link: Link | None = None) -> Markup:
    parts: list[str] = []
    y = 0
    trunks: dict[int, int] = {}  # depth -> the y at which its last row leaves downwards
    for row in _rows(snapshot):
        depth = min(row.depth, MAX_DEPTH)
        if depth == 0:
            y += 12 * bool(y)
            parts += _heading(row, snapshot, y)
        else:
            parts += _branch(row, depth, y + ROW // 2, trunks[depth - 1], link)
        trunks[depth] = y + ROW // 2 + 8
        if row.meters:
            if depth == 0:
                y += ROW
                parts.append(svg.text(INDENT + 12, y + 17, "" if row.remark else "feeder undecided"))
            dots, lines = _dots(row.meters, y + ROW // 2, link)
            parts += dots
            y += DOT * (lines - 1)
            parts.append(svg.line(f"M{COLUMNS_LEFT - 8} {y + ROW}H{WIDTH}", svg.RULE, 0.6))
        y += ROW
    label = f"Area {snapshot.area}: what feeds what, and the meters on each phase"
    return svg.picture(WIDTH, y + 4, label, parts, role="group")


def _rows(snapshot: Snapshot) -> Iterator[_Row]:
    meters: dict[str, list[MeterState]] = defaultdict(list)  # by node
    supply = snapshot.homes | snapshot.supply
    for meter in snapshot.meters:
        seen, recorded = meter.observed, meter.recorded
        meters[seen.feeder or recorded.feeder or seen.transformer or recorded.transformer].append(meter)
    transformers = sorted({*snapshot.names("transformer"), *snapshot.phase_names})
    links: dict[str, list[tuple[SwitchState | None, str]]] = defaultdict(list)
    for switch in snapshot.switches:
        links[switch.from_node].append((switch, switch.to_node))
        links[switch.to_node].append((switch, switch.from_node))
    for feeder in sorted(supply.keys() & meters.keys() - links.keys()):
        links[supply[feeder]].append((None, feeder))  # the records name no switch for it

    placed = set(transformers)

    def tree(root: str, remark: str = "") -> Iterator[_Row]:
        placed.add(root)
        waiting = [_Row(0, root, meters=meters.get(root, []), remark=remark)]
        while waiting:
            row = waiting.pop()
            yield row
            below = []
            for switch, node in links.get(row.node, ()) if row.node else ():
                if switch is not None and switch is row.switch:
                    continue
                conducts = switch is None or (switch.observed or switch.recorded) != OPEN
                if conducts and node not in placed and (remark or snapshot.supply.get(node, root) == root):
                    placed.add(node)
                    below.append(_Row(row.depth + 1, node, switch, meters=meters.get(node, [])))
                elif switch:
                    below.append(_Row(row.depth + 1, "", switch, leads_to=node))
            waiting += reversed(below)

    for transformer in transformers:
        yield from tree(transformer)
    for node in sorted({*links, *meters}):
        if node not in placed:
            yield from tree(node, "no supply known" if node else "meters not placed yet")


def _heading(row: _Row, snapshot: Snapshot, y: int) -> list[str]:
    basis = snapshot.phase_names.get(row.node)
    if basis is None:
        basis = next((meter.phase_names for meter in row.meters if meter.channels), "nothing")
    names = [as_groups(phase) if basis == "nothing" else f"phase {phase}" for phase in PHASES]
    parts = [f'<rect y="{y}" width="{WIDTH}" height="{ROW}" rx="4" fill="#eef1f5"/>']
    if not row.remark:
        parts += [f'<circle cx="{x}" cy="{y + 13}" r="7" fill="none" stroke="{svg.INK}"/>' for x in (12, 20)]
    parts.append(_labelled(36, y + 17, row.node, row.remark or NAME_BASES[basis], ""))
    for column, name in enumerate([*names, "undecided"]):
        parts.append(svg.text(COLUMNS_LEFT + column * COLUMN_WIDTH, y + 17, name, svg.INK, bold=True))
    return parts


def _branch(row: _Row, depth: int, y: int, trunk: int, link: Link | None) -> list[str]:
    x = 16 + (depth - 1) * INDENT
    parts = [svg.line(f"M{x} {trunk}V{y}h{INDENT - 8}", svg.INK, 1.2)]
    switch = row.switch
    if switch is None:
        return [*parts, _labelled(x + INDENT - 4, y + 4, row.node, "", "")]
    fill = svg.INK if switch.observed == CLOSED else "#fff"
    parts.append(f'<rect x="{x + 12}" y="{y - 6}" width="12" height="12" fill="{fill}" stroke="{svg.INK}"/>')
    if not switch.observed:
        parts.append(svg.text(x + 18, y + 4, "?", svg.INK, "middle", bold=True))
    remark = f"{svg.shortened(switch.switch_id, 20)} {switch.observed or 'undecided'}"
    remark += f", to {svg.shortened(row.leads_to, 16)}" if row.leads_to else ""
    warning = f"◆ recorded {switch.recorded}" if switch.differs else ""
    label = _labelled(x + INDENT - 4, y + 4, row.node, remark, warning)
    return [*parts, _linked(label, switch.switch_id, link if switch.differs else None)]


def _labelled(x: int, y: int, name: str, remark: str, warning: str) -> str:
    return (
        f'<text x="{x}" y="{y}">'
        f'<tspan font-weight="600" font-size="13">{escape(svg.shortened(name, 20))}</tspan>'
        f'<tspan dx="{8 * bool(name)}" fill="{svg.MUTED}">{escape(remark)}</tspan>'
        f'<tspan dx="8" fill="{svg.ORANGE}" font-weight="600">{escape(warning)}</tspan></text>'
    )


def _dots(meters: list[MeterState], y: int, link: Link | None) -> tuple[list[str], int]:
    """The parts, and how many lines of dots they take. Meters whose record differs come first."""
    columns: dict[str, list[MeterState]] = {letter: [] for letter in COLUMNS}
    for meter in sorted(meters, key=lambda meter: not meter.differs):
        for letter in meter.observed.phase or UNDECIDED * max(meter.channels, 1):
            columns[letter].append(meter)
    parts, most_lines = [], 1
    for index, (column, colour) in enumerate(zip(columns.values(), PHASE_COLOURS, strict=True)):
        if not column:
            continue
        left = COLUMNS_LEFT + index * COLUMN_WIDTH
        dots = []
        for place, meter in enumerate(column[: DOTS_PER_LINE * MAX_DOT_LINES]):
            lines, along = divmod(place, DOTS_PER_LINE)
            at = f"{left + 34 + along * DOT} {y + lines * DOT}"
            if meter.differs:
                parts.append(_linked(_diamond(at, meter), meter.meter_id, link))
            else:
                dots.append(f"M{at}h0")
            most_lines = max(most_lines, lines + 1)
        parts.append(svg.line("".join(dots), colour, 6, ends="round"))
        parts.append(svg.text(left + 24, y + 4, str(len(column)), svg.INK, "end"))
    return parts, most_lines


def _diamond(at: str, meter: MeterState) -> str:
    recorded = ", ".join(f"{name} {getattr(meter.recorded, name)}" for name in meter.differs)
    title = escape(f"{meter.meter_id}: recorded on {recorded}")
    return f'<path d="M{at}m0-6l5 6-5 6-5-6z" fill="{svg.ORANGE}"><title>{title}</title></path>'


def _linked(part: str, subject: str, link: Link | None) -> str:
    # The tables below the diagram have the same links, so the keyboard need not pass through these.
    return f'<a href="{escape(link(subject))}" tabindex="-1">{part}</a>' if link else part
