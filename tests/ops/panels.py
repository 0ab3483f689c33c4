"""Runs the committed dashboards' queries the way Grafana would."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from tests.ops.servers import GRAFANA, Prometheus

STEPS = 40


def queries(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    board = json.loads((GRAFANA / "dashboards" / f"{name}.json").read_text())
    for panel in board["panels"]:
        for target in panel["targets"]:
            yield target["refId"] if panel["type"] == "table" else panel["title"], target
    for annotation in board["annotations"].get("list", []):
        yield annotation["name"], annotation


def results(server: Prometheus, target: dict[str, Any], area: str, start: int, end: int) -> list[dict]:
    step = max((end - start) // STEPS, 1)
    variables = {
        "area": area.replace("\\", "\\\\").replace('"', '\\"'),
        "__interval": f"{step}s",
        "__rate_interval": f"{max(4 * step, 10)}s",
        "__range": f"{end - start}s",
    }
    query = re.sub(r"\$(\w+)", lambda match: variables[match[1]], target["expr"])
    if target.get("instant"):
        return server.get("query", query=query, time=end)["result"]
    return server.get("query_range", query=query, start=start, end=end, step=step)["result"]


def without_data(server: Prometheus, name: str, area: str, start: int, end: int) -> set[str]:
    """The titles of the panels and the table columns that have a query with no number to show."""
    return {
        title
        for title, target in queries(name)
        if not any(
            math.isfinite(float(value))
            for series in results(server, target, area, start, end)
            for _, value in series.get("values") or [series["value"]]
        )
    }
