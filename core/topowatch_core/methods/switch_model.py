"""A trained switch model, and its file format.

The file holds each bar's layout and balanced examples as plain arrays, and the classifier is fitted
to them again when it is first needed. A stored scikit-learn object would be tied to the release that
wrote it, and a stored tree's indices are followed unchecked. So skops needs to trust no extra type.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bar_classifier import BarClassifier, Learner
from topowatch_core.methods.bar_layout import BarLayout, Channel, Features

FORMAT, VERSION = "topowatch switch model", 1


class ModelError(ValueError):
    """The bytes are not a switch model that this release can open."""


@dataclass(frozen=True)
class BarModel:
    switches: tuple[str, ...]
    layout: BarLayout
    examples: NDArray[np.float32]  # [examples, features]
    states: NDArray[np.int8]  # [examples, switches], 1 for closed
    learner: Learner
    seed: int

    @cached_property
    def classifier(self) -> BarClassifier:
        return BarClassifier(self.learner, random_state=self.seed).fit(self.examples, self.states)

    def accuracy(self, signal: NDArray, channels: Sequence[Channel], states: NDArray[np.int8]) -> float:
        """The share of intervals with every switch right, of those on which it has an opinion."""
        features = self.layout.read(signal, channels)
        heard = np.isfinite(features).any(1)
        if not heard.any():
            return 0.0
        return float((self.classifier.predict(features[heard]) == states[heard]).all(1).mean())


def dump_model(bars: list[BarModel]) -> bytes:
    import skops.io

    return skops.io.dumps({"format": FORMAT, "version": VERSION, "bars": [asdict(bar) for bar in bars]})


def load_model(content: bytes) -> list[BarModel]:
    import skops.io  # slow, and learning online needs no file

    try:
        stored = skops.io.loads(content, trusted=[])
        version = stored["version"] if stored["format"] == FORMAT else None
        if version == VERSION:
            return [_read_bar(**bar) for bar in stored["bars"]]
    except Exception as error:  # zipfile, json, numpy and skops each have their own
        raise ModelError("it is damaged, or not a model that `topowatch train` wrote") from error
    if version is None:
        raise ModelError("it is not a model that `topowatch train` wrote")
    raise ModelError(f"it has format version {version}, and this release reads {VERSION}; upgrade topowatch")


def _read_bar(layout: dict[str, Any], **fields: Any) -> BarModel:
    bar = BarModel(layout=BarLayout(**layout), **fields)
    # Trying the layout now turns damage into a message at the start, and not a crash days later.
    features = bar.layout.read(np.zeros((1, len(bar.layout.channels))), bar.layout.channels)
    if (
        bar.learner not in get_args(Learner)
        or bar.layout.features not in get_args(Features)
        or bar.examples.shape != (len(bar.states), features.shape[1])
        or bar.states.shape[1] != len(bar.switches)
    ):
        raise ValueError("the parts of a bar do not fit together")
    return bar
