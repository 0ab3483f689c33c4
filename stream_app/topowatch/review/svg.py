"""The few SVG elements that plots and maps share.

A picture has no viewBox and takes its width from the page. Text and marks are placed by percentages, and
lines lie in a stretched layer, so that text and strokes keep their size on any screen.
"""

from html import escape

INK, MUTED, RULE = "#17212b", "#55616e", "#d9dee4"
BLUE, ORANGE = "#0b62a4", "#b8480b"  # told apart under every common colour blindness
PHASE_COLOURS = {"A": BLUE, "B": "#1a7f64", "C": "#7a4fa3"}
PHASE_DASHES = {"A": "none", "B": "6 3", "C": "2 3"}


def stretched(width: int, height: int, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" preserveAspectRatio="none">{"".join(parts)}</svg>'


def text(x: str, y: str, words: str, style: str = "") -> str:
    """`style` names classes of the style sheet."""
    return f'<text x="{x}" y="{y}" class="{style}">{escape(words)}</text>'


def line(path: str, colour: str, width: float = 1, dashes: str = "none", ends: str = "butt") -> str:
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'
        f' stroke-linecap="{ends}" vector-effect="non-scaling-stroke"/>'
    )


def key(name: str, colour: str, dashes: str = "none") -> str:
    """An entry of a legend."""
    return (
        f'<span><svg width="22" height="8">{line("M0 4h22", colour, 2, dashes)}</svg> {escape(name)}</span>'
    )
