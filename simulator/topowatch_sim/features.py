"""The second paper's features of each meter: the impedance back to its transformer, and its power."""

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.grids.builder import Cable
from topowatch_sim.grids.grid import Grid


def meter_features(grid: Grid, mean_watts: NDArray[np.float64]) -> list[dict[str, float]]:
    """[homes]: r0, x0, r1 and x1 in ohms along the cables as first switched, and power in kW."""
    row = {node: k for k, node in enumerate(grid.network["node"]["id"].tolist())}
    onward: dict[int, list[tuple[int, NDArray]]] = {k: [] for k in row.values()}
    for component in ("line", "link"):
        for branch in grid.network.get(component, ()):
            if branch["from_status"] and branch["to_status"]:
                ohms = np.array([branch[name] if component == "line" else 0.0 for name in Cable._fields])
                near, far = row[branch["from_node"]], row[branch["to_node"]]
                onward[near].append((far, ohms))
                onward[far].append((near, ohms))

    queue = [k for k, section in enumerate(grid.sections) if section in grid.transformers]
    total = dict.fromkeys(queue, np.zeros(4))
    for near in queue:
        for far, ohms in onward[near]:
            if far not in total:
                total[far] = total[near] + ohms
                queue.append(far)
    return [
        dict(zip(Cable._fields, total[home.node].round(5).tolist(), strict=True)) | {"power": round(kw, 3)}
        if home.node in total
        else {}
        for home, kw in zip(grid.homes, (mean_watts / 1000).tolist(), strict=True)
    ]
