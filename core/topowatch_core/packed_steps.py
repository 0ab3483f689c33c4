"""A stretch of the window in half its memory, without loss."""

import numpy as np
from numpy.typing import NDArray

MISSING = np.iinfo(np.int16).min
_NO_CODE = 255


class PackedSteps:
    """Meters round to 0.1 V or more, so a day has few different values, and a byte can say which.

    A channel's code counts the values down from its highest. One that spans too many stays as it is.
    """

    def __init__(self, steps: NDArray[np.int16]) -> None:
        index = steps.astype(np.intp) - MISSING
        is_used, rank_of = np.zeros(2**16, bool), np.empty(2**16, np.int32)
        is_used[index] = True
        used = np.flatnonzero(is_used)
        rank_of[used] = np.arange(len(used))
        ranks = rank_of.take(index)
        top = ranks.max(axis=0)
        codes = np.where(steps == MISSING, -1, top - ranks)
        is_coded = codes.max(axis=0) < _NO_CODE
        is_coded &= 2 * len(used) < len(steps) * is_coded.sum()  # or the list of values outweighs the gain
        self._values = (used + MISSING).astype(np.int16) if is_coded.any() else np.empty(0, np.int16)
        self._top = top[is_coded].astype(np.uint16)  # [coded channels], index into the values
        self._codes = codes.astype(np.uint8)[:, is_coded]  # [intervals, coded channels]; -1 is _NO_CODE
        self._plain = steps[:, ~is_coded]  # [intervals, other channels]
        self._is_coded = is_coded

    def take(self, rows: slice, columns: NDArray[np.intp]) -> NDArray[np.int16]:
        """Channels that came later are missing."""
        codes, plain = self._codes[rows], self._plain[rows]
        steps = np.full((len(codes), len(columns)), MISSING, np.int16)
        known = np.flatnonzero(columns < len(self._is_coded))
        is_coded, coded_so_far = self._is_coded[columns[known]], self._is_coded.cumsum()[columns[known]]
        place = coded_so_far[is_coded] - 1
        codes = codes.take(place, axis=1)
        values = self._values.take(self._top.take(place) - codes, mode="clip")
        steps[:, known[is_coded]] = np.where(codes == _NO_CODE, MISSING, values)
        steps[:, known[~is_coded]] = plain.take((columns[known] - coded_so_far)[~is_coded], axis=1)
        return steps
