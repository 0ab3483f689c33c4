"""A monitor's whole state as pieces of bytes, and back."""

from collections.abc import Mapping

import numpy as np

from topowatch_core.errors import StateError
from topowatch_core.monitor.pipeline import Pipeline


def export(area: Pipeline) -> dict[str, bytes]:
    if not area.tracker:
        raise ValueError("a monitor that only runs the checks cannot be saved")
    reasons, switch = sorted(area.unused), area.methods.switch
    values = area.saved_values() | {
        "unused.reason": reasons,
        "unused.count": [area.unused[reason] for reason in reasons],
        "switch_method.name": type(switch).__name__ if switch else "",
        "switch_method.state": np.frombuffer(switch.export() if switch else b"", np.uint8),
    }
    return area.archive.export(values, area.tracker.export())


def restore(area: Pipeline, pieces: Mapping[str, bytes]) -> None:
    """Into a pipeline that has had no readings."""
    records, methods = area.records, area.methods
    arrays, tracker_arrays = area.archive.restore(pieces)
    area.load_values(arrays)
    unused = zip(arrays["unused.reason"].tolist(), arrays["unused.count"].tolist(), strict=True)
    area.unused.update(dict(unused))
    area.list_meters(records)
    area.timeline.resume()
    assert area.tracker
    try:
        area.tracker.restore(tracker_arrays)
    except KeyError as error:
        raise StateError(f"the state of area {records.area} lacks its tracker's array {error}") from error
    except StateError as error:
        raise StateError(f"the state of area {records.area} {error}") from None
    if methods.switch and arrays["switch_method.name"] == type(methods.switch).__name__:
        methods.switch.restore(arrays["switch_method.state"].tobytes())
