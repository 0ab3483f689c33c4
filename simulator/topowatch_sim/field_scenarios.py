"""Scenarios with data as meters deliver it in the field: solved by the minute, then sampled by make."""

from datetime import date

from topowatch_sim.everyday import EVERYDAY
from topowatch_sim.scenario import Event, Make, Scenario


def _work(**counts: int) -> tuple[Event, ...]:
    """Crews work by day, and a home that they reconnect is dark for up to an hour."""
    work = {"working_hours": True, "dark_minutes": 60}
    return (*EVERYDAY, *(Event.model_validate({"kind": k, "count": n} | work) for k, n in counts.items()))


_FIELD = Scenario().but(
    solver="linear",
    grid={
        "tap_spread": 0.012,
        "any_order": 0.3,
        "length_scale": 0.9,
        "transformer_scale": 0.8,
        "service_scale": 1.3,
    },
    supply={"daily_swing": 0.004, "hourly_drift": 0.004, "own_drift": 0.001, "unbalance": 0.0008},
    loads={"thermostats": 0.8, "showers": 0.1, "scale": 1.4},
    meters={"step_minutes": 1, "makes": [Make()], "lost": 0.028, "noise_percent": 0.017},
    records={
        "phase_blank": 0.3,
        "phase_wrong": 0.15,
        "feeder_blank": 0.1,
        "feeder_wrong": 0.05,
        "all_abc": True,
    },
    events=_work(phase=12, feeder=5, transfer=2, ring=1),
)
_NO_FEEDERS = {"feeders": False, "switches": False, "feeder_wrong": 0}
_SNAPSHOT = Make(value="snapshot", clock_seconds=40)

FIELD_SCENARIOS = {
    "field-british": _FIELD.but(
        grid={
            "feeders": 4,
            "homes": 190,
            "ties": 2,
            "three_phase": 0.03,
            "tap_spread": 0.005,
            "length_scale": 0.45,
            "transformer_scale": 1.2,
            "service_scale": 0.8,
        },
        loads={"showers": 0.5, "pv": 0.05, "scale": 1.0},
        meters={"makes": [Make(interval_minutes=30)], "metered": 0.55},
        records={"phase_blank": 0.6, "phase_wrong": 0.2},
        events=_work(phase=12, feeder=5, transfer=2),
    ),
    "field-three-phase": _FIELD.but(
        start=date(2026, 3, 2),
        grid={"three_phase": 1, "tap_spread": 0.004, "length_scale": 1.1, "transformer_scale": 0.7},
        meters={"makes": [Make(interval_minutes=10)]},
        events=_work(rewire=12, feeder=5, transfer=2, ring=1),
    ),
    "field-snapshots": _FIELD.but(
        start=date(2026, 5, 4),
        grid={"three_phase": 0.33, "homes": 153, "length_scale": 0.9, "transformer_scale": 1},
        loads={"pv": 0.4},
        supply={"hourly_drift": 0.005},
        meters={
            "makes": [
                _SNAPSHOT.model_copy(update={"share": 0.6}),
                _SNAPSHOT.model_copy(update={"share": 0.4, "resolution": 1}),
            ],
            "noise_percent": 0.07,
        },
    ),
    "field-mixed-makes": _FIELD.but(
        start=date(2026, 9, 7),
        grid={"transformers": 3, "feeders": 6, "homes": 117},
        meters={
            "makes": [
                Make(share=0.4),
                Make(share=0.4, stamp="start"),
                Make(share=0.2, interval_minutes=60, resolution=1),
            ]
        },
    ),
    "field-hourly": _FIELD.but(
        start=date(2026, 10, 5),
        days=42,
        grid={"ties": 1, "tap_spread": 0.004},
        meters={"makes": [Make(interval_minutes=60, value="polled")], "lost": 0.08},
        events=EVERYDAY,
    ),
    "field-australian": _FIELD.but(
        start=date(2026, 4, 6),
        days=21,
        grid={
            "transformers": 4,
            "feeders": 3,
            "homes": 112,
            "ties": 0,
            "three_phase": 0.08,
            "length_scale": 0.65,
            "transformer_scale": 0.9,
            "service_scale": 0.8,
            "small_transformers": [3] * 8,
        },
        loads={"pv": 0.4, "pv_absorbs": 0.3},
        meters={"makes": [Make(interval_minutes=5, value="snapshot")], "noise_percent": 0.05},
        records=_NO_FEEDERS | {"transformer_wrong": 40},
        events=_work(phase=12),
    ),
    "field-rural": _FIELD.but(
        start=date(2026, 4, 6),
        days=21,
        grid={
            "transformers": 3,
            "feeders": 3,
            "homes": 68,
            "ties": 0,
            "three_phase": 0,
            "small_transformers": [1] * 19 + [2] * 2,
            "length_scale": 0.8,
            "transformer_scale": 0.9,
            "service_scale": 0.6,
        },
        meters={"noise_percent": 0.012},
        records=_NO_FEEDERS,
        events=EVERYDAY,
    ),
    "field-weak-village": _FIELD.but(
        start=date(2026, 2, 2),
        days=14,
        grid={
            "feeders": 5,
            "homes": 80,
            "ties": 0,
            "three_phase": 0,
            "zero_sequence_ratio": 10,
            "transformer_scale": 0.4,
            "heavy_phase": 0.15,
            "length_scale": 3.8,
        },
        meters={"makes": [Make(interval_minutes=60, value="polled", stamp="own")], "lost": 0.12},
        records={"phase_blank": 1, "feeder_blank": 1},
        events=EVERYDAY,
    ),
    "field-medium-switching": _FIELD.but(
        start=date(2026, 2, 2),
        days=70,
        grid={
            "transformers": 3,
            "feeders": 4,
            "homes": 88,
            "length_scale": 1.3,
            "transformer_scale": 0.6,
            "service_scale": 2.2,
        },
        supply={"hourly_drift": 0.0035},
        events=[
            *EVERYDAY,
            Event(kind="medium_switch", day=0),
            Event(kind="medium_switch", every_days=10, undo_after_hours=72),
            Event(kind="medium_switch"),
            Event(kind="tap", count=2),
        ],
    ),
    "field-regulated": _FIELD.but(
        start=date(2026, 7, 6),
        grid={
            "kind": "north-american",
            "homes": 700,
            "regulators": 3,
            "length_scale": 10,
            "transformer_scale": 0.35,
            "service_scale": 2,
        },
        loads={"scale": 3, "pv": 0.1, "showers": 0, "heat_pumps": 0.7},
        supply={"unbalance": 0.008},
        meters={"step_minutes": 15, "makes": [Make(stamp="start")], "lost": 0.01},
        records={
            "phase_blank": 0,
            "phase_wrong": 0.1,
            "feeder_blank": 0,
            "feeder_wrong": 0,
            "switches": False,
            "service_transformers": True,
            "service_transformers_wrong": 31,
        },
        events=[Event(kind="service_transformer", count=5), Event(kind="gap", every_days=2)],
    ),
}
