"""Whether readings are good enough for each task, by what the monitor has made of them."""

from collections.abc import Iterator, Sequence

from topowatch.replay.area import AreaResult
from topowatch.replay.fitness import Qualities, answers, blank_reasons

NEARLY_ALL, HARDLY_ANY = 0.9, 0.1
SURE = 0.9
_TASKS = {"phase": "Phases", "feeder": "Feeders", "state": "Switch states"}


def verdicts(tried: Sequence[AreaResult], data: Qualities, has_switches: bool) -> Iterator[str]:
    shares = {}
    for task, title in _TASKS.items():
        given = [answer for area in tried for answer in answers(area, task)]
        confidences = [confidence for answer, confidence in given if answer]
        shares[task] = len(confidences) / max(len(given), 1)
        sure = sum(confidence >= SURE for confidence in confidences) / max(len(given), 1)
        if task == "state" and not has_switches:
            verdict = "not without a table of switches: give --switches or --grid"
        else:
            verdict = _of_answers(tried, data, task, shares[task], sure)
        yield f"{title + ':':<15}{verdict}"
    yield f"{'Changes:':<15}{_of_changes(data, shares['phase'])}"


def _of_answers(tried: Sequence[AreaResult], data: Qualities, task: str, share: float, sure: float) -> str:
    if sure >= NEARLY_ALL:
        return "yes"
    obstacle, needed = data.obstacle(), data.days_lacking(task)
    reasons = blank_reasons(tried, task).most_common(1)
    reason = obstacle or (reasons[0][0] if reasons else data.why_blank(task))
    if share >= HARDLY_ANY:
        return f"in part ({share:.0%} answered, {sure:.0%} surely): {reason}"
    return f"not yet: give about {needed} days" if needed and not obstacle else f"no: {reason}"


def _of_changes(data: Qualities, placed: float) -> str:
    """A meter is watched once it has a place."""
    if obstacle := data.obstacle():
        return f"no: {obstacle}"
    if needed := data.days_lacking("change"):
        return f"not yet: give about {needed} days"
    if placed < HARDLY_ANY:
        return "no: hardly any meter's phase is known"
    whose = "yes" if placed >= NEARLY_ALL else "for the meters whose phase is known"
    if handicap := data.handicap():
        return f"{whose}, within a day or more, given {handicap}"
    return f"{whose}, within hours, or a day or two behind service transformers"
