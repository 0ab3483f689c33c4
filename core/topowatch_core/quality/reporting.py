"""Turns what the checks on time and values have found into data_quality alerts."""

from collections.abc import Callable
from typing import ClassVar

from topowatch_core.alerts import Alert
from topowatch_core.quality.findings import Finding, meter_alerts, quality_alert
from topowatch_core.quality.outages import supply_alert
from topowatch_core.quality.places import Places
from topowatch_core.quality.screen import Run, Screen
from topowatch_core.quality.standing import StandingFaults
from topowatch_core.quality.unbalance import unbalance_alerts
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.gaps import Silence
from topowatch_core.timeline.rows import DAY_SECONDS
from topowatch_core.timeline.strays import Strays


class Reporting(Stateful):
    SAVED: ClassVar = {"wrong_clocks": "wrong_clocks", "standing": "standing"}

    def __init__(self, screen: Screen, strays: Strays) -> None:
        self.screen, self.strays = screen, strays
        self.roster, self.area = screen.roster, screen.roster.area
        self.wrong_clocks: list[str] = []  # the meters that have been reported
        self.standing = StandingFaults(self.area)

    def of_findings(self, findings: list[Finding], now: int) -> list[Alert]:
        faults = [
            (found.cause, self.roster.meter_id(found.source), found.detail, found.since * INTERVAL_SECONDS)
            for found in findings
        ]
        self.standing.note(alerts := meter_alerts(self.area, faults, now))
        return alerts

    def of_run(self, run: Run, now: int, places: Callable[[], Places]) -> list[Alert]:
        alerts = self.of_findings(run.findings, now)
        for event in run.events:
            per_unit = run.grid.voltage[0] / self.screen.columns.nominal
            alerts.append(supply_alert(event, per_unit, self.roster, self.area, places(), now))
        return alerts

    def of_silence(self, silence: Silence) -> Alert:
        meter_ids = sorted({self.roster.meter_id(source) for source in silence.sources.tolist()})
        detail = f"{len(meter_ids)} meters"
        alert = quality_alert(
            self.area, self.area, "silent", detail, silence.since, silence.found_at, meter_ids
        )
        self.standing.note([alert])
        return alert

    def of_recoveries(self, is_silent: bool, now: int) -> list[Alert]:
        """The withdrawals for the faults that have ended."""
        faults = self.screen.faults()
        causes = {cause for _, cause in faults} | ({"silent"} if is_silent else set())
        return self.standing.withdrawals(
            lambda subject, cause: cause in causes if subject == self.area else (subject, cause) in faults,
            now,
        )

    def of_comeback(self, now: int) -> Alert:
        return quality_alert(
            self.area, self.area, "wrong_clock", "time went back, and watching starts afresh", now, now
        )

    def of_unbalance(self, now: int, places: Callable[[], Places]) -> list[Alert]:
        screen = self.screen
        found = screen.unbalance.at_midnight(
            now // DAY_SECONDS, screen.values.levels.mean, screen.columns.nominal, places
        )
        return unbalance_alerts(self.area, found, now)

    def deferred(self, now: int, final: bool) -> list[Alert]:
        """Faults that only hindsight can name are reported at midnight, and when input ends."""
        faults = [
            ("wrong_clock", meter_id, "in the future" if stamp > now else "in the past", now)
            for meter_id, stamp in self.strays.take_wrong_clocks(now).items()
            if meter_id not in self.wrong_clocks
        ]
        self.wrong_clocks += [meter_id for _, meter_id, _, _ in faults]
        conflicts = self.screen.conflicts.settle(self.screen.window.stop, final)
        return self.of_findings(conflicts, now) + meter_alerts(self.area, faults, now)
