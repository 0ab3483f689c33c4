"""Average linkage. Importing scipy's would take longer than a small replay spends here."""

import numpy as np

from topowatch_core.numerics import Floats


def average_linkage(distance: Floats) -> Floats:
    """[points - 1, 4] from symmetric [points, points]: each merge's two parts, their distance, their size.

    As in scipy, the nearest come first, and merge `k` makes the part `points + k`.

    >>> average_linkage(np.array([[0.0, 5, 1], [5, 0, 3], [1, 3, 0]])).tolist()
    [[0.0, 2.0, 1.0, 2.0], [3.0, 1.0, 4.0, 3.0]]
    """
    count, merges = len(distance), []
    distance, part, size = (
        np.add(distance, distance.T, dtype=np.float32) / 2,
        np.arange(count),
        np.ones(count),
    )
    made = count
    # Two parts that are each other's nearest merge sooner or later, so all such pairs can merge at once.
    while len(part) > 1:
        np.fill_diagonal(distance, np.inf)
        nearest, index = distance.argmin(axis=1), np.arange(len(part))
        left = np.flatnonzero((nearest[nearest] == index) & (index < nearest))
        right = nearest[left]
        both = size[left] + size[right]
        merges.append((part[left], part[right], distance[left, right], both))
        share = (size[right] / both).astype(np.float32)[:, None]
        part[left], size[left], made = made + np.arange(len(left)), both, made + len(left)
        index[right] = -1
        kept, rest = index[index >= 0], 1 - share
        for _ in ("rows", "columns"):
            distance[left] = distance[left] * rest + distance[right] * share
            distance = distance.take(kept, axis=0).T.copy()
        part, size = part[kept], size[kept]
        distance = np.minimum(distance, distance.T)  # rounding must not break the symmetry
    table = np.column_stack([np.concatenate(column) for column in zip(*merges, strict=True)])
    # Rounding can also put a merge a little below one of its parts, which must come first all the same.
    height = [0.0] * count
    for one, other, apart, _ in table.tolist():
        height.append(max(apart, height[int(one)], height[int(other)]))
    order = np.argsort(height[count:], kind="stable")
    table[:, :2] = np.append(np.arange(count), count + order.argsort())[table[:, :2].astype(int)]
    return table[order]
