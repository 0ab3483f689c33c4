"""How well channels were placed on phases, feeders and transformers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from topowatch_core.scoring.calibration import Judged


class Answer(NamedTuple):
    subject: str
    transformer: str
    """Groups are compared within one."""
    true: str
    found: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Placement:
    """Counts of answers. A blank one is never right."""

    judged: int
    right: int
    grouped: int
    """Right once the groups are given the best one-to-one names."""
    pure: int
    """In the largest true class of their group."""
    undecided: int
    misses: tuple[Answer, ...]
    confidences: tuple[Judged, ...]


def judge_placement(answers: Sequence[Answer], named: Collection[str]) -> Placement:
    """Names must match at the `named` transformers. Elsewhere they are arbitrary, and groups must."""
    tallies: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for answer in answers:
        if answer.found:
            tallies[answer.transformer][answer.found, answer.true] += 1
    best = {transformer: best_names(tally) for transformer, tally in tallies.items()}
    grouped = [bool(a.found) and best[a.transformer].get(a.found) == a.true for a in answers]
    right = [
        a.found == a.true if a.transformer in named else g for a, g in zip(answers, grouped, strict=True)
    ]
    largest: dict[tuple[str, str], int] = {}
    for transformer, tally in tallies.items():
        for (found, _), count in tally.most_common():
            largest.setdefault((transformer, found), count)
    return Placement(
        judged=len(answers),
        right=sum(right),
        grouped=sum(grouped),
        pure=sum(largest.values()),
        undecided=sum(not answer.found for answer in answers),
        misses=tuple(answer for answer, good in zip(answers, right, strict=True) if not good),
        confidences=tuple((a.confidence, good) for a, good in zip(answers, right, strict=True) if a.found),
    )


def best_names(tally: Counter[tuple[str, str]]) -> dict[str, str]:
    """Found name -> true name, one to one, so that the most answers agree."""
    from scipy.optimize import linear_sum_assignment

    found, true = (sorted(set(names)) for names in zip(*tally, strict=True))
    rows, columns = linear_sum_assignment([[tally[f, t] for t in true] for f in found], maximize=True)
    return {found[row]: true[column] for row, column in zip(rows, columns, strict=True)}
