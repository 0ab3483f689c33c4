"""Small power-grid-model files."""

import json
from pathlib import Path


def cable(branch: int, near: int, far: int, ohms: float = 0.1, closed: int = 1) -> dict:
    """Purely resistive, and without zero-sequence values: its neutral is then as thick as its phases."""
    ends = {"id": branch, "from_node": near, "to_node": far, "from_status": 1, "to_status": closed}
    return ends | {"r1": ohms, "x1": 0.0, "c1": 0.0, "tan1": 0.0}


def load(meter: int, node: int, watts: list[float]) -> dict:
    return {"id": meter, "node": node, "status": 1, "type": 0, "p_specified": watts, "q_specified": [0, 0, 0]}


def write_grid(path: Path, **data: list[dict]) -> Path:
    document = {"version": "1.0", "type": "input", "is_batch": False, "attributes": {}, "data": data}
    path.write_text(json.dumps(document))
    return path


def two_feeders(path: Path) -> Path:
    """1 ═(T20)═ 2 ─11─ 3 ─12─ 4 ─ ─15─ ─┐
    .            └─13─ 5 ─14─ 6 ────────┘
    """
    rating = {"u1": 10e3, "u2": 400, "sn": 400e3, "uk": 0.04, "pk": 4e3, "i0": 0.001, "p0": 300}
    taps = {"tap_side": 0, "tap_pos": 0, "tap_min": 0, "tap_max": 0, "tap_size": 0}
    windings = {"winding_from": 2, "winding_to": 1, "clock": 5}
    ends = {"id": 20, "from_node": 1, "to_node": 2, "from_status": 1, "to_status": 1}
    return write_grid(
        path,
        node=[{"id": node, "u_rated": 10e3 if node == 1 else 400} for node in range(1, 7)],
        source=[{"id": 21, "node": 1, "status": 1, "u_ref": 1.0}],
        transformer=[ends | rating | taps | windings],
        line=[cable(11, 2, 3), cable(12, 3, 4), cable(13, 2, 5), cable(14, 5, 6), cable(15, 4, 6, closed=0)],
        asym_load=[load(31, 3, [0, 900, 0]), load(32, 4, [300, 200, 100]), load(33, 5, [0, 0, 50])],
        sym_load=[{"id": 34, "node": 6, "status": 1, "type": 0}],
    )
