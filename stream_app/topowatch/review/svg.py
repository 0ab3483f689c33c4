"""The few SVG elements that the plots and the diagram share. They need no style sheet."""

from html import escape

from markupsafe import Markup

INK, MUTED, RULE = "#17212b", "#55616e", "#d9dee4"
BLUE, ORANGE = "#0b62a4", "#b8480b"  # told apart under every common colour blindness


def picture(width: int, height: int, label: str, parts: list[str], role: str = "img") -> Markup:
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' role="{role}" aria-label="{escape(label)}" font-family="system-ui,sans-serif" font-size="12"'
        f' fill="{INK}" stroke-linejoin="round">{"".join(parts)}</svg>'
    )


def text(x: int, y: int, words: str, colour: str = MUTED, anchor: str = "start", bold: bool = False) -> str:
    weight = ' font-weight="600"' if bold else ""
    return f'<text x="{x}" y="{y}" fill="{colour}" text-anchor="{anchor}"{weight}>{escape(words)}</text>'


def line(path: str, colour: str, width: float = 1, dashes: str = "none", ends: str = "butt") -> str:
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"'
        f' stroke-dasharray="{dashes}" stroke-linecap="{ends}"/>'
    )


def shortened(words: str, characters: int) -> str:
    """Keeps the end, where long ids differ."""
    return words if len(words) <= characters else "…" + words[1 - characters :]
