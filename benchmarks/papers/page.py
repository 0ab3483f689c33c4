"""Results as Markdown tables and as pictures, and their places in the docs page."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Row = tuple[str, ...]


@dataclass
class Table:
    """Each cell is the mean of the percentages added to it. Rows and columns keep their order."""

    name: str
    row_headers: Row
    cells: dict[Row, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, row: Row, column: str, percent: float) -> None:
        self.cells.setdefault(row, defaultdict(list))[column].append(percent)

    def markdown(self) -> str:
        columns = list(dict.fromkeys(column for row in self.cells.values() for column in row))
        groups = [row[0] for row in self.cells]
        lines = [[*self.row_headers, *columns], ["---"] * len(self.row_headers) + ["--:"] * len(columns)]
        lines += [
            [*row, *(f"{np.mean(cells[column]):.1f}" if column in cells else "" for column in columns)]
            for row, cells in sorted(self.cells.items(), key=lambda item: groups.index(item[0][0]))
        ]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class Curves(Table):
    """A row is (panel, curve), and a column is a share such as 30%."""

    axis: str = ""

    def draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        panels = list(dict.fromkeys(panel for panel, _ in self.cells))
        figure = Figure((3.6 * len(panels), 3.6), layout="constrained")
        plots = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for panel, plot in zip(panels, plots, strict=True):
            curves = {curve: cells for (own, curve), cells in self.cells.items() if own == panel}
            for (curve, cells), marker in zip(curves.items(), "osd^vPX*h<>", strict=False):
                shares = [float(column.removesuffix("%")) for column in cells]
                line = "" if curve == "published" else "-"  # only single points are published
                plot.plot(
                    shares,
                    [np.mean(values) for values in cells.values()],
                    marker=marker,
                    ls=line,
                    label=curve,
                )
            plot.set(title=panel, xlabel=self.axis)
            plot.legend(fontsize=7)
        plots[0].set(ylabel="accuracy (%)")
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, dpi=80)


def with_block(page: str, name: str, text: str) -> str:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    start = f"<!-- {name} -->\n"
    updated, found = re.subn(rf"(?s){start}.*?(?=<!-- end -->)", lambda _: f"{start}{text}\n", page)
    if found != 1:
        raise ValueError(f"the page has {found} places for {name}, and needs one")
    return updated
