"""Draws docs/images/method.png from a simulated phase change and the alert that it raises."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from topowatch_core import AreaMonitor
from topowatch_sim import SCENARIOS, Event, simulate_area

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "method.png"
HOURS = -10, 8
COLOURS = {"meter": "black", "before": "#0072B2", "after": "#D55E00"}


def main() -> None:
    area = simulate_area(SCENARIOS["town-winter"].but(days=12, events=[Event(kind="phase", day=10.7)]), 2)
    monitor, days = AreaMonitor(area.records), list(area.days())
    alerts = [alert for day in days for alert in monitor.update(day.readings)]
    alert = next(alert for alert in alerts if alert.kind == "phase_change")
    hours = (np.concatenate([day.times for day in days]) - alert.changed_at) / 3600
    shown = (hours >= HOURS[0]) & (hours <= HOURS[1])
    volts = np.concatenate([day.voltage for day in days])[shown]

    figure = Figure(figsize=(9, 5.6), layout="constrained")
    raw, judged = figure.subplots(2, sharex=True)
    raw.plot(hours[shown], volts[:, ::4], color="grey", linewidth=0.4, alpha=0.5)
    raw.plot(hours[shown], volts[:, area.channels.index((alert.subject, "L1"))], color="black")
    raw.set(title="As measured: one meter among its town's", ylabel="V")

    trace = alert.evidence.trace
    labels = {
        "meter": "the meter",
        "before": f"as neighbours on {alert.before} predict it",
        "after": f"as neighbours on {alert.after} predict it",
    }
    for name, values in trace.series.items():
        times = (np.array(trace.times) - alert.changed_at) / 3600
        judged.plot(times, np.array(values, float), color=COLOURS[name], label=labels[name])
    for time, word, side in ((alert.changed_at, "change ", "right"), (alert.detected_at, " alert", "left")):
        at = (time - alert.changed_at) / 3600
        judged.axvline(at, color="grey", linestyle=":")
        judged.text(at, 0.98, word, transform=judged.get_xaxis_transform(), va="top", ha=side)
    judged.set(title="Less the level that all share", xlabel="Hours from the change", ylabel="V", xlim=HOURS)
    judged.margins(y=0.15)
    judged.legend(loc="lower right", frameon=False)
    figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    main()
