"""The built-in scenarios, and scenarios from TOML files."""

import tomllib
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from topowatch_sim.area import SimulatedArea
from topowatch_sim.everyday import EVERYDAY
from topowatch_sim.field_scenarios import FIELD_SCENARIOS
from topowatch_sim.scenario import Event, Make, Scenario, ScenarioError


def _changes(phases: int, feeders: int, transfers: int, rings: int) -> tuple[Event, ...]:
    counts: dict[Any, int] = {"phase": phases, "feeder": feeders, "transfer": transfers, "ring": rings}
    return (*EVERYDAY, *(Event(kind=kind, count=count) for kind, count in counts.items()))


_SPRING, _SUMMER = date(2026, 3, 16), date(2026, 6, 8)
_ERRORS = {"phase_blank": 0.3, "phase_wrong": 0.15, "feeder_blank": 0.08, "feeder_wrong": 0.04}
_TOWN = Scenario().but(records=_ERRORS, events=_changes(12, 5, 2, 1))
_QUIET = _TOWN.but(events=EVERYDAY)
_NO_RECORDS = _QUIET.but(
    start=_SUMMER, days=14, grid={"ties": 0}, records={"phase_blank": 1, "feeder_blank": 1}
)
_POLLED = _QUIET.but(
    start=date(2026, 10, 5),
    days=42,
    grid={"three_phase": 0.4, "ties": 0},
    meters={"interval_minutes": 60, "polled": True, "lost": 0.12},
)
_THREE = {"transformers": 3, "feeders": 5, "homes": 90}

SCENARIOS = {
    "town-winter": _TOWN,
    "town-summer": _TOWN.but(start=_SUMMER, loads={"pv": 0.8}),
    "town-coarse": _TOWN.but(
        start=_SPRING,
        grid={"transformers": 3, "feeders": 6, "homes": 120},
        meters={"resolution": 1, "noise_percent": 0.08, "lost": 0.3, "metered": 0.6},
    ),
    "town-quiet": _QUIET.but(start=_SPRING, days=90, grid=_THREE, records={"switches_wrong": 2}),
    "town-no-records": _NO_RECORDS,
    "town-single-phase": _NO_RECORDS.but(
        grid={"three_phase": 0, "feeders": 6, "homes": 150}, loads={"pv": 0.9}
    ),
    "town-polled": _POLLED,
    "town-fine-polled": _POLLED.but(meters={"step_minutes": 5}),
    "town-hidden-poll": _POLLED.but(
        meters={"makes": [Make(interval_minutes=60, value="polled", stamp="start")]}
    ),
    "us-feeder": Scenario().but(
        start=date(2026, 4, 6),
        days=40,
        grid={"kind": "north-american"},
        loads={"scale": 3, "pv": 0.1},
        meters={"metered": 0.3, "lost": 0.001},
        records={"phase_wrong": 0.1, "switches": False},
        events=[Event(kind="service_transformer", count=10), Event(kind="gap", every_days=2)],
    ),
    "whole-town": _TOWN.but(
        grid={"transformers": 14, "feeders": 6, "homes": 100, "ties": 14}, events=_changes(40, 16, 6, 2)
    ),
    "hard-events": _TOWN.but(
        days=42,
        grid=_THREE | {"feeders": 7, "ties": 5, "bars": (3, 5), "strays": 1},
        records={"transformer_wrong": 2},
        events=[
            *EVERYDAY,
            Event(kind="phase", undo_after_hours=24),
            Event(kind="phase", at_once=2),
            Event(kind="phase", outage_hours=3),
            *(Event(kind=kind) for kind in ("lateral", "rewire", "join", "leave")),
            *(Event(kind=kind) for kind in ("transfer_across", "ring_then_open", "backfeed", "bar")),
        ],
    ),
    "live": _TOWN.but(
        days=None,
        warm_up_days=7,
        events=[
            *EVERYDAY,
            Event(kind="phase", every_days=1),
            Event(kind="feeder", every_days=3),
            Event(kind="transfer", every_days=4),
        ],
    ),
    "small": Scenario().but(days=7, grid={"feeders": 3, "homes": 30, "ties": 2}, meters={"lost": 0}),
    **FIELD_SCENARIOS,
}


def small_area(*events: Event, seed: int = 0, **changes: Any) -> SimulatedArea:
    """Two transformers, 60 meters, faultless records and no gaps, for a week unless `days` says.

    >>> area = small_area(Event(kind="phase", day=1), days=2)
    >>> [len(day.changes) for day in area.days()]
    [0, 1]
    """
    return SimulatedArea(SCENARIOS["small"].but(events=events, **changes), seed)


def load_scenario(name: str | Path) -> Scenario:
    """A built-in scenario, or a TOML file. A file may start from a built-in one, named by `base`."""
    if name in SCENARIOS:
        return SCENARIOS[str(name)]
    path, known = Path(name), ", ".join(SCENARIOS)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise ScenarioError(f"{path}: no such scenario or file; give a TOML file or one of {known}") from None
    except (OSError, ValueError) as error:
        raise ScenarioError(f"{path}: cannot be read as TOML ({error})") from None
    base = SCENARIOS.get(str(table.pop("base"))) if "base" in table else Scenario()
    if base is None:
        raise ScenarioError(f"{path}: base: no such scenario; give one of {known}")
    if table.get("days") == "endless":
        table["days"] = None
    try:
        scenario = base.but(**table)
    except ValidationError as error:
        problems = (f"{path}: {_place(e['loc'])}: {e['msg']}" for e in error.errors())
        raise ScenarioError("\n".join(problems)) from None
    return scenario.but(grid={"file": path.parent / scenario.grid.file}) if scenario.grid.file else scenario


def _place(keys: tuple[int | str, ...]) -> str:
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
