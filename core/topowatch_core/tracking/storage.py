"""The tracker's state as named plain arrays, and back."""

from dataclasses import fields
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch_core.tracking.beliefs import Beliefs
from topowatch_core.tracking.gaps import Gaps
from topowatch_core.tracking.links import Links, Watched
from topowatch_core.tracking.neighbours import Neighbourhood
from topowatch_core.tracking.picture import Conclusions, Picture
from topowatch_core.tracking.progress import Progress
from topowatch_core.tracking.recent import Recent, Seating
from topowatch_core.tracking.rows import Baseline
from topowatch_core.window import Window

T = TypeVar("T")
Arrays = dict[str, NDArray]


def export_state(picture: Picture, progress: Progress, recent: Recent | None, links: Links | None) -> Arrays:
    parts: dict[str, Any] = {"beliefs": picture.beliefs, "sites": picture.sites}
    arrays = {"progress": _encode(progress), "conclusions": _encode(picture.conclusions)}
    if recent:
        parts |= {
            "baseline": recent.baseline,
            "neighbourhood": recent.neighbourhood,
            "seating": recent.seating,
        }
    if links:
        parts |= {"gaps": links.gaps, "watched": links.watched}
    for prefix, part in parts.items():
        for column in fields(part):
            array = np.asarray(getattr(part, column.name))
            arrays[f"{prefix}.{column.name}"] = array.astype(str) if array.dtype == object else array
    return arrays


def restore_state(
    arrays: Arrays, picture: Picture, window: Window
) -> tuple[Progress, Recent | None, Links | None]:
    def part(kind: type[T], prefix: str) -> T:
        found = {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
        return kind(**{name: _thaw(array) for name, array in found.items()})

    picture.beliefs, picture.sites = part(Beliefs, "beliefs."), part(Beliefs, "sites.")
    picture.conclusions = msgspec.json.decode(arrays["conclusions"].tobytes(), type=Conclusions)
    progress = msgspec.json.decode(arrays["progress"].tobytes(), type=Progress)
    if picture.set_records(picture.records):
        progress.next_survey = 0
    recent = links = None
    if "seating.site" in arrays:
        model = part(Baseline, "baseline."), part(Neighbourhood, "neighbourhood."), part(Seating, "seating.")
        recent = Recent(window, *model)
    if "gaps.link" in arrays:
        links = Links.resume(picture, part(Gaps, "gaps."), part(Watched, "watched."))
    return progress, recent, links


def _encode(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(msgspec.json.encode(value, order="deterministic"), np.uint8)


def _thaw(array: NDArray) -> Any:
    if array.ndim == 0:
        return array.item()
    if array.dtype.kind != "U":
        return array.copy()
    # One string for each name, not for each channel.
    names, index = np.unique(array, return_inverse=True)
    return names.astype(object)[index]
