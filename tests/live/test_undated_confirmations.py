"""A worker reads history under today's records, whose confirmations may have no date."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from tests.live.test_monitors import DAY, give, running_monitors
from tests.ops.areas import Area
from tests.review.examples import START, store_with
from topowatch.live.batches import Mark, pack_deliveries
from topowatch.live.formats import pack
from topowatch_core import Alert, AreaRecords
from topowatch_sim import Event

END = START // DAY * DAY


def alerts_of_history(area: Area, records: AreaRecords, now: int, pauses: bool) -> list[Alert]:
    review = store_with()
    with patch("time.time", lambda: now):
        monitors = running_monitors(review, area=records)
        for day in area.days:
            give(monitors, [*pack_deliveries([("north", day)], now), pack(Mark(None, now, idle=False))])
        give(monitors, [pack(Mark(None, now + 20, idle=pauses))])
    return [standing.alert for standing in review.queue() if standing.status == "open"]


def test_confirmations_of_recent_work_do_not_rename_the_phases_before_it() -> None:
    listed = Area("north", 0, END).records.meters
    moved = [m.meter_id for m in listed if (m.transformer, m.phase) == ("T1", "C")][:2]
    events = (Event(kind="phase", day=7.4 + n, subject=meter, to="A") for n, meter in enumerate(moved))
    area = Area("north", 0, END, *events)
    meters = (replace(m, phase="A", phase_confirmed=True) if m.meter_id in moved else m for m in listed)
    alerts = alerts_of_history(area, replace(area.records, meters=tuple(meters)), END, pauses=True)
    changes = {(a.subject, a.before, a.after) for a in alerts if a.kind == "phase_change"}
    assert changes == {(meter, "C", "A") for meter in moved}
    assert len({alert.subject for alert in alerts} - {*moved}) == 1  # the area's one wrong record


@pytest.mark.parametrize(("age", "pauses"), [(0, False), (90 * DAY, True)], ids=["up to now", "long ago"])
def test_confirmations_overrule_the_other_records_once_history_is_read(age: int, pauses: bool) -> None:
    area, turn = Area("north", 0, END), str.maketrans("ABC", "BCA")
    seen = {m.phase: m.meter_id for m in area.records.meters if m.transformer == "T1"}.values()
    meters = tuple(
        replace(m, phase_confirmed=True) if m.meter_id in seen else replace(m, phase=m.phase.translate(turn))
        for m in area.records.meters
    )
    alerts = alerts_of_history(area, replace(area.records, meters=meters), END + age, pauses)
    called_wrong = {alert.subject for alert in alerts}
    assert called_wrong & {"T1", *(m.meter_id for m in meters if m.transformer == "T1")}
    assert called_wrong.isdisjoint(seen)
