"""What is the state of one area, and how did it get there?"""

from grafana_foundation_sdk.builders import common, dashboard, statetimeline, table
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.common import VisibilityMode

from grafana.generate import parts
from grafana.generate.queries import CHANGES, current, in_range, name_blank, per_step
from topowatch.metrics import catalogue as metrics
from topowatch.metrics.area import STATE_VALUES

AREA = 'area="$area"'
AREA_IN_LINK = "area=${area:percentencode}"
STATE_COLORS = {"closed": "blue", "open": "orange", "": "gray"}
STATES = parts.in_words(
    {value: (state or "undecided", STATE_COLORS[state]) for state, value in STATE_VALUES.items()}
)


def _now(metric: metrics.Metric) -> str:
    return current(metric, AREA)


def build() -> dashboard.Dashboard:
    meters = _now(metrics.METERS)
    choice = (
        dashboard.QueryVariable("area")
        .label("Area")
        .datasource(parts.PROMETHEUS)
        .query(f"label_values({metrics.ALERTS.name}, area)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.NATURAL_ASC)
    )
    by_phase = name_blank(f"sum by (phase) ({meters})", "phase")
    by_feeder = name_blank(f"sum by (feeder) ({meters})", "feeder")
    left_out = {
        "faulty": _now(metrics.FAULTY),
        "unobserved": _now(metrics.UNOBSERVED),
        "late": _now(metrics.LATE),
    }
    balance = {
        "{{transformer}} unbalance": _now(metrics.UNBALANCE),
        "{{transformer}} outside": _now(metrics.OUTSIDE_BAND),
    }
    return (
        parts.board(
            "area",
            "one area",
            parts.number("Meters", f"sum({meters})"),
            parts.number("Changes in this time range", in_range(metrics.ALERTS, AREA, CHANGES)),
            parts.number("Open alerts", f"sum({_now(metrics.OPEN_ALERTS)})"),
            parts.number("Coverage", _now(metrics.COVERAGE), "percentunit"),
            parts.number("Stream time", f"1000 * {_now(metrics.STREAM_TIME)}", "dateTimeAsIso"),
            parts.number("Behind the clock", _now(metrics.STREAM_LAG), "s"),
            _switch_timeline(),
            _switch_table(),
            parts.bars("Alerts raised", {"{{kind}}": per_step(metrics.ALERTS, AREA)}),
            parts.graph("Readings not used so far", {"{{reason}}": _now(metrics.AREA_REJECTED)}),
            parts.graph(
                "Mean voltage by phase, over the last day",
                {"{{transformer}} {{phase}}": _now(metrics.PHASE_VOLTAGE)},
                "volt",
                from_zero=False,
            ),
            parts.graph("Unbalance, and readings outside the voltage band", balance, "percentunit"),
            parts.graph("Meters by phase", {"{{phase}}": by_phase}),
            parts.graph("Meters by feeder", {"{{feeder}}": by_feeder}),
            parts.graph(
                "Meters without an answer, or late",
                {"{{field}} undecided": _now(metrics.UNDECIDED)} | left_out,
            ),
            parts.graph(
                "Confidence and coverage",
                {"{{field}} confidence": _now(metrics.CONFIDENCE), "coverage": _now(metrics.COVERAGE)},
                "percentunit",
            ),
        )
        .with_variable(choice)
        .annotation(parts.change_marks(AREA))
        .link(parts.review_link("Review alerts", f"/?{AREA_IN_LINK}"))
        .link(parts.review_link("Diagram", f"/area?{AREA_IN_LINK}"))
    )


def _switch_timeline() -> statetimeline.Panel:
    return (
        parts.over_time(statetimeline.Panel(), "Switch states", {"{{switch}}": _now(metrics.SWITCH_STATE)})
        .mappings(STATES)
        # Under the default scheme, a timeline shows threshold ranges in place of the mapped words.
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("gray"))
        .merge_values(True)
        .show_value(VisibilityMode.ALWAYS)
        .legend(common.VizLegendOptions().show_legend(True))
        .span(24)
        .height(10)
    )


def _switch_table() -> table.Panel:
    columns = {
        "State": metrics.SWITCH_STATE,
        "Confidence": metrics.SWITCH_CONFIDENCE,
        "Unlike its record": metrics.SWITCH_DISAGREES,
    }
    queries = {heading: f"max by (switch) ({_now(metric)})" for heading, metric in columns.items()}
    alerts = f"{parts.REVIEW_PAGE}/?{AREA_IN_LINK}&status=all&q=${{__data.fields.switch:percentencode}}"
    yes_or_no = parts.in_words({0: ("no", "text"), 1: ("yes", "red")})
    return (
        parts.listing("Switches", queries)
        .override_by_name("switch", parts.styled(links=[{"title": "Its alerts", "url": alerts}]))
        .override_by_name("State", parts.styled(mappings=STATES))
        .override_by_name("Confidence", parts.styled(unit="percentunit", decimals=1))
        .override_by_name("Unlike its record", parts.styled(mappings=yes_or_no))
    )
