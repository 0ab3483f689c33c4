"""The templates of the page and the report. Whatever they are given is escaped."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import msgspec

from topowatch.review import clock, wording
from topowatch.review.values import natural

STATIC = Path(__file__).with_name("static")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def address(path: str, query: msgspec.Struct | None = None, **changes: Any) -> str:
    """A link that keeps a query. A change to None leaves that parameter out."""
    parameters = (msgspec.to_builtins(query) if query else {}) | changes
    encoded = urlencode({name: value for name, value in parameters.items() if value is not None})
    return f"{path}?{encoded}" if encoded else path


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), STATIC]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(words=wording, address=address, zone=clock.zone)
    environment.filters.update(
        moment=clock.moment,
        percent=wording.percent,
        spoken=wording.spoken,
        plain=wording.plain,
        number="{:,}".format,
    )
    environment.filters["by_name"] = lambda names: sorted(names, key=natural)
    return environment
