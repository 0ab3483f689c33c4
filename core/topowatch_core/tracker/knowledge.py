"""All that the tracker carries from one interval to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from topowatch_core.alerting.changes import change_alerts
from topowatch_core.alerting.comparison import Comparer
from topowatch_core.alerting.ledger import Ledger
from topowatch_core.alerts import Alert
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Finding
from topowatch_core.estimate.holds import Holds
from topowatch_core.prediction.recent import Recent
from topowatch_core.switches.links import Links
from topowatch_core.window import Window


@dataclass
class Schedule:
    """Times are intervals."""

    first: int = 0
    """The first one judged."""
    today: int = -1
    last_survey: int = 0
    next_survey: int = 0
    backlog: tuple[int, int] | None = None
    """The start and stop of a gap that late readings are filling."""
    has_last_look: bool = False
    """When it was saved, input had ended and the answers were provisional."""


@dataclass
class Knowledge:
    window: Window
    estimate: Estimate
    ledger: Ledger = field(default_factory=Ledger)
    holds: Holds = field(default_factory=Holds)
    schedule: Schedule = field(default_factory=Schedule)
    recent: Recent | None = None
    """With the model that it follows from."""
    links: Links | None = None

    def accept(self, findings: Iterable[Finding], now: int) -> list[Alert]:
        """Applies each finding before the next is worked out, and returns their alerts. `now` is in
        seconds."""
        alerts: list[Alert] = []
        for finding in findings:
            self.estimate.apply(finding)
            for alert in change_alerts(finding, self.estimate, self.window, now):
                alerts += self.tell(alert)
        return alerts

    def tell(self, change: Alert) -> Iterator[Alert]:
        """Enters a change in the ledger, unless its subject has left the records."""
        if found := Comparer(self.estimate).compare(change.subject, change.field):
            expected = self.ledger.is_expected(change, found.recorded)
            yield from self.ledger.enter(replace(change, expected=expected), found.recorded)

    def forget_fits(self) -> None:
        """They are made again with the next interval."""
        self.recent, self.links, self.schedule.next_survey = None, None, 0
        self.holds = Holds()
