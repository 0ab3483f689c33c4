"""Each area's time-based selection, and the table of PV and load that the dynamic one needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from topowatch.errors import BadInput
from topowatch.files.cells import read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import READING_ROLES
from topowatch.files.limits import MAX_PROBLEMS
from topowatch.files.record_headers import METER_ROLES
from topowatch.files.record_table import read_table
from topowatch.files.stamps import read_stamp_column
from topowatch.methods.settings import SwitchSettings
from topowatch_core.methods.selection import NightWindow, PVBelowLoad, Select

POWER_ROLES = {
    "timestamp": READING_ROLES["timestamp"],
    "area": METER_ROLES["area"],
    "pv": ("pv", "pv_power", "pv_output", "solar", "generation"),
    "load": ("load", "load_power", "demand", "consumption"),
}


@dataclass(frozen=True)
class TimeSelection:
    night: NightWindow | None = None
    by_area: Mapping[str, PVBelowLoad] = field(default_factory=dict)
    """The blank area is every area that has no rows of its own."""

    def of(self, area: str) -> Select | None:
        return self.by_area.get(area) or self.by_area.get("") or self.night

    def check(self, areas: Sequence[str]) -> None:
        if self.by_area and self.by_area.keys().isdisjoint(["", *areas]):
            raise BadInput(
                f"--power-series: names no area of the records, such as {areas[0]!r}; correct its areas"
            )


def time_selection(settings: SwitchSettings, form: ReadingFormat) -> TimeSelection:
    if (settings.time_selection == "dynamic") != (settings.power_series is not None):
        raise BadInput("--time-selection dynamic and --power-series go together; give both or neither")
    if settings.time_selection == "all":
        return TimeSelection()
    if form.timezone is None:
        raise BadInput(f"--time-selection {settings.time_selection} needs local time; give --timezone")
    night = NightWindow(form.timezone)
    return TimeSelection(
        night, _read_power(settings.power_series, form, night) if settings.power_series else {}
    )


def _read_power(path: Path, form: ReadingFormat, night: NightWindow) -> dict[str, PVBelowLoad]:
    table = read_table(path, POWER_ROLES, ["timestamp", "pv", "load"], form)
    (pv, bad_pv), (load, bad_load) = (read_numbers(table.series(role)) for role in ("pv", "load"))
    if len(bad := np.flatnonzero(bad_pv | bad_load)[:MAX_PROBLEMS]):
        raise BadInput(*(f"{table.places[row]}: pv and load must be numbers; correct the row" for row in bad))
    times = np.array(read_stamp_column(table.column("timestamp"), table.places, form), np.int64)
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(pv + load)[order]]
    if not len(order):
        raise BadInput(f"{path}: has no row with both pv and load; fill them in")
    areas = np.array(table.column("area"))[order]
    # Some exports count generation as negative load.
    return {
        area: PVBelowLoad(times[rows], np.abs(pv[rows]), load[rows], night)
        for area in np.unique(areas).tolist()
        for rows in [order[areas == area]]
    }
