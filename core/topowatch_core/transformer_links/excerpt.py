"""What one area shows its neighbours: two weeks of hourly voltages, and its channels' places."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.channels import Channels
from topowatch_core.readings import INTERVALS_PER_HOUR, TERMINALS
from topowatch_core.topology import NameBasis, Topology
from topowatch_core.transformer_links.steps import Series, means_over
from topowatch_core.window import Window

HOURS = 14 * 24
"""Hourly means, because two areas' meters need not be of one make, nor read at one moment."""


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The lists are [channels]."""

    stop: int
    """The hour after the last, counted from 1970."""
    meter_ids: list[str]
    terminals: list[int]
    transformers: list[str]
    phases: list[str]
    phase_confidence: list[float]
    phase_names: dict[str, NameBasis]  # by transformer
    hourly_steps: bytes  # [channels, HOURS - 1], per mille of nominal as 16-bit floats

    @classmethod
    def of(cls, window: Window, channels: Channels, topology: Topology) -> "Excerpt":
        stop = window.stop // INTERVALS_PER_HOUR
        deviation = window.read((stop - HOURS) * INTERVALS_PER_HOUR, stop * INTERVALS_PER_HOUR)
        answers = {(answer.meter_id, answer.channel): answer for answer in topology.channels}
        names = zip(channels.meter_ids[: deviation.shape[1]], channels.terminals, strict=False)
        found = {c: a for c, (meter, k) in enumerate(names) if (a := answers.get((meter, TERMINALS[k])))}
        steps = 1000 * np.diff(means_over(deviation.T[list(found)], INTERVALS_PER_HOUR))
        return cls(
            stop,
            [answer.meter_id for answer in found.values()],
            [TERMINALS.index(answer.channel) for answer in found.values()],
            [answer.transformer for answer in found.values()],
            [answer.phase for answer in found.values()],
            [float(answer.phase_confidence) for answer in found.values()],
            topology.phase_names,
            steps.astype("<f2").tobytes(),
        )

    def since(self) -> int:
        """When its readings start, in epoch seconds."""
        return 3600 * (self.stop - HOURS + int(np.isfinite(self.steps(self.stop)).any(axis=0).argmax()))

    def steps(self, stop: int, columns: NDArray[np.intp] | slice = slice(None)) -> Series:
        """On the hours of an excerpt that ends at `stop`."""
        own = np.frombuffer(self.hourly_steps, "<f2").reshape(-1, HOURS - 1)[columns].astype(np.float32)
        hours = np.arange(HOURS - 1) + stop - self.stop
        return np.where(
            (hours >= 0) & (hours < HOURS - 1), own.take(hours, axis=1, mode="clip"), np.float32("nan")
        )
