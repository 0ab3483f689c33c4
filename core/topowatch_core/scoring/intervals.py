"""What a sample says about the whole, with 95% confidence."""

from collections.abc import Sequence
from dataclasses import dataclass

TAIL = 0.025


@dataclass(frozen=True, slots=True)
class Share:
    """So many of so many independent cases, and the Clopper-Pearson interval of the true share.

    >>> print(Share(59, 60))
    59 of 60, 98% (91% to 100%)
    """

    hits: int
    of: int

    @property
    def interval(self) -> tuple[float, float]:
        from scipy.special import betaincinv

        misses = self.of - self.hits
        low = betaincinv(self.hits, misses + 1, TAIL) if self.hits else 0.0
        high = betaincinv(self.hits + 1, misses, 1 - TAIL) if misses else 1.0
        return round(float(low), 4), round(float(high), 4)

    def __add__(self, other: "Share") -> "Share":
        return Share(self.hits + other.hits, self.of + other.of)

    def __str__(self) -> str:
        if not self.of:
            return "none"
        low, high = self.interval
        # Rounding must not make a share with a miss look perfect.
        share = min(self.hits / self.of, 1 if self.hits == self.of else 0.99)
        return f"{self.hits:,} of {self.of:,}, {share:.0%} ({low:.0%} to {high:.0%})"


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Two of the values, whatever their distribution. Fewer than six give none.

    >>> median_interval(range(1, 21))
    (6, 15)
    """
    from scipy.special import bdtr

    ordered = sorted(values)
    outside = int((bdtr(range(len(ordered)), len(ordered), 0.5) <= TAIL).sum()) if ordered else 0
    return (ordered[outside - 1], ordered[-outside]) if outside else None
