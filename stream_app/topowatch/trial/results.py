"""The areas' trials, pooled."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from topowatch.trial.area import AreaTrial
from topowatch.trial.judging import PlantedChange
from topowatch.trial.planting import FIELDS
from topowatch_core import Alert
from topowatch_core.alerts import iso_time
from topowatch_core.scoring.intervals import Share, median_interval
from topowatch_core.scoring.total import quantile

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Delays:
    """Of one kind of change. The hours are of those found."""

    found: Share
    median_hours: float | None
    median_interval: tuple[float, float] | None
    p90_hours: float | None

    @classmethod
    def of(cls, changes: Sequence[PlantedChange]) -> "Delays":
        hours = [change.hours for change in changes if change.hours is not None]
        return cls(
            Share(len(hours), len(changes)),
            quantile(hours, 0.5),
            median_interval(hours),
            quantile(hours, 0.9),
        )


@dataclass(frozen=True, slots=True)
class Results:
    areas: int
    days: float
    """Of the longest area."""
    sure_meters: Share
    """Of those that send voltages. Only they are planted on."""
    changes: list[PlantedChange]
    delays: dict[str, Delays]  # by field
    spoilt_reported: dict[str, Share]
    hidden_recovered: dict[str, Share]
    agreement: dict[str, Share]
    others: list[Alert]
    untouched: Counter[str]
    """The alerts of the readings as they are, by kind."""

    @classmethod
    def of(cls, trials: Sequence[AreaTrial]) -> "Results":
        outcomes = [outcome for trial in trials for outcome in trial.outcomes]
        changes = [change for outcome in outcomes for change in outcome.changes]
        observed = sum(meter.channels > 0 for trial in trials for meter in trial.snapshot.meters)
        return cls(
            len(trials),
            round(max(trial.days for trial in trials), 1),
            Share(sum(trial.sure_meters for trial in trials), observed),
            changes,
            {field: Delays.of([change for change in changes if change.field == field]) for field in FIELDS},
            _pooled(outcome.spoilt_reported for outcome in outcomes),
            _pooled(outcome.hidden_recovered for outcome in outcomes),
            _pooled(trial.agreement for trial in trials),
            list({alert.id: alert for outcome in outcomes for alert in outcome.others}.values()),
            Counter(alert.kind for trial in trials for alert in trial.alerts),
        )

    @property
    def planted_alerts(self) -> Share:
        """Of the change alerts that only the planted readings raise, those that tell a planted change."""
        found = sum(delays.found.hits for delays in self.delays.values())
        return Share(found, found + sum(alert.kind != "record_mismatch" for alert in self.others))

    def to_dict(self) -> dict[str, Any]:
        """As in trial.json. A kind of change that could not be planted is left out."""
        kinds = {
            f"{field}_change": _share(delays.found, "planted", "found")
            | {"median_hours": delays.median_hours, "median_hours_interval": delays.median_interval}
            | {"p90_hours": delays.p90_hours}
            for field, delays in self.delays.items()
            if delays.found.of
        }
        return kinds | {
            "version": FORMAT_VERSION,
            "areas": self.areas,
            "days": self.days,
            "meters": self.sure_meters.of,
            "sure_meters": self.sure_meters.hits,
            "spoilt_records": {f: _share(s, "spoilt", "reported") for f, s in self.spoilt_reported.items()},
            "hidden_records": {f: _share(s, "hidden", "recovered") for f, s in self.hidden_recovered.items()},
            "agreement": {f: _share(s, "compared", "agree") for f, s in self.agreement.items()},
            "change_alerts": _share(self.planted_alerts, "raised", "right"),
            "other_alerts": [alert.to_dict() for alert in self.others],
            "untouched_alerts": dict(sorted(self.untouched.items())),
            "changes": [
                {"area": c.area, "meter_id": c.meter_id, "kind": f"{c.field}_change"}
                | {"planted_at": iso_time(c.planted_at), "hours": c.hours}
                for c in self.changes
            ],
        }


def _pooled(shares: Iterable[Mapping[str, Share]]) -> dict[str, Share]:
    totals = dict.fromkeys(FIELDS, Share(0, 0))
    for by_field in shares:
        for field, share in by_field.items():
            totals[field] += share
    return {field: share for field, share in totals.items() if share.of}


def _share(share: Share, whole: str, part: str) -> dict[str, Any]:
    return {whole: share.of, part: share.hits, "interval": share.interval}
