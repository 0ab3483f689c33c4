"""Every metric, declared once. Labels name areas, transformers, feeders and switches, never meters."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    name: str
    labels: tuple[str, ...]
    description: str

    @property
    def type(self) -> Literal["counter", "gauge"]:
        return "counter" if self.name.endswith("_total") else "gauge"


Series = tuple[Metric, tuple[str, ...]]
"""A metric and its label values."""
Samples = dict[Series, float]

METRICS: list[Metric] = []


def _metric(name: str, labels: str, description: str) -> Metric:
    METRICS.append(Metric(f"topowatch_{name}", tuple(labels.split()), description))
    return METRICS[-1]


# What an area's monitor knows. Replay can write these too.
ALERTS = _metric("alerts_total", "area kind", "Alerts raised since this process took the area over.")
SWITCH_STATE = _metric("switch_state", "area switch", "1 closed, 0 open, -1 undecided.")
SWITCH_CONFIDENCE = _metric("switch_confidence_ratio", "area switch", "Probability of the switch's state.")
SWITCH_DISAGREES = _metric("switch_disagrees", "area switch", "1 if the state is not the recorded one.")
METERS = _metric("meters", "area feeder phase", "Meters by observed feeder and phase (ABC is three-phase).")
UNDECIDED = _metric("undecided_meters", "area field", "Meters whose phase or feeder is undecided.")
CONFIDENCE = _metric("confidence_ratio", "area field", "Mean confidence of the decided phases or feeders.")
COVERAGE = _metric("coverage_ratio", "area", "Share of the last day's expected readings that were usable.")
FAULTY = _metric("faulty_meters", "area", "Meters that are left out because of a fault.")
LATE = _metric("late_meters", "area", "Meters that deliver after their intervals have been judged.")
UNOBSERVED = _metric("unobserved_meters", "area", "Meters in the records that have sent no voltage.")
PHASE_VOLTAGE = _metric("phase_voltage_volts", "area transformer phase", "Mean over the last day's readings.")
UNBALANCE = _metric("unbalance_ratio", "area transformer", "A phase's largest deviation from their mean.")
OUTSIDE_BAND = _metric(
    "outside_band_ratio", "area transformer", "Share of readings outside the voltage band."
)
AREA_REJECTED = _metric("area_rejected_total", "area reason", "Readings that the area's monitor did not use.")
STREAM_TIME = _metric("stream_time_seconds", "area", "How far the area's readings have got, as a Unix time.")

# What needs the wall clock, or the review page.
STREAM_LAG = _metric("stream_lag_seconds", "area", "Wall clock less stream time; 0 if the stream is ahead.")
LAST_DELIVERY = _metric("last_delivery_timestamp_seconds", "area", "When readings for the area last arrived.")
AREA_CADENCE = _metric("area_cadence_seconds", "area", "The usual pause between the area's deliveries.")
ADOPTED = _metric("area_adopted_timestamp_seconds", "area", "When this process took the area over.")
SET_ASIDE = _metric("area_set_aside", "area", "1 while the area is not monitored because its monitor failed.")
OPEN_ALERTS = _metric("open_alerts", "area kind", "Alerts that wait for a decision on the review page.")
NEWS = _metric(
    "news_timestamp_seconds",
    "area event switch state",
    "Stream time of the newest change, supply fault or withdrawal that is neither history nor announced.",
)

# The process.
READINGS = _metric("readings_total", "", "Readings that the monitors in this process have taken in.")
REJECTED = _metric("rejected_total", "reason", "Readings not used; an unreadable message counts as one.")
CONSUMED = _metric("consumed_messages_total", "topic", "Kafka messages that this process has read.")
BACKLOG = _metric("backlog_messages", "topic", "Kafka messages that wait in this process's partitions.")
EXPIRED = _metric(
    "expired_messages_total", "topic", "Kafka messages that were deleted before they were read."
)
STAGE_SECONDS = _metric("stage_seconds_total", "stage", "Time spent in each stage of the work.")
STAGE_RUNS = _metric("stage_runs_total", "stage", "How often each stage has run.")
READY = _metric("ready", "", "1 if /readyz says that the process is ready.")
CADENCE = _metric("delivery_cadence_seconds", "", "The cadence of areas that have shown no longer one.")
