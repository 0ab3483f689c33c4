"""Takes a suspect from the screen through a rough ranking and a full examination to a verdict."""

from topowatch_core.alerts import Alert
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.conviction import LEAD_IN, OWN_LOAD, Case, is_known
from topowatch_core.tracking.destinations import weigh
from topowatch_core.tracking.examination import Suspect
from topowatch_core.tracking.looks import SPANS
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.progress import Progress
from topowatch_core.tracking.recent import Recent
from topowatch_core.tracking.reconnections import Reconnections
from topowatch_core.tracking.screening import SUDDEN_SPAN

WATCH_FROM = 2 * INTERVALS_PER_DAY
"""Before that there is no answer sure enough to have changed."""
WORTH_EXAMINING = 7.0, 5.0
"""The rough lead that earns a full examination; less where own load makes rough figures rougher."""
FOLLOW_UP_NATS = -10.0
"""A case this close to proof is examined again soon, whatever the screen says."""
CLEARED_NATS = -16.0
"""After a case this hopeless, the rows that made it are not looked at again."""
REST_ROWS, LONGEST_REST = 4, 32
"""Rows that a series is not heard for, per fruitless suspicion after the first, and at most."""
LEAD_ROWS = 112
"""Before twice the span that looked wrong: enough to know a quiet meter's offset."""
MAIN_DONOR = 0.15
"""The weight from which a donor's leaving spoils a prediction."""


class Moves:
    def __init__(self, picture: Picture, recent: Recent, progress: Progress) -> None:
        self.picture, self.recent, self.progress = picture, recent, progress
        self.stride, self.reconnections = recent.baseline.stride, Reconnections(picture, recent)

    def consider(self, series: int, end: int, span: int, now: int, followed_up: bool) -> list[Alert]:
        picture, recent, progress = self.picture, self.recent, self.progress
        if recent.place[series] < 0 or end * self.stride - progress.first < WATCH_FROM:
            return []
        if is_meter := series < recent.channels:
            meter = self.reconnections.meters[picture.channels.meter_ids[series]]
            channels = examined = [channel for channel in meter if recent.place[channel] >= 0]
        else:
            channels, examined = recent.neighbourhood.columns[recent.members(series)].tolist(), [series]
        name = str(examined[0])
        if end < progress.rests.get(f"{name}/{span}", 0) or name in progress.follow_ups:
            return []
        if not is_known(picture, channels) or self._left_today(
            channels + recent.main_donors(series, MAIN_DONOR)
        ):
            return []

        if span > SUDDEN_SPAN:
            progress.rests[f"{name}/{span}"] = end + span // 2
        reach = recent.reach if recent.noisy else min(recent.reach, 2 * span + LEAD_ROWS)
        start = max(end - reach, int(recent.seating.since[channels].max()))
        suspects = [Suspect(recent, one, start, end, span, examined) for one in examined]
        suspects = [suspect for suspect in suspects if suspect.has_readings()]
        if not _worth_examining(suspects, series, followed_up):
            self._rest(name, end)
            return []
        channels = [suspect.series for suspect in suspects] if is_meter else channels
        # Whole sections change feeder by switching, which is not the meters' story.
        where = weigh(
            picture, channels[: len(suspects)], [suspect.examine() for suspect in suspects], is_meter
        )
        case = Case(picture, where, channels, suspects, progress)
        if case.margin > FOLLOW_UP_NATS and where.age < recent.reach - 16 and where.lead_in >= LEAD_IN:
            wait = 2 * (1 + where.age // 24)
            progress.follow_ups[name] = end + wait, where.age + wait
        else:
            self._rest(name, end)
        if case.margin < CLEARED_NATS:
            progress.rests |= {f"{name}/{shorter}": end + span for shorter, _ in SPANS if shorter <= span}
        if not case.is_proved():
            return []
        if is_meter:
            return self.reconnections.of_meter(channels, where, end, now)
        if not recent.usual_memory:
            # Along a cable, the group may as well have stayed while its neighbours' lateral was turned.
            picture.conclusions.upheavals.setdefault(case.feeder, case.onset * self.stride)
            return []
        return self.reconnections.of_cluster(channels, series, where, end, now)

    def _rest(self, name: str, end: int) -> None:
        """A household that keeps setting off the screen is heard less and less often."""
        progress = self.progress
        count = progress.fruitless[name] = progress.fruitless.get(name, 0) + 1
        until = end + min(REST_ROWS * (count - 1), LONGEST_REST)
        for span, _ in SPANS:
            progress.rests[f"{name}/{span}"] = max(progress.rests.get(f"{name}/{span}", 0), until)

    def _left_today(self, channels: list[int]) -> bool:
        """Until midnight the predictions go on as if it had not."""
        return bool(
            (self.picture.beliefs.since[channels] // self.stride != self.recent.seating.since[channels]).any()
        )


def _worth_examining(suspects: list[Suspect], flagged: int, followed_up: bool) -> bool:
    """Ranks the sites for each suspect, unless the `flagged` one already shows that there is no case."""
    first = next((suspect for suspect in suspects if suspect.series == flagged), None)
    if not first:
        return False
    needed = 0 if followed_up else WORTH_EXAMINING[first.memory > OWN_LOAD]
    lead = max(first.rank_sites(), 0)
    if lead < needed / len(suspects):
        return False
    return lead + sum(max(suspect.rank_sites(), 0) for suspect in suspects if suspect is not first) >= needed
