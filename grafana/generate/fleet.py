"""Where in the fleet is there something to look at?"""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from grafana.generate import parts
from grafana.generate.queries import CHANGES, current, in_range, per_step
from topowatch.metrics import catalogue as metrics

ROW_AREA = "${__data.fields.area:percentencode}"
ROW_LINKS = [
    {"title": "Area dashboard", "url": f"/d/topowatch-area?var-area={ROW_AREA}&${{__url_time_range}}"},
    {"title": "Review its alerts", "url": f"{parts.REVIEW_PAGE}/?area={ROW_AREA}", "targetBlank": True},
]
MISMATCHES = 'kind="record_mismatch"'


def build() -> Dashboard:
    coverage, open_alerts = current(metrics.COVERAGE), current(metrics.OPEN_ALERTS)
    areas = parts.listing(
        "Areas",
        {
            "Open alerts": f"sum by (area) ({open_alerts})",
            "Changes": in_range(metrics.ALERTS, CHANGES, by="area"),
            "Mismatches": in_range(metrics.ALERTS, MISMATCHES, by="area"),
            "Switches unlike record": f"sum by (area) ({current(metrics.SWITCH_DISAGREES)})",
            "Meters": f"sum by (area) ({current(metrics.METERS)})",
            "Faulty": current(metrics.FAULTY),
            "Coverage": coverage,
            "Worst unbalance": f"max by (area) ({current(metrics.UNBALANCE)})",
        },
    )
    areas.override_by_name("area", parts.styled(links=ROW_LINKS))
    areas.override_by_name("Coverage", parts.styled(unit="percentunit", decimals=0))
    areas.override_by_name("Worst unbalance", parts.styled(unit="percentunit", decimals=1))
    return (
        parts.board(
            "fleet",
            "fleet",
            parts.number("Areas", f"count({current(metrics.FAULTY)})"),
            parts.number("Meters", f"sum({current(metrics.METERS)})"),
            parts.number("Changes in this time range", in_range(metrics.ALERTS, CHANGES)),
            parts.number("Mismatches in this time range", in_range(metrics.ALERTS, MISMATCHES)),
            parts.number("Switches unlike their record", f"sum({current(metrics.SWITCH_DISAGREES)})"),
            parts.number("Open alerts", f"sum({open_alerts})"),
            areas,
            parts.bars("Alerts raised", {"{{kind}}": f"sum by (kind) ({per_step(metrics.ALERTS)})"}),
            parts.graph("Open alerts", {"{{kind}}": f"sum by (kind) ({open_alerts})"}),
            parts.graph("Undecided meters", {"{{field}}": f"sum by (field) ({current(metrics.UNDECIDED)})"}),
            parts.graph(
                "Coverage", {"mean area": f"avg({coverage})", "worst area": f"min({coverage})"}, "percentunit"
            ),
        )
        .annotation(parts.change_marks())
        .link(parts.review_link("Review alerts", "/"))
    )
