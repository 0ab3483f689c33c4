"""Finds the meters that share a service transformer, from the drop that only they have in common."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from topowatch_core.transformer_links.steps import FEWEST_ROWS, Series, distances, median_of, residuals

NEAREST = 24
"""The meters whose steps stand for the medium voltage at a meter's pole."""
PARTNERS = 4
"""Beside its recorded mates, so many of the likeliest are tested with each meter."""
RELATED = 0.15
"""The rough correlation below which two meters are surely no mates."""
BLOCK = 1024
"""Meters at a time, so that no matrix of all against all is made."""
CLIP = 4.0
"""Standard deviations. A few large steps must not make a correlation."""


class Coupling:
    """`steps` has a row for each meter, and `groups` its recorded service transformer as a number, or -1."""

    def __init__(self, steps: Series, groups: NDArray[np.intp]) -> None:
        self._groups, self._heard = groups, np.isfinite(steps)
        blocks = [np.arange(start, min(start + BLOCK, len(steps))) for start in range(0, len(steps), BLOCK)]
        self._nearest = np.vstack(
            [_least(distances(steps[block], steps), block, NEAREST) for block in blocks]
        )
        local = np.nan_to_num([median_of(steps[nearest]) for nearest in self._nearest])
        self._steps = np.where(self._heard, steps, local)
        self._rough = _standardised(self._steps - local)
        self._partners = np.vstack([_least(-self._rough[b] @ self._rough.T, b, PARTNERS) for b in blocks])
        self._mates = np.array(list(_mates(groups)), np.intp).reshape(-1, 2)
        # These move unlike all their recorded mates, and so may be anyone's.
        alike = np.array([self._rough[a] @ self._rough[b] > RELATED for a, b in self._mates], bool)
        self._is_apart = np.isin(np.arange(len(steps)), np.setdiff1d(self._mates, self._mates[alike]))

    def pairs(self) -> list[tuple[int, int]]:
        """Those worth a test: recorded mates, and meters whose own movements look alike."""
        pairs = {(k, other) for k, own in enumerate(self._partners.tolist()) for other in own}
        pairs = {(a, b) for a, b in pairs if self._rough[a] @ self._rough[b] > RELATED}
        pairs.update((a, b) for a, b in self._mates.tolist())
        return sorted({(min(pair), max(pair)) for pair in pairs})

    def correlation(self, a: int, b: int) -> float:
        """NaN with too few rows in common."""
        products = self.products(a, b)
        return float(products[known].mean()) if (known := np.isfinite(products)).any() else np.nan

    def products(self, a: int, b: int) -> NDArray[np.float32]:
        """[rows]. Their mean is the two meters' correlation once the medium voltage is taken out."""
        around = np.setdiff1d(self._nearest[[a, b]], (a, b))
        # A mate would explain the very drop that is looked for.
        groups = self._groups[around]
        related = (np.isin(groups, self._groups[[a, b]]) & (groups >= 0)) | self._is_apart[around]
        both = self._heard[a] & self._heard[b]
        products = np.full(len(both), np.nan, np.float32)
        if both.sum() >= FEWEST_ROWS + len(around):
            left = _standardised(
                residuals(self._steps[[a, b]][:, both], self._steps[around[~related]][:, both])
            )
            products[both] = left[0] * left[1] * both.sum()
        return products


def _mates(groups: NDArray[np.intp]) -> Iterator[tuple[int, int]]:
    order = np.argsort(groups, kind="stable")
    for offset in range(1, NEAREST):
        a, b = order[:-offset], order[offset:]
        mates = (groups[a] == groups[b]) & (groups[a] >= 0)
        yield from zip(a[mates].tolist(), b[mates].tolist(), strict=True)


def _least(values: NDArray, own: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    values[np.arange(len(own)), own] = np.inf
    count = min(count, values.shape[1] - 1)
    return np.argpartition(values, count - 1, axis=1)[:, :count]


def _standardised(series: Series) -> Series:
    """Clipped, and of length 1."""
    limit = CLIP * series.std(axis=1, keepdims=True)
    clipped = np.clip(series, -limit, limit)
    return clipped / np.maximum(np.linalg.norm(clipped, axis=1, keepdims=True), 1e-12)
