"""Decides on which midnights there is a thorough pass, and on which a lighter one."""

from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.picture import Conclusions
from topowatch_core.tracking.progress import Progress
from topowatch_core.tracking.survey import AFTER_SWITCHING

LONGEST_WAIT_DAYS = 8
"""Between thorough passes. At first they come sooner: each waits as long as the history is."""
SHORTEST_WAIT_DAYS = 3
"""Before one that is called early."""


def survey_is_due(progress: Progress, called_early: bool) -> bool:
    early = called_early and progress.day >= progress.last_survey + SHORTEST_WAIT_DAYS
    return early or progress.day >= progress.next_survey


def plan_survey(progress: Progress, intervals: int) -> None:
    """After a thorough pass on so many intervals."""
    progress.last_survey = progress.day
    progress.next_survey = progress.day + min(max(1, round(intervals / INTERVALS_PER_DAY)), LONGEST_WAIT_DAYS)


def plan_refit(progress: Progress, conclusions: Conclusions) -> None:
    """For the next day on which some transformer has enough history since its last upheaval."""
    midnight = progress.day * INTERVALS_PER_DAY
    switched = (belief.changed for belief in conclusions.switches.values())
    waiting = [*(at for at in switched if at + AFTER_SWITCHING > midnight), *conclusions.upheavals.values()]
    for moment in waiting:
        day = -(-max(moment + AFTER_SWITCHING, midnight + 1) // INTERVALS_PER_DAY)
        progress.next_refit = min(progress.next_refit, day)
